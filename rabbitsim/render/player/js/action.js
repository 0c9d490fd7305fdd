// What is seen to happen in one step: what travels where, what lights up, and which labels appear.
import { badge, Gauges } from "./gauges.js";
import { around, bounds, centre } from "./stage.js";
import { digits } from "./words.js";

/**
 * @typedef {import("./stage.js").Node} Node
 * @typedef {import("./stage.js").Edge} Edge
 * @typedef {import("./stage.js").Point} Point
 * @typedef {import("./tape.js").Fact} Fact
 * @typedef {import("./gauges.js").Sprite} Sprite
 * @typedef {{sprite: Sprite, path: Point[], origin?: Sprite}} Trip Its origin is gone as soon as it begins.
 */

const MOST_MOVING = 12; // messages in one step

/**
 * Which styles share a row of places, so that a message can slide from one to the other.
 * @param {Sprite} sprite
 */
const rowOf = ({ style }) => (["handling", "buffered", "reserved", "unacked"].includes(style) ? "slot" : style);

export class Action {
  /** @type {Trip[]} */ trips = [];
  /** @type {Set<Node | Edge>} */ lit = new Set();
  /** @type {Map<Edge, string[]>} */ tried = new Map(); // by each arrow that was tried: the bindings that matched
  /** @type {Map<unknown, Sprite>} */ #marks = new Map(); // they stay for this step only, one to a place
  /** @type {Node | undefined} */ #reached; // the last box that the message came to
  /** @type {import("./stage.js").Box | undefined} */ #ending;

  /** @param {import("./stage.js").Stage} stage @param {number} step @param {number[]} life */
  constructor(stage, step, life) {
    const { tape } = stage,
      messages = tape.messagesOf(step),
      moving = messages.slice(0, MOST_MOVING);
    this.stage = stage;
    this.gauges = new Gauges(stage, tape.after(step), { life });
    this.after = this.gauges.sprites();
    this.before = step ? new Gauges(stage, tape.begins[step], { life }).sprites() : this.after;
    this.many = messages.length > 1 ? messages.length : 0;
    for (const row of tape.rowsOf(step)) {
      if (!tape.messages[row] || moving.includes(tape.messages[row])) this.#show(tape.fact(row), tape.messages[row]);
    }
    this.#slide();
    for (const { message, box } of this.many ? [] : this.after) {
      if (message && message === messages[0])
        this.#marks.set(box, { box: around(centre(box), box[2] + 3.6, box[3] + 3.6), style: "focus", text: "" });
    }
  }

  /** The boxes in which the step takes place. The last is where it ends. */
  get scene() {
    const nodes = [...this.lit].flatMap((part) => ("track" in part ? [part.from, part.to] : [part]));
    return [...nodes.map(({ box }) => box), ...(this.#ending ? [this.#ending] : [])];
  }

  /**
   * All sprites, when messages have come this share of their way. Until they arrive, the counts are those from before.
   * @param {number} share
   */
  sprites(share) {
    if (share >= 1 || !this.trips.length) return { still: [...this.after, ...this.#marks.values()], moving: [] };
    const eased = (1 - Math.cos(Math.PI * share)) / 2;
    return {
      still: this.before.filter((sprite) => !this.trips.some((trip) => trip.origin === sprite)),
      moving: this.trips.map(({ sprite, path }) => ({
        ...sprite,
        box: around(along(path, eased), sprite.box[2], sprite.box[3]),
      })),
    };
  }

  /** @param {Fact} fact @param {number} message */
  #show(fact, message) {
    const { stage } = this,
      queue = stage.node(fact.queue),
      edge = stage.edge(fact.queue, fact.client);
    const client = edge?.to ?? stage.node(fact.client, fact.queue ? "consumer" : "publisher");
    if (fact.gap) return;
    if (fact.route) return this.#route(fact.route, message, fact.client ? undefined : queue);
    for (const {
      at: [first, second],
      present,
    } of fact.sets)
      this.#light(second ? present && stage.edge(first, second) : stage.node(first));
    if (fact.sends && client) {
      this.#light(client);
      this.#travel(
        message,
        undefined,
        [centre(client.box), ...stage.doorstep(client)],
        this.#find(this.after, client, message, "in flight"),
      );
    } else if (fact.travels && edge) {
      this.#deliver(fact.travels, edge, message);
    } else if (fact.answer) {
      const arrow = edge ?? (client?.leaving.length === 1 ? client.leaving[0] : undefined);
      const text = `${fact.answer} ${this.many ? `×${this.many}` : message}`;
      if (arrow) this.#answer(arrow, badge([0, 0], fact.trouble ? "bad" : "good", text));
      else this.#label(client, fact, text);
    } else {
      const inQueue = fact.changes.some(
        ([what, own]) => own && what !== "in flight" && what !== "buffered" && what !== "handling",
      );
      const node = (inQueue ? queue : (client ?? queue)) ?? this.#reached;
      this.#light((this.#reached = node));
      if (fact.outcome)
        this.#label(node, fact, fact.outcome.replace("{}", this.many ? digits(this.many) : `#${message}`));
    }
  }

  /** @param {Node | Edge | undefined | false} part */
  #light(part) {
    if (part) this.lit.add(part);
  }

  /** @param {Sprite[]} sprites @param {Node | Edge} part @param {number} message @param {string} [row] */
  #find(sprites, part, message, row) {
    return sprites.find(
      (sprite) => sprite.part === part && sprite.message === message && (!row || rowOf(sprite) === row),
    );
  }

  /**
   * A message that has no place of its own at the end is shown there for this step.
   * @param {number} message @param {Sprite | undefined} origin @param {Point[]} way @param {Sprite | undefined} end
   */
  #travel(message, origin, way, end, style = "in flight") {
    const path = [...(origin ? [centre(origin.box)] : []), ...way, ...(end ? [centre(end.box)] : [])];
    const sprite = this.gauges.chip(path[path.length - 1], style, message);
    this.trips.push({ sprite, path, origin: origin?.style === "more" ? undefined : origin });
    this.#ending ??= bounds([sprite.box, end?.part && "box" in end.part ? end.part.box : sprite.box], end ? 0 : 40);
    if (!end) this.#marks.set(String(path.at(-1)), sprite);
  }

  /**
   * Where a message is in a queue, be it one of those that are only counted.
   * @param {Node} queue @param {number} message
   */
  #inQueue(queue, message) {
    const own = this.after.filter((sprite) => sprite.part === queue);
    return (
      own.find((sprite) => sprite.message === message && sprite.style !== "unacked") ??
      own.find((sprite) => sprite.style === "more")
    );
  }

  /** @param {import("./tape.js").Side[]} sides @param {Edge} edge @param {number} message */
  #deliver([from, to], edge, message) {
    const parts = { queue: edge.from, arrow: edge, consumer: edge.to },
      stops = { queue: 0, arrow: edge.rest, consumer: edge.track.length - 1 };
    const way = edge.track.slice(Math.min(stops[from], stops[to]), Math.max(stops[from], stops[to]) + 1);
    const origin = this.#find(
      this.before,
      parts[from],
      message,
      { queue: "ready", arrow: "in flight", consumer: "slot" }[from],
    );
    this.#light(edge);
    if (to !== "arrow") this.#light(parts[to]);
    if (to !== "queue") this.#ending ??= bounds([edge.to.box, [...edge.track[stops[to]], 0, 0]], 0);
    if (to === "queue") this.#travel(message, origin, way.reverse(), this.#inQueue(edge.from, message), "ready");
    else
      this.#travel(
        message,
        origin,
        way,
        this.#find(this.after, parts[to], message, to === "consumer" ? "slot" : undefined),
      );
  }

  /**
   * It runs against an arrow, and stops beside the arrow's start.
   * @param {Edge} edge @param {Sprite} label
   */
  #answer(edge, label) {
    const [x, y] = edge.track[0],
      [width, height] = label.box.slice(2),
      next = edge.track[Math.min(2, edge.track.length - 1)];
    const sideways = Math.abs(next[0] - x) > Math.abs(next[1] - y);
    const stop = sideways ? [x + width / 2 - 10, y - 19] : [x + width / 2 + 6, y + height / 2 + 2];
    const sprite = { ...label, box: around(stop, width, height) };
    const way = edge.track.filter((point) => Math.hypot(point[0] - x, point[1] - y) > width / 2).reverse();
    this.#light(edge);
    this.#ending ??= bounds([edge.from.box, sprite.box], 0);
    this.#marks.set(edge, sprite);
    this.trips.push({ sprite, path: [...way, stop] });
  }

  /**
   * In a consumer it covers the line that says what it is doing, so it cannot be taken for the next one's.
   * @param {Node | undefined} node @param {Fact} fact @param {string} text
   */
  #label(node, fact, text) {
    if (!node) return;
    const inside = node.kind === "consumer" && this.stage.data.handlers,
      bottom = node.box[1] + node.box[3];
    const y = inside ? node.room[1] + node.room[3] - 1.5 * this.stage.data.sizes.line : bottom + 4;
    this.#marks.set(node, badge([centre(node.box)[0], y], fact.trouble ? "bad" : "good", text));
  }

  /**
   * @param {NonNullable<Fact["route"]>} route
   * @param {number} message
   * @param {Node | undefined} queue The one that dead-letters it.
   */
  #route(route, message, queue) {
    const { stage } = this,
      ways = stage.ways(route);
    for (const edge of ways.flat()) this.#light(edge);
    for (const exchange of route.tried.map((name) => stage.node(name))) {
      if (!exchange || !ways.flat().some((edge) => edge.to === exchange)) continue;
      this.#light(exchange);
      for (const edge of exchange.leaving) this.tried.set(edge, route.matched);
    }
    for (const [source, target] of route.hops) {
      const edge = stage.edge(source, target);
      if (edge && this.tried.has(edge)) this.#light(edge);
    }
    for (const [first, ...others] of ways.slice(0, MOST_MOVING)) {
      const waited = !queue && first.from.leaving.length === 1,
        end = (this.#reached = (others.at(-1) ?? first).to);
      const way = [...first.track.slice(waited ? first.rest : 0), ...others.flatMap((edge) => edge.track)];
      this.#travel(
        message,
        this.#find(this.before, first.from, message, queue ? undefined : "in flight"),
        way,
        this.#inQueue(end, message),
      );
    }
  }

  /** Messages that stay in a box move up when one before them leaves. */
  #slide() {
    for (const sprite of this.after) {
      const origin =
        sprite.part && sprite.message && this.#find(this.before, sprite.part, sprite.message, rowOf(sprite));
      if (!origin || String(origin.box) === String(sprite.box) || this.trips.some((trip) => trip.origin === origin))
        continue;
      this.trips.push({ sprite, path: [centre(origin.box), centre(sprite.box)], origin });
    }
  }
}

/** @param {Point[]} path @param {number} share */
function along(path, share) {
  const lengths = path.slice(1).map(([x, y], n) => Math.hypot(x - path[n][0], y - path[n][1]));
  let left = share * lengths.reduce((sum, length) => sum + length, 0);
  for (const [n, length] of lengths.entries()) {
    if (left < length)
      return [0, 1].map((axis) => path[n][axis] + ((path[n + 1][axis] - path[n][axis]) * left) / length);
    left -= length;
  }
  return path[path.length - 1];
}

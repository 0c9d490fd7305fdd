// The animation of one step: which messages travel where, what is highlighted, and which labels appear.
import { digits } from "./format.js";
import { badgePlace, Gauges } from "./gauges.js";
import { factBadge, MAX_MOVING, movedTo, underWay } from "./sprites.js";
import { around, bounds, centre } from "./stage.js";

/** @import { Sprite, Trip } from "./sprites.js" */
/** @import { Box, Edge, Node, Point, Stage } from "./stage.js" */
/** @import { Fact, Side } from "./tape.js" */

const CLIENT_PLACES = ["in flight", "buffered", "handling", "dead_letters table"];

/**
 * Return the row of cells for a sprite. Some styles share a row, so that a message can slide between their cells.
 * @param {Sprite} sprite
 */
const rowOf = ({ style }) => (["handling", "buffered", "reserved", "unacked"].includes(style) ? "slot" : style);

export class Action {
  /** @type {(Trip & {origin?: Sprite})[]} */ trips = []; // `origin` is hidden during its trip
  /** @type {Set<Node | Edge>} */ lit = new Set();
  /** @type {Map<Edge, string[]>} */ tried = new Map(); // for each arrow that was tried: the matched bindings
  /** @type {Map<unknown, Sprite>} */ #marks = new Map(); // sprites for this step only, at most one per place
  /** @type {Node | undefined} */ #reached; // the last box that the message reached
  /** @type {Box | undefined} */ #ending;

  /** @param {Stage} stage @param {number} step @param {number[]} life */
  constructor(stage, step, life) {
    const { tape } = stage,
      messages = tape.messagesOf(step),
      moving = messages.slice(0, MAX_MOVING);
    this.stage = stage;
    this.gauges = new Gauges(stage, tape.after(step), { life });
    /** @type {Sprite[]} */
    this.after = this.gauges.sprites();
    this.before = step ? new Gauges(stage, tape.begins[step], { life }).sprites() : this.after;
    this.groupSize = messages.length > 1 ? messages.length : 0; // 0 unless the step has several messages
    for (const row of tape.rowsOf(step)) {
      if (!tape.messages[row] || moving.includes(tape.messages[row])) this.#show(tape.fact(row), tape.messages[row]);
    }
    this.#slide();
    for (const { message, box } of this.groupSize ? [] : this.after) {
      if (message && message === messages[0])
        this.#marks.set(box, { box: around(centre(box), box[2] + 3.6, box[3] + 3.6), style: "focus", text: "" });
    }
  }

  /** The boxes in which the step takes place. The last box is where the step ends. */
  get scene() {
    const nodes = [...this.lit].flatMap((part) => ("track" in part ? [part.from, part.to] : [part]));
    return [...nodes.map(({ box }) => box), ...(this.#ending ? [this.#ending] : [])];
  }

  /**
   * Return all sprites. Until the moving messages arrive, the counts are the counts from before the step.
   * @param {number} progress How far the messages have travelled, from 0 to 1.
   */
  sprites(progress) {
    if (progress >= 1 || !this.trips.length) return { still: [...this.after, ...this.#marks.values()], moving: [] };
    return {
      still: this.before.filter((sprite) => !this.trips.some((trip) => trip.origin === sprite)),
      moving: underWay(this.trips, progress),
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
    for (const { at, present } of fact.sets)
      this.#light(at[1] ? present && stage.edge(at[0], at[1]) : stage.node(at[0]));
    if (fact.sends && client) {
      this.#light(client);
      const end = this.#find(this.after, client, message, "in flight");
      this.#travel(message, undefined, [centre(client.box), ...stage.outboundPath(client)], end);
    } else if (fact.travels && edge) {
      this.#deliver(fact.travels, edge, message);
    } else if (fact.answer) {
      const arrow = edge ?? (client?.leaving.length === 1 ? client.leaving[0] : undefined);
      const text = `${fact.answer} ${this.groupSize ? `×${this.groupSize}` : message}`;
      if (arrow) this.#answer(arrow, factBadge([0, 0], fact, text));
      else this.#label(client, fact, text);
    } else {
      const inQueue = fact.changes.some(([what, where]) => where && !CLIENT_PLACES.includes(what));
      const node = (inQueue ? queue : (client ?? queue)) ?? this.#reached;
      this.#light((this.#reached = node));
      const subject = this.groupSize ? digits(this.groupSize) : `#${message}`;
      if (fact.outcome) this.#label(node, fact, fact.outcome.replace("{}", subject));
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
   * Move a message along a path. If it has no sprite at the end of the path, show one there for this step only.
   * @param {number} message @param {Sprite | undefined} origin @param {Point[]} points @param {Sprite | undefined} end
   */
  #travel(message, origin, points, end, style = "in flight") {
    const [x, y] = points[points.length - 1],
      [width, height] = this.stage.data.sizes.chip;
    // A message that has no cell to go to stops in front of the box, where it covers no text.
    const last = points.findLastIndex(
      (each) => Math.abs(each[0] - x) > width / 2 || Math.abs(each[1] - y) > height / 2,
    );
    const way = end ? [...points, centre(end.box)] : points.slice(0, Math.max(last, 0) + 1);
    const path = [...(origin ? [centre(origin.box)] : []), ...way];
    const sprite = this.gauges.chip(path[path.length - 1], style, message);
    this.trips.push({ sprite, path, origin: origin?.style === "more" ? undefined : origin });
    this.#ending ??= bounds([sprite.box, end?.part && "box" in end.part ? end.part.box : sprite.box], end ? 0 : 40);
    if (!end) this.#marks.set(String(path.at(-1)), sprite);
  }

  /**
   * Return a message's sprite in a queue, or the "+N" sprite if the message has no cell.
   * @param {Node} queue @param {number} message
   */
  #inQueue(queue, message) {
    const sprites = this.after.filter((sprite) => sprite.part === queue);
    const chip = sprites.find((sprite) => sprite.message === message && sprite.style !== "unacked");
    return chip ?? sprites.find((sprite) => sprite.style === "more");
  }

  /** @param {Side[]} sides @param {Edge} edge @param {number} message */
  #deliver([from, to], edge, message) {
    const parts = { queue: edge.from, arrow: edge, consumer: edge.to },
      stops = { queue: 0, arrow: edge.rest, consumer: edge.track.length - 1 };
    const points = edge.track.slice(Math.min(stops[from], stops[to]), Math.max(stops[from], stops[to]) + 1);
    const rows = { queue: "ready", arrow: "in flight", consumer: "slot" };
    const origin = this.#find(this.before, parts[from], message, rows[from]);
    this.#light(edge);
    if (to !== "arrow") this.#light(parts[to]);
    if (to === "queue")
      return this.#travel(message, origin, points.reverse(), this.#inQueue(edge.from, message), "ready");
    this.#ending ??= bounds([edge.to.box, [...edge.track[stops[to]], 0, 0]], 0);
    const end = this.#find(this.after, parts[to], message, to === "consumer" ? "slot" : undefined);
    this.#travel(message, origin, points, end);
  }

  /**
   * Move a label, such as an ack, backwards along an arrow, and stop it near the arrow's start.
   * @param {Edge} edge @param {Sprite} label
   */
  #answer(edge, label) {
    const [x, y] = edge.track[0],
      [width, height] = label.box.slice(2),
      next = edge.track[1];
    const [right, down] = [next[0] - x, next[1] - y].map(Math.sign);
    // The label stops beside the arrow, on the side that has no text.
    const stop =
      this.stage.direction === "down" && down
        ? [x + width / 2 + 4, y + down * (height / 2 + 1)]
        : [x + right * (width / 2 - 8), y + height / 2 + 3];
    const sprite = movedTo(label, stop);
    const points = edge.track.filter((point) => Math.hypot(point[0] - x, point[1] - y) > width / 2).reverse();
    this.#light(edge);
    this.#ending ??= bounds([edge.from.box, sprite.box], 0);
    this.#marks.set(edge, sprite);
    this.trips.push({ sprite, path: [...points, stop] });
  }

  /**
   * Label a box. In a consumer, the label takes the place of any fault's badge.
   * @param {Node | undefined} node @param {Fact} fact @param {string} text
   */
  #label(node, fact, text) {
    if (!node) return;
    const isInside = node.kind === "consumer",
      point = isInside ? badgePlace(node) : [centre(node.box)[0], node.box[1] + node.box[3] + 1.5];
    if (isInside) this.after = this.after.filter(({ part, style }) => part !== node || style !== "bad");
    this.#marks.set(node, factBadge(point, fact, text));
  }

  /**
   * @param {NonNullable<Fact["route"]>} route
   * @param {number} message
   * @param {Node | undefined} queue The queue that dead-letters the message, if any.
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
    for (const [first, ...others] of ways.slice(0, MAX_MOVING)) {
      const wasWaiting = !queue && first.from.leaving.length === 1,
        end = (this.#reached = (others.at(-1) ?? first).to);
      const points = [...first.track.slice(wasWaiting ? first.rest : 0), ...others.flatMap((edge) => edge.track)];
      const origin = this.#find(this.before, first.from, message, queue ? undefined : "in flight");
      this.#travel(message, origin, points, this.#inQueue(end, message));
    }
  }

  /** Slide the messages that stay in a box forward, when a message ahead of them leaves. */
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

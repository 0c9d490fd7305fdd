// Draws the view of the nodes: what travels in one step, or the flow of traffic at one time.
import { escaped } from "./format.js";
import { Members } from "./members.js";
import { Picture } from "./picture.js";
import { badge, factBadge, MAX_MOVING, movedTo, underWay } from "./sprites.js";
import { centre, overlap } from "./stage.js";

/** @import { Band, Cluster, Host, Seat } from "./cluster.js" */
/** @import { Sprite, Trip } from "./sprites.js" */
/** @import { Point } from "./stage.js" */
/** @import { Fact } from "./tape.js" */

const COPYING_BEGINS = 0.7; // the share of a step after which the leader sends its followers their copies

/**
 * Return the way from a client's wire to the member that serves it, and that member's cell.
 * @param {Members} members @param {Seat | undefined} seat @param {string} [queue]
 */
function wayTo({ stage, row }, seat, queue = "") {
  const band = stage.band(queue),
    placement = stage.placement(queue, row);
  if (!seat || !band || !placement?.leader) return;
  const isReader = band.type === "stream" && seat.kind === "consumer", // a stream is read from the client's own node
    host = (isReader && placement.members.find((each) => each === seat.host)) || placement.leader;
  return stage.way(seat, band, host);
}

/**
 * Return whether messages can pass between a client's node and a queue now.
 * @param {Members} members @param {Seat | undefined} seat @param {string} queue
 */
function isOpen({ stage, row, faults }, seat, queue) {
  const placement = stage.placement(queue, row),
    fault = seat?.host && faults.get(seat.host);
  if (!placement || fault === "frozen") return false;
  if (stage.band(queue)?.type === "stream" && seat?.kind === "consumer") return true;
  const isCut =
    seat?.host !== placement.leader &&
    [seat?.host, placement.leader].some((host) => host && faults.get(host) === "isolated");
  return !placement.outage && !isCut;
}

/** The animation of one step. */
export class Passage {
  /** @type {Trip[]} */ trips = [];
  /** @type {Map<string, Sprite>} */ marks = new Map(); // for this step only, at most one in each place
  /** @type {Set<Host | Band | Seat>} */ lit = new Set();

  /** @param {Cluster} stage @param {number} step @param {number[]} life */
  constructor(stage, step, life) {
    const { tape } = stage;
    this.stage = stage;
    this.now = new Members(stage, tape.after(step), life);
    this.earlier = step ? new Members(stage, tape.begins[step], life) : this.now;
    this.after = this.now.sprites();
    /** @type {Sprite[]} */
    this.before = this.earlier.sprites();
    for (const row of tape.rowsOf(step).slice(0, MAX_MOVING)) this.#show(tape.fact(row), tape.messages[row]);
  }

  get scene() {
    return [...this.lit].map(({ box }) => box);
  }

  /** @param {Fact} fact @param {number} message */
  #show(fact, message) {
    const { stage, now } = this,
      seat = now.seat(fact.client),
      band = stage.band(fact.queue);
    if (fact.gap) return;
    for (const part of [seat, band]) if (part) this.lit.add(part);
    for (const [key, value] of Object.entries(fact.states ?? {})) this.#change(key, value, fact);
    const chip = now.gauges.chip([0, 0], "in flight", message);
    const wire = seat && stage.wire(seat),
      way = wayTo(now, seat, fact.queue);
    if (fact.route) for (const queue of fact.route.ends.slice(0, MAX_MOVING)) this.#publish(chip, seat, queue);
    else if (fact.sends && wire) this.#travel(chip, wire.slice(0, 2));
    else if (fact.travels && wire && way) {
      const [from, to] = fact.travels,
        path = [...(to === "consumer" || from === "consumer" ? [wire[0]] : []), wire[1]];
      if (from === "queue" || to === "queue") path.push(...way);
      if (to === "queue") this.#enter(chip, path);
      else if (to === "consumer") this.#enter(chip, path.reverse());
      else this.#travel(chip, path.reverse());
      if (from === "queue" && band)
        this.before = this.before.filter((each) => each.message !== message || !overlap(each.box, band.box));
    } else if (fact.answer && wire) {
      const label = factBadge([0, 0], fact, `${fact.answer} ${message}`);
      if (way) this.#enter(label, [wire[0], ...way]);
      else this.#travel(label, [wire[2], wire[1]]);
    } else if (fact.outcome && (wire || band)) {
      const point = wire?.[1] ?? [stage.label / 2, (band?.box[1] ?? 0) + 37];
      this.marks.set(String(point), factBadge(point, fact, fact.outcome.replace("{}", `#${message}`)));
    }
  }

  /** Show a change of a state: see states.py. @param {string} key @param {string} value @param {Fact} fact */
  #change(key, value, fact) {
    const { stage, now } = this,
      host = stage.host(value) ?? stage.host(key.slice(key.indexOf("/") + 1));
    if (host) this.lit.add(host);
    const band = stage.band(fact.queue),
      [from, to] = [this.earlier, now].map((members) => members.seat(fact.client));
    if (key.startsWith("node/") && from && to && from.host !== to.host) {
      const sprite = { box: from.box, style: from.kind, text: to.title };
      this.trips.push({ sprite, path: [centre(from.box), centre(to.box)] });
    }
    if (!key.startsWith("leader/") || !host || !band || !this.earlier.placements(band).length) return;
    for (const voter of now.voters(fact.queue ?? "").filter((each) => each !== host)) {
      const path = [voter, host].map((each) => centre(stage.cell(band, each)));
      this.trips.push({ sprite: badge([0, 0], "good", "vote"), path });
    }
    const [x, y] = centre(stage.cell(band, host));
    this.marks.set(key, badge([x, y + 7], "good", "elected"));
  }

  /** Take a message to a queue's leader, and from there to the followers. */
  #publish(/** @type {Sprite} */ chip, /** @type {Seat | undefined} */ seat, /** @type {string} */ queue) {
    const { stage, now } = this,
      band = stage.band(queue),
      placement = stage.placement(queue, now.row);
    if (!band || !placement?.leader) return;
    this.lit.add(band);
    const leader = centre(stage.cell(band, placement.leader)),
      path = wayTo(now, seat, queue) ?? [[stage.label, leader[1]], leader];
    if (!isOpen(now, seat, queue)) return this.#travel(chip, path.slice(0, 2));
    const followers = now.voters(queue).filter((host) => host !== placement.leader);
    this.#enter(chip, path, followers.length ? COPYING_BEGINS : 1);
    for (const host of followers)
      this.trips.push({ sprite: chip, path: [leader, centre(stage.cell(band, host))], begins: COPYING_BEGINS });
  }

  /** Move a sprite into a queue or a consumer, where it disappears. @param {Sprite} sprite @param {Point[]} path */
  #enter(sprite, path, ends = 1) {
    this.trips.push({ sprite, path, ends });
  }

  /** Move a sprite, and show it at the end of its way. @param {Sprite} sprite @param {Point[]} path */
  #travel(sprite, path) {
    const rest = path[path.length - 1];
    this.#enter(sprite, path);
    this.marks.set(String(rest), movedTo(sprite, rest));
  }
}

/** @extends {Picture<Cluster>} */
export class ClusterPicture extends Picture {
  name = "Nodes of the cluster";

  /** @param {number} step */
  action(step) {
    return new Passage(this.stage, step, this.life);
  }

  /** @param {Passage} action @param {number} progress */
  step({ trips, marks, lit, now, earlier, before, after }, progress = 1) {
    if (progress >= 1 || !trips.length) {
      const labels = [...marks.values()],
        seen = after.filter(({ box, style }) => style !== "trouble" || !labels.some((each) => overlap(box, each.box)));
      return { diagram: this.#boxes(now, lit), sprites: this.sprites(seen) + this.sprites(labels) };
    }
    const moved = underWay(trips, progress);
    return { diagram: this.#boxes(earlier, lit), sprites: this.sprites(before) + this.sprites(moved) };
  }

  /**
   * Draw messages as dots. Dots run only where a message could run now, so that a short outage shows.
   * @param {number} time @param {number} speed @param {number} phase
   */
  flow(time, speed, phase) {
    const { stage } = this;
    const members = new Members(stage, stage.tape.rowAt(time), this.life);
    /** @type {Map<string, {path: Point[], rate: number}>} */
    const flows = new Map();
    for (const [{ client, queue, route, travels }, rate] of this.factRates(time, speed)) {
      const queues = route?.ends ?? (travels?.[0] === "queue" && queue ? [queue] : []),
        seat = queues.length ? members.seat(client) : undefined;
      if (!seat || (seat.host && (!seat.isConnected || members.faults.get(seat.host) === "frozen"))) continue;
      for (const name of queues) {
        const isStopped = !isOpen(members, seat, name),
          way = wayTo(members, seat, name)?.slice(0, isStopped ? 2 : undefined);
        if (!way || (isStopped && !route)) continue;
        const path = [stage.wire(seat)[0], ...way];
        if (!route) path.reverse();
        flows.set(String(path), { path, rate: rate + (flows.get(String(path))?.rate ?? 0) });
      }
    }
    const paint = `fill="none" stroke="${this.colours.blue}" stroke-width="1.2" opacity="0.55"`;
    const dots = [...flows.values()].map(
      ({ path, rate }) => `<path d="M${path.join(" ")}" ${paint}/>${this.dots(path, (rate * speed) / 1e6, phase)}`,
    );
    return { diagram: this.#boxes(members, new Set()), sprites: dots.join("") + this.sprites(members.sprites()) };
  }

  /** Draw what lies behind the sprites: nodes, rows, clients and wires. */
  #boxes(/** @type {Members} */ members, /** @type {Passage["lit"]} */ lit) {
    const { stage } = this;
    /** @param {Host | Band | Seat} part @param {string} look @param {string} tooltip */
    const outlined = (part, look, tooltip, opacity = 1) => {
      const { fill, stroke, dashed } = this.styles[look],
        [x, y, width, height] = part.box,
        isLit = lit.has(part);
      const paint = `fill="${fill}" fill-opacity="${opacity}" stroke="${stroke}" stroke-width="${isLit ? 2.4 : 1.2}"`;
      const rect = `<rect x="${x}" y="${y}" width="${width}" height="${height}" rx="5" ${paint}${dashed ? ' stroke-dasharray="5 3"' : ""}/>`;
      return `<g class="node ${isLit ? "lit" : "plain"}" data-look="${look}">${rect}<title>${escaped(tooltip)}</title></g>`;
    };
    const hosts = stage.hosts.map((host) => {
      const fault = members.faults.get(host),
        look = !fault ? "host" : ["crashed", "stopped"].includes(fault) ? "host down" : "host unwell";
      return outlined(host, look, `${host.name}: ${stage.faultsOf(host, members.row).join(", ") || "up"}`);
    });
    const bands = stage.bands.map((band) => {
      const isStopped = members.placements(band).some(({ outage }) => outage);
      return outlined(band, isStopped ? "band stopped" : "band", band.tooltip, 0.55);
    });
    const wires = members.seats.map((seat) => {
      const paint = `fill="none" stroke="${this.styles.host.stroke}" stroke-width="2"`;
      return seat.isConnected ? `<path class="wire" d="M${stage.wire(seat).join(" ")}" ${paint}/>` : "";
    });
    const seats = members.seats.map((seat) => {
      const place = seat.host ? `, ${seat.isConnected ? "connected" : "no longer connected"} to ${seat.host.name}` : "";
      return outlined(seat, seat.isConnected || !seat.host ? seat.kind : "no connection", seat.title + place);
    });
    return [...hosts, ...bands, ...wires, ...seats].join("");
  }
}

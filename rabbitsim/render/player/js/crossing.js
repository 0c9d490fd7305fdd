// Draws the wiring: what crosses the wires in one step, or the flow of traffic at one time.
import { perSecond } from "./format.js";
import { Gauges } from "./gauges.js";
import { Picture } from "./picture.js";
import { badge, eased, factBadge, MAX_MOVING, movedTo, underWay } from "./sprites.js";
import { centre } from "./stage.js";
import { TUBE, uncovered, Wires } from "./wires.js";

/** @import { Sprite, Trip } from "./sprites.js" */
/** @import { Point } from "./stage.js" */
/** @import { Fact } from "./tape.js" */
/** @import { Lane, PlainBox, Wiring } from "./wiring.js" */

const MIDWAY = 0.3; // how far along its wire, from the client, a message in flight rests. A proxy is further on
const SHARES = { queue: 1, arrow: MIDWAY, consumer: 0 };
const REDRAWS = 4; // how often in a second flowing time redraws what is open. More often would flicker

/** @param {PlainBox} part */
const rightOf = ({ box }) => box[0] + box[2];

/**
 * Return the line from a point to the left side of a box.
 * @param {number} x @param {number} y @param {PlainBox} part
 */
const wayOf = (x, y, part) => [x + 3, part.box[0] - 3].map((each) => [each, y]);

/** The animation of one step. */
export class Crossing {
  /** @type {Trip[]} */ trips = [];
  /** @type {Sprite[]} */ marks = []; // for this step only
  /** @type {Set<PlainBox>} */ lit = new Set();
  /** @type {{way: Point[], isLocal: boolean} | undefined} */ loop; // the way of a round trip

  /** @param {Wiring} stage @param {number} step @param {number[]} life */
  constructor(stage, step, life) {
    const { tape } = stage,
      rows = tape.rowsOf(step);
    const isFollowed = rows.some((row) => life.includes(row)),
      client = tape.fact(isFollowed ? life[0] : rows[0])?.client;
    this.stage = stage;
    this.gauges = new Gauges(stage, tape.after(step), { life });
    this.before = new Wires(stage, step ? tape.begins[step] : tape.after(0), tape.timeOf(step), client).sprites();
    this.after = new Wires(stage, tape.after(step), tape.timeOf(step), client).sprites();
    for (const row of rows.slice(0, MAX_MOVING)) this.#show(tape.fact(row), tape.messages[row]);
  }

  get scene() {
    return [...this.lit].map(({ box }) => box).reverse();
  }

  /** @param {Fact} fact @param {number} message */
  #show(fact, message) {
    const { broker } = this.stage,
      lane = this.stage.lane(fact.client);
    if (fact.gap) return;
    if (!lane) {
      this.lit.add(broker);
      return;
    }
    const chip = this.gauges.chip([0, 0], "in flight", message);
    this.lit.add(fact.route ? broker : lane);
    if (fact.trip) this.#roundTrip(lane, fact.trip, message);
    else if (fact.sends) this.#cross(lane, chip, 0, MIDWAY);
    else if (fact.route) this.#cross(lane, chip, MIDWAY, 1);
    else if (fact.travels) this.#cross(lane, chip, SHARES[fact.travels[0]], SHARES[fact.travels[1]]);
    else if (fact.answer) {
      const toBroker = Number(Boolean(fact.queue));
      this.#cross(lane, factBadge([0, 0], fact, `${fact.answer} ${message}`), 1 - toBroker, toBroker);
    } else if (fact.outcome)
      this.marks.push(factBadge(centre(lane.room), fact, fact.outcome.replace("{}", `#${message}`)));
  }

  /**
   * Move a sprite along a wire. The ends are shares of the way from the client to the broker.
   * @param {Lane} lane @param {Sprite} sprite @param {number} from @param {number} to
   */
  #cross(lane, sprite, from, to) {
    const margin = (sprite.box[2] / 2 + 2) / Math.abs(lane.wire[1] - lane.wire[0]);
    const path = [from, to].map((share) => this.stage.point(lane, Math.min(Math.max(share, margin), 1 - margin)));
    this.trips.push({ sprite, path });
    this.marks.push(movedTo(sprite, path[1]));
  }

  /**
   * Send a request along the top of a wire, and bring the reply back along the bottom.
   * @param {Lane} lane @param {NonNullable<Fact["trip"]>} trip @param {number} message
   */
  #roundTrip(lane, { name, isLocal }, message) {
    const peer = (isLocal && lane.proxy) || this.stage.broker,
      [x, y] = this.stage.point(lane, 0);
    // A click on the label follows its message. The ring around a followed message would hide the arrows.
    const label = badge([0, 0], isLocal ? "local trip" : "trip", name),
      sprite = message === this.gauges.followed ? label : { ...label, message };
    const width = sprite.box[2],
      way = wayOf(x, y, peer);
    const start = [x + width / 2 + 14, y],
      turn = [Math.max(peer.box[0] - width / 2, start[0]), y];
    this.lit.add(peer);
    this.loop = { way, isLocal };
    this.trips.push({ sprite, path: [start, turn, start] });
    this.marks.push(movedTo(sprite, start));
  }
}

/** @extends {Picture<Wiring>} */
export class WiringPicture extends Picture {
  name = "Connections and channels";

  /** @param {number} step */
  action(step) {
    return new Crossing(this.stage, step, this.life);
  }

  /** @param {Crossing} action @param {number} progress */
  step(action, progress = 1) {
    const { trips, marks, loop, lit, before, after } = action,
      isOver = progress >= 1 || !trips.length;
    const share = isOver ? 1 : eased(progress),
      moved = isOver ? marks : underWay(trips, progress);
    // What a request opens or closes changes when the request arrives, which is half of the way.
    const still = uncovered(isOver || (loop && share > 0.5) ? after : before, marks);
    return {
      diagram: this.#boxes(lit),
      sprites: this.sprites(still) + (loop ? this.#loop(loop, share) : "") + this.sprites(moved),
    };
  }

  /**
   * Draw messages as dots that run through the channels.
   * @param {number} time @param {number} speed @param {number} phase
   */
  flow(time, speed, phase) {
    const { stage } = this,
      { tape } = stage,
      held = Math.max(tape.start, time - (time % Math.max(speed / REDRAWS, 1)));
    /** @type {Map<Lane, number>} */
    const rates = new Map();
    for (const [{ client, route, travels }, rate] of this.factRates(time, speed)) {
      const lane = stage.lane(client),
        isCounted = lane?.kind === "publisher" ? route : travels?.[0] === "queue";
      if (lane && isCounted) rates.set(lane, (rates.get(lane) ?? 0) + rate);
    }
    const still = new Wires(stage, tape.rowAt(held), time).sprites(),
      dots = [];
    /** @type {Sprite[]} */
    const rateLabels = [];
    for (const [lane, rate] of rates) {
      const viewerRate = (rate * speed) / 1e6,
        [x, y] = stage.point(lane, 0);
      const ways = lane.proxy ? [wayOf(x, y, lane.proxy), wayOf(rightOf(lane.proxy), y, stage.broker)] : [];
      if (!lane.proxy) ways.push(lane.kind === "publisher" ? wayOf(x, y, stage.broker) : wayOf(lane.wire[1], y, lane));
      dots.push(...ways.map((way) => this.dots(way, viewerRate, phase)));
      if (lane.kind === "publisher") rateLabels.push(badge([x + 32, y], "rate", perSecond(rate)));
    }
    const all = [...uncovered(still, rateLabels), ...rateLabels],
      [plain, written] = [false, true].map((has) => all.filter(({ text }) => Boolean(text) === has));
    return { diagram: this.#boxes(new Set()), sprites: this.sprites(plain) + dots.join("") + this.sprites(written) };
  }

  /** @param {Set<PlainBox>} lit */
  #boxes(lit) {
    const { lanes, broker } = this.stage;
    const parts = [...lanes, ...lanes.flatMap((lane) => lane.proxy ?? []), broker];
    return parts.map((part) => this.box(part, lit.has(part) ? "lit" : "plain")).join("");
  }

  /**
   * Draw a round trip as two arrows, as far as it has come: the request, and below it the reply.
   * @param {NonNullable<Crossing["loop"]>} loop @param {number} progress
   */
  #loop({ way: [[near, y], [far]], isLocal }, progress) {
    const colour = this.styles[isLocal ? "local trip" : "trip"].stroke;
    /** @param {number} from @param {number} to @param {number} level @param {number} share */
    const arrow = (from, to, level, share) => {
      if (share <= 0) return "";
      const tip = from + Math.min(share, 1) * (to - from),
        wings = tip + 9 * Math.sign(from - to);
      const head = `M${tip},${level} ${wings},${level - 3.6} ${wings},${level + 3.6}z`;
      return `<path d="M${from},${level}H${wings}${head}" fill="${colour}" stroke="${colour}" stroke-width="2"/>`;
    };
    const request = arrow(near, far, y - TUBE / 2 + 1, 2 * progress),
      reply = arrow(far, near, y + TUBE / 2 - 1, 2 * progress - 1);
    return `<g class="round-trip">${request}${reply}</g>`;
  }
}

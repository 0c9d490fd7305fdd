// What the boxes and arrows show at one moment: a queue's messages, a consumer's slots, counts, and what is wrong.
import { around, centre, peakOf } from "./stage.js";
import { digits } from "./words.js";

/**
 * @typedef {import("./stage.js").Stage} Stage
 * @typedef {import("./stage.js").Node} Node
 * @typedef {import("./stage.js").Edge} Edge
 * @typedef {import("./stage.js").Point} Point
 * @typedef {{style: string, message: number, copy: number}} Chip
 * @typedef {{box: import("./stage.js").Box, style: string, text: string, message?: number, part?: Node | Edge}} Sprite
 *   A rounded box with a text. A click on it follows its message.
 */

/** @param {number} count */
const plus = (count) =>
  `+${count < 1e3 ? count : count < 1e6 ? `${Math.floor(count / 1e3)}k` : `${Math.floor(count / 1e6)}M`}`;

/** @param {Point} point @param {string} style @param {string} text @returns {Sprite} */
export const badge = (point, style, text) => ({ box: around(point, 10 + 6.5 * text.length, 16), style, text });

export class Gauges {
  /**
   * @param {Stage} stage
   * @param {number} row The moment.
   * @param {{life?: number[], blurred?: boolean}} options The rows of a followed message; whether traffic is too
   *   fast for numbers to be read.
   */
  constructor(stage, row, { life = [], blurred = false } = {}) {
    this.stage = stage;
    this.sizes = stage.data.sizes;
    this.row = row;
    this.blurred = blurred;
    this.followed = stage.tape.messages[life[0]];
    /** @type {Map<import("./tape.js").Spot, number>} */
    this.followedAt = new Map();
    for (const each of life.filter((own) => own < row)) {
      for (const [spot, change] of stage.tape.effects[stage.tape.factIds[each]]) {
        this.followedAt.set(spot, (this.followedAt.get(spot) ?? 0) + change);
      }
    }
  }

  /** @returns {Sprite[]} */
  sprites() {
    const { nodes, edges } = this.stage;
    return [
      ...nodes.flatMap((part) => [...this.#node(part)].map((sprite) => ({ ...sprite, part }))),
      ...edges.flatMap((part) =>
        [...this.#onTheWay(part, "in flight", part.track[part.rest])].map((sprite) => ({ ...sprite, part })),
      ),
    ];
  }

  /** @param {Node | Edge} part @param {string} what */
  count(part, what) {
    return (part.spots[what] ?? []).reduce((sum, spot) => sum + spot.at(this.row), 0);
  }

  /** @param {import("./stage.js").Thing[]} things @param {string} what */
  present(things, what) {
    return things.filter((thing) => thing.what === what && thing.level.at(this.row));
  }

  /**
   * Whether a box or an arrow is there, is still to come, or is gone or down.
   * @param {Node | Edge} part @returns {"there" | "coming" | "gone"}
   */
  standing(part) {
    const declared = part.things.filter((thing) => thing.what !== "fault");
    if (declared.length && !declared.some((thing) => thing.level.at(this.row))) {
      const wasThere = declared.some(({ level }) => level.rows[0] < this.row && level.values[0]);
      // A binding that is gone leaves no trace.
      return wasThere && declared[0].what !== "binding" ? "gone" : "coming";
    }
    if ("track" in part) {
      const ends = [part.from, part.to].map((node) => this.standing(node));
      return ends.includes("coming") ? "coming" : ends.includes("gone") ? "gone" : "there";
    }
    if (part.kind === "lost" && !this.count(part, "lost")) return "coming";
    const down = this.#faults(part).filter((fault) => fault.down).length;
    return down >= (isClient(part) ? part.names.length : 1) ? "gone" : "there";
  }

  /** @param {Node} node */
  #faults(node) {
    return this.present(isClient(node) ? node.things : node.kind === "lost" ? [] : this.stage.faults, "fault");
  }

  /** @param {Point} point @param {string} style @param {number} message @returns {Sprite} */
  chip(point, style, message) {
    const box = around(point, this.sizes.chip[0], this.sizes.chip[1]);
    if (!message || (this.blurred && message !== this.followed)) return { box, style, text: "" };
    return { box, style, message, text: message < 10_000 ? String(message) : `…${String(message).slice(-3)}` };
  }

  /** @param {Node | Edge} part @param {string} what @param {string} style @returns {Chip[]} */
  #first(part, what, style = what, most = 2 * this.sizes.columns) {
    const stays = (part.spots[what] ?? []).flatMap((spot) => spot.stays(this.row, most));
    stays.sort((a, b) => (what === "ready" ? Math.sign(a.leave - b.leave) || 0 : a.enter - b.enter));
    return stays.slice(0, most).map(({ message, copy }) => ({ style, message, copy }));
  }

  /** @param {Node} node @returns {Generator<Sprite>} */
  *#node(node) {
    if (node.kind === "queue" && node.real && this.present(node.things, "box").length) yield* this.#queue(node);
    else if (node.kind === "queue" && node.real && this.standing(node) === "gone")
      yield this.#line(node, node.room[1] - 2, "note", "deleted");
    if (node.kind === "consumer") yield* this.#consumer(node);
    if (node.kind === "publisher" || node.kind === "lost") {
      // An unroutable message may have been returned, so the count does not call it lost.
      const count = this.count(node, node.kind === "lost" ? "lost" : "sent"),
        unit = node.kind === "lost" ? `msg${count === 1 ? "" : "s"}` : "sent";
      yield this.#line(node, node.room[1] - 1, "note", `${digits(count)} ${unit}`);
    }
    if (isClient(node) && node === this.stage.node(node.names[0], "publisher")) {
      yield* this.#onTheWay(node, "outbound", this.stage.doorstep(node).at(-1) ?? []);
    }
    const faults = this.#faults(node),
      text = faults.at(-1)?.text;
    if (text) {
      const many =
        isClient(node) && node.names.length > 1 ? `${faults.filter((fault) => fault.text === text).length} ` : "";
      yield badge([centre(node.box)[0], node.box[1] - 1], "bad", many + text);
    }
  }

  /**
   * One message, and a count of the others.
   * @param {Node | Edge} part @param {string} what @param {Point} point @returns {Generator<Sprite>}
   */
  *#onTheWay(part, what, point) {
    const count = this.count(part, what);
    if (count <= 0 || this.blurred) return;
    const chips = this.#first(part, what, what, 100),
      shown = chips.find((chip) => chip.message === this.followed) ?? chips.at(-1);
    yield this.chip(point, "in flight", shown?.message ?? 0);
    // The count keeps clear of the arrows that this one joins.
    const joint = "track" in part ? part.from : (part.leaving[0]?.to ?? part);
    const side =
      point[1] > centre(joint.box)[1] + 1 && Math.abs(point[0] - centre(joint.box)[0]) > joint.box[2] / 2 ? 15 : -15;
    if (count > 1)
      yield { box: around([point[0], point[1] + side], this.sizes.chip[0], 13), style: "more", text: plus(count - 1) };
  }

  /** @param {Node} node @param {number} y @param {string} style @param {string} text @returns {Sprite} */
  #line({ room }, y, style, text) {
    return { box: [room[0], y, room[2], this.sizes.line - 1], style, text };
  }

  /**
   * Rows of places for messages, from left to right.
   * @param {Node} node @param {number} y @param {number} count
   */
  #cells({ room }, y, count) {
    const {
      chip: [width, height],
      gap,
      columns,
    } = this.sizes;
    const left = centre(room)[0] - ((Math.min(count, columns) - 1) * (width + gap)) / 2;
    return Array.from({ length: count }, (_, n) => [
      left + (n % columns) * (width + gap),
      y + height / 2 + Math.floor(n / columns) * (height + gap),
    ]);
  }

  /**
   * The first of `total` messages. If not all fit, the last cell counts the rest, and may stand for the followed one.
   * @param {Point[]} cells @param {Chip[]} chips @param {number} total @param {import("./tape.js").Spot[]} spots
   * @returns {Generator<Sprite>}
   */
  *#filled(cells, chips, total, spots = []) {
    const shown = chips.slice(0, total <= cells.length ? total : cells.length - 1);
    for (const [n, { style, message }] of shown.entries()) yield this.chip(cells[n], style, message);
    if (shown.length >= Math.min(total, cells.length)) return;
    const hides =
      spots.some((spot) => (this.followedAt.get(spot) ?? 0) > 0) &&
      !shown.some((chip) => chip.message === this.followed);
    yield { ...this.chip(cells[shown.length], "more", hides ? this.followed : 0), text: plus(total - shown.length) };
  }

  /** @param {Node} node @returns {Generator<Sprite>} */
  *#queue(node) {
    const {
      chip: [width, height],
      gap,
      line,
      bar,
      columns,
    } = this.sizes;
    let y = node.room[1] - 2;
    for (const place of this.stage.data.places) {
      const count = this.count(node, place),
        cells = this.#cells(node, y + line, columns).reverse(); // the head is at the right
      yield this.#line(
        node,
        y,
        count ? "count" : "note",
        `${digits(count)} ${place === "ready" && node.stream ? "stored" : place}`,
      );
      if (place === "ready") yield* cells.map((cell) => this.chip(cell, "free", 0));
      yield* this.#filled(cells, this.#first(node, place), count, node.spots[place]);
      y += line + height + gap;
      if (place !== "ready") continue;
      const peak = peakOf(node);
      if (peak > columns && count) {
        // the cells are soon full, and the bar goes on growing
        const length = Math.max(4, ((columns * (width + gap) - gap) * count) / peak);
        yield { box: [cells[0][0] + width / 2 - length, y, length, bar - 2], style: "depth", text: "" };
      }
      y += bar;
    }
    const gone = ["dropped", "dead-lettered"].filter((what) => this.count(node, what));
    const texts = gone.map(
      (what) => `${digits(this.count(node, what))} ${gone.length > 1 && what !== "dropped" ? "dead" : what}`,
    );
    if (gone.length) yield this.#line(node, y, "trouble", texts.join(" · "));
  }

  /** @param {Node} node @returns {Generator<Sprite>} */
  *#consumer(node) {
    const { chip, gap, line, columns, slotRows } = this.sizes,
      { handlers } = this.stage.data;
    const subscriptions = this.present(node.things, "subscription"),
      manual = subscriptions.filter((each) => !each.autoAck);
    const slots = manual.every((each) => each.prefetch)
      ? manual.reduce((sum, each) => sum + (each.prefetch ?? 0), 0)
      : 0;
    const [held, working, buffered, coming, inbox, done] = [
      "unacked",
      "handling",
      "buffered",
      "in flight",
      "inbox",
      "done",
    ].map((what) => this.count(node, what));
    let text = subscriptions.length ? "auto-ack" : "not subscribed";
    if (slots) text = `${digits(held)} of ${digits(slots)} slot${slots === 1 ? "" : "s"} used`;
    else if (manual.length || held) text = `${digits(held)} unacked${manual.length ? ", no limit" : ""}`;
    let y = node.room[1] - 2;
    yield this.#line(node, y, held ? "count" : "note", text);

    const most = columns * slotRows,
      finished = Math.max(0, held - working - buffered - coming); // their acks are on the way
    const busy = [
      ...this.#first(node, "handling"),
      ...this.#first(node, "buffered"),
      ...(manual.length ? this.#first(node, "in flight", "reserved") : []),
    ];
    const total = working + buffered + (manual.length ? coming : 0) + finished;
    const waiting = this.#first(node, "unacked").filter(({ copy }) => !busy.some((each) => each.copy === copy));
    const chips = [...waiting.slice(0, Math.min(finished, busy.length && total > most ? most - 3 : most)), ...busy];
    const cells = this.#cells(node, y + line, slots ? Math.min(most, Math.max(slots, total)) : most);
    yield* cells.slice(0, slots).map((cell) => this.chip(cell, "free", 0));
    yield* this.#filled(cells, chips, total, node.spots.unacked);

    y += line + slotRows * (chip[1] + gap);
    if (handlers) {
      const doing = [working && `${digits(working)} working`, buffered && `${digits(buffered)} buffered`].filter(
        Boolean,
      );
      const isUp = subscriptions.length && this.standing(node) === "there";
      yield this.#line(node, y, "note", doing.join(" · ") || (isUp ? "idle" : ""));
      y += line;
    }
    yield this.#line(
      node,
      y,
      "note",
      `${digits(done)} ${handlers ? "done" : "acked"}${inbox ? ` · ${digits(inbox)} in inbox` : ""}`,
    );
  }
}

/** @param {Node} node */
const isClient = (node) => node.kind === "publisher" || node.kind === "consumer";

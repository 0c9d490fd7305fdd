// What the boxes and arrows show at one moment: a queue's messages, a consumer's slots, counts, and faults.
import { digits } from "./format.js";
import { around, centre, peakOf } from "./stage.js";

/** @import { Box, Edge, Entity, Node, Point, Stage } from "./stage.js" */

/**
 * @typedef {{style: string, message: number, copy: number}} Chip
 * @typedef {{box: Box, style: string, text: string, message?: number, part?: Node | Edge}} Sprite
 *   A rounded box with text. Clicking a sprite that has a message follows that message.
 */

/** @param {number} count */
const plus = (count) =>
  `+${count < 1e3 ? count : count < 1e6 ? `${Math.floor(count / 1e3)}k` : `${Math.floor(count / 1e6)}M`}`;

/** @param {Point} point @param {string} style @param {string} text @returns {Sprite} */
export const badge = (point, style, text) => ({ box: around(point, 10 + 6.5 * text.length, 16), style, text });

export class Gauges {
  /**
   * @param {Stage} stage
   * @param {number} row The moment to show: all earlier rows have happened.
   * @param {{life?: number[], blurred?: boolean}} options `life` is the rows of the followed message. `blurred` means
   *   that traffic is too fast for message numbers to be read.
   */
  constructor(stage, row, { life = [], blurred = false } = {}) {
    this.stage = stage;
    this.sizes = stage.data.sizes;
    this.row = row;
    this.blurred = blurred;
    this.followed = stage.tape.messages[life[0]];
    /** @type {Map<import("./tape.js").Spot, number>} */
    this.followedAt = new Map();
    for (const each of life.filter((lifeRow) => lifeRow < row)) {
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
        [...this.#inTransit(part, "in flight", part.track[part.rest])].map((sprite) => ({ ...sprite, part })),
      ),
    ];
  }

  /** @param {Node | Edge} part @param {string} what */
  count(part, what) {
    return (part.spots[what] ?? []).reduce((sum, spot) => sum + spot.at(this.row), 0);
  }

  /** @param {Entity[]} entities @param {string} what */
  present(entities, what) {
    return entities.filter((entity) => entity.what === what && entity.level.at(this.row));
  }

  /**
   * Return whether a box or an arrow is there, is still to come, or is gone (deleted or down).
   * @param {Node | Edge} part @returns {"there" | "coming" | "gone"}
   */
  presence(part) {
    const declared = part.entities.filter((entity) => entity.what !== "fault");
    if (declared.length && !declared.some((entity) => entity.level.at(this.row))) {
      const wasThere = declared.some(({ level }) => level.rows[0] < this.row && level.values[0]);
      // A deleted binding is hidden, just like a binding that does not exist yet.
      return wasThere && declared[0].what !== "binding" ? "gone" : "coming";
    }
    if ("track" in part) {
      const ends = [part.from, part.to].map((node) => this.presence(node));
      return ends.includes("coming") ? "coming" : ends.includes("gone") ? "gone" : "there";
    }
    if (part.kind === "lost" && !this.count(part, "lost")) return "coming";
    const down = this.#faults(part).filter((fault) => fault.down).length;
    return down >= (isClient(part) ? part.names.length : 1) ? "gone" : "there";
  }

  /** @param {Node} node */
  #faults(node) {
    return this.present(isClient(node) ? node.entities : node.kind === "lost" ? [] : this.stage.faults, "fault");
  }

  /** @param {Point} point @param {string} style @param {number} message @returns {Sprite} */
  chip(point, style, message) {
    const box = around(point, this.sizes.chip[0], this.sizes.chip[1]);
    if (!message || (this.blurred && message !== this.followed)) return { box, style, text: "" };
    return { box, style, message, text: message < 10_000 ? String(message) : `…${String(message).slice(-3)}` };
  }

  /** @param {Node | Edge} part @param {string} what @param {string} style @returns {Chip[]} */
  #first(part, what, style = what, limit = 2 * this.sizes.columns) {
    const stays = (part.spots[what] ?? []).flatMap((spot) => spot.stays(this.row, limit));
    stays.sort((a, b) => (what === "ready" ? Math.sign(a.leave - b.leave) || 0 : a.enter - b.enter));
    return stays.slice(0, limit).map(({ message, copy }) => ({ style, message, copy }));
  }

  /** @param {Node} node @returns {Generator<Sprite>} */
  *#node(node) {
    if (node.kind === "queue" && node.real && this.present(node.entities, "box").length) yield* this.#queue(node);
    else if (node.kind === "queue" && node.real && this.presence(node) === "gone")
      yield this.#line(node, node.room[1] - 2, "note", "deleted");
    if (node.kind === "consumer") yield* this.#consumer(node);
    if (node.kind === "publisher" || node.kind === "lost") {
      // An unroutable message may have been returned, so the count does not call it lost.
      const count = this.count(node, node.kind === "lost" ? "lost" : "sent"),
        unit = node.kind === "lost" ? `msg${count === 1 ? "" : "s"}` : "sent";
      yield this.#line(node, node.room[1] - 1, "note", `${digits(count)} ${unit}`);
    }
    if (isClient(node) && node === this.stage.node(node.names[0], "publisher")) {
      yield* this.#inTransit(node, "outbound", this.stage.outboundPath(node).at(-1) ?? []);
    }
    const held = node.kind === "exchange" && this.count(node, "held");
    if (held) yield badge([centre(node.box)[0], node.box[1] + node.box[3] + 5], "delayed", `${digits(held)} held`);
    const faults = this.#faults(node),
      text = faults.at(-1)?.text;
    if (text) {
      const many =
        isClient(node) && node.names.length > 1 ? `${faults.filter((fault) => fault.text === text).length} ` : "";
      yield badge([centre(node.box)[0], node.box[1] - 1], "bad", many + text);
    }
  }

  /**
   * Yield a chip for one of the messages in transit, and a count of the others.
   * @param {Node | Edge} part @param {string} what @param {Point} point @returns {Generator<Sprite>}
   */
  *#inTransit(part, what, point) {
    const count = this.count(part, what);
    if (count <= 0 || this.blurred) return;
    const chips = this.#first(part, what, what, 100),
      shown = chips.find((chip) => chip.message === this.followed) ?? chips.at(-1);
    yield this.chip(point, "in flight", shown?.message ?? 0);
    // Put the count on the side where it does not cover the neighbouring arrows.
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
   * Return the centres of `count` message cells, in rows from left to right.
   * @param {Node} node @param {number} y @param {number} count
   */
  #cells({ room }, y, count) {
    const { chip, gap, columns } = this.sizes,
      [width, height] = chip;
    const left = centre(room)[0] - ((Math.min(count, columns) - 1) * (width + gap)) / 2;
    return Array.from({ length: count }, (_, n) => [
      left + (n % columns) * (width + gap),
      y + height / 2 + Math.floor(n / columns) * (height + gap),
    ]);
  }

  /**
   * Yield the first of `total` messages. If some do not fit, the last cell counts them, and is highlighted if the
   * followed message is among them.
   * @param {Point[]} cells @param {Chip[]} chips @param {number} total @param {import("./tape.js").Spot[]} spots
   * @returns {Generator<Sprite>}
   */
  *#filled(cells, chips, total, spots = []) {
    const shown = chips.slice(0, total <= cells.length ? total : cells.length - 1);
    for (const [n, { style, message }] of shown.entries()) yield this.chip(cells[n], style, message);
    if (shown.length >= Math.min(total, cells.length)) return;
    const hidesFollowed =
      spots.some((spot) => (this.followedAt.get(spot) ?? 0) > 0) &&
      !shown.some((chip) => chip.message === this.followed);
    const counter = this.chip(cells[shown.length], "more", hidesFollowed ? this.followed : 0);
    yield { ...counter, text: plus(total - shown.length) };
  }

  /** @param {Node} node @returns {Generator<Sprite>} */
  *#queue(node) {
    const { chip, gap, line, bar, columns } = this.sizes,
      [width, height] = chip;
    let y = node.room[1] - 2;
    for (const place of this.stage.data.places) {
      const count = this.count(node, place),
        cells = this.#cells(node, y + line, columns).reverse(); // the head is at the right
      const name = place === "ready" && node.stream ? "stored" : place;
      yield this.#line(node, y, count ? "count" : "note", `${digits(count)} ${name}`);
      if (place === "ready") yield* cells.map((cell) => this.chip(cell, "free", 0));
      yield* this.#filled(cells, this.#first(node, place), count, node.spots[place]);
      y += line + height + gap;
      if (place !== "ready") continue;
      const peak = peakOf(node);
      if (peak > columns && count) {
        // The cells fill up quickly, so a bar shows the depth beyond them.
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
    const subscriptions = this.present(node.entities, "subscription"),
      manual = subscriptions.filter((each) => !each.autoAck);
    const prefetches = manual.map((each) => each.prefetch ?? 0),
      slots = prefetches.includes(0) ? 0 : prefetches.reduce((sum, each) => sum + each, 0);
    const places = ["unacked", "handling", "buffered", "in flight", "inbox", "done"];
    const [held, working, buffered, inFlight, inbox, done] = places.map((what) => this.count(node, what));
    let text = subscriptions.length ? "auto-ack" : "not subscribed";
    if (slots) text = `${digits(held)} of ${digits(slots)} slot${slots === 1 ? "" : "s"} used`;
    else if (manual.length || held) text = `${digits(held)} unacked${manual.length ? ", no limit" : ""}`;
    let y = node.room[1] - 2;
    yield this.#line(node, y, held ? "count" : "note", text);

    const limit = columns * slotRows,
      finished = Math.max(0, held - working - buffered - inFlight); // their acks are on the way
    const busy = [
      ...this.#first(node, "handling"),
      ...this.#first(node, "buffered"),
      ...(manual.length ? this.#first(node, "in flight", "reserved") : []),
    ];
    const total = working + buffered + (manual.length ? inFlight : 0) + finished;
    const waiting = this.#first(node, "unacked").filter(({ copy }) => !busy.some((each) => each.copy === copy));
    const chips = [...waiting.slice(0, Math.min(finished, busy.length && total > limit ? limit - 3 : limit)), ...busy];
    const cells = this.#cells(node, y + line, slots ? Math.min(limit, Math.max(slots, total)) : limit);
    yield* cells.slice(0, slots).map((cell) => this.chip(cell, "free", 0));
    yield* this.#filled(cells, chips, total, node.spots.unacked);

    y += line + slotRows * (chip[1] + gap);
    if (handlers) {
      const activities = [working && `${digits(working)} working`, buffered && `${digits(buffered)} buffered`];
      const isUp = subscriptions.length && this.presence(node) === "there";
      yield this.#line(node, y, "note", activities.filter(Boolean).join(" · ") || (isUp ? "idle" : ""));
      y += line;
    }
    const inInbox = inbox ? ` · ${digits(inbox)} in inbox` : "";
    yield this.#line(node, y, "note", `${digits(done)} ${handlers ? "done" : "acked"}${inInbox}`);
  }
}

/** @param {Node} node */
const isClient = (node) => node.kind === "publisher" || node.kind === "consumer";

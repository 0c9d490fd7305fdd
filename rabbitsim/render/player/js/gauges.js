// What the boxes and arrows show at one moment: a queue's messages, a consumer's slots, counts, and faults.
import { brief, digits, plural } from "./format.js";
import { badge, faultBadge, LETTER } from "./sprites.js";
import { around, centre, peakOf } from "./stage.js";

/** @import { Spot } from "./levels.js" */
/** @import { Sprite } from "./sprites.js" */
/** @import { Box, Edge, Node, Point, Row, Stage } from "./stage.js" */

/** @typedef {{style: string, message: number, copy: number}} Chip */

const MAX_CELLS = 10; // in one box

/**
 * Return the place for a client's badge: over its total, where the badge cannot seem to belong to the next box.
 * @param {Node} node
 */
export function badgePlace({ room: [x, top, width], rows }) {
  const index = rows.findIndex((row) => row.what === "done" || row.what === "sent"),
    y = rows.slice(0, index).reduce((sum, row) => sum + row.height, top + rows[index].height / 2);
  return rows[index].cells ? [x + 26, y] : [x + width / 2, y + 1]; // it must not hide the cells
}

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
    /** @type {Map<Spot, number>} */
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

  /**
   * Count the unacked messages that a queue still holds for a lost connection, although their consumer has a new one.
   * @param {Spot[]} unacked
   */
  stranded(unacked = []) {
    const counts = unacked.map((spot) => {
      const since = this.stage.tape.reconnection(spot.client, this.row);
      return since < 0 ? 0 : spot.stays(this.row, Infinity).filter(({ enter }) => enter < since).length;
    });
    return counts.reduce((sum, count) => sum + count, 0);
  }

  /** Return a box's entities of one kind that exist now. @param {Node} node @param {string} what */
  #present({ entities }, what) {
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
    if (isClient(node)) return this.#present(node, "fault");
    return node.kind === "lost" ? [] : this.stage.tape.faultsAt(this.row);
  }

  /** @param {Point} point @param {string} style @param {number} message @returns {Sprite} */
  chip(point, style, message) {
    const box = around(point, this.sizes.chip[0], this.sizes.chip[1]);
    if (!message || (this.blurred && message !== this.followed)) return { box, style, text: "" };
    return { box, style, message, text: message < 10_000 ? String(message) : `…${String(message).slice(-3)}` };
  }

  /** @param {Node | Edge} part @param {string} what @param {string} style @returns {Chip[]} */
  #first(part, what, style = what, limit = MAX_CELLS) {
    const stays = (part.spots[what] ?? []).flatMap((spot) => spot.stays(this.row, limit));
    stays.sort((a, b) => (what === "ready" ? Math.sign(a.leave - b.leave) || 0 : a.enter - b.enter));
    return stays.slice(0, limit).map(({ message, copy }) => ({ style, message, copy }));
  }

  /** @param {Node} node @returns {Generator<Sprite>} */
  *#node(node) {
    if (node.kind !== "queue" || this.#present(node, "box").length) yield* this.#rows(node);
    else if (node.real && this.presence(node) === "gone") yield { box: node.room, style: "note", text: "deleted" };
    if (isClient(node) && node === this.stage.node(node.names[0], "publisher")) {
      yield* this.#inTransit(node, "outbound", this.stage.outboundPath(node).at(-1) ?? []);
    }
    const held = node.kind === "exchange" && this.count(node, "held"),
      [above, below] = [-2, node.box[3] + 1.5].map((down) => [centre(node.box)[0], node.box[1] + down]);
    if (held) yield badge(below, "delayed", `${digits(held)} held`);
    const stranded = isClient(node) && this.stranded(node.spots.unacked);
    if (stranded) yield badge(below, "held", `${digits(stranded)} on lost connection`);
    const faults = this.#faults(node);
    if (faults.length) {
      yield faultBadge(isClient(node) ? badgePlace(node) : above, faults, isClient(node) && node.names.length > 1);
    } else if (node.kind === "queue" && this.presence(node) === "there") {
      const stopped = node.names.filter((name) => this.stage.tape.state(`outage/${name}`).at(this.row)).length;
      if (stopped) yield badge(above, "bad", `${node.names.length > 1 ? `${digits(stopped)} ` : ""}unavailable`);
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
    // A label is above its arrow, so the count goes below the chip. On a vertical arrow, the count goes beside it.
    const [width, height] = this.sizes.chip,
      [x, y] = this.stage.direction === "down" ? [point[0] + width + 3, point[1]] : [point[0], point[1] + height];
    if (count > 1) yield this.#counter([x, y], count - 1);
  }

  /** Return a cell that stands for several messages. @param {Point} point @param {number} count */
  #counter(point, count, message = 0) {
    const chip = this.chip(point, "more", message),
      text = `+${brief(count)}`;
    return { ...chip, text, box: around(point, Math.max(chip.box[2], LETTER * text.length + 3), chip.box[3]) };
  }

  /**
   * Return the centres of `count` message cells, in lines of `columns` cells from left to right.
   * @param {Box} box @param {number} count @param {number} columns
   */
  #cells(box, count, columns = count) {
    const { chip, gap } = this.sizes,
      [width, height] = chip;
    const left = centre(box)[0] - ((Math.min(count, columns) - 1) * (width + gap)) / 2;
    return Array.from({ length: count }, (_, n) => [
      left + (n % columns) * (width + gap),
      box[1] + (height + gap) * (Math.floor(n / columns) + 0.5),
    ]);
  }

  /**
   * Yield the first of `total` messages. If some do not fit, the last cell counts them, and is highlighted if the
   * followed message is among them.
   * @param {Point[]} cells @param {Chip[]} chips @param {number} total @param {Spot[]} spots
   * @returns {Generator<Sprite>}
   */
  *#filled(cells, chips, total, spots = []) {
    const shown = chips.slice(0, total <= cells.length ? total : cells.length - 1);
    for (const [n, { style, message }] of shown.entries()) yield this.chip(cells[n], style, message);
    if (shown.length >= Math.min(total, cells.length)) return;
    const hidesFollowed =
      spots.some((spot) => (this.followedAt.get(spot) ?? 0) > 0) &&
      !shown.some((chip) => chip.message === this.followed);
    const counter = this.#counter(cells[shown.length], total - shown.length, hidesFollowed ? this.followed : 0);
    // A wide counter grows away from its neighbour.
    const away = shown.length ? Math.sign(cells[shown.length][0] - cells[shown.length - 1][0]) : 0;
    counter.box[0] += (away * (counter.box[2] - this.sizes.chip[0])) / 2;
    yield counter;
  }

  /** @param {Node} node @returns {Generator<Sprite>} */
  *#rows(node) {
    const [x, top, width] = node.room,
      anchor = node.rows.some((row) => row.text && row.cells) ? "start" : "middle";
    let y = top;
    for (const row of node.rows) {
      const box = [x, y, width, row.height];
      // In a row that has both, the text is at the left and the cells are at the right.
      const taken = row.text ? row.cells * (this.sizes.chip[0] + this.sizes.gap) : width,
        cells = [x + width - taken, y, taken, row.height];
      if (row.what && row.text) yield { ...this.#count(node, row, box), anchor };
      if (row.shows === "cells") yield* this.#ready(node, row, cells);
      else if (row.shows === "bar") yield* this.#depth(node, row, cells);
      else if (row.shows === "slots") yield* this.#slots(node, row, cells);
      else if (row.shows === "load") yield this.#load(node, box);
      else if (row.shows === "activity") yield this.#activity(node, box);
      else if (row.cells) yield* this.#messages(node, row, this.#cells(cells, row.cells).reverse());
      y += row.height;
    }
  }

  /** @param {Node} node @param {Row} row @param {Box} box @returns {Sprite} */
  #count(node, row, box) {
    const count = this.count(node, row.what),
      text = count === 1 && row.what === "lost" ? "1 msg" : row.text.replace("{}", digits(count));
    return { box, style: !count ? "note" : row.shows === "trouble" ? "trouble" : "count", text };
  }

  /** Yield the first of the messages that a row counts. @param {Node} node @param {Row} row @param {Point[]} cells */
  #messages(node, { what }, cells) {
    return this.#filled(cells, this.#first(node, what), this.count(node, what), node.spots[what]);
  }

  /** @param {Node} node @param {Row} row @param {Box} box @returns {Generator<Sprite>} */
  *#ready(node, row, box) {
    const cells = this.#cells(box, row.cells);
    if (!node.mirrored) cells.reverse(); // the head is at the right
    yield* cells.map((cell) => this.chip(cell, "free", 0));
    yield* this.#messages(node, row, cells);
  }

  /**
   * The cells fill up quickly, so a bar shows the depth beyond them.
   * @param {Node} node @param {Row} row @param {Box} box @returns {Generator<Sprite>}
   */
  *#depth(node, row, box) {
    const count = this.count(node, row.what),
      peak = peakOf(node);
    if (peak <= row.cells || !count) return;
    const { chip, gap } = this.sizes,
      full = row.cells * (chip[0] + gap) - gap;
    const length = Math.max(4, (full * count) / peak),
      x = centre(box)[0] + (node.mirrored ? -full / 2 : full / 2 - length);
    yield { box: [x, box[1] + 0.3, length, box[3] - 0.3], style: "depth", text: "" };
  }

  /**
   * Return whether a consumer acks by hand, and how many unacked messages it may hold. 0 slots means no limit.
   * @param {Node} node
   */
  #prefetch(node) {
    const manual = this.#present(node, "subscription").filter((each) => !each.autoAck),
      prefetches = manual.map((each) => each.prefetch ?? 0);
    const slots = prefetches.includes(0) ? 0 : prefetches.reduce((sum, each) => sum + each, 0);
    return { acks: manual.length > 0, slots };
  }

  /** @param {Node} node @param {Row} row @param {Box} box @returns {Generator<Sprite>} */
  *#slots(node, row, box) {
    const { acks, slots } = this.#prefetch(node),
      limit = row.cells * Math.round(row.height / (this.sizes.chip[1] + this.sizes.gap));
    const places = ["unacked", "handling", "buffered", "in flight"];
    const [held, working, buffered, inFlight] = places.map((what) => this.count(node, what));
    const finished = Math.max(0, held - working - buffered - inFlight); // their acks are on the way
    const busy = [
      ...this.#first(node, "handling"),
      ...this.#first(node, "buffered"),
      ...(acks ? this.#first(node, "in flight", "reserved") : []),
    ];
    const total = working + buffered + (acks ? inFlight : 0) + finished;
    const waiting = this.#first(node, "unacked").filter(({ copy }) => !busy.some((each) => each.copy === copy));
    const chips = [
      ...waiting.slice(0, Math.min(finished, busy.length && total > limit ? Math.max(0, limit - 3) : limit)),
      ...busy,
    ];
    const cells = this.#cells(box, slots ? Math.min(limit, Math.max(slots, total)) : limit, row.cells);
    const free = cells.slice(0, slots).map((cell) => this.chip(cell, "free", 0));
    if (slots > limit && total < limit) free[limit - 1].text = "…";
    yield* free;
    if (!slots && !total && !row.text) yield this.#vacancy(node, box);
    yield* this.#filled(cells, chips, total, node.spots.unacked);
  }

  /** @param {Node} node @param {Box} box @returns {Sprite} */
  #load(node, box) {
    const { slots } = this.#prefetch(node),
      held = this.count(node, "unacked") - this.stranded(node.spots.unacked);
    const ofSlots = `of ${plural(slots, "slot")} used`;
    return { box, style: held ? "count" : "note", text: `${digits(held)} ${slots ? ofSlots : "unacked"}` };
  }

  /** Say why a consumer that has no slots holds no message. @param {Node} node @param {Box} box @returns {Sprite} */
  #vacancy(node, box) {
    if (!this.#present(node, "subscription").length) return { box, style: "note", text: "not subscribed" };
    return this.stage.data.handlers ? this.#activity(node, box) : { box, style: "note", text: "" };
  }

  /** @param {Node} node @param {Box} box @returns {Sprite} */
  #activity(node, box) {
    const [working, buffered] = ["handling", "buffered"].map((what) => this.count(node, what));
    const activities = [working && `${digits(working)} working`, buffered && `${digits(buffered)} buffered`];
    const isUp = this.presence(node) === "there" && this.#present(node, "subscription").length;
    return { box, style: "note", text: activities.filter(Boolean).join(", ") || (isUp ? "idle" : "") };
  }
}

/** @param {Node} node */
const isClient = (node) => node.kind === "publisher" || node.kind === "consumer";

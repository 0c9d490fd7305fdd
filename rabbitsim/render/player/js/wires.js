// What the wiring shows at one moment: each connection as a tube with its channels inside, and the broker's load.
import { digits, plural } from "./format.js";
import { badge, faultBadge, TEXT_LINE, textAt } from "./sprites.js";
import { around, centre, overlap } from "./stage.js";

/** @import { Sprite } from "./sprites.js" */
/** @import { Box } from "./stage.js" */
/** @import { Lane, Open, Wiring } from "./wiring.js" */

export const TUBE = 19; // the height of a connection
const STRAND = 13; // the height of a channel
const MAX_STRANDS = 5; // how many channels are drawn in a connection
const LONG_TUBE = 125; // a longer tube keeps its end free for a message that arrives
const LEAK = 10; // this many more channels than connections are marked as trouble
const LETTER_WIDTH = 5.9; // of an average lower-case letter
const BUSY = 80; // percent of the CPU

/**
 * Return the sprites without those counts of channels that another sprite would partly cover.
 * @param {Sprite[]} sprites @param {Sprite[]} covers
 */
export function uncovered(sprites, covers) {
  const all = [...covers, ...sprites.filter(({ style }) => style === "bad")];
  return sprites.filter(
    ({ style, box }) => !(style.endsWith("channels") && all.some((cover) => overlap(box, cover.box))),
  );
}

export class Wires {
  /**
   * @param {Wiring} stage
   * @param {number} row The moment to show: all earlier rows have happened.
   * @param {number} time
   * @param {string} client The lane of this client shows only this client, and not all the replicas together.
   */
  constructor(stage, row, time, client = "") {
    this.stage = stage;
    this.row = row;
    this.time = time;
    this.client = client;
  }

  /** @returns {Sprite[]} */
  sprites() {
    return [...this.stage.lanes.flatMap((lane) => [...this.#lane(lane)]), ...this.#broker()];
  }

  /** @param {Lane} lane @returns {Generator<Sprite>} */
  *#lane(lane) {
    const { stage, row } = this,
      clients = lane.trips.length && stage.lane(this.client) === lane ? [this.client] : lane.names;
    const { local, remote } = stage.open(lane, clients, row),
      [left, right] = [Math.min(...lane.wire), Math.max(...lane.wire)],
      y = stage.point(lane, 0)[1];
    const whose = clients.length < lane.names.length ? `replica ${this.client.replace(/.*-/, "")}: ` : "";
    if (lane.proxy) {
      const [x, , width] = lane.proxy.box;
      yield* this.#tube([left, y, x - left], local, whose);
      yield* this.#tube([x + width, y, right - x - width], remote);
    } else {
      yield* this.#tube([left, y, right - left], remote, whose, this.#churn(lane));
    }
    yield* lane.summary ? this.#beads(lane, clients) : [this.#total(lane)];
    const faults = stage.tape.faultsAt(row, clients);
    if (faults.length) yield faultBadge(stage.point(lane, lane.proxy ? 0.27 : 0.5), faults, clients.length > 1);
  }

  /** Return how much a lane has opened and closed again, in many words and in few. @param {Lane} lane */
  #churn({ names }) {
    for (const noun of ["connection", "channel"]) {
      const closed = this.stage.tape.count(`${noun}s closed`, this.row, names);
      if (closed) return [`${plural(closed, noun)} opened and closed`, `${digits(closed)} closed`];
    }
    return [];
  }

  /**
   * Yield a connection with its channels inside and its labels above. A label that has no room is left out.
   * @param {number[]} line Its left end's x and y, and its length.
   * @param {Open} open @param {string} whose @param {string[]} churn @returns {Generator<Sprite>}
   */
  *#tube([x, y, length], { connections, opening, channels }, whose = "", churn = []) {
    const style = connections ? "connection" : opening ? "connecting" : "no connection",
      above = y - TUBE / 2 - 6.5;
    yield { box: [x + 1, y - TUBE / 2, length - 2, TUBE], style, text: "" };
    /** @param {string} text */
    const fits = (text) => LETTER_WIDTH * text.length <= length - 6;
    const state = connections ? plural(connections, "connection") : opening ? "connecting…" : "no connection",
      label = [whose + state, state, connections ? digits(connections) : ""].find(fits) ?? "";
    yield textAt([x + 4, above], connections || opening ? "label" : "quiet label", label);
    const closed = churn.find((each) => fits(`${label}  ${each}`));
    if (closed) yield textAt([x + length - 4, above], "trouble", closed, "end");
    if (!channels) return;
    const strands = Math.min(MAX_STRANDS, Math.ceil(channels / Math.max(connections, 1))),
      look = channels >= connections + LEAK ? "leaked channel" : "channel",
      height = (STRAND + 1) / strands;
    for (let n = 0; n < strands; n++)
      yield { box: [x + 4, y - STRAND / 2 + n * height, length - 8, height - 1], style: look, text: "" };
    const text = [plural(channels, "channel"), digits(channels)].find((each) => fits(`${each}  `)) ?? "",
      width = LETTER_WIDTH * text.length + 8;
    const berth = length > LONG_TUBE ? this.stage.data.sizes.chip[0] + 4 : 0;
    yield { box: [x + length - 5 - berth - width, y - STRAND / 2 + 1, width, STRAND - 2], style: `${look}s`, text };
  }

  /**
   * Yield a bead for each round trip of a publish, and a bead for the message.
   * For a single client, the beads fill up in turn.
   * @param {Lane} lane @param {string[]} clients @returns {Generator<Sprite>}
   */
  *#beads(lane, clients) {
    const { stage } = this,
      { trips, publishAt, room } = lane,
      y = centre(room)[1];
    const isShown = trips.length && clients[0] === this.client,
      { made, isSent } = isShown ? stage.handshake(lane, this.client, this.row) : { made: trips.length, isSent: true };
    /** @type {string[]} */
    const styles = trips.map(({ isLocal }, n) => (n >= made ? "trip to come" : isLocal ? "local trip" : "trip"));
    styles.splice(publishAt, 0, isSent ? "in flight" : "reserved");
    for (const [n, style] of styles.entries())
      yield { box: [room[0] + n * stage.bead, y - 5.5, stage.bead - 1.5, 11], style, text: "" };
    const text = isShown && made ? `${made} of ${trips.length} round trips` : lane.summary;
    if (stage.hasSummaries) yield textAt([room[0] + styles.length * stage.bead + 3, y], "count", text);
  }

  /** @param {Lane} lane @returns {Sprite} */
  #total({ kind, names, room }) {
    const what = kind === "publisher" ? "sent" : "done",
      word = what === "done" && !this.stage.data.handlers ? "acked" : what;
    return { box: room, style: "count", text: `${digits(this.stage.tape.count(what, this.row, names))} ${word}` };
  }

  /** @returns {Generator<Sprite>} */
  *#broker() {
    const { stage, row } = this,
      [x, top, width, height] = stage.broker.box;
    const [connections, channels, ready] = ["connections", "channels", "ready"].map((what) =>
      stage.tape.count(what, row),
    );
    const lines = [
      { text: plural(connections, "connection"), style: "count" },
      { text: plural(channels, "channel"), style: channels >= connections + LEAK ? "trouble" : "count" },
      { text: `${digits(ready)} ready`, style: ready ? "count" : "note" },
    ];
    for (const [n, line] of lines.entries()) yield { ...line, box: [x, top + 22 + n * TEXT_LINE, width, TEXT_LINE] };
    const below = top + 26 + lines.length * TEXT_LINE;
    yield* this.#cpu([x + 6, below, width - 12, top + height - 6 - below]);
    const fault = stage.tape.faultsAt(row).at(-1)?.text;
    if (fault) yield badge([x + width / 2, top + 12], "bad", fault);
  }

  /**
   * Yield the CPU's load now, and below it a chart of the whole run, in which the future is faint. Its top is 100%.
   * @param {Box} box @returns {Generator<Sprite>}
   */
  *#cpu([x, top, width, room]) {
    const { cpu } = this.stage;
    if (!cpu) return;
    const period = Math.min(Math.floor(this.time / cpu.period), cpu.percents.length - 1),
      now = cpu.percents[period];
    const height = room - TEXT_LINE - 1,
      column = width / cpu.percents.length;
    const style = now >= BUSY ? "trouble" : "count";
    yield { box: around([x + width / 2, top + TEXT_LINE / 2], width, TEXT_LINE), style, text: `CPU ${now}% busy` };
    yield { box: [x - 1, top + room - height - 1, width + 2, height + 2], style: "free", text: "" };
    for (const [n, percent] of cpu.percents.entries()) {
      const filled = (height * percent) / 100,
        box = [x + n * column, top + room - filled, column + 0.3, filled];
      yield { box, style: n > period ? "load to come" : percent >= BUSY ? "high load" : "load", text: "" };
    }
  }
}

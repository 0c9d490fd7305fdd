// What the view of the nodes shows at one moment: each node's state, each queue's members, and each client.
import { brief, digits, lasting } from "./format.js";
import { Gauges } from "./gauges.js";
import { badge, TEXT_LINE, textAt } from "./sprites.js";
import { around, bounds, centre } from "./stage.js";

/** @import { Band, Cluster, Host, Seat } from "./cluster.js" */
/** @import { Sprite } from "./sprites.js" */
/** @import { Box } from "./stage.js" */

const PLAIN_LETTER = 6.1, // the width of an average letter
  BOLD_LETTER = 6.8;
const MAX_CHIPS = 4; // of a queue's ready messages
/** @type {Record<string, string>} What a member is called while its node has this fault. */
const ABSENT = { crashed: "down", stopped: "down", drained: "stopped", frozen: "silent", isolated: "cut off" };

/** Return the first text that fits, or else the last. @param {number} room @param {string[]} texts */
const fitting = (room, texts, letter = PLAIN_LETTER) =>
  texts.find((text) => letter * text.length <= room) ?? texts[texts.length - 1];

export class Members {
  /** @type {Map<string, Seat>} */ #seatOf = new Map();
  /** @type {Map<Band, NonNullable<ReturnType<Cluster["placement"]>>[]>} */ #placements = new Map();

  /** @param {Cluster} stage @param {number} row The moment to show. @param {number[]} life */
  constructor(stage, row, life) {
    this.stage = stage;
    this.gauges = new Gauges(stage, row, { life });
    this.row = row;
    this.seats = stage.seats(row);
    for (const seat of this.seats) for (const name of seat.names) this.#seatOf.set(name, seat);
    this.faults = new Map(stage.hosts.map((host) => [host, stage.faultsOf(host, row)[0] ?? ""]));
  }

  /** @param {string} [client] */
  seat(client = "") {
    return this.#seatOf.get(client);
  }

  /** Return the members of a queue that can vote, and that store its messages. @param {string} queue */
  voters(queue) {
    return this.stage.placement(queue, this.row)?.members.filter((host) => !this.faults.get(host)) ?? [];
  }

  /** Return the placements of those of a row's queues that exist now. @param {Band} band */
  placements(band) {
    const found =
      this.#placements.get(band) ?? band.queues.flatMap((queue) => this.stage.placement(queue, this.row) ?? []);
    this.#placements.set(band, found);
    return found;
  }

  /** @returns {Sprite[]} */
  sprites() {
    const { hosts, bands } = this.stage;
    return [
      ...hosts.flatMap((host) => this.#header(host)),
      ...bands.flatMap((band) => [...this.#label(band), ...(band.type ? this.#queue(band) : this.#several(band))]),
      ...this.seats.flatMap((seat) => this.#client(seat)),
      ...hosts.flatMap((host) => ["publisher", "consumer"].flatMap((kind) => this.#lostConnections(host, kind))),
      ...this.#stranded(),
    ];
  }

  /** @param {Host} host @returns {Sprite[]} */
  #header(host) {
    const [x, y, width] = host.box,
      fault = this.faults.get(host);
    const [name, state] = this.stage.hasOneLine
      ? [-30, 27].map((shift) => [x + width / 2 + shift, y + 14.5])
      : [12.5, 27].map((down) => [x + width / 2, y + down]);
    const alarm = this.stage.tape.faultsAt(this.row).some((each) => !each.down) ? "alarm" : "";
    return [badge(name, "title", host.name), badge(state, fault || alarm ? "bad" : "well", fault || alarm || "up")];
  }

  /** @param {Band} band @returns {Generator<Sprite>} */
  *#label(band) {
    const { stage, row } = this,
      room = stage.label - 6,
      titleY = band.box[1] + 3 + TEXT_LINE / 2;
    /** @param {number} n @param {string} style @param {string} text */
    const line = (n, style, text) => textAt([5, titleY + n * TEXT_LINE], style, text);
    yield line(0, "title", band.title);
    if (band.showsType) yield textAt([stage.label - 2, titleY], "note", band.type, "end");
    const placements = this.placements(band),
      stopped = placements.filter(({ outage }) => outage).length;
    if (!placements.length) return yield line(1, "note", band.type ? "does not exist now" : "none exists now");
    const [ready, unacked] = ["ready", "unacked"].map((what) => stage.tape.count(what, row, band.queues)),
      noun = band.type === "stream" ? "stored" : "ready";
    const counts = [digits, brief].map((write) => `${write(ready)} ${noun}, ${write(unacked)} unacked`);
    yield line(1, "count", fitting(room, [...counts, `${brief(ready)} ${noun}`], 5.8));
    const { times } = stage.tape,
      past =
        band.type &&
        stage.tape
          .state(`outage/${band.queues[0]}`)
          .periods()
          .findLast(([, last]) => last < row);
    if (stopped) yield line(2, "warning", band.type ? "unavailable" : `${digits(stopped)} unavailable`);
    else if (past)
      yield line(
        2,
        "well",
        fitting(room, [`back after ${lasting(times[past[1]] - times[past[0]])}`, "available"], 6.4),
      );
    else yield line(2, "well", "available");
  }

  /** @param {Band} band @returns {Generator<Sprite>} */
  *#queue(band) {
    const { stage } = this,
      [queue] = band.queues,
      placement = stage.placement(queue, this.row);
    if (!placement) return;
    const { members, leader, outage } = placement;
    for (const host of members) {
      const [x, y, width, height] = stage.cell(band, host),
        box = outage ? [x, y - 2, width, TEXT_LINE + 3] : [x, y, width, height], // the banner needs the lower half
        fault = this.faults.get(host);
      const leads = host === leader && !outage,
        title = band.type === "classic" ? "home" : "leader";
      let [style, text] = ["follower", "follower"];
      if (leads) [style, text] = ["leader", `★ ${title}`];
      else if (fault && host === leader && band.type !== "classic")
        [style, text] = ["absent", fitting(box[2], ["was the leader", "was leader", "ex-leader"])];
      else if (fault && band.type === "classic") [style, text] = ["absent", "home"];
      else if (fault) [style, text] = ["absent", ABSENT[fault]];
      else if (outage) [style, text] = ["candidate", outage === "no leader" ? "candidate" : "waits"];
      const chips = leads ? [...this.#chips(queue, box)] : [];
      yield { box, style, text: "" };
      const textBox = leads ? [x, y + 1, width, TEXT_LINE] : box;
      yield { box: textBox, style: leads ? "title" : fault ? "note" : "count", text };
      yield* chips;
    }
    if (outage) yield this.#banner(band, outage, members);
  }

  /** Yield a queue's first ready messages, with its head at the right. @param {string} queue @param {Box} cell */
  *#chips(queue, [x, y, width, height]) {
    const { gauges, stage, row } = this,
      [chipWidth, chipHeight] = stage.data.sizes.chip;
    const [spot] = stage.tape.spotsOf("ready", [queue]),
      cells = Math.min(MAX_CHIPS, Math.floor((width - 2) / (chipWidth + 2)));
    const count = spot?.at(row) ?? 0,
      stays = spot?.stays(row, count > cells ? cells - 1 : cells) ?? [];
    /** @param {number} n */
    const place = (n) => [x + width / 2 + ((cells - 1) / 2 - n) * (chipWidth + 2), y + height - chipHeight / 2 - 2];
    for (let n = 0; n < cells; n++) {
      const box = around(place(n), chipWidth, chipHeight);
      if (stays[n]) yield gauges.chip(place(n), "ready", stays[n].message);
      else if (n === stays.length && count > n) yield { box, style: "more", text: `+${brief(count - n)}` };
      else yield { box, style: "empty", text: "" };
    }
  }

  /**
   * Say below its members why a queue is unavailable.
   * @param {Band} band @param {string} outage @param {Host[]} members
   */
  #banner(band, outage, members) {
    const { stage, row } = this,
      [queue] = band.queues,
      [, y, right, height] = band.box;
    const up = `${this.voters(queue).length} of ${members.length}`,
      state = this.faults.get(members[0]) === "frozen" ? "frozen" : "down";
    /** @type {Record<string, string[]>} */
    const reasons = {
      "no leader": ["No leader until the election ends", "Waits for an election", "No leader"],
      "no majority": [`No majority: ${up} members can vote`, `No majority: ${up}`, "No majority"],
      "home down": [`The only node with this queue is ${state}`, `Its only node is ${state}`, `Node ${state}`],
      "broker down": ["All nodes are down"],
    };
    const held = stage.tape.count("held", row, [queue]),
      waiting = `${digits(held)} ${held > 1 ? "messages wait" : "message waits"}`;
    const fuller = held ? reasons[outage].slice(0, 2).map((each) => `${each}. ${waiting}`) : [];
    const text = fitting(right - stage.label - 26, [...fuller, ...reasons[outage]], BOLD_LETTER);
    const half = (BOLD_LETTER * text.length) / 2 + 13,
      [middle] = centre(bounds(members.map(({ box }) => box)));
    return badge([Math.min(Math.max(middle, stage.label + half), right - half), y + height - 12.5], "bad", text);
  }

  /** Yield for each node how many of a row's queues it leads. @param {Band} band @returns {Generator<Sprite>} */
  *#several(band) {
    const placements = this.placements(band);
    for (const host of this.stage.hosts) {
      const held = placements.filter(({ members }) => members.includes(host)),
        led = held.filter(({ leader, outage }) => leader === host && !outage).length;
      if (!held.length) continue;
      const box = this.stage.cell(band, host),
        fault = this.faults.get(host);
      yield { box, style: led ? "leader" : fault ? "absent" : "follower", text: "" };
      const lines = fault && !led ? [ABSENT[fault]] : [`leads ${brief(led)}`, `of ${brief(held.length)}`];
      for (const [n, text] of lines.entries()) {
        const [x, y] = centre(box);
        yield badge([x, y + (n - (lines.length - 1) / 2) * TEXT_LINE], fault && !led ? "note" : "count", text);
      }
    }
  }

  /** @param {Seat} seat @returns {Sprite[]} */
  #client({ kind, title, names, box }) {
    const what = kind === "publisher" ? "sent" : "unacked",
      { tape } = this.stage,
      count = tape.count(what, this.row, names) - this.gauges.stranded(tape.spotsOf("unacked", names));
    const texts = [`${digits(count)} ${what}`, `${brief(count)} ${what}`, digits(count)],
      [x, y] = centre(box);
    return [badge([x, y - 6.5], "count", title), badge([x, y + 6.5], "note", fitting(box[2] - 2, texts, 5.9))];
  }

  /** Explain, below the queues' counts, the unacked messages that no client's box counts. @returns {Sprite[]} */
  #stranded() {
    const count = this.gauges.stranded(this.stage.tape.spotsOf("unacked")),
      [, y, , height] = this.stage.hosts[0].box;
    if (!count) return [];
    return [`${brief(count)} unacked ${count > 1 ? "are" : "is"}`, "still held for a", "lost connection"].map(
      (text, n) => textAt([5, y + height + (n + 0.5) * TEXT_LINE], "trouble", text),
    );
  }

  /**
   * Return a label in place of each missing wire. If all of a node's wires are missing, they share one label.
   * @param {Host} host @param {string} kind @returns {Sprite[]}
   */
  #lostConnections(host, kind) {
    const { stage, row } = this,
      seats = this.seats.filter((seat) => seat.host === host && seat.kind === kind),
      lost = seats.filter((seat) => !seat.isConnected);
    return (lost.length && lost.length === seats.length ? [lost] : lost.map((seat) => [seat])).map((own) => {
      const faults = own.flatMap(({ names }) =>
        names.map((name) => stage.tape.faultsAt(row, [name]).find((each) => each.down)?.text),
      );
      const room = own.length === seats.length ? host.box[2] : own[0].box[2],
        why = faults.every((each) => each === faults[0]) && faults[0];
      const [x] = centre(bounds(own.map(({ box }) => box)));
      return badge([x, stage.wire(own[0])[1][1]], "trouble", fitting(room, [why || "no connection", "offline"], 5.8));
    });
  }
}

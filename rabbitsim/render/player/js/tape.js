// The tape holds a run's moves, as moves.py sends them. Any moment is looked up, not replayed, so seeking is fast.
// A moment is given as a row number: all earlier rows have happened.
import { digits, roughly, sentence } from "./format.js";
import { firstWhere, Level, Spot, State } from "./levels.js";

/**
 * @typedef {object} Update A box, a binding, a subscription or a fault appears or disappears.
 * @property {string} id
 * @property {boolean} present
 * @property {"box" | "binding" | "subscription" | "fault"} what
 * @property {string[]} at The name of its box, or the names of its arrow's two ends. Empty for a fault of the broker.
 * @property {number} [prefetch]
 * @property {boolean} [autoAck]
 * @property {string} [text] A fault's label.
 * @property {boolean} [down] Whether the fault stops its box.
 *
 * @typedef {Update & {level: Level}} Entity `level` is 1 while it exists
 *
 * @typedef {object} Fact What happened in a row.
 * @property {string[]} says The caption, split at the points where the message's name goes.
 * @property {[string, string, string, number][]} changes What is counted, in which queue, at which client, by how much.
 * @property {Update[]} sets
 * @property {Record<string, string>} [states] The new values of a cluster's states: see states.py.
 * @property {string} [queue]
 * @property {string} [client]
 * @property {string} [aside]
 * @property {boolean} [trouble]
 * @property {boolean} [refusal] The broker refuses something.
 * @property {boolean} [obvious] The fact is captioned only if its step has no other fact.
 * @property {boolean} [gap] The fact stands for rows that are left out.
 * @property {boolean} [sends] The message leaves its client for the broker.
 * @property {[Side, Side]} [travels] The message moves along the arrow between its queue and its client.
 * @property {{hops: [string, string][], ends: string[], tried: string[], matched: string[]}} [route]
 * @property {{name: string, isLocal: boolean}} [trip] A round trip of a handshake. A proxy answers a local one.
 * @property {string} [answer] A label that runs back along the arrow.
 * @property {string} [outcome] A label on the box, with {} for the message.
 *
 * @typedef {"queue" | "arrow" | "consumer"} Side
 * @typedef {{row: number, title: string, text: string, trouble: boolean, message: number,
 *   finding: number, why: string}} Chapter
 * @typedef {{row: number, text: string, aside: string, trouble: boolean, message: number}} Moment Of the tour
 *
 * @typedef {object} Batch
 * @property {Fact[]} facts The facts that no earlier batch has sent.
 * @property {Record<"time" | "fact" | "copy" | "message" | "parent" | "begins" | "why", number[]>} rows Time, copy and
 *   message are differences from the row before. If a new copy replaces an old copy, `parent` is new minus old.
 * @property {string[][]} whys The lists of reasons that no earlier batch has sent. A row's `why` counts them from 1.
 * @property {Record<number, string>} names The names of the messages that have a body.
 * @property {Chapter[]} chapters
 * @property {Moment[]} tour
 * @property {number} [start] In microseconds, like all times.
 * @property {number} [end]
 * @property {boolean} [timed] Whether its steps are spread over time, as in a simulation.
 * @property {number[]} [rates] If it is timed: the completions per second, in equal slices from its start to its end.
 * @property {string} [note]
 * @property {number[]} [heads] The copies that will leave each queue next, in that order.
 * @property {string} [opening] A caption for step 0, in place of the default.
 */

const CLOSING_FAULTS = ["crashed", "stopped", "drained"]; // these close the node's connections
const LONGEST_ASIDE = 110; // characters. Further reasons are listed only in a message's life
const RATE_SPAN = 1e6; // microseconds over which throughput is measured, if the tape brings no rates
const TALLIES = new Set(["sent", "done", "lost", "dropped", "dead-lettered"]); // counters, which hold no copies

/**
 * Add an item to the list that a map has for a key.
 * @template Key, Item
 * @param {Map<Key, Item[]>} lists @param {Key} key @param {Item} item
 */
export function addTo(lists, key, item) {
  if (!lists.get(key)?.push(item)) lists.set(key, [item]);
}

export class Tape {
  /** @type {Fact[]} */ facts = [];
  /** @type {[Spot, number][][]} */ effects = []; // by fact
  /** @type {number[]} */ times = []; // by row
  /** @type {number[]} */ factIds = [];
  /** @type {number[]} */ messages = [];
  /** @type {number[]} */ whyIds = [];
  /** @type {string[][]} */ whys = [[]];
  /** @type {number[]} */ begins = [0]; // by step: its first row. Step 0 is the state at the start
  /** @type {number[]} */ gaps = []; // rows
  /** @type {number[]} */ refusals = []; // rows
  /** @type {Map<string, Spot>} */ spots = new Map();
  /** @type {Map<string, Spot[]>} */ spotsByName = new Map(); // under "what", "what/queue" and "what/client"
  /** @type {Map<string, Entity>} */ entities = new Map();
  /** @type {Map<string, Entity[]>} */ faults = new Map(); // by client. The broker's own faults are under ""
  /** @type {Map<string, State>} */ states = new Map();
  /** @type {Record<number, string>} */ names = {};
  /** @type {Chapter[]} */ chapters = [];
  /** @type {Moment[]} */ tour = [];
  /** @type {Record<string, Level>} */ totals = { ready: new Level(), done: new Level() };
  /** @type {number[]} */ rates = [];
  start = 0;
  end = 0;
  timed = false;
  note = "";
  opening = "";

  /** @param {Batch} batch */
  append({ facts, rows, names, whys, chapters, tour, start, end, timed, rates, note, opening, heads }) {
    for (const fact of facts) {
      this.facts.push(fact);
      this.effects.push(fact.changes.map(([what, queue, client, change]) => [this.#spot(what, queue, client), change]));
    }
    let time = 0,
      copy = 0,
      message = 0;
    rows.fact.forEach((id, index) => {
      if (rows.begins[index]) this.begins.push(this.times.length);
      this.times.push((time += rows.time[index]));
      this.messages.push((message += rows.message[index]));
      this.factIds.push(id);
      this.whyIds.push(rows.why[index]);
      this.#apply(this.times.length - 1, (copy += rows.copy[index]), rows.parent[index]);
    });
    if (heads) for (const spot of this.spotsOf("ready")) spot.setHeads(heads);
    Object.assign(this.names, names);
    this.whys = this.whys.concat(whys);
    this.chapters.push(...chapters);
    this.tour.push(...tour);
    this.start = start ?? this.start;
    this.end = Math.max(end ?? time, this.end);
    this.timed = timed ?? this.timed;
    this.rates = rates ?? this.rates;
    this.note = note ?? this.note;
    this.opening = opening ?? this.opening;
  }

  /** @param {string} what @param {string} queue @param {string} client */
  #spot(what, queue, client) {
    const key = JSON.stringify([what, queue, client]),
      known = this.spots.get(key);
    if (known) return known;
    const spot = new Spot(what, queue, client);
    this.spots.set(key, spot);
    for (const name of new Set([what, `${what}/${queue}`, `${what}/${client}`])) addTo(this.spotsByName, name, spot);
    return spot;
  }

  /** @param {string} what @param {string[]} [names] Of queues, or of clients. By default, the whole broker. */
  spotsOf(what, names) {
    return (names?.map((name) => `${what}/${name}`) ?? [what]).flatMap((key) => this.spotsByName.get(key) ?? []);
  }

  /** @param {string} what @param {number} row @param {string[]} [names] */
  count(what, row, names) {
    return this.spotsOf(what, names).reduce((sum, spot) => sum + spot.at(row), 0);
  }

  /** @param {number} row @param {number} copy @param {number} parent */
  #apply(row, copy, parent) {
    const fact = this.fact(row),
      message = this.messages[row];
    if (fact.refusal) this.refusals.push(row);
    if (fact.gap) {
      this.gaps.push(row);
      for (const spot of this.spots.values()) {
        for (const stays of spot.openStays) for (const stay of stays.values()) spot.end(stay, row);
      }
    }
    for (const [key, value] of fact.states ? Object.entries(fact.states) : []) this.state(key).set(row, value);
    for (const update of fact.sets) {
      const entity = this.entities.get(update.id) ?? { ...update, level: new Level() };
      if (update.what === "fault" && !this.entities.has(update.id)) addTo(this.faults, update.at[0] ?? "", entity);
      this.entities.set(update.id, entity);
      entity.level.set(row, Number(update.present));
    }
    for (const [spot, change] of this.effects[this.factIds[row]]) {
      spot.add(row, change);
      this.totals[spot.what]?.add(row, change);
      if (!copy || TALLIES.has(spot.what)) continue;
      if (change > 0) {
        spot.openStays[parent ? 0 : 1].set(copy, { enter: row, leave: Infinity, message, copy });
      } else {
        // If the copy's arrival was not recorded, assume that the copy has been there since the last gap.
        const leaving = copy - parent,
          known = spot.openStays[1].get(leaving) ?? spot.openStays[0].get(leaving);
        spot.end(known ?? { enter: this.gaps.at(-1) ?? 0, leave: row, message, copy: leaving }, row);
      }
    }
  }

  /** @param {string[]} clients By default, return the faults of the broker itself. */
  faultsOf(clients = [""]) {
    return clients.flatMap((name) => this.faults.get(name) ?? []);
  }

  /** Return those of the faults that last at a row. @param {number} row @param {string[]} [clients] */
  faultsAt(row, clients) {
    return this.faultsOf(clients).filter((fault) => fault.level.at(row));
  }

  /** @param {string} key */
  state(key) {
    const state = this.states.get(key) ?? new State();
    this.states.set(key, state);
    return state;
  }

  /**
   * Return whether a fault of its node has ended the connection that a client made last.
   * @param {string} client @param {number} row
   */
  hasLostConnection(client, row) {
    const node = this.state(`node/${client}`),
      ends = [`gave up/${client}`, ...CLOSING_FAULTS.map((fault) => `${fault}/${node.at(row)}`)];
    return ends.some((key) => this.state(key).since(row) > node.since(row));
  }

  /** Return the row in which a client replaced such a connection, or -1. @param {string} client @param {number} row */
  reconnection(client, row) {
    const since = this.state(`node/${client}`).since(row);
    return since >= 0 && this.hasLostConnection(client, since) ? since : -1;
  }

  /** Return the first and the last row of each period in which any queue is unavailable. */
  outages() {
    const periods = [...this.states].flatMap(([key, state]) => (key.startsWith("outage/") ? state.periods() : []));
    /** @type {number[][]} */
    const merged = [];
    for (const [first, last] of periods.sort((one, other) => one[0] - other[0])) {
      const latest = merged.at(-1);
      if (latest && first <= latest[1]) latest[1] = Math.max(latest[1], last);
      else merged.push([first, last]);
    }
    return merged;
  }

  get last() {
    return this.begins.length - 1;
  }

  /** The peak number of ready messages. A message that arrives and leaves in the same instant does not count. */
  get deepest() {
    const { rows, values } = this.totals.ready;
    const lasting = values.filter((_, n) => this.times[rows[n]] !== this.times[rows[n + 1]]);
    return lasting.reduce((peak, value) => Math.max(peak, value), 0);
  }

  /** @param {number} row */
  fact(row) {
    return this.facts[this.factIds[row]];
  }

  /**
   * Return the moment at which a step is over: the row after its last row.
   * @param {number} step
   */
  after(step) {
    return this.begins[step + 1] ?? this.times.length;
  }

  /** @param {number} step */
  rowsOf(step) {
    return Array.from({ length: step && this.after(step) - this.begins[step] }, (_, n) => this.begins[step] + n);
  }

  /** @param {number} step */
  messagesOf(step) {
    return [...new Set(this.rowsOf(step).map((row) => this.messages[row]))].filter(Boolean);
  }

  /** @param {number} step */
  timeOf(step) {
    return step ? this.times[this.begins[step]] : this.start;
  }

  /** @param {number} row */
  stepOf(row) {
    return Math.max(0, firstWhere(this.begins.length, (step) => this.begins[step] > row) - 1);
  }

  /**
   * Return the last step that has happened by this time.
   * @param {number} time
   */
  stepAt(time) {
    return Math.max(0, firstWhere(this.begins.length, (step) => this.timeOf(step) > time) - 1);
  }

  /** Return the moment at which all steps up to this time are over. @param {number} time */
  rowAt(time) {
    return this.after(this.stepAt(time));
  }

  /**
   * Return the completions per second at a step, or at a time soon after that step.
   * @param {number} step
   */
  throughput(step, time = this.timeOf(step)) {
    const { rates, start, end } = this,
      { done } = this.totals;
    if (this.timed)
      return rates[Math.min(Math.floor((rates.length * (time - start)) / (end - start)), rates.length - 1)];
    const earlier = this.stepAt(time - RATE_SPAN);
    // The single row that stands for a gap has the time of the gap's end.
    const isAfterGap = this.fact(this.after(earlier))?.gap,
      took = isAfterGap ? Math.max(this.timeOf(step) - this.timeOf(earlier), RATE_SPAN / 2) : RATE_SPAN;
    return ((done.at(this.after(step)) - done.at(this.after(earlier))) * 1e6) / took;
  }

  /**
   * Return the rows of a message.
   * @param {number} message
   */
  life(message) {
    const rows = [];
    for (let row = this.messages.indexOf(message); row >= 0; row = this.messages.indexOf(message, row + 1))
      rows.push(row);
    return rows;
  }

  /** @param {number} message */
  name(message) {
    return this.names[message] ?? `message ${message}`;
  }

  /**
   * Return the caption for the rows of one step: the main sentence, and an aside for the other events and the reasons.
   * @param {number[]} rows
   * @param {string} subject
   * @param {string} pronoun
   * @param {number} longest After the first reason, more are added only while the aside stays this short.
   */
  captionOf(rows, subject, pronoun = "it", longest = LONGEST_ASIDE) {
    const facts = [...new Set(rows.map((row) => this.fact(row)))];
    const [main = facts[0], ...others] = facts.filter((fact) => !fact.obvious);
    // The messages of one step may have different reasons, so a step with several messages gives none.
    const [first = "", ...more] = pronoun === "it" ? new Set(rows.flatMap((row) => this.whys[this.whyIds[row]])) : [];
    const parts = [main.aside, ...others.slice(0, 2).map((fact) => sentence(fact.says, pronoun)), first];
    while (more.length && [...parts, more[0]].join(" ").length <= longest) parts.push(more.shift());
    const aside = parts.filter(Boolean).join(" ");
    return { text: sentence(main.says, subject), aside, trouble: facts.some((fact) => fact.trouble) };
  }

  /** @param {number} step */
  caption(step) {
    if (!step && this.opening) return { text: this.opening, aside: "", trouble: false };
    if (!step) {
      const text = this.start ? `This is the state at ${roughly(this.start)}.` : "The run begins.";
      return { text, aside: this.last ? "" : "Nothing happens in this part of the run.", trouble: false };
    }
    const rows = this.rowsOf(step),
      messages = this.messagesOf(step);
    if (messages.length < 2) return this.captionOf(rows, this.name(messages[0]));
    const few = `messages ${messages.slice(0, -1).join(", ")} and ${messages.at(-1)}`;
    return this.captionOf(rows, `each of ${messages.length > 3 ? `${digits(messages.length)} messages` : few}`, "each");
  }
}

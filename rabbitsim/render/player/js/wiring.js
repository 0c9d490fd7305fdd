// One layout of the wiring that wiring.py sends, and what is open in each of its lanes at a moment.
import { bounds, Stage } from "./stage.js";

/** @import { Level } from "./levels.js" */
/** @import { Box, Drawn, Point, StageData } from "./stage.js" */
/** @import { Tape } from "./tape.js" */

/**
 * @typedef {{box: Box, tooltip: string, drawn: Drawn}} PlainBox
 * @typedef {object} LaneData A group of clients.
 * @property {string} kind
 * @property {string[]} names
 * @property {{name: string, isLocal: boolean}[]} trips The round trips of one publish. A proxy answers the local ones.
 * @property {number} publishAt How many of those round trips come before the publish.
 * @property {string} summary Empty if the round trips are not known.
 * @typedef {PlainBox & {room: Box, wire: number[], proxy?: PlainBox}} PlacedLane
 *   `wire` is the x of the client's end, and then the x of the broker's end
 * @typedef {LaneData & PlacedLane} Lane
 * @typedef {{lanes: PlacedLane[], broker: PlainBox, hasSummaries: boolean}} WiringLayout
 * @typedef {{lanes: LaneData[], layouts: WiringLayout[], cpu: ?{period: number, percents: number[]}, bead: number,
 *   legend: StageData["legend"]}} WiringData
 * @typedef {{connections: number, opening: number, channels: number}} Open `opening` counts unfinished handshakes
 */

const BELOW_CENTRE = 3; // a wire lies a little low in its lane, because its label is above it

/** A stage that has lanes in place of the routing graph's boxes and arrows. */
export class Wiring extends Stage {
  /** @type {Map<string, Lane>} */ #laneOf = new Map();

  /** @param {StageData} data @param {WiringData} wiring @param {WiringLayout} layout @param {Tape} tape */
  constructor(data, wiring, layout, tape) {
    super(data, { nodes: [], edges: [], shape: "right", direction: "right" }, tape);
    this.cpu = wiring.cpu;
    this.bead = wiring.bead;
    this.broker = layout.broker;
    this.hasSummaries = layout.hasSummaries;
    /** @type {Lane[]} */
    this.lanes = layout.lanes.map((placed, index) => ({ ...placed, ...wiring.lanes[index] }));
    for (const lane of this.lanes) for (const name of lane.names) this.#laneOf.set(name, lane);
    this.box = bounds([this.broker.box, ...this.lanes.map((lane) => lane.box)]);
  }

  /** @param {string} [client] */
  lane(client = "") {
    return this.#laneOf.get(client);
  }

  /**
   * Return the point at a share of the way from a lane's client to the broker.
   * @param {Lane} lane @param {number} share @returns {Point}
   */
  point({ box, wire: [client, broker] }, share) {
    return [client + share * (broker - client), box[1] + box[3] / 2 + BELOW_CENTRE];
  }

  /**
   * Return how many round trips a client has made for its latest message, and whether it has published that message.
   * @param {Lane} lane @param {string} client @param {number} row
   */
  handshake({ trips, publishAt }, client, row) {
    /** Return the last row in which any of these levels changed. @param {Level[]} levels */
    const latest = (levels) => Math.max(-1, ...levels.map((level) => level.since(row)));
    const [tripRow, sentRow] = ["round trips", "sent"].map((what) => latest(this.tape.spotsOf(what, [client])));
    const outages = [...this.tape.faultsOf([client]), ...this.tape.faultsOf()].filter((fault) => fault.down);
    if (latest(outages.map(({ level }) => level)) > tripRow) return { made: 0, isSent: false };
    const made = 1 + trips.findIndex(({ name }) => name === this.tape.fact(tripRow)?.trip?.name);
    return { made, isSent: made > 0 && (made > publishAt || sentRow > tripRow) };
  }

  /**
   * Return what these clients have open at the broker, and what they have open towards their proxies.
   * @param {Lane} lane @param {string[]} clients @param {number} row @returns {{remote: Open, local: Open}}
   */
  open(lane, clients, row) {
    const [connections, channels] = ["connections", "channels"].map((what) => this.tape.count(what, row, clients));
    const names = lane.trips.map((trip) => trip.name),
      progress = names.length ? clients.map((client) => this.handshake(lane, client, row).made) : [];
    /**
     * Count the clients that have made the round trip `first`, but not yet `last`.
     * @param {string} first @param {string} last
     */
    const between = (first, last) =>
      progress.filter((made) => made > names.indexOf(first) && (made <= names.indexOf(last) || !names.includes(last)))
        .length;
    const reconnects = names.includes("TCP"),
      opening = reconnects ? between("TCP", "connection.open") : 0;
    // The broker records nothing between a client and its proxy, so there the round trips tell what is open.
    const local = {
      connections: reconnects ? between("connection.open", "connection.close") : connections,
      opening,
      channels: names.includes("channel.close") ? between("channel.open", "channel.close") : channels,
    };
    return { remote: { connections, opening: lane.proxy ? 0 : opening, channels }, local };
  }
}

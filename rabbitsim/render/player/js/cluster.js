// One layout of the nodes that cluster.py sends, and the state of the nodes, the queues and the clients at a moment.
import { digits, plural } from "./format.js";
import { LETTER } from "./sprites.js";
import { bounds, centre, Stage } from "./stage.js";
import { addTo } from "./tape.js";

/** @import { Box, Point, StageData } from "./stage.js" */
/** @import { Tape } from "./tape.js" */

/**
 * @typedef {{name: string, box: Box}} Host A node of the cluster. On a stage, "node" already means any box.
 * @typedef {{box: Box, count: number, title: string, type: string, showsType: boolean, tooltip: string}} BandData
 * @typedef {BandData & {queues: string[]}} Band The row of one queue, or of all the queues that have no row.
 * @typedef {{kind: string, titles: [string, number][], clients: Record<string, string>}} Group
 *   `titles` has each title's width, and `clients` what each replica adds to the title.
 * @typedef {{hosts: Host[], bands: BandData[], label: number, hasOneLine: boolean}} ClusterLayout
 * @typedef {{queues: string[], groups: Group[], layouts: ClusterLayout[], sizes: {client: number, wire: number},
 *   legend: StageData["legend"]}} ClusterData
 * @typedef {{name: string, group: Group, isConnected: boolean}} Client
 * @typedef {{kind: string, title: string, names: string[], box: Box, host: Host | undefined,
 *   isConnected: boolean}} Seat The box of one client, or of several clients of one node.
 */

const HOST_FAULTS = ["crashed", "stopped", "frozen", "isolated", "drained"]; // the gravest first
const SEAT_WIDTH = 66, // at least
  SEAT_GAP = 4;
const LANE = 3.5; // messages travel this far above or below the members of a row

/** A stage that has a column for each node and a row for each queue, in place of the routing graph. */
export class Cluster extends Stage {
  /** @type {Map<string, Band>} */ #bandOf = new Map();

  /** @param {StageData} data @param {ClusterData} cluster @param {ClusterLayout} layout @param {Tape} tape */
  constructor(data, cluster, layout, tape) {
    super(data, { nodes: [], edges: [], shape: "nodes", direction: "right" }, tape);
    this.groups = cluster.groups;
    this.sizes = cluster.sizes;
    this.hosts = layout.hosts;
    this.label = layout.label;
    this.hasOneLine = layout.hasOneLine;
    /** @type {Band[]} */
    this.bands = layout.bands.map((band, n) => ({ ...band, queues: cluster.queues.slice(n, n + band.count) }));
    const [x, y, width, height] = this.hosts[this.hosts.length - 1].box;
    this.box = bounds([[0, 0, x + width + 4, 2 * y + height]], 4);
  }

  /** @param {string} [queue] */
  band(queue = "") {
    if (!this.#bandOf.size) for (const band of this.bands) for (const name of band.queues) this.#bandOf.set(name, band);
    return this.#bandOf.get(queue);
  }

  /** @param {string} name */
  host(name) {
    return this.hosts.find((host) => host.name === name);
  }

  /** The room beside a member, in which messages travel. */
  get #margin() {
    return this.hasOneLine ? 16 : 5;
  }

  /** Return the box of a queue's member on a node. @param {Band} band @param {Host} host @returns {Box} */
  cell({ box: [, y, , height] }, { box: [x, , width] }) {
    return [x + this.#margin, y + 7, width - 2 * this.#margin, height - 14];
  }

  // States. Each is asked for at a row: all earlier rows have happened.

  /** @param {number} row */
  #isBrokerDown(row) {
    return this.tape.faultsAt(row).some((fault) => fault.down);
  }

  /** Return a node's faults, the gravest first. @param {Host} host @param {number} row */
  faultsOf({ name }, row) {
    return HOST_FAULTS.filter(
      (fault) => this.tape.state(`${fault}/${name}`).at(row) || (fault === "stopped" && this.#isBrokerDown(row)),
    );
  }

  /** Return where a queue lives, or nothing if it does not exist. @param {string} queue @param {number} row */
  placement(queue, row) {
    const { tape } = this,
      [members, leader, outage] = ["members", "leader", "outage"].map((what) => tape.state(`${what}/${queue}`).at(row));
    if (!members || tape.entities.get(queue)?.level.at(row) === 0) return;
    return {
      members: members.split(" ").flatMap((name) => this.host(name) ?? []),
      leader: this.host(leader),
      outage: this.#isBrokerDown(row) ? "broker down" : outage,
    };
  }

  /** Return whether a client still has the connection that it made last. @param {string} name @param {number} row */
  #isConnected(name, row) {
    return !this.tape.hasLostConnection(name, row) && this.tape.count("connections", row, [name]) > 0;
  }

  /**
   * Return the clients' boxes. A client that has lost its connection stays at its last node.
   * A client whose node is not known stands beside the nodes.
   * @param {number} row @returns {Seat[]}
   */
  seats(row) {
    /** @type {Map<string, Client[]>} */
    const byPlace = new Map();
    for (const group of this.groups) {
      for (const name of Object.keys(group.clients)) {
        const node = this.tape.state(`node/${name}`).at(row),
          isConnected = Boolean(node) && this.#isConnected(name, row);
        if (!node && !this.tape.count("sent", row, [name])) continue; // it has not started yet
        addTo(byPlace, `${group.kind}/${node}`, { name, group, isConnected });
      }
    }
    return [...byPlace].flatMap(([place, clients]) => this.#seated(clients, this.host(place.split("/")[1])));
  }

  /** @param {Client[]} clients @param {Host | undefined} host @returns {Seat[]} */
  #seated(clients, host) {
    const [, top, , height] = this.hosts[0].box,
      [left, , room] = host?.box ?? [0, 0, this.label];
    const { kind } = clients[0].group,
      y = kind === "publisher" ? 0 : top + height + this.sizes.wire;
    const boxes = foldedToFit(clients, room);
    let x = kind === "publisher" ? left : left + room - widthOfAll(boxes);
    return boxes.map(({ title, width, own }) => {
      const box = [x, y, width, this.sizes.client];
      x += width + SEAT_GAP;
      const names = own.map(({ name }) => name);
      return { kind, title, names, box, host, isConnected: own.some((each) => each.isConnected) };
    });
  }

  // Ways. A publish runs down the left side of its client's node, and a delivery down the right side.
  // Between two nodes, a publish runs along the top of its queue's row, and a delivery along the bottom.

  /** Return the x at which a node's publishes, or its deliveries, run. @param {string} kind @param {Host} [host] */
  #side(kind, host) {
    const [left, , width] = host?.box ?? [0, 0, this.label];
    return kind === "publisher" ? left + this.#margin / 2 : left + width - this.#margin / 2;
  }

  /** Return a client's wire: the client's end, the middle, and the node's end. @param {Seat} seat @returns {Point[]} */
  wire({ kind, host, box: [x, y, width, height] }) {
    const [from, step] = kind === "publisher" ? [y + height, this.sizes.wire / 2] : [y, -this.sizes.wire / 2];
    const [near, far] = [x + width / 2, this.#side(kind, host)];
    return [near, (near + far) / 2, far].map((each, n) => [each, from + n * step]);
  }

  /**
   * Return the way from the middle of a client's wire to a queue's member.
   * @param {Seat} seat @param {Band} band @param {Host} to @returns {Point[]}
   */
  way(seat, band, to) {
    const [, middle, end] = this.wire(seat),
      cell = this.cell(band, to),
      [x, y] = centre(cell);
    const lane = seat.host === to ? y : seat.kind === "publisher" ? cell[1] - LANE : cell[1] + cell[3] + LANE;
    return [middle, end, [end[0], lane], [x, lane], [x, y]];
  }
}

/** @param {{width: number}[]} boxes */
const widthOfAll = (boxes) => boxes.reduce((sum, { width }) => sum + width + SEAT_GAP, -SEAT_GAP);

/**
 * Return boxes that fit side by side: one for each client, or else for each group, or else one for all.
 * @param {Client[]} clients @param {number} room
 */
function foldedToFit(clients, room) {
  /** @param {Client[]} own @param {number} brevity Which of the group's titles to take. */
  const boxOf = (own, brevity) => {
    const { titles, clients: endings } = own[0].group,
      [title, width] = titles[Math.min(brevity, titles.length - 1)];
    const ending = own.length > 1 ? ` ×${digits(own.length)}` : endings[own[0].name];
    return { title: title + ending, width: Math.max(SEAT_WIDTH, width + LETTER * ending.length + 8), own };
  };
  const byGroup = [...new Set(clients.map(({ group }) => group))]
    .flatMap((group) =>
      [true, false].map((state) => clients.filter((each) => each.group === group && each.isConnected === state)),
    )
    .filter((own) => own.length);
  const options = [
    ...(clients.length * SEAT_WIDTH <= room ? [clients.map((each) => boxOf([each], 0))] : []),
    ...[0, 1, 2, 3].map((brevity) => byGroup.map((own) => boxOf(own, brevity))),
  ];
  const noun = room > 100 ? clients[0].group.kind : "client",
    all = [{ title: plural(clients.length, noun), width: Math.min(room, 100), own: clients }];
  return options.find((boxes) => widthOfAll(boxes) <= room) ?? all;
}

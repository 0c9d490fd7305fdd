// One layout of the diagram that stage.py sends. It finds the box for a name, and the path along each arrow.
import { addTo } from "./tape.js";

/** @import { Spot } from "./levels.js" */
/** @import { Entity, Tape } from "./tape.js" */

/**
 * @typedef {number[]} Point x and y
 * @typedef {number[]} Box x, y, width and height
 * @typedef {"light" | "dark"} ThemeName
 * @typedef {"plain" | "lit" | "dim"} Look
 * @typedef {Record<ThemeName, {plain: string, lit: string, lines: string[]}>} Drawn SVG: the shapes, and the text
 * @typedef {{fill: ?string, stroke: ?string, ink: string, dashed: boolean, bold: boolean}} Style
 * @typedef {{shows: string, what: string, text: string, cells: number, height: number}} Row See boxes.py
 * @typedef {{kind: string, names: string[], box: Box, room: Box, rows: Row[], real: boolean, mirrored: boolean,
 *   tooltip: string, drawn: Drawn}} NodeData
 * @typedef {{source: number, target: number, curve: Point[], middle: Point, label: ?Box, bindings: string[][],
 *   drawn: Drawn}} EdgeData `bindings` has the bindings that each line of the label describes
 * @typedef {{nodes: NodeData[], edges: EdgeData[], shape: string, direction: string}} Layout `shape` is its name
 *
 * @typedef {object} StageData
 * @property {Layout[]} layouts Layouts of the same graph, best first. The page takes the first that fits.
 * @property {(Record<ThemeName, string> & {text: string, width: number, style?: string})[]} legend
 *   An entry has either a sample for each theme, or the style of a sprite.
 * @property {boolean} handlers Whether the run records what happens inside its consumers.
 * @property {{chip: number[], gap: number, text: number, legend: number}} sizes The last two are font sizes.
 * @property {Record<ThemeName, {colours: Record<string, string>, styles: Record<string, Style>}>} themes
 * @property {{connections?: import("./wiring.js").WiringData, nodes?: import("./cluster.js").ClusterData}} views
 *   The views that the run has besides its routing graph.
 * @property {string} note
 *
 * @typedef {{spots: Record<string, Spot[]>, entities: Entity[]}} Contents The tape's data for a box or an arrow
 * @typedef {NodeData & Contents & {leaving: Edge[]}} Node
 * @typedef {EdgeData & Contents & {from: Node, to: Node, track: Point[], rest: number}} Edge
 *   A message in flight is shown at `track[rest]`
 */

const MARGIN = 10;

/** @param {Box} box */
export const centre = ([x, y, width, height]) => [x + width / 2, y + height / 2];

/** @param {Point} point @param {number} width @param {number} height */
export const around = ([x, y], width, height) => [x - width / 2, y - height / 2, width, height];

/** @param {Box} one @param {Box} other */
export const overlap = (one, other) =>
  [0, 1].every((axis) => one[axis] < other[axis] + other[axis + 2] && other[axis] < one[axis] + one[axis + 2]);

/**
 * Return the bounding box of these boxes, with a margin.
 * @param {Box[]} boxes
 */
export function bounds(boxes, margin = MARGIN) {
  const left = Math.min(...boxes.map((box) => box[0])) - margin,
    top = Math.min(...boxes.map((box) => box[1])) - margin;
  const right = Math.max(...boxes.map((box) => box[0] + box[2])),
    bottom = Math.max(...boxes.map((box) => box[1] + box[3]));
  return [left, top, right + margin - left, bottom + margin - top];
}

/**
 * Convert a curve of cubic Béziers to points that are a few units apart.
 * @param {Point[]} curve
 */
function trackOf(curve) {
  const points = [curve[0]];
  for (let at = 0; at < curve.length - 1; at += 3) {
    const [a, b, c, d] = curve.slice(at, at + 4),
      count = Math.min(120, Math.ceil(Math.hypot(d[0] - a[0], d[1] - a[1]) / 5) + 1);
    for (let n = 1; n <= count; n++) {
      const t = n / count,
        u = 1 - t;
      points.push(
        [0, 1].map((axis) => u ** 3 * a[axis] + 3 * u * u * t * b[axis] + 3 * u * t * t * c[axis] + t ** 3 * d[axis]),
      );
    }
  }
  return points;
}

/**
 * Return the index of the track's point that is nearest to a point.
 * @param {Point[]} track @param {Point} point
 */
function nearest(track, [x, y]) {
  const distances = track.map((each) => Math.hypot(each[0] - x, each[1] - y));
  return distances.indexOf(Math.min(...distances));
}

/**
 * Return a queue's peak depth. For a folded box, return the sum of its queues' peaks.
 * @param {Node} queue
 */
export const peakOf = (queue) => (queue.spots.ready ?? []).reduce((sum, spot) => sum + spot.peak, 0);

export class Stage {
  /** @type {Map<string, Node[]>} */ #named = new Map();
  #spotsPlaced = 0;
  #entitiesPlaced = 0;

  /** @param {StageData} data @param {Layout} layout @param {Tape} tape */
  constructor(data, layout, tape) {
    this.data = data;
    this.tape = tape;
    this.shape = layout.shape;
    this.direction = layout.direction;
    /** @type {Node[]} */
    this.nodes = layout.nodes.map((node) => ({ ...node, spots: {}, entities: [], leaving: [] }));
    /** @type {Edge[]} */
    this.edges = layout.edges.map((edge) => {
      const track = trackOf(edge.curve),
        ends = { from: this.nodes[edge.source], to: this.nodes[edge.target] };
      return { ...edge, ...ends, track, rest: nearest(track, edge.middle), spots: {}, entities: [] };
    });
    for (const edge of this.edges) edge.from.leaving.push(edge);
    for (const node of this.nodes) for (const name of node.names) addTo(this.#named, name, node);
    const arrows = this.edges.map((edge) =>
      bounds([...edge.track.map((point) => [...point, 0, 0]), ...(edge.label ? [edge.label] : [])], 0),
    );
    this.box = this.nodes.length ? bounds([...this.nodes.map((node) => node.box), ...arrows]) : [0, 0, 280, 60];
  }

  /** Attach the spots and entities that the tape has gained since the last call to their boxes and arrows. */
  catchUp() {
    const { spots, entities } = this.tape;
    if (spots.size === this.#spotsPlaced && entities.size === this.#entitiesPlaced) return;
    for (const spot of [...spots.values()].slice(this.#spotsPlaced)) {
      for (const part of [...this.all(spot.queue), ...this.all(spot.client), this.edge(spot.queue, spot.client)]) {
        if (part) (part.spots[spot.what] ??= []).push(spot);
      }
    }
    for (const entity of [...entities.values()].slice(this.#entitiesPlaced)) {
      const [first, second] = entity.at;
      if (!second) for (const node of this.all(first)) node.entities.push(entity);
      else this.edge(first, second)?.entities.push(entity);
      if (entity.what === "subscription") this.node(second, "consumer")?.entities.push(entity);
    }
    this.#spotsPlaced = spots.size;
    this.#entitiesPlaced = entities.size;
  }

  /** Return the boxes of the queues, sorted so that the queue with the highest peak depth is last. */
  queues() {
    const queues = this.nodes.filter((node) => node.kind === "queue");
    return queues.sort((a, b) => peakOf(a) - peakOf(b)).map((node) => node.box);
  }

  /**
   * Return all boxes with this name. A client that receives its own messages has two boxes.
   * @param {string} name
   */
  all(name = "") {
    return this.#named.get(name) ?? [];
  }

  /** @param {string | undefined} name @param {string} [kind] The preferred kind. @returns {Node | undefined} */
  node(name, kind) {
    return this.all(name).find((node) => node.kind === kind) ?? this.all(name)[0];
  }

  /** @param {string} [source] @param {string} [target] */
  edge(source, target) {
    const targets = this.all(target);
    return this.all(source)
      .flatMap((node) => node.leaving)
      .find((edge) => targets.includes(edge.to));
  }

  /**
   * Return the path from a client to the point where its messages are shown on their way to the broker.
   * @param {Node} node
   */
  outboundPath({ leaving, box }) {
    if (leaving.length === 1) return leaving[0].track.slice(0, leaving[0].rest + 1);
    return leaving.length ? leaving[0].track.slice(0, 3) : [[box[0] + box[2], centre(box)[1]]];
  }

  /**
   * Return a list of arrows for each box at which a routed message ends.
   * @param {NonNullable<import("./tape.js").Fact["route"]>} route
   */
  ways({ hops, ends }) {
    /** @type {Map<string, Edge[]>} */
    const ways = new Map(),
      sender = hops[0][0];
    for (const [source, target] of hops) {
      const edge = this.edge(source, target),
        before = source === sender ? [] : ways.get(source);
      if (edge && before && !ways.has(target)) ways.set(target, [...before, edge]);
    }
    const reached = ends.flatMap((name) => (ways.has(name) ? [ways.get(name) ?? []] : []));
    const distinct = [...new Map(reached.map((way) => [way.at(-1), way])).values()];
    return distinct.length ? distinct : [...ways.values()].slice(-1);
  }
}

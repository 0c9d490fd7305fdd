// Decides where the boxes are. A box's place is its centre, which stays the same at every level of detail.
// Moving, adding or connecting a box saves all places with the scenario. After any other change, the page only asks for
// the places that it shows, so that the picture can still adapt to another screen.
import { around, centre } from "../../render/player/js/stage.js";
import { sectionOf } from "./types.js";

/**
 * @import { Edit, HeldLayout, View } from "./types.js"
 * @import { Node } from "./canvas.js"
 */

const NEW_BOX = [140, 76]; // about the size of a box, before Python has measured it
const CLEARANCE = 12,
  ROOM_FOR_ARROW = 48,
  GRID = 12;
const OUT_OF_SIGHT = 1e6; // the cost of a place outside the view, as a distance
const PHONE = 620; // pixels. In a narrower view, messages flow down
/** @type {Record<string, number>} How far along the view the first box of each kind goes. */
const COLUMNS = { publishers: 0.09, exchanges: 0.32, queues: 0.6, consumers: 0.89 };
const FIRST_ROW = 0.3; // how far across the view the first box goes

/** @param {View} view */
const hasPlaces = (view) => Object.keys(view.places ?? {}).length > 0;

/** Return the name under which a box's place is saved. @param {Node} node @param {string} part */
export const placeOf = ({ place }, part) => `${place.split("|", 1)}|${part}`;

/** Return the gap between two boxes. A negative gap is an overlap. @param {number[]} one @param {number[]} other */
const gapBetween = (one, other) =>
  Math.max(...[0, 1].flatMap((n) => [one[n] - other[n] - other[n + 2], other[n] - one[n] - one[n + 2]]));

export class Arrangement {
  tidyings = 0; // counts the requests for a fresh layout
  touched = ""; // the part that was changed last. If its box no longer fits between the others, that box gives way
  /** @type {View | undefined} */ #drawnFor; // is undefined if the picture's places are not to be kept
  /** @type {HeldLayout | undefined} */ #held;
  /** @type {View["places"]} */ #asked; // also has the boxes that the picture leaves out for now

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
  }

  /** Note that a new picture is about to be shown. @param {View} view @param {HeldLayout} [held] */
  drawn(view, held) {
    [this.#drawnFor, this.#held] = [view, held];
    if (!held) this.#asked = undefined;
  }

  forget() {
    this.#drawnFor = undefined;
    this.app.canvas.camera.release();
  }

  get isKept() {
    return Boolean(this.#drawnFor);
  }

  tidy() {
    this.app.change(() => {
      this.tidyings++;
      this.forget();
      return { view: {} };
    });
  }

  /** Return the view for the next picture. @returns {View & {adapts?: boolean}} */
  forPicture() {
    const { work, playback } = this.app,
      { view } = work.now;
    if (!this.#drawnFor) return view;
    if (hasPlaces(view)) return this.pinned();
    if (hasPlaces(this.#drawnFor) || playback.isCrowded) return view;
    const shown = this.pinned(),
      isSameLayout = this.app.canvas.picture?.stage.shape === this.#held?.shown;
    const absent = Object.entries((isSameLayout && this.#asked) || {}).filter(([place]) => !shown.places[place]);
    this.#asked = { ...shown.places, ...Object.fromEntries(absent) };
    return { ...shown, places: this.#asked, adapts: true };
  }

  /** Return a view with the place of every box. @param {Record<string, number[]>} changed */
  pinned(changed = {}) {
    const { view } = this.app.work.now,
      shape = hasPlaces(view) ? view.shape : this.#shape;
    const nodes = shape === this.#shape ? this.app.canvas.nodes : [],
      shown = Object.fromEntries(nodes.map(({ place, box }) => [place, centre(box)]));
    const places = { ...view.places, ...shown, ...(view === this.#drawnFor ? {} : view.places), ...changed };
    const isTouched = (/** @type {string} */ place) => Number(place.endsWith(`|${this.touched}`));
    const inOrder = Object.entries(places).sort(([one], [other]) => isTouched(one) - isTouched(other));
    return { places: Object.fromEntries(inOrder), shape };
  }

  /** The name of the layout that the picture's places belong to. */
  get #shape() {
    const { picture, nodes, ui } = this.app.canvas;
    if (!nodes.length) return ui.view.offsetWidth < PHONE ? "narrow" : "medium";
    return picture?.stage.shape === this.#held?.shown ? this.#held?.shape : picture?.stage.shape;
  }

  /**
   * Return the view that is saved with an edit.
   * @param {Edit} edit @param {View} view @param {string} part The part that the edit selects.
   */
  after({ do: action, at }, view, part) {
    if (!["add", "connect"].includes(action) || (this.app.playback.isCrowded && !at)) return view;
    if (action === "connect") return this.pinned();
    const section = sectionOf(part);
    if (!(section in COLUMNS)) return view;
    const place = `${section.slice(0, -1)} 1|${part}`;
    return this.pinned({ [place]: at ?? this.#freePlace(section) });
  }

  /** Move a box. @param {Node} node @param {(from: number[]) => number[]} destination */
  move(node, destination) {
    const { app } = this;
    /** @param {string[]} parts */
    const describe = ([part]) => {
      const place = placeOf(node, (this.touched = part));
      return { view: this.pinned({ [place]: destination(this.pinned().places[place] ?? centre(node.box)) }) };
    };
    app.change(describe, node.parts.slice(0, 1), `move ${app.gesture}`);
  }

  /** Return a visible place for a new box, near the boxes of its kind. @param {string} section */
  #freePlace(section) {
    const { canvas, reading } = this.app,
      { places, shape = "" } = this.pinned();
    const [along, across] = /down|narrow/.test(shape) ? [1, 0] : [0, 1],
      { visible } = canvas.camera;
    const drawn = new Map(canvas.nodes.map(({ place, box }) => [place, box]));
    const existing = Object.entries(places).filter(
      ([place]) => drawn.has(place) || place.slice(place.indexOf("|") + 1) in (reading.parts ?? {}),
    );
    const boxes = existing.map(([place, at]) => drawn.get(place) ?? around(at, NEW_BOX[0], NEW_BOX[1]));
    const arrows = (canvas.picture?.stage.edges ?? []).flatMap(({ track, label }) => [
      ...track.map((point) => [...point, 0, 0]),
      ...(label ? [label] : []),
    ]);
    const obstacles = [...boxes, ...arrows],
      sibling = existing.find(([place]) => place.startsWith(section.slice(0, -1)))?.[1];
    const wanted = [0, 0];
    wanted[along] = sibling?.[along] ?? visible[along] + COLUMNS[section] * visible[along + 2];
    wanted[across] = (sibling ?? existing[0]?.[1])?.[across] ?? visible[across] + FIRST_ROW * visible[across + 2];

    // The search goes on past the view's far side, where there is always room. A box rather keeps to its column.
    const end = Math.max(
      visible[across] + visible[across + 2],
      ...obstacles.map((box) => box[across] + box[across + 2]),
    );
    let best = { point: wanted, cost: Infinity };
    for (let offset = -visible[along + 2]; offset < visible[along + 2]; offset += GRID) {
      for (let side = visible[across]; side < end + NEW_BOX[across]; side += GRID) {
        const point = [...wanted];
        point[along] += GRID * Math.round(offset / GRID);
        point[across] += GRID * Math.round((side - wanted[across]) / GRID);
        const isInside = (/** @type {number} */ n) =>
          Math.abs(point[n] - centre(visible)[n]) <= (visible[n + 2] - NEW_BOX[n]) / 2;
        const distance = 4 * Math.abs(point[along] - wanted[along]) + Math.abs(point[across] - wanted[across] - 1),
          cost = distance + (isInside(0) && isInside(1) ? 0 : OUT_OF_SIGHT);
        if (cost >= best.cost) continue;
        const box = around(point, NEW_BOX[0], NEW_BOX[1]),
          gap = obstacles.reduce((least, other) => Math.min(least, gapBetween(box, other)), ROOM_FOR_ARROW);
        const withGap = cost + 3 * (ROOM_FOR_ARROW - gap);
        if (gap >= CLEARANCE && withGap < best.cost) best = { point, cost: withGap };
      }
    }
    return best.point;
  }
}

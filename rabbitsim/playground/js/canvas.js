// The player, with boxes and arrows that can be selected, moved and connected, by pointer or by keyboard.
import { moveCursors } from "../../render/charts/js/chart.js";
import { MIN_DRAG, Player } from "../../render/player/js/player.js";
import { around, centre } from "../../render/player/js/stage.js";
import { placeOf } from "./arrangement.js";
import { Camera } from "./camera.js";
import { shape, ui } from "./dom.js";
import { nameOf, sectionOf } from "./types.js";

/**
 * @typedef {import("../../render/player/js/stage.js").Node & {parts: string[], place: string}} Node
 * @typedef {import("../../render/player/js/stage.js").Edge} Edge
 * @typedef {{node: Node, from: number[], fromDot: boolean, hasMoved: boolean, message?: number}} Drag From a dot, it
 *   only connects. `message` is the message in the box that was pressed.
 */

const STEP = 20; // how far an arrow key moves a box
const STACKED_SHARE = 0.85; // of the window's height, for the player
const GHOST = [100, 44]; // the outline of a new box that is being dragged in
const EDGE = 4; // the least distance from a dropped box to the edge of the view
/** @type {Record<string, number[]>} */
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Return whether the side panel is below the canvas. page.css has the same width. */
export const isStacked = () => matchMedia("(width < 860px)").matches;
/** @param {number[]} box */
const rectangle = ([x, y, width, height], grow = 0) => ({
  x: x - grow,
  y: y - grow,
  width: width + 2 * grow,
  height: height + 2 * grow,
  rx: 7,
});
/** @param {number[][]} points */
const path = (points) => `M${points.join(" ")}`;

export class Canvas extends Player {
  isFrozen = false; // true while a slider's new run is computed, because animating the old run would slow it down
  /** @type {Drag | undefined} */ #drag;
  /** @type {Node | undefined} */ #linkingFrom; // set by a click on a box's dot, or by the key C
  /** @type {import("./types.js").Route | undefined} */ #route;
  #isOnSelection = false; // whether the last press was on a box or an arrow, and so has selected it
  #routeLayer = shape("g", { id: "route" });
  #handles = shape("g", { id: "handles" });
  #ghost = shape("g", { id: "ghost" });

  /** @param {import("./app.js").App} app @param {string} style */
  constructor(app, style) {
    super(ui.canvas, style);
    this.app = app;
    const { stage, diagram } = this.ui,
      { transport } = this;
    this.camera = new Camera(this);
    const refit = () => {
      this.camera.release(); // the user zooms, or asks to fit the picture
      this.fit();
    };
    Object.assign(this.viewport, { fills: true, smallestIfWhole: 8, refit });
    // On a phone the page scrolls, and the canvas is as tall as the player.
    this.viewport.room = () => (isStacked() ? STACKED_SHARE * innerHeight : ui.canvas.clientHeight - 4);
    const { show } = transport;
    transport.show = () => {
      if (this.isFrozen) return;
      show();
      moveCursors(ui.plots, transport.time / 1e6);
      app.hand?.showPastNotice();
    };
    stage.setAttribute("role", "group");
    diagram.before(this.#routeLayer);
    diagram.after(this.#handles);
    stage.append(this.#ghost);
    this.ui.view.addEventListener("pointerdown", (event) => this.#onPointerDown(event));
    stage.addEventListener("pointermove", (event) => this.#onPointerMove(event));
    stage.addEventListener("pointerup", (event) => this.#onPointerUp(event));
    this.ui.view.addEventListener("dblclick", () => this.#isOnSelection && app.inline.open());
    this.ui.view.addEventListener("scroll", () => app.inline.place());
    this.ui.player.addEventListener("keydown", (event) => {
      const isOnPicture = event.target === this.ui.player || event.target === this.ui.view;
      if (isOnPicture && ["Enter", "F2"].includes(event.key) && app.inline.open()) event.preventDefault();
    });
    stage.addEventListener("pointercancel", () => this.stopLinking());
    for (const type of ["focusin", "focusout"]) {
      this.#handles.addEventListener(type, () =>
        ui.canvas.toggleAttribute("data-keys", Boolean(this.#handles.querySelector(":focus-visible"))),
      );
    }
    document.addEventListener("fullscreenchange", () => this.fit());
    new ResizeObserver(() => requestAnimationFrame(() => this.fit())).observe(ui.canvas);
  }

  get nodes() {
    return /** @type {Node[]} */ (this.picture?.stage.nodes ?? []);
  }

  /**
   * Load another recording. With `keepsFollowing`, the player continues to follow the same message.
   * @param {import("./types.js").Shown} shown @param {boolean} keepsFollowing
   * @param {import("../../render/player/js/views.js").View} [view]
   */
  load({ stage, moves }, keepsFollowing, view) {
    const { message } = this.life;
    this.isFrozen = false;
    this.clear();
    this.ui.only.checked = false;
    this.take({ title: this.app.title, stage, moves, view });
    if (keepsFollowing && message) this.follow(message);
  }

  /** Forget how the user was looking at the previous scenario. */
  reset() {
    this.stopLinking();
    this.life.follow(0);
    this.viewport.resetZoom();
  }

  /**
   * Give the boxes their new ids, as the user can click them or finish a drag before the next picture arrives.
   * @param {(id: string) => string} follow Returns the new id of a part.
   */
  followParts(follow) {
    const focused = [...this.#handles.children].findIndex((each) => each === this.root.activeElement);
    for (const node of new Set([...this.nodes, this.#drag?.node, this.#linkingFrom])) {
      if (!node?.parts.length) continue;
      node.parts = node.parts.map((id) => follow(id) || id);
      node.place = placeOf(node, node.parts[0]);
    }
    this.#drawHandles();
    /** @type {SVGElement | undefined} */ (this.#handles.children[focused])?.focus({ preventScroll: true });
  }

  /** Each view has its own place on the page. @param {import("../../render/player/js/views.js").View} view */
  look(view) {
    if (view === this.view) return;
    this.camera.release();
    super.look(view);
  }

  /** @param {string} pace */
  setPace(pace) {
    this.ui.pace.value = pace;
    this.follow(this.life.message, false);
  }

  /** @param {import("./types.js").Route} [route] The route that a message would take. */
  highlightRoute(route) {
    const stage = this.picture?.stage,
      hops = (this.#route = route)?.hops ?? [];
    const edges = new Set(route && stage ? stage.ways(route).flat() : []);
    for (const [source, target] of hops.slice(2)) edges.add(/** @type {Edge} */ (stage?.edge(source, target)));
    this.#routeLayer.replaceChildren(
      ...[...edges].filter(Boolean).map((edge) => shape("path", { d: path(edge.track) })),
    );
  }

  fit() {
    this.app.faults?.show(); // first, because the flags take height from the picture
    ui.canvas.dataset.view = this.view;
    super.fit();
    this.#drawHandles();
    this.app.hosts?.show();
    this.app.inline?.place();
    this.highlightRoute(this.#route);
  }

  #drawHandles() {
    const focused = this.root.activeElement?.getAttribute("data-id");
    const edges = this.picture?.stage.edges.map((edge) => this.#arrow(edge)) ?? [];
    // Each box comes just after the arrows that lead to it. So it is drawn over them, and follows them in Tab order.
    const inOrder = this.nodes.flatMap((node) => [
      ...edges.filter((_, n) => this.picture?.stage.edges[n].to === node),
      this.#box(node),
    ]);
    this.#handles.replaceChildren(...inOrder);
    inOrder.find((each) => each.dataset.id === focused)?.focus({ preventScroll: true });
    this.markSelection();
  }

  /** Mark the selected box or arrow as pressed. */
  markSelection() {
    const selected = JSON.stringify(this.app.selection);
    for (const each of this.#handles.children)
      each.ariaPressed = String(each.getAttribute("data-selects") === selected);
  }

  /** The rectangle of the selected box, or of the selected arrow's label. */
  get selectedShape() {
    const focused = this.#handles.querySelector("[aria-pressed=true]:focus > rect");
    return focused ?? this.#handles.querySelector("[aria-pressed=true] > rect");
  }

  /** Focus the selected box or arrow, or else the player. */
  focus() {
    const selected = /** @type {?SVGElement} */ (this.#handles.querySelector("[aria-pressed=true]"));
    (selected ?? this.ui.player).focus({ preventScroll: true });
  }

  /** @param {string[]} selects @param {string} id @param {string} label @param {SVGElement[]} shapes */
  #handle(selects, id, label, shapes) {
    const attributes = { "data-id": id, "data-selects": JSON.stringify(selects), "aria-label": label };
    const handle = shape("g", { tabindex: 0, role: "button", ...attributes }, ...shapes);
    handle.addEventListener("keydown", (event) => this.#onKeyDown(event, selects, id));
    return handle;
  }

  /** @param {Node} node */
  #box(node) {
    if (!node.parts.length) return shape("g", {});
    const [x, y, width, height] = node.box,
      [cx, cy] =
        this.picture?.stage.direction === "down"
          ? [x + width / 2, y + height]
          : [node.mirrored ? x : x + width, y + height / 2];
    const label = `${node.kind} ${nameOf(node.names[0]) || "(default)"}`;
    const tooltip = shape("title", {}, "Drag to another box to connect them");
    const dot = shape("circle", { class: "dot", cx, cy, r: 6 }, tooltip);
    const box = shape("rect", { class: "box", ...rectangle(node.box, 3) }, shape("title", {}, node.tooltip));
    const handle = this.#handle(node.parts.slice(0, 1), node.place, label, nameOf(node.parts[0]) ? [box, dot] : [box]);
    handle.addEventListener("focus", () => {
      if (this.#linkingFrom) this.#preview(this.#linkingFrom, centre(node.box), true);
    });
    return handle;
  }

  /** @param {Edge} edge */
  #arrow({ from, to, track, label, middle }) {
    const ends = /** @type {Node[]} */ ([from, to]),
      selects = this.app.arrowBetween(ends[0].parts, ends[1].parts);
    const names = ends.map((node) => nameOf(node.names[0]) || "(default)");
    return this.#handle(selects, ends.map((node) => node.place).join(">"), `arrow from ${names.join(" to ")}`, [
      shape("path", { class: "arrow", d: path(track.slice(1, -1).length > 1 ? track.slice(1, -1) : track) }),
      shape("rect", { class: "label", ...rectangle(label ?? around(middle, 14, 10), 1) }),
    ]);
  }

  /** Return the box at a point, or else a box that is very near. @param {number[]} point */
  #nodeAt([x, y]) {
    /** @param {number} gap */
    const within = (gap) =>
      this.nodes.findLast(
        ({ parts, box: [left, top, width, height] }) =>
          parts.length && x > left - gap && x < left + width + gap && y > top - gap && y < top + height + gap,
      );
    return within(0) ?? within(8);
  }

  /** @param {PointerEvent} event */
  #onPointerDown(event) {
    const target = /** @type {Element} */ (event.target),
      handle = target.closest("[data-id]");
    this.#isOnSelection = Boolean(handle) && !target.matches(".dot");
    if (event.button) return;
    if (this.#linkingFrom) this.pressed = undefined; // this click chooses the arrow's end
    const from = this.camera.pointAt(event),
      message = this.pressed?.message;
    const node = message
      ? this.#nodeAt(from)
      : this.nodes.find((each) => each.place === handle?.getAttribute("data-id"));
    if (this.#linkingFrom) this.#drag = { node: this.#linkingFrom, from, fromDot: true, hasMoved: true };
    else if (node) this.#drag = { node, from, fromDot: target.matches(".dot"), hasMoved: false, message };
    else if (message) return;
    else return this.app.select(JSON.parse(handle?.getAttribute("data-selects") ?? "[]"));
    this.ui.stage.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  #onPointerMove(event) {
    const drag = this.#drag,
      point = this.camera.pointAt(event);
    if (this.#linkingFrom) this.#preview(this.#linkingFrom, point, true);
    if (!drag) return;
    event.stopPropagation(); // otherwise the picture would be panned too
    drag.hasMoved ||= drag.message
      ? !this.pressed
      : Math.hypot(point[0] - drag.from[0], point[1] - drag.from[1]) > MIN_DRAG;
    if (!drag.hasMoved || this.#preview(drag.node, point, drag.fromDot)) return;
    const [x, y, ...size] = drag.node.box;
    this.#ghost.append(shape("rect", rectangle([x + point[0] - drag.from[0], y + point[1] - drag.from[1], ...size])));
  }

  /** @param {PointerEvent} event */
  #onPointerUp(event) {
    if (!this.#drag) return;
    const { node, from, fromDot, hasMoved, message } = this.#drag,
      point = this.camera.pointAt(event),
      target = this.#nodeAt(point);
    this.stopLinking();
    if (!hasMoved && message) return; // the player follows the message
    if (!hasMoved) return fromDot ? this.#startLinking(node) : this.app.select(node.parts.slice(0, 1));
    if (fromDot || (target && target.place !== node.place)) return this.#link(node, target);
    const dropped = centre(node.box).map((value, axis) => value + point[axis] - from[axis]),
      place = this.#inView(dropped, node.box.slice(2));
    this.app.arrangement.move(node, () => place);
  }

  /**
   * Draw the arrow that a drop at `point` would add, with a tip on its meaning. Return whether an arrow is shown.
   * @param {Node} source @param {number[]} point @param {boolean} evenWithoutTarget
   */
  #preview(source, point, evenWithoutTarget) {
    const found = this.#nodeAt(point),
      target = found?.place === source.place ? undefined : found;
    this.#ghost.replaceChildren();
    if (!(ui.tip.hidden = !target && !evenWithoutTarget)) {
      const tip = target && this.app.start.ways[[source, target].map((node) => sectionOf(node.parts[0])).join(" ")];
      const names = { source: nameOf(source.parts[0]), target: nameOf(target?.parts[0] ?? "") };
      ui.tip.textContent = target
        ? (tip?.replace(/{(source|target)}/g, (_, /** @type {"source"} */ end) => names[end]) ?? "These do not connect")
        : "Choose the box that its messages go to";
      this.#ghost.append(shape("path", { d: path([centre(source.box), point]) }));
      if (target) this.#ghost.append(shape("rect", { class: tip ? "fits" : "refuses", ...rectangle(target.box, 5) }));
    }
    return !ui.tip.hidden;
  }

  /** @param {Node} node */
  #startLinking(node) {
    this.#linkingFrom = node;
    this.#preview(node, centre(node.box), true);
  }

  /** Stop dragging or linking, and return whether either was in progress. */
  stopLinking() {
    const was = Boolean(this.#drag || this.#linkingFrom);
    this.#drag = this.#linkingFrom = undefined;
    this.#ghost.replaceChildren();
    ui.tip.hidden = true;
    return was;
  }

  /** @param {Node} source @param {Node} [target] */
  #link(source, target) {
    this.stopLinking();
    if (target && target.place !== source.place)
      this.app.edit({ do: "connect", part: source.parts[0], to: target.parts[0] });
  }

  /**
   * Return the point nearest to `point` at which a box of this size is inside the view.
   * @param {number[]} point @param {number[]} size
   */
  #inView(point, size) {
    const { visible } = this.camera;
    return point.map((value, n) => {
      const reach = Math.max(0, (visible[n + 2] - size[n]) / 2 - EDGE);
      return Math.min(Math.max(value, centre(visible)[n] - reach), centre(visible)[n] + reach);
    });
  }

  /** Show where a new box would land under the pointer. Return that place, if it is in the picture. */
  previewNewBox(/** @type {PointerEvent} */ event) {
    this.#ghost.replaceChildren();
    if (!this.ui.view.contains(this.root.elementFromPoint(event.clientX, event.clientY))) return;
    const point = this.camera.pointAt(event);
    this.#ghost.append(shape("rect", rectangle(around(point, GHOST[0], GHOST[1]))));
    return point;
  }

  /** @param {string[]} selects */
  #editInPlace(selects) {
    this.app.select(selects);
    if (!this.app.inline.open()) this.app.settings.focus();
  }

  /** @param {KeyboardEvent} event @param {string[]} selects @param {string} id */
  #onKeyDown(event, selects, id) {
    const node = this.nodes.find((each) => each.place === id),
      direction = DIRECTIONS[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter" && this.#linkingFrom) this.#link(this.#linkingFrom, node);
    else if (event.key === "Enter" || event.key === "F2") this.#editInPlace(selects);
    else if (event.key === " ") this.app.select(selects, true);
    else if (event.key === "Delete" || event.key === "Backspace") this.app.remove(selects);
    else if (event.key.toLowerCase() === "c" && node) this.#startLinking(node);
    else if (direction && node && !event.shiftKey)
      this.app.arrangement.move(node, (from) => from.map((value, axis) => value + direction[axis] * STEP));
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
}

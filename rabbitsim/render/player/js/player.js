// The player: it connects the picture, the caption and the controls to the tape.
// Other code can call `take` at any time, with more moves or a new stage.
import { Caption, ENDED } from "./caption.js";
import { clock, digits } from "./format.js";
import { onKey } from "./keys.js";
import { Life } from "./life.js";
import { byId, download, isDark, MARKUP, PAUSE_ICON, PLAY_ICON, prefersStill } from "./page.js";
import { FONT } from "./picture.js";
import { Tape } from "./tape.js";
import { Timeline } from "./timeline.js";
import { Tour } from "./tour.js";
import { Transport } from "./transport.js";
import { Viewport } from "./viewport.js";
import { layoutsOf, pictureOf, viewsFor } from "./views.js";

/** @import { Stage } from "./stage.js" */
/** @import { View } from "./views.js" */

/**
 * @typedef {object} Show
 * @property {string} [title]
 * @property {import("./stage.js").StageData} [stage]
 * @property {import("./tape.js").Batch} [moves]
 * @property {?number} [follow] A message to follow when the player opens.
 * @property {View} [view] The picture to open on.
 */

export const MIN_DRAG = 5; // pixels. A shorter drag counts as a click
/** @type {View[]} */
const VIEWS = ["nodes", "connections", "routing"];
const SPEEDS = [0.25, 0.5, 1, 2, 4, 16];
const MANY_STEPS = 600; // a run with more steps opens at the pace "Time flows"

export class Player {
  tape = new Tape();
  title = "run";
  /** @type {Record<View, Stage[]>} */ #layouts = { nodes: [], connections: [], routing: [] };
  /** @type {View} */ #wantedView = "routing";
  /** @type {import("./picture.js").Picture | undefined} */ picture;
  /** @type {{step: number, rows: number, progress?: number, action: import("./picture.js").Animation} | undefined} */
  #shown;
  /** @type {{message: number, x: number, y: number} | undefined} A press on a message, while it can be a click. */
  pressed;
  #drawn = { diagram: "", sprites: "" };

  /** @param {HTMLElement} host @param {string} style */
  constructor(host, style) {
    this.host = host;
    this.root = host.attachShadow({ mode: "open" });
    this.root.innerHTML = `<style>${style}</style>${MARKUP}`;
    const ui = /** @type {import("./page.js").Elements} */ (byId(this.root));
    this.ui = ui;
    const transport = (this.transport = new Transport(this.tape, () => this.#show()));
    this.viewport = new Viewport(ui, host);
    this.caption = new Caption(ui, transport);
    this.life = new Life(ui, transport);
    this.timeline = new Timeline(ui, transport, (chapter) => this.#open(chapter));
    this.tour = new Tour(ui, transport, (moment, step) => this.#visit(moment, step));

    ui.stage.style.fontFamily = ui.legend.style.fontFamily = FONT;
    ui.full.hidden = !document.fullscreenEnabled;
    for (const speed of SPEEDS) ui.speed.add(new Option(`${speed}×`, String(speed), speed === 1, speed === 1));
    ui.back.onclick = () => this.move(-1);
    ui.next.onclick = () => this.move(1);
    ui.play.onclick = () => (transport.playing ? transport.pause() : transport.play());
    ui.live.onclick = () => this.toEnd();
    ui.speed.onchange = ui.pace.onchange = ui.only.onchange = () => this.readControls();
    ui.find.oninput = () => ui.find.setCustomValidity("");
    ui.full.onclick = () => (this.root.fullscreenElement ? document.exitFullscreen() : ui.player.requestFullscreen());
    for (const view of VIEWS) ui[view].onclick = () => this.look(view);
    ui.unfollow.onclick = () => this.follow(0);
    for (const format of ["svg", "png"]) {
      ui[format].onclick = () =>
        this.picture && download(this.picture.file(transport.step), `${this.title}-step-${transport.step}.${format}`);
    }
    this.#followOnClick();
    // Move the focus off a clicked button, so that space plays and does not press the button again.
    ui.player.addEventListener("click", (event) => {
      const isField = /** @type {Element} */ (event.target).closest("#find, select");
      if ((event.detail && !isField) || !this.root.activeElement) ui.player.focus({ preventScroll: true });
    });
    ui.player.addEventListener("keydown", (event) => onKey(this, event));
  }

  /** Follow a message that is clicked, but not dragged. A message is redrawn as it moves, so it gets no click event. */
  #followOnClick() {
    const { stage } = this.ui;
    stage.onpointerdown = ({ target, button, x, y }) => {
      const message = /** @type {Element} */ (target).closest("[data-message]")?.getAttribute("data-message");
      this.pressed = message && !button ? { message: Number(message), x, y } : undefined;
    };
    stage.onpointermove = ({ x, y }) => {
      if (this.pressed && Math.hypot(x - this.pressed.x, y - this.pressed.y) > MIN_DRAG) this.pressed = undefined;
    };
    stage.onpointerup = () => {
      if (this.pressed) this.follow(this.pressed.message);
      this.pressed = undefined;
    };
  }

  /** The views that the run has. */
  get views() {
    return VIEWS.filter((view) => this.#layouts[view].length);
  }

  /** @returns {View} */
  get view() {
    return this.views.includes(this.#wantedView) ? this.#wantedView : "routing";
  }

  get #stages() {
    return this.#layouts[this.view];
  }

  /** @param {View} view */
  look(view) {
    this.#wantedView = view;
    this.viewport.resetZoom();
    this.fit();
  }

  /** @param {Show} show */
  take({ title, stage, moves, follow, view }) {
    const { ui, tape, transport } = this,
      isFirst = !tape.times.length;
    this.title = title ?? this.title;
    ui.player.setAttribute("aria-label", `Player: ${this.title}`);
    this.#wantedView = view ?? this.#wantedView;
    if (stage) {
      this.#layouts = layoutsOf(stage, tape);
      for (const each of VIEWS) ui[each].hidden = !this.views.includes(each);
      ui.views.hidden = this.views.length < 2;
    }
    if (moves) tape.append(moves);
    if (stage) this.#shown = undefined;
    ui.note.textContent = `${tape.note} ${this.#stages[0]?.data.note ?? ""}`;
    ui.pace.hidden = !tape.timed;
    if (isFirst) {
      transport.time = tape.start;
      ui.pace.value = tape.timed && tape.last > MANY_STEPS ? "time" : "steps";
    }
    this.follow(this.life.message, Boolean(stage) || ui.chapters.hidden === Boolean(tape.chapters.length));
    if (follow) this.find(follow);
  }

  /** Forget all moves, so that the player can take the moves of another run. */
  clear() {
    this.picture = undefined;
    this.life.follow(0);
    Object.assign(this.tape, new Tape());
    this.ui.chapters.replaceChildren();
    this.transport.seek(0);
  }

  /**
   * Receive moves from a running broker, over the WebSocket at this path.
   * @param {string} path
   */
  listen(path) {
    const { ui, transport } = this,
      socket = new WebSocket(new URL(path, location.href.replace("http", "ws")));
    transport.isLive = this.viewport.fills = true;
    ui.live.hidden = false;
    socket.onmessage = (event) => this.take(JSON.parse(event.data));
    socket.onclose = () => {
      transport.isLive = false;
      ui.live.hidden = true;
      this.tape.note = "The broker has stopped. This page still holds what it saw.";
      this.take({});
    };
    transport.play();
    ui.player.focus();
  }

  /** Adapt the player to the page's theme and size. */
  fit() {
    if (!this.#stages.length) return;
    const { ui } = this,
      theme = isDark(this.host) ? "dark" : "light";
    if (theme !== this.picture?.theme || this.#stages[0].data !== this.picture.stage.data) {
      const picture = pictureOf(this.#stages[0], theme);
      for (const [name, colour] of Object.entries(picture.colours)) ui.player.style.setProperty(`--${name}`, colour);
      ui.player.style.colorScheme = theme;
      const entries = picture.legend().map(({ width, svg }) => {
        return `<svg viewBox="-1 -1 ${width + 4} 16" width="${(width + 4) * 1.17}" height="19">${svg}</svg>`;
      });
      ui.legend.innerHTML = entries.join("");
    }
    this.picture = pictureOf(this.viewport.fit(this.#stages), theme);
    this.picture.life = this.life.rows;
    ui.stage.ariaLabel = `${this.picture.name} at this step`;
    for (const view of VIEWS) ui[view].ariaPressed = String(view === this.view);
    const shown = this.#shown,
      { words } = this.caption;
    this.#shown = undefined;
    this.#show();
    if (shown?.step === this.transport.step) this.caption.show(words); // it may be a tour's or a finding's own caption
  }

  /** @param {number} message The message to follow, or 0 to stop following. */
  follow(message, refit = true) {
    const { ui, life } = this;
    if (!message && ui.life.contains(this.root.activeElement)) ui.player.focus({ preventScroll: true });
    life.follow(message);
    ui.player.classList.toggle("following", Boolean(life.message));
    this.timeline.draw(life.rows);
    this.readControls();
    if (this.picture) this.picture.life = life.rows;
    if (refit) this.fit();
    else this.#show();
  }

  /**
   * Follow a message from its first step. Return whether the tape has the message.
   * @param {number} message
   */
  find(message) {
    const { ui, life } = this;
    if (!(message > 0 && this.tape.messages.includes(message))) return false;
    ui.only.checked = true;
    ui.pace.value = "steps";
    this.follow(message);
    this.transport.seek(life.steps[0]);
    return true;
  }

  /** Go to the finding that the page's address names, as in "#finding-2". */
  openLink() {
    const chapter = this.tape.chapters.find((each) => `#finding-${each.finding}` === location.hash);
    if (!chapter) return;
    this.#open(chapter);
    this.host.scrollIntoView();
    this.ui.player.focus({ preventScroll: true });
    history.replaceState(null, "", "#"); // so that the same link works again
  }

  /** @param {import("./tape.js").Chapter} chapter */
  #open({ row, message, finding, why }) {
    this.#jump(this.tape.stepOf(row), message, false);
    if (finding) this.caption.show({ text: "", aside: why, trouble: true });
  }

  /** @param {import("./tape.js").Moment} moment @param {number} step */
  #visit(moment, step) {
    this.#jump(step, moment.message, Boolean(moment.message));
    if (moment.text) this.caption.show(moment);
  }

  /**
   * Go to a step, and follow this message in place of any other.
   * @param {number} step @param {number} message @param {boolean} only Whether to skip the steps of other messages.
   */
  #jump(step, message, only) {
    this.ui.only.checked = only;
    if (message) this.ui.pace.value = "steps";
    this.#shown = undefined; // the caption may be that of another chapter at this step
    const view = this.view;
    this.#wantedView = this.#viewFor(step);
    this.follow(message, message !== this.life.message || view !== this.view);
    this.transport.seek(step);
  }

  /**
   * Return a view in which a step can be seen: the current view, if possible.
   * @param {number} step @returns {View}
   */
  #viewFor(step) {
    const facts = this.tape.rowsOf(step).map((row) => this.tape.fact(row));
    const views = viewsFor(facts).filter((view) => this.views.includes(view));
    return views.includes(this.view) ? this.view : (views[0] ?? this.view);
  }

  readControls() {
    const { ui, transport, life } = this;
    transport.speed = Number(ui.speed.value);
    transport.pace = ui.pace.value === "time" ? "time" : "steps";
    transport.only = life.message && ui.only.checked ? life.steps : null;
  }

  /**
   * Take a step. Past the end of a followed message's life, go on with the steps of all messages.
   * @param {1 | -1} direction
   */
  move(direction) {
    if (this.transport.neighbour(direction) === undefined) this.ui.only.checked = false;
    this.readControls();
    this.transport.move(direction);
  }

  toEnd() {
    this.transport.seek(this.tape.last);
    if (this.transport.isLive) this.transport.play();
  }

  #show() {
    const { ui, tape, picture, transport } = this,
      { step, time, flowing, playing, progress } = transport;
    if (!picture) return;
    if (flowing) {
      if (this.#shown) this.viewport.reveal(picture.stage.queues(), true);
      this.#shown = undefined;
      this.#draw(picture.flow(time, transport.flowRate, prefersStill() ? 0 : performance.now() / 1000));
      this.caption.showFlow(this.timeline.chapter(step));
      this.life.mark(step);
    } else {
      if (this.#shown?.step !== step || this.#shown.rows !== tape.after(step)) {
        this.#shown = { step, rows: tape.after(step), action: picture.action(step) };
        this.viewport.reveal(this.#shown.action.scene, progress < 1);
        this.caption.showStep();
        this.life.mark(step);
      }
      if (transport.reachedEnd && !playing) this.caption.show(ENDED);
      if (this.#shown.progress !== progress) this.#draw(picture.step(this.#shown.action, progress));
      this.#shown.progress = progress;
    }
    this.timeline.point(step, time);
    this.tour.mark(step);
    ui.clock.textContent = `step ${digits(step)} of ${digits(tape.last)} · ${clock(time)}`;
    ui.back.setAttribute("aria-disabled", String(step === 0));
    ui.next.setAttribute("aria-disabled", String(step === tape.last));
    ui.live.setAttribute("aria-pressed", String(playing));
    const label = playing ? "Pause" : "Play";
    if (ui.play.getAttribute("aria-label") === label) return;
    ui.play.innerHTML = playing ? PAUSE_ICON : PLAY_ICON;
    ui.play.setAttribute("aria-label", label);
    ui.play.title = `${label} (space)`;
    ui.words.setAttribute("aria-live", playing ? "off" : "polite");
  }

  /** @param {import("./picture.js").Layers} layers */
  #draw(layers) {
    if (layers.diagram !== this.#drawn.diagram) this.ui.diagram.innerHTML = layers.diagram;
    if (layers.sprites !== this.#drawn.sprites) this.ui.sprites.innerHTML = layers.sprites;
    this.#drawn = layers;
  }
}

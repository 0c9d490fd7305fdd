// The scenario's events, as flags on the player's timeline. A menu adds an event, and a drag or an arrow key moves it.
import { button, make, ui } from "./dom.js";

/** @import { Choice, Fault } from "./types.js" */

const STOPS = 100; // about this many round times lie on the timeline
const MIN_DRAG = 4; // pixels. A shorter drag counts as a click
const ROW = 20; // pixels
const MAX_ROWS = 3;
/** @type {Record<string, string>} */
const STATE_AFTER = { freeze: "frozen", drain: "drained", isolate: "isolated" };

export class Faults {
  #flags = make("div", { id: "faults", role: "group", ariaLabel: "Faults" });
  #add = make("button", { id: "add-fault", title: "Put a crash, a restart or an alarm on the timeline" }, "+ Fault");
  #reserve = make("div"); // the room for the rows of flags that are still to come
  #rows = 0;
  #drawn = "";

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    const player = app.canvas.ui;
    player.timeline.before(this.#flags);
    player.view.parentElement?.after(this.#reserve);
    player.clock.before(this.#add);
    this.#add.popoverTargetElement = ui["fault-menu"];
    this.#add.onclick = (event) => {
      event.stopPropagation(); // the player would take the focus from the menu
      this.#offerAll();
    };
    ui["fault-menu"].onclick = () => ui["fault-menu"].hidePopover();
  }

  /** The length of the timeline, and the distance between two times that a flag can have, in seconds. */
  get #axis() {
    const { tape } = this.app.canvas,
      length = Math.max(tape.end / 1e6, 0.01);
    return { length, step: 10 ** Math.round(Math.log10(length / STOPS)) };
  }

  /** Return the nearest round time on the timeline. @param {number} seconds */
  #rounded(seconds) {
    const { length, step } = this.#axis;
    return Number((step * Math.round(Math.min(Math.max(seconds, 0), length) / step)).toPrecision(12));
  }

  #offerAll() {
    const { app } = this,
      { transport } = app.canvas,
      { faultChoices = [] } = app.reading;
    transport.pause();
    // A fault at either end of the run would show nothing.
    const { length } = this.#axis,
      now = transport.time / 1e6;
    const time = this.#rounded(now > 0.02 * length && now < 0.98 * length ? now : length / 3);
    const { left, top } = this.#add.getBoundingClientRect();
    this.#fillMenu(faultChoices, time, false);
    ui["fault-menu"].style.inset = `auto auto ${innerHeight - top + 4}px min(${left}px, 100vw - 270px)`;
    ui["fault-menu"].style.maxHeight = `${top - 12}px`;
  }

  /**
   * Open the menu of what can happen to a node that has these faults, below a button.
   * @param {string} node @param {string[]} faults @param {Element} opener
   */
  offerFor(node, faults, opener) {
    const { nodeChoices = {} } = this.app.reading;
    const { left, bottom } = opener.getBoundingClientRect(),
      playsOn = this.#playsOn;
    const isDown = faults.includes("crashed") || faults.includes("stopped"),
      choices = (nodeChoices[node] ?? []).filter(({ key }) =>
        key === "start" ? faults.length : !isDown && !faults.includes(STATE_AFTER[key]),
      );
    this.#fillMenu(choices, this.#stopNow(), playsOn);
    ui["fault-menu"].style.inset = `${bottom + 4}px auto auto min(${left}px, 100vw - 370px)`;
    ui["fault-menu"].style.maxHeight = `${innerHeight - bottom - 12}px`;
    setTimeout(() => ui["fault-menu"].showPopover()); // after the player has taken the focus for this click
  }

  /** Add an event at the moment that the player shows. @param {string} kind @param {string} subject */
  addNow(kind, subject) {
    const playsOn = this.#playsOn;
    this.#addEvent(kind, subject, this.#stopNow(), playsOn);
  }

  /** Whether to play after a new event: the user has not paused. An event at the end makes the run longer. */
  get #playsOn() {
    const { playing, reachedEnd } = this.app.canvas.transport;
    return playing || reachedEnd;
  }

  /** Pause the player, and return its time in seconds. The time is rounded down, so that a new event shows at once. */
  #stopNow() {
    const { transport } = this.app.canvas,
      unit = Math.max(Math.round(1e4 * this.#axis.step), 1); // a hundredth of a step, in microseconds
    transport.pause();
    return (unit * Math.floor(transport.time / unit)) / 1e6;
  }

  /** @param {string} key @param {string} to @param {number} time @param {boolean} playsOn */
  #addEvent(key, to, time, playsOn) {
    this.app.playback.playsOn ||= playsOn;
    this.app.edit({ do: "fault", part: "events:", key, to: [to, time, this.#axis.length] });
  }

  /** @param {Choice[]} choices @param {number} time @param {boolean} playsOn Whether to play after a choice. */
  #fillMenu(choices, time, playsOn) {
    const buttons = choices.map(({ label, key, to }) => button(label, () => this.#addEvent(key, to, time, playsOn)));
    ui["fault-menu"].replaceChildren(make("small", {}, `At ${time} s. Drag its flag to another time.`), ...buttons);
    buttons[0]?.setAttribute("autofocus", "");
  }

  /** Draw the flags. A flag that would cover another flag goes in a further row. */
  show() {
    const { reading, selection, canvas } = this.app,
      { faults = [] } = reading;
    const drawn = JSON.stringify([faults, this.#axis, canvas.ui.timeline.offsetWidth]);
    if (this.#drawn !== (this.#drawn = drawn)) {
      const focused = [...this.#flags.children].findIndex((flag) => flag === canvas.root.activeElement);
      this.#flags.replaceChildren(...faults.map((fault) => this.#flag(fault)));
      this.#stack();
      if (focused >= 0) (this.#buttons[focused] ?? canvas.ui.player).focus({ preventScroll: true });
    }
    // A click on a node adds a flag. The nodes must not move then, or the next click would miss.
    this.#reserve.hidden = canvas.view !== "nodes";
    this.#reserve.style.height = `${1 + (MAX_ROWS - this.#rows) * ROW}px`;
    // If the run began again, a click that is meant to start a crashed node would crash the node a second time.
    canvas.transport.loops = !(faults.length && canvas.views.includes("nodes"));
    for (const flag of this.#buttons) flag.ariaPressed = String(flag.value === selection[0]);
  }

  get #buttons() {
    return [...this.#flags.querySelectorAll("button")];
  }

  #stack() {
    /** @type {number[]} */
    const ends = []; // of the rows
    const placed = this.#buttons.map((flag) => ({ flag, box: flag.getBoundingClientRect() }));
    for (const { flag, box } of placed.sort((one, other) => one.box.left - other.box.left)) {
      let row = ends.findIndex((end) => end < box.left);
      if (row < 0) row = ends.length < MAX_ROWS ? ends.length : ends.indexOf(Math.min(...ends));
      ends[row] = box.right;
      flag.style.zIndex = String(MAX_ROWS - row); // a pole passes behind the flags below it
      flag.style.setProperty("--below", `${row * ROW}px`);
    }
    this.#rows = ends.length;
    this.#flags.style.height = `${ends.length * ROW}px`;
  }

  /** @param {Fault} fault */
  #flag({ part, label, at, lasts }) {
    const { app } = this,
      { length, step } = this.#axis;
    const flag = make("button", { value: part, title: "Drag it, or press ← →. Click for its settings, or Delete" });
    let time = at;
    /** @param {number} seconds */
    const showAt = (seconds) => {
      time = seconds;
      flag.textContent = `${label} at ${time} s${lasts ? ` for ${lasts} s` : ""}`;
      flag.style.setProperty("--at", `${100 * Math.min(time / length, 1)}%`);
    };
    const save = () => app.edit({ do: "set", part, key: "at", to: `${time}s` });
    showAt(at);

    let hasMoved = false;
    flag.onpointerdown = ({ clientX: from, pointerId, button }) => {
      if (button) return;
      const start = Math.min(time, length);
      hasMoved = false;
      flag.setPointerCapture(pointerId);
      flag.onpointermove = ({ clientX }) => {
        hasMoved ||= Math.abs(clientX - from) > MIN_DRAG;
        if (hasMoved) showAt(this.#rounded(start + (length * (clientX - from)) / this.#flags.offsetWidth));
      };
    };
    flag.onlostpointercapture = () => {
      flag.onpointermove = null;
      if (hasMoved) save();
    };
    flag.onclick = (event) => {
      event.stopPropagation(); // the flag keeps the focus, for the arrow keys and Delete
      if (!event.detail || !hasMoved) app.select([part], !event.detail);
    };
    flag.onkeydown = (event) => {
      const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (direction) {
        showAt(this.#rounded(time + direction * step * (event.shiftKey ? 10 : 1)));
        save();
      } else if (["Delete", "Backspace"].includes(event.key)) app.remove([part]);
      else return;
      event.preventDefault();
      event.stopPropagation();
    };
    return flag;
  }
}

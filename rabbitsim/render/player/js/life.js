// The list of a followed message's steps, in the order in which they are played.
import { clock, digits } from "./format.js";
import { make } from "./page.js";
import { addTo } from "./tape.js";

const LISTED = 120; // how many steps are listed around the current step

export class Life {
  message = 0;
  /** @type {number[]} */ rows = [];
  /** @type {[number, number[]][]} */ #steps = []; // each step, with the message's rows in that step
  #first = -1; // the index of the first listed step

  /** @param {import("./page.js").Elements} ui @param {import("./transport.js").Transport} transport */
  constructor(ui, transport) {
    this.ui = ui;
    this.transport = transport;
    this.tape = transport.tape;
  }

  get steps() {
    return this.#steps.map(([step]) => step);
  }

  /** @param {number} message The message to follow, or 0 to stop following. */
  follow(message) {
    const { ui, tape } = this,
      rows = message ? tape.life(message) : [];
    if (message === this.message && rows.length === this.rows.length) return;
    this.rows = rows;
    this.message = rows.length ? message : 0;
    /** @type {Map<number, number[]>} */
    const steps = new Map();
    for (const row of rows) addTo(steps, tape.stepOf(row), row);
    this.#steps = [...steps];
    this.#first = -1;
    ui.life.hidden = !this.message;
    ui.whose.textContent = `The life of ${tape.name(message)}`;
  }

  /** @param {number} step The step that the player shows. */
  mark(step) {
    const { rows } = this.ui,
      current = this.#steps.findLastIndex(([each]) => each <= step);
    const first = Math.max(0, Math.floor(current / (LISTED / 2) - 0.5) * (LISTED / 2));
    if (first !== this.#first) this.#list((this.#first = first));
    const buttons = rows.querySelectorAll("button");
    buttons.forEach((button, n) => button.setAttribute("aria-current", String(first + n === current)));
    const index = Math.max(0, current) - first,
      line = buttons[index];
    if (!line) return;
    // Show the line before the current line too, as far as there is room.
    const lowest = line.offsetTop + line.offsetHeight + 1 - rows.clientHeight; // these three are rounded
    rows.scrollTop = Math.min(line.offsetTop, Math.max((buttons[index - 1] ?? line).offsetTop, lowest));
  }

  /** @param {number} first */
  #list(first) {
    const { ui, tape } = this,
      later = this.#steps.length - first - LISTED;
    ui.rows.replaceChildren();
    if (first) ui.rows.append(make("li", {}, `… ${digits(first)} earlier steps`));
    for (const [step, rows] of this.#steps.slice(first, first + LISTED)) {
      const { text, aside } = tape.captionOf(step ? rows : rows.slice(-1), "it", "it", Infinity),
        content = [make("time", {}, clock(tape.times[rows[0]])), make("span", {}, `${text} ${aside}`.trim())];
      ui.rows.append(make("li", {}, make("button", { onclick: () => this.transport.seek(step) }, ...content)));
    }
    if (later > 0) ui.rows.append(make("li", {}, `… ${digits(later)} later steps`));
  }
}

// The timeline shows queue depth, throughput and chapters over the whole tape. A click or a drag seeks to that point.
import { digits, perSecond, roughly } from "./format.js";
import { make } from "./page.js";

const SAMPLES = 240;
const MAX_TICKS = 400; // marks for the rows of a followed message

export class Timeline {
  /**
   * @param {import("./page.js").Elements} ui
   * @param {import("./transport.js").Transport} transport
   * @param {(chapter: import("./tape.js").Chapter) => void} open
   */
  constructor(ui, transport, open) {
    this.ui = ui;
    this.tape = transport.tape;
    this.open = open;
    /** @param {PointerEvent} event */
    const point = (event) => {
      const { tape } = this,
        { left, width } = ui.timeline.getBoundingClientRect();
      const fraction = Math.min(Math.max((event.clientX - left) / width, 0), 1);
      if (tape.timed && fraction) transport.seekTime(tape.start + fraction * (tape.end - tape.start));
      else transport.seek(this.#stepAt(fraction));
    };
    ui.timeline.onpointerdown = (event) => {
      ui.timeline.setPointerCapture(event.pointerId);
      point(event);
    };
    ui.timeline.onpointermove = (event) => ui.timeline.hasPointerCapture(event.pointerId) && point(event);
    ui.more.onclick = () => {
      const buttons = [...ui.chapters.children],
        { bottom } = ui.chapters.getBoundingClientRect();
      this.#reveal(buttons.find((each) => each.getBoundingClientRect().top >= bottom) ?? buttons[0]);
    };
    new ResizeObserver(() => this.#offerMore()).observe(ui.contents);
  }

  // The axis shows time if the steps are spread over time. Real clients act in bursts, so for them it counts steps.

  /** @param {number} fraction */
  #stepAt(fraction) {
    const { tape } = this;
    if (!fraction) return 0;
    return tape.timed ? tape.stepAt(tape.start + fraction * (tape.end - tape.start)) : Math.round(fraction * tape.last);
  }

  /** @param {number} step */
  #percent(step, time = this.tape.timeOf(step)) {
    const { tape } = this;
    return 100 * (tape.timed ? (time - tape.start) / (tape.end - tape.start) : step / (tape.last || 1));
  }

  /** @param {number[]} life The rows of the followed message. */
  draw(life) {
    const { ui, tape } = this,
      steps = Array.from({ length: SAMPLES + 1 }, (_, n) => this.#stepAt(n / SAMPLES));
    const depths = steps.map((step) => tape.totals.ready.at(tape.after(step))),
      rates = tape.timed ? tape.rates : steps.map((step) => tape.throughput(step));
    // Step by step, the player also shows messages that leave a queue in the instant they arrive, so count them too.
    const deepest = ui.pace.value === "time" ? tape.deepest : tape.totals.ready.peak,
      fastest = tape.end > tape.start ? Math.max(...rates) : 0;
    /** @param {number[]} values @param {number} top */
    const curve = (values, top) =>
      values
        .map(
          (value, n) => `${((n * SAMPLES) / (values.length - 1)).toFixed(1)},${(100 - (92 * value) / top).toFixed(1)}`,
        )
        .join(" ");
    ui.depth.setAttribute("points", `0,100 ${curve(depths, Math.max(deepest, 4))} ${SAMPLES},100`);
    ui.rate.setAttribute("points", fastest ? curve(rates, fastest) : "");
    ui.deepest.textContent = `ready messages, peak: ${digits(deepest)}`;
    ui.fastest.textContent = `done, peak: ${perSecond(fastest)}`;
    ui.deepest.hidden = !deepest;
    ui.fastest.hidden = !fastest;
    ui.timeline.setAttribute("aria-valuemax", String(tape.last));

    ui.marks.replaceChildren();
    /** @param {string} className @param {number} step */
    const mark = (className, step) =>
      Object.assign(ui.marks.appendChild(make("i", { className })).style, { left: `${this.#percent(step)}%` });
    for (const step of tape.gaps.map((row) => tape.stepOf(row)).filter(Boolean)) {
      mark("gap", step - 1).width = `${this.#percent(step) - this.#percent(step - 1)}%`;
    }
    const outages = tape.outages();
    ui.stopped.hidden = !outages.length;
    for (const [first, last] of outages.slice(0, MAX_TICKS)) {
      const [from, to] = [first, last].map((row) => (row < tape.times.length ? this.#percent(tape.stepOf(row)) : 100));
      mark("outage", tape.stepOf(first)).width = `${to - from}%`;
    }
    for (const { row, trouble } of tape.chapters) mark(trouble ? "chapter trouble" : "chapter", tape.stepOf(row));
    for (const row of life.filter((_, n) => n % Math.ceil(life.length / MAX_TICKS) === 0))
      mark("followed", tape.stepOf(row));
    for (const chapter of tape.chapters.slice(ui.chapters.children.length)) {
      const className = chapter.finding ? "trouble finding" : chapter.trouble ? "trouble" : "",
        button = make("button", { className, title: chapter.why || chapter.text, onclick: () => this.open(chapter) });
      if (tape.end > tape.start) button.append(make("time", {}, roughly(tape.times[chapter.row])));
      button.append(chapter.title);
      ui.chapters.append(button);
    }
    ui.chapters.hidden = !tape.chapters.length;
    this.#offerMore();
  }

  /** Show the button for more chapters if they need more than one row. */
  #offerMore() {
    const { chapters, more } = this.ui;
    more.hidden = chapters.scrollHeight < 1.5 * chapters.clientHeight;
  }

  /**
   * Return the latest chapter that has begun and describes an event. Some findings describe no event.
   * @param {number} step
   */
  chapter(step) {
    return this.tape.chapters.findLast(({ row, text }) => text && row < this.tape.after(step));
  }

  /** @param {number} step @param {number} time */
  point(step, time) {
    const { ui, tape } = this,
      current = this.chapter(step);
    ui.cursor.style.left = `${this.#percent(step, time)}%`;
    ui.timeline.setAttribute("aria-valuenow", String(step));
    ui.timeline.setAttribute("aria-valuetext", `Step ${step} of ${tape.last}`);
    tape.chapters.forEach((chapter, n) => {
      const button = ui.chapters.children[n];
      if (button && chapter === current && button.getAttribute("aria-current") !== "true") this.#reveal(button);
      button?.setAttribute("aria-current", String(chapter === current));
    });
  }

  /**
   * Scroll the chapters to the row of this button. `scrollIntoView` would scroll the page as well.
   * @param {Element} button
   */
  #reveal(button) {
    const { chapters } = this.ui,
      [bar, box] = [chapters, button].map((each) => each.getBoundingClientRect());
    chapters.scrollTop += (box.top + box.bottom - bar.top - bar.bottom) / 2;
  }
}

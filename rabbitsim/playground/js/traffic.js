// The "With traffic" panel: sliders, the run's plots and findings, a pinned run, and the prefetch comparison.
import { moveCursors } from "../../render/charts/js/chart.js";
import { button, make, refill, ui, withCode } from "./dom.js";
import { Cancelled } from "./engine.js";
import { outlinesOf, plots } from "./plot.js";
import { nameOf, sectionOf, TOP_LEVEL } from "./types.js";

/** @import { Parts, Slider } from "./types.js" */
/** @typedef {{figures: import("./types.js").Figures, parts: Parts}} Run */

/** @type {Record<string, string[]>} */
const SLIDER_LABELS = {
  rate: ["rate", "How many messages this publisher sends"],
  work: ["work", "How long this consumer takes for one message"],
  prefetch: ["prefetch", "How many unacked messages each replica may hold"],
  replicas: ["replicas", "How many copies of this consumer run"],
  rtt: ["round trip", "From a client to the broker and back"],
  nodes: ["nodes", "How many nodes the broker has. With two or more, click a node in the picture to crash it"],
};

export class TrafficPanel {
  /** @type {Run | undefined} */ shown;
  /** @type {Slider[]} */ #sliders = [];
  /** @type {Record<string, string>} */ #chosen = {}; // for each section, the part whose sliders are shown
  /** @type {import("./workspace.js").Pinned | undefined} */ #pinned; // the pinned run that the plots show
  #layout = "";

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    ui.pin.onclick = () => this.#pin(this.shown);
    ui.unpin.onclick = () => (ui.pin.focus(), this.#pin(undefined));
    ui.compare.onclick = () => this.#compare();
    ui.tabulate.onclick = () => this.#showTables();
    ui.comparison.onclose = () => ui.comparison.ariaBusy === "true" && app.engine.cancel();
    ui["to-findings"].onclick = () => {
      ui.results.focus({ preventScroll: true });
      const toFirst = ui.findings.getBoundingClientRect().top - ui.results.getBoundingClientRect().top;
      ui.results.scrollBy(0, Math.ceil(Math.min(findingsOverhang(), toFirst > 1 ? toFirst : ui.results.clientHeight)));
    };
    ui.results.onscroll = offerFindings;
    const sizes = new ResizeObserver(offerFindings);
    for (const part of [ui.results, ui.pinned, ui.plots, ui.findings]) sizes.observe(part);
  }

  showSliders(all = this.app.reading.sliders) {
    ui.sliders.inert = !all;
    if (!all) return;
    const parts = [...new Set(all.map((slider) => slider.part))];
    for (const part of parts) if (!parts.includes(this.#chosen[sectionOf(part)])) this.#chosen[sectionOf(part)] = part;
    for (const part of this.app.selection) if (parts.includes(part)) this.#chosen[sectionOf(part)] = part;
    this.#sliders = all.filter(({ part }) => this.#chosen[sectionOf(part)] === part);
    const layout = JSON.stringify([parts, this.#sliders.map(({ part, key, stops }) => [part, key, stops])]);
    if (layout !== this.#layout) {
      const rows = this.#sliders.flatMap((_, index) => this.#row(index, parts, all));
      refill(ui.sliders, rows);
    }
    this.#layout = layout;
    ui.sliders.querySelectorAll("input").forEach((input, index) => {
      const { at, now } = this.#sliders[index];
      if (this.app.isEditing) return; // the user has moved the slider again, so this value is old
      input.value = String(at);
      this.#label(input, now);
    });
  }

  /** @param {HTMLInputElement} input @param {string} text */
  #label(input, text) {
    input.ariaValueText = text;
    input.nextElementSibling?.replaceChildren(text);
  }

  /** @param {number} index @param {string[]} parts @param {Slider[]} all */
  #row(index, parts, all) {
    const { part, key, stops } = this.#sliders[index],
      [name, title] = SLIDER_LABELS[key];
    const max = String(stops.length - 1);
    const input = make("input", { type: "range", id: `slider-${key}`, name: key, max, title });
    input.oninput = () => {
      this.#label(input, this.#sliders[index].labels[input.valueAsNumber]);
      this.app.edit({ do: "slide", part, key, to: stops[input.valueAsNumber] });
    };
    const ownerName = part !== TOP_LEVEL ? nameOf(part) : key === "nodes" ? "broker" : "network";
    const peers = parts.filter((each) => sectionOf(each) === sectionOf(part));
    /** @type {HTMLElement} */
    let owner = make("b", {}, this.#sliders[index - 1]?.part === part && part !== TOP_LEVEL ? "" : ownerName);
    if (owner.textContent && peers.length > 1) {
      const choice = (owner = make("select", { name: sectionOf(part), ariaLabel: `Which of the ${sectionOf(part)}` }));
      choice.append(...peers.map((each) => new Option(nameOf(each), each, false, each === part)));
      choice.onchange = () => {
        this.#chosen[sectionOf(part)] = choice.value;
        this.app.select([]);
        this.showSliders(this.app.reading.sliders ?? all);
      };
    }
    return [owner, make("label", { htmlFor: input.id, title }, name), input, make("output")];
  }

  /** @param {Run} [run] Is undefined if the current scenario has not been run. */
  show(run) {
    const { unconnected = [] } = this.app.reading;
    ui.results.classList.toggle("old", !run);
    ui.pin.ariaDisabled = ui.tabulate.ariaDisabled = String(!(this.shown = run));
    if (!run) return;
    const { figures } = run;
    this.#drawPlots(run);
    ui.counts.textContent =
      figures.counts + (unconnected.length ? ` Not connected, so left out: ${unconnected.join(", ")}.` : "");
    this.showFindings(figures.findings);
  }

  /** @param {(?string)[]} texts A finding is null if its trial has shown that it is beside the point. */
  showFindings(texts) {
    const items = texts.flatMap((text, index) => (text ? this.#finding(text, index + 1) : []));
    refill(ui.findings, items);
  }

  /** Draw the plots again if another run has been pinned. */
  showPinned() {
    if (this.shown && this.#pinned !== this.app.work.now.pinned) this.#drawPlots(this.shown);
  }

  /** @param {Run} run */
  #drawPlots({ figures, parts }) {
    const pinned = (this.#pinned = this.app.work.now.pinned),
      changes = pinned && differences(pinned.parts, parts);
    const { transport } = this.app.canvas,
      seek = (/** @type {number} */ seconds) => transport.seekTime(seconds * 1e6);
    ui.plots.replaceChildren(...plots(figures, pinned?.figures, seek));
    moveCursors(ui.plots, transport.time / 1e6);
    ui.pinned.hidden = !changes;
    ui.changes.textContent = changes?.length ? `Since then: ${changes.join("; ")}.` : "Now change something.";
  }

  /** Clear the results when another scenario is opened. */
  clear() {
    for (const part of [ui.plots, ui.findings, ui.counts]) part.replaceChildren();
    ui.pinned.hidden = true;
    this.show();
  }

  /** @param {string} text @param {number} number */
  #finding(text, number) {
    const { canvas } = this.app;
    const watch = () => {
      const chapter = canvas.tape.chapters.find((each) => each.finding === number);
      if (chapter) canvas.timeline.open(chapter);
    };
    return make("li", { onclick: watch }, ...withCode(text));
  }

  /** @param {Run} [run] */
  #pin(run) {
    this.app.change(() => ({ pinned: run && { parts: run.parts, figures: outlinesOf(run.figures) } }));
  }

  /** @param {string} title @param {boolean} isBusy */
  #openDialog(title, isBusy) {
    ui["comparison-title"].textContent = title;
    ui.advice.replaceChildren();
    ui.comparison.ariaBusy = String(isBusy);
    ui.comparison.showModal();
  }

  #showTables() {
    this.#openDialog("This run, by publisher, queue and consumer", false);
    for (const { header, rows } of this.shown?.figures.tables ?? []) ui.advice.append(makeTable(header, rows));
  }

  async #compare() {
    const { engine, work } = this.app;
    this.#openDialog("Which prefetch?", true);
    try {
      const request = engine.ask("compare", { text: work.good });
      ui.advice.append(...this.#advice(await request.finally(() => (ui.comparison.ariaBusy = "false"))));
    } catch (error) {
      if (!(error instanceof Cancelled)) ui.advice.append(make("p", { className: "problem" }, Object(error).message));
    }
  }

  /** @param {import("./types.js").Compared} compared */
  #advice({ advice, table, prefetches, chosen, key, notes, warnings }) {
    const rows = table.rows.map((cells, index) => {
      const use = () => {
        ui.comparison.close();
        this.app.edit({ do: "prefetch", part: TOP_LEVEL, to: prefetches[index] });
      };
      const ariaLabel = `Use prefetch ${cells[0]}`;
      return [button("Use", use, { ariaLabel, className: index === chosen ? "main" : "" }), ...cells];
    });
    return [
      ...advice.map((line) => make("p", { className: "lead" }, ...withCode(line))),
      make("ul", { className: "findings" }, ...warnings.map((line) => make("li", {}, ...withCode(line)))),
      makeTable(["", ...table.header], rows),
      ...[key, ...notes].map((line) => make("p", { className: "quiet" }, ...withCode(line))),
    ];
  }
}

/** Return how far the findings reach below the visible part of the results, in pixels. */
const findingsOverhang = () => ui.findings.getBoundingClientRect().bottom - ui.results.getBoundingClientRect().bottom;

/** Show a button that leads to the findings, while they are cut off. Many browsers hide their scrollbars. */
function offerFindings() {
  const count = ui.findings.childElementCount;
  ui["to-findings"].hidden = !count || findingsOverhang() < 1;
  ui["to-findings"].textContent = count > 1 ? `↓ Read the ${count} findings` : "↓ Read the finding";
}

/** @param {string[]} header @param {(string | Node)[][]} rows */
function makeTable(header, rows) {
  /** @param {"th" | "td"} tag @param {(string | Node)[]} cells */
  const row = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  const table = make("table", {}, row("th", header), ...rows.map((cells) => row("td", cells)));
  return make("div", { className: "wide", tabIndex: 0 }, table);
}

/** Describe the first few settings that differ. @param {Parts} before @param {Parts} after */
function differences(before, after) {
  const found = Object.keys({ ...before, ...after }).flatMap((id) => {
    const [old, now] = [before[id], after[id]];
    if (!old || !now) return `${(old ?? now).label} ${old ? "removed" : "added"}`;
    const keys = Object.keys({ ...old.values, ...now.values }).filter((key) => old.values[key] !== now.values[key]);
    return keys.map((key) =>
      `${nameOf(id)} ${key} ${old.values[key] ?? "default"} → ${now.values[key] ?? "default"}`.trim(),
    );
  });
  return found.length > 4 ? [...found.slice(0, 3), `${found.length - 3} more`] : found;
}

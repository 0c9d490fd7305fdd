// With traffic: the sliders, the plots and findings of the run, a pinned run, and the comparison of prefetch settings.
import { button, make, refill, ui, withCode } from "./dom.js";
import { Cancelled } from "./engine.js";
import { across, plot } from "./plot.js";
import { nameOf, sectionOf, WHOLE } from "./types.js";

/** @typedef {import("./types.js").Slider} Slider @typedef {Record<string, import("./types.js").Part>} Parts */

/** @type {Record<string, string[]>} */
const NAMES = {
  rate: ["rate", "How many messages this publisher sends"],
  work: ["work", "How long this consumer takes for one message"],
  prefetch: ["prefetch", "How many unacked messages each replica may hold"],
  replicas: ["replicas", "How many copies of this consumer run"],
  rtt: ["round trip", "From a client to the broker and back"],
};

export class Traffic {
  /** @type {import("./work.js").Pinned | undefined} */ shown;
  /** @type {Slider[]} */ #sliders = [];
  /** @type {Record<string, string>} */ #chosen = {}; // by section: the part that has its sliders in sight
  #layout = "";

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    ui.pin.onclick = () => this.#pin(this.shown ?? null);
    ui.unpin.onclick = () => (ui.pin.focus(), this.#pin(null));
    ui.compare.onclick = () => this.#compare();
    ui.tabulate.onclick = () => this.#tabulate();
    ui.comparison.onclose = () => ui.comparison.ariaBusy === "true" && app.engine.cancel();
  }

  /** @param {Slider[] | undefined} all */
  showSliders(all) {
    ui.sliders.inert = !all;
    if (!all) return;
    const parts = [...new Set(all.map((slider) => slider.part))];
    for (const part of parts) if (!parts.includes(this.#chosen[sectionOf(part)])) this.#chosen[sectionOf(part)] = part;
    for (const part of this.app.selection) if (parts.includes(part)) this.#chosen[sectionOf(part)] = part;
    this.#sliders = all.filter(({ part }) => this.#chosen[sectionOf(part)] === part);
    const layout = JSON.stringify([parts, this.#sliders.map(({ part, key, stops }) => [part, key, stops])]);
    if (layout !== this.#layout)
      refill(
        ui.sliders,
        this.#sliders.flatMap((_, index) => this.#row(index, parts, all)),
      );
    this.#layout = layout;
    ui.sliders.querySelectorAll("input").forEach((input, index) => {
      const { at, now } = this.#sliders[index];
      if (this.app.isEditing) return; // the slider is further on than this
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
      [name, title] = NAMES[key];
    const input = make("input", {
      type: "range",
      id: `slider-${key}`,
      name: key,
      max: String(stops.length - 1),
      title,
    });
    input.oninput = () => {
      this.#label(input, this.#sliders[index].labels[input.valueAsNumber]);
      this.app.edit({ do: "slide", part, key, to: stops[input.valueAsNumber] });
    };
    const peers = parts.filter((each) => sectionOf(each) === sectionOf(part));
    /** @type {HTMLElement} */
    let owner = make("b", {}, this.#sliders[index - 1]?.part === part ? "" : part === WHOLE ? "network" : nameOf(part));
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

  /** @param {import("./work.js").Pinned} [run] None, if there is no run of the scenario as it is. */
  show(run) {
    const { work, reading } = this.app,
      left = reading.unconnected ?? [];
    ui.results.classList.toggle("old", !run);
    ui.pin.ariaDisabled = ui.tabulate.ariaDisabled = String(!(this.shown = run));
    if (!run) return;
    const { figures } = run,
      changes = work.pinned && differences(work.pinned.parts, run.parts);
    ui.plots.replaceChildren(...figures.plots.map((_, index) => plot(index, figures, work.pinned?.figures)));
    ui.pinned.hidden = !changes;
    ui.changes.textContent = changes?.length ? `Since then: ${changes.join("; ")}.` : "Now change something.";
    ui.counts.textContent = figures.counts + (left.length ? ` Not connected, so left out: ${left.join(", ")}.` : "");
    refill(
      ui.findings,
      figures.findings.map((text, index) => this.#finding(text, index + 1)),
    );
  }

  /** Another scenario has come. */
  clear() {
    for (const part of [ui.plots, ui.findings, ui.counts]) part.replaceChildren();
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

  /** @param {number} seconds Where the player is. */
  point(seconds) {
    const end = Math.max(this.shown?.figures.end ?? 1, this.app.work.pinned?.figures.end ?? 0);
    const shift = `translate(${across(Math.min(seconds, end), end) - across(0, end)})`;
    for (const cursor of ui.plots.querySelectorAll(".cursor")) cursor.setAttribute("transform", shift);
  }

  /** @param {?import("./work.js").Pinned} run */
  #pin(run) {
    this.app.work.pinned = run && { ...run, figures: { ...run.figures, tables: [], summary: {} } };
    this.app.work.store();
    this.show(this.shown);
  }

  /** @param {string} title @param {boolean} isBusy */
  #openDialog(title, isBusy) {
    ui["comparison-title"].textContent = title;
    ui.advice.replaceChildren();
    ui.comparison.ariaBusy = String(isBusy);
    ui.comparison.showModal();
  }

  #tabulate() {
    this.#openDialog("This run, by publisher, queue and consumer", false);
    for (const { header, rows } of this.shown?.figures.tables ?? []) ui.advice.append(tabled(header, rows));
  }

  async #compare() {
    const { engine, work } = this.app;
    this.#openDialog("Which prefetch? Each row sets that of every consumer.", true);
    try {
      const asking = engine.ask("compare", { text: work.good });
      ui.advice.append(...this.#advice(await asking.finally(() => (ui.comparison.ariaBusy = "false"))));
    } catch (error) {
      if (!(error instanceof Cancelled)) ui.advice.append(make("p", { className: "problem" }, Object(error).message));
    }
  }

  /** @param {import("./types.js").Compared} compared */
  #advice({ advice, table, prefetches, chosen, key, notes, warnings }) {
    const rows = table.rows.map((cells, index) => {
      const use = () => (ui.comparison.close(), this.app.edit({ do: "prefetch", part: WHOLE, to: prefetches[index] }));
      const more = {
        ariaLabel: `Use prefetch ${cells[0]} for every consumer`,
        className: index === chosen ? "main" : "",
      };
      return [...cells, button("Use", use, more)];
    });
    return [
      ...advice.map((line) => make("p", { className: "lead" }, ...withCode(line))),
      make("ul", { className: "findings" }, ...warnings.map((line) => make("li", {}, ...withCode(line)))),
      tabled(table.header, rows),
      ...[key, ...notes].map((line) => make("p", { className: "quiet" }, ...withCode(line))),
    ];
  }
}

/** @param {string[]} header @param {(string | Node)[][]} rows */
function tabled(header, rows) {
  /** @param {"th" | "td"} tag @param {(string | Node)[]} cells */
  const row = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  return make("table", {}, row("th", header), ...rows.map((cells) => row("td", cells)));
}

/** The first few settings that differ, in words. @param {Parts} before @param {Parts} after */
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

// The settings form of the selected part or arrow, or else of the whole scenario. The fields come from the schema.
import { button, make, refill, ui, withCode } from "./dom.js";
import { nameOf, sectionOf, TOP_LEVEL } from "./types.js";

/**
 * @typedef {import("./types.js").Field} Field
 * @typedef {{owner: string, fields: Field[], about: string}} Group
 * @typedef {{group: number, field: Field, input: HTMLInputElement | HTMLSelectElement, problem: HTMLElement,
 *   shown?: string}} Row
 */

/** @type {Field} */
const NAME = { key: "name", common: true };
const UNNAMED_SECTIONS = ["", "bindings", "events"]; // the parts in these sections have no name field

export class Settings {
  showsMistake = false;
  /** @type {Group[]} */ #groups = [];
  /** @type {Row[]} */ #rows = [];
  #layout = ""; // the form is rebuilt only when this changes, so that typing is not interrupted
  #more = make("details", {}, make("summary", {}, "More settings"));

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    ui.parts.onchange = () => {
      app.select(ui.parts.value === TOP_LEVEL ? [] : [ui.parts.value]);
      app.tabs.showSettings(true);
      ui.parts.focus();
    };
    this.#more.ontoggle = () => this.#more.open && this.#more.scrollIntoView({ block: "nearest" });
    ui.remove.onclick = () => app.remove(app.selection);
  }

  focus() {
    const input = this.#rows[0]?.input ?? ui.parts;
    input.focus({ preventScroll: true });
    if (input instanceof HTMLInputElement) input.select();
  }

  /** @param {boolean} isNew Whether the selection has changed. */
  show(isNew = false) {
    const { selection, reading, start } = this.app,
      parts = reading.parts ?? {},
      [first = TOP_LEVEL] = selection;
    ui.form.inert = ui.parts.disabled = !reading.parts;
    ui.remove.hidden = !(first in parts || selection.length > 1) || first === TOP_LEVEL;
    this.showsMistake = false;
    if (!reading.parts) return;
    this.#listParts(parts);
    this.#groups = this.#selectedGroups();
    const about = this.#groups[0]?.about ?? start.builtIn[first] ?? start.builtIn[""];
    ui.about.textContent = selection.length ? about : `Select a box or an arrow to change it. ${about}`;
    const keys = this.#groups.map(({ owner, fields }) => [
      sectionOf(owner),
      fields.map((each) => [each.key, each.common]),
    ]);
    if (isNew || this.#layout !== JSON.stringify(keys)) this.#build();
    this.#layout = JSON.stringify(keys);
    if (isNew) ui.form.scrollTop = 0;
    this.#fill(parts);
    this.#offerTargets(parts);
  }

  /** @param {Record<string, import("./types.js").Part>} parts */
  #listParts(parts) {
    const { selection } = this.app,
      options = Object.entries(parts).map(([id, { label }]) => new Option(label, id));
    const chosen = selection.length ? selection.join(" → ") : TOP_LEVEL;
    if (!(chosen in parts))
      options.unshift(new Option(selection.map(nameOf).join(" → ") || "default exchange", chosen));
    ui.parts.replaceChildren(...options);
    ui.parts.value = chosen;
  }

  /** @returns {Group[]} */
  #selectedGroups() {
    const { reading, start, mistake } = this.app,
      [first = TOP_LEVEL, second] = this.app.selection;
    /** @param {string} owner */
    const all = (owner) => start.forms[sectionOf(owner)].fields;
    if (second) {
      return this.app.selectedArrows.map(({ owner, fields, about }) => ({
        owner,
        about,
        fields: all(owner).flatMap((field) => (fields.includes(field.key) ? { ...field, common: true } : [])),
      }));
    }
    const values = reading.parts?.[first]?.values;
    if (!values) return [];
    /** A field with a value or a mistake is never hidden under "More settings". @param {Field} field */
    const withVisibility = (field) => {
      const isWrong = mistake?.part === first && mistake.field === field.key;
      const isUnused = field.key.startsWith("subscribe.") && !("subscribe.exchange" in values);
      return { ...field, common: isWrong || field.key in values || (field.common && !isUnused) };
    };
    const fields = [...(UNNAMED_SECTIONS.includes(sectionOf(first)) ? [] : [NAME]), ...all(first).map(withVisibility)];
    return [{ owner: first, fields, about: start.forms[sectionOf(first)].about }];
  }

  #build() {
    this.#rows = [];
    this.#more.replaceChildren(this.#more.children[0]);
    const common = this.#groups.map(({ fields }, group) => {
      const box = make("div", { className: "group" });
      for (const field of fields) (field.common ? box : this.#more).append(this.#row(group, field));
      if (this.#groups.length > 1 && sectionOf(this.#groups[group].owner) === "bindings") {
        box.append(button("Remove this binding", () => this.app.remove([this.#groups[group].owner])));
      }
      return box;
    });
    refill(ui.fields, [...common, ...(this.#more.children.length > 1 ? [this.#more] : [])]);
  }

  /** @param {number} group @param {Field} field */
  #row(group, field) {
    const { key, help = "", hint = "", choices, checked } = field,
      id = `field-${group}-${key}`;
    const input = /** @type {HTMLInputElement} */ (document.createElement(choices ? "select" : "input"));
    if (choices) input.append(new Option(`(${hint || "default"})`, ""), ...choices.map((each) => new Option(each)));
    else
      Object.assign(input, { type: checked === undefined ? "text" : "checkbox", placeholder: hint, spellcheck: false });
    const problem = make("p", { className: "problem", id: `${id}-problem` });
    input.id = input.name = id;
    input.autocomplete = "off";
    input.setAttribute("aria-describedby", problem.id);
    input.onchange = () => {
      const part = this.#groups[group].owner;
      let to = input.value;
      if (checked !== undefined) to = input.checked === checked ? "" : `${!checked}`;
      const edit = field === NAME ? { do: "rename", part, to } : { do: "set", part, key, to };
      this.app.edit(edit, (refusal) => (problem.textContent = refusal));
    };
    this.#rows.push({ group, field, input, problem });
    const label = make("label", { htmlFor: id }, key.replace(/^arguments\./, "").replace(/[._]/g, " "));
    return make("div", { className: "field" }, label, input, make("small", {}, help), problem);
  }

  /** @param {Record<string, import("./types.js").Part>} parts */
  #fill(parts) {
    const { mistake } = this.app;
    let isAtField = false;
    for (const row of this.#rows) {
      const { group, field, input, problem } = row,
        { owner } = this.#groups[group];
      const value = field === NAME ? nameOf(owner) : (parts[owner].values[field.key] ?? "");
      if (input instanceof HTMLSelectElement) {
        if (![...input.options].some((each) => each.value === value)) input.add(new Option(value));
        input.value = value;
      } else if (field.checked !== undefined) input.checked = value ? /^(true|yes|on|1)$/i.test(value) : field.checked;
      else if (value !== row.shown || input !== document.activeElement) input.value = row.shown = value;
      const isWrong = mistake?.part === owner && mistake.field === field.key && field !== NAME;
      problem.replaceChildren(...(isWrong ? withCode(mistake.cause) : []));
      input.ariaInvalid = String(isWrong);
      isAtField ||= isWrong;
    }
    this.showsMistake = this.#groups.some(({ owner }) => owner === mistake?.part);
    ui["part-mistake"].replaceChildren(...(mistake && this.showsMistake && !isAtField ? withCode(mistake.text) : []));
  }

  /** Offer a menu of arrow targets. It works without a pointer, and when the picture cannot show both ends. */
  #offerTargets(/** @type {Record<string, import("./types.js").Part>} */ parts) {
    const [source = TOP_LEVEL, second] = this.app.selection,
      fits = (/** @type {string} */ id) =>
        id !== source && `${sectionOf(source)} ${sectionOf(id)}` in this.app.start.ways;
    const targets = second ? [] : Object.keys(parts).filter(fits);
    const options = targets.map((id) => new Option(parts[id].label, id)),
      choice = make("select", { name: "target", id: "target" }, ...options);
    const connect = () => this.app.edit({ do: "connect", part: source, to: choice.value }),
      label = make("label", { htmlFor: choice.id }, "Draw an arrow to");
    refill(ui.connect, targets.length ? [label, choice, button("Connect", connect, { name: "connect" })] : []);
  }
}

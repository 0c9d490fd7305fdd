// The settings form of the selected part or arrow, or else of the whole scenario. The fields come from the schema.
import { button, make, refill, ui, withCode } from "./dom.js";
import { isListed, labelOf, nameOf, sectionOf, TOP_LEVEL } from "./types.js";

/**
 * @typedef {import("./types.js").Field} Field
 * @typedef {{owner: string, fields: Field[], about: string}} Group
 *
 * @typedef {object} Row A field belongs to one part for as long as it is in the page.
 * @property {Group} group
 * @property {Field} field
 * @property {HTMLInputElement | HTMLSelectElement} input
 * @property {HTMLElement} problem
 * @property {"shown" | "typed" | "sent" | "refused"} state Only a shown field has the scenario's value.
 */

/** @type {Field} */
const NAME = { key: "name", common: true };

/** Return a text that changes when the form needs other fields. @param {Group[]} groups */
const fieldsOf = (groups) => JSON.stringify(groups.map(({ owner, fields }) => [owner, fields.map(({ key }) => key)]));

export class Settings {
  showsMistake = false;
  /** @type {Group[]} */ #groups = [];
  /** @type {Row[]} */ #rows = [];
  #targets = ""; // the menu of targets is rebuilt only when this changes, so that a click on it is not lost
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

  /** Focus the first field. Of several bindings, the last gets the focus, because it is the newest. */
  focus() {
    const group = this.#groups.findLast(({ owner }) => isListed(owner)) ?? this.#groups[0];
    const input = this.#rows.find((row) => row.group === group)?.input ?? ui.parts;
    input.focus({ preventScroll: true });
    input.scrollIntoView({ block: "nearest" });
    if (input instanceof HTMLInputElement) input.select();
  }

  /** Apply what the user has typed. Each value goes to the part of its own field, whatever is selected by now. */
  commit() {
    for (const row of this.#rows) {
      if (row.state !== "typed") continue;
      const { group, field, input, problem } = row;
      let to = input.value;
      if (input instanceof HTMLInputElement && field.checked !== undefined)
        to = input.checked === field.checked ? "" : `${input.checked}`;
      row.state = "sent";
      this.app.edit({ do: field === NAME ? "rename" : "set", part: group.owner, key: field.key, to }, (refusal) => {
        if (!input.checkVisibility() || row.state !== "sent") return this.app.showError(refusal);
        row.state = "refused";
        problem.textContent = refusal.message;
      });
    }
  }

  /** Put the scenario's value back into each field whose text was refused. Return whether the user could see any. */
  discardRefused() {
    const refused = this.#rows.filter((row) => row.state === "refused");
    for (const row of refused) row.state = "shown";
    return refused.some((row) => row.input.checkVisibility());
  }

  /** @param {(id: string) => string} follow Returns the new id of a part. */
  followParts(follow) {
    for (const group of this.#groups) group.owner = follow(group.owner);
    this.discardRefused(); // the user has gone on to change something else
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
    const groups = this.#selectedGroups();
    const about = groups[0]?.about ?? start.builtIn[first] ?? start.builtIn[""];
    ui.about.textContent = selection.length ? about : `Select a box or an arrow to change it. ${about}`;
    // A field moves out of "More settings" only while the user is elsewhere, so that typing is not interrupted.
    const [old, now] = [this.#groups, groups].map((all) => JSON.stringify(all.map(({ fields }) => fields)));
    const mayMove = !ui.fields.contains(document.activeElement) && this.#rows.every((row) => row.state === "shown");
    if (isNew || fieldsOf(groups) !== fieldsOf(this.#groups) || (old !== now && mayMove)) this.#build(groups);
    if (isNew) ui.form.scrollTop = 0;
    this.#fill(parts);
    this.#offerTargets(parts);
  }

  /** @param {import("./types.js").Parts} parts */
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
    const fields = [...(first === TOP_LEVEL || isListed(first) ? [] : [NAME]), ...all(first).map(withVisibility)];
    return [{ owner: first, fields, about: start.forms[sectionOf(first)].about }];
  }

  /** @param {Group[]} groups */
  #build(groups) {
    this.commit();
    [this.#groups, this.#rows] = [groups, []];
    this.#more.replaceChildren(this.#more.children[0]);
    const common = groups.map((group) => {
      const box = make("div", { className: "group" });
      for (const field of group.fields) (field.common ? box : this.#more).append(this.#row(group, field));
      if (groups.length > 1 && isListed(group.owner))
        box.append(button("Remove this binding", () => this.app.remove([group.owner])));
      return box;
    });
    refill(ui.fields, [...common, ...(this.#more.children.length > 1 ? [this.#more] : [])]);
  }

  /** @param {Group} group @param {Field} field */
  #row(group, field) {
    const { key, help = "", hint = "", choices, checked } = field,
      id = `field-${this.#groups.indexOf(group)}-${key}`;
    const input = /** @type {HTMLInputElement} */ (document.createElement(choices ? "select" : "input"));
    if (choices) input.append(new Option(`(${hint || "default"})`, ""), ...choices.map((each) => new Option(each)));
    else
      Object.assign(input, { type: checked === undefined ? "text" : "checkbox", placeholder: hint, spellcheck: false });
    const problem = make("p", { className: "problem", id: `${id}-problem` });
    input.id = input.name = id;
    input.autocomplete = "off";
    input.setAttribute("aria-describedby", problem.id);
    /** @type {Row} */
    const row = { group, field, input, problem, state: "shown" };
    input.oninput = () => (row.state = "typed");
    input.onchange = input.onblur = () => this.commit();
    this.#rows.push(row);
    const label = make("label", { htmlFor: id }, labelOf(key));
    return make("div", { className: "field" }, label, input, make("small", {}, help), problem);
  }

  /** @param {import("./types.js").Parts} parts */
  #fill(parts) {
    const { mistake } = this.app;
    let isAtField = false;
    for (const row of this.#rows) {
      const { field, input, problem, state } = row,
        { owner } = row.group;
      const value = field === NAME ? nameOf(owner) : (parts[owner].values[field.key] ?? "");
      if (state === "typed" || state === "refused" || (state === "sent" && this.app.isEditing)) continue;
      row.state = "shown";
      if (input instanceof HTMLSelectElement) {
        if (![...input.options].some((each) => each.value === value)) input.add(new Option(value));
        input.value = value;
      } else if (field.checked !== undefined) input.checked = value ? /^(true|yes|on|1)$/i.test(value) : field.checked;
      else if (input.value !== value) input.value = value;
      const isWrong = mistake?.part === owner && mistake.field === field.key && field !== NAME;
      problem.replaceChildren(...(isWrong ? withCode(mistake.cause) : []));
      input.ariaInvalid = String(isWrong);
      isAtField ||= isWrong;
      if (isWrong && this.#more.contains(input)) this.#more.open = true;
    }
    this.showsMistake = this.#groups.some(({ owner }) => owner === mistake?.part);
    ui["part-mistake"].replaceChildren(...(mistake && this.showsMistake && !isAtField ? withCode(mistake.text) : []));
  }

  /** Offer a menu of arrow targets. It works without a pointer, and when the picture cannot show both ends. */
  #offerTargets(/** @type {import("./types.js").Parts} */ parts) {
    const [source = TOP_LEVEL, second] = this.app.selection,
      fits = (/** @type {string} */ id) =>
        id !== source && `${sectionOf(source)} ${sectionOf(id)}` in this.app.start.ways;
    const targets = second ? [] : Object.keys(parts).filter(fits);
    if (this.#targets === (this.#targets = JSON.stringify(targets.map((id) => [id, parts[id].label])))) return;
    const options = targets.map((id) => new Option(parts[id].label, id)),
      choice = make("select", { name: "target", id: "target" }, ...options);
    const connect = () => this.app.edit({ do: "connect", part: this.app.selection[0], to: choice.value }),
      label = make("label", { htmlFor: choice.id }, "Draw an arrow to");
    refill(ui.connect, targets.length ? [label, choice, button("Connect", connect, { name: "connect" })] : []);
  }
}

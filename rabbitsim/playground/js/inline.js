// Edits a box's name, or an arrow's key, in a field that lies over the picture.
import { make } from "./dom.js";
import { labelOf, nameOf } from "./types.js";

/** @typedef {{owner: string, key: string, value: string}} Target */

const MARGIN = 4; // pixels between the fields and the edge of the view

export class InlineEditor {
  /** @type {(Target & {input: HTMLInputElement})[]} */ #fields = [];
  #form = make("div", { id: "inline", hidden: true });

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    const form = this.#form;
    app.canvas.ui.frame.append(form);
    form.addEventListener("focusout", ({ relatedTarget }) => {
      if (!form.contains(/** @type {?Node} */ (relatedTarget))) this.commit();
    });
    form.onclick = (event) => event.stopPropagation(); // the player would take the focus
    form.onkeydown = (event) => {
      if (event.ctrlKey || event.metaKey) return; // the page handles Undo
      event.stopPropagation();
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Enter") this.commit();
      else this.#close();
    };
  }

  /** Return the name of the selected box, or the first setting of each arrow that is selected. @returns {Target[]} */
  #targets() {
    const { selection, selectedArrows, reading } = this.app,
      { parts = {} } = reading;
    if (selection.length === 1)
      return selection[0] in parts ? [{ owner: selection[0], key: "name", value: nameOf(selection[0]) }] : [];
    return selectedArrows.map(({ owner, fields: [key] }) => ({ owner, key, value: parts[owner].values[key] ?? "" }));
  }

  /** Open a field for the selected box or arrow. Return whether there is anything to edit. */
  open() {
    const targets = this.#targets();
    if (!targets.length || !this.app.canvas.selectedShape) return false;
    this.#fields = targets.map((target) => {
      const label = labelOf(target.key);
      const input = make("input", { value: target.value, ariaLabel: label, placeholder: label, spellcheck: false });
      input.autocapitalize = "off";
      input.oninput = () => this.place();
      return { ...target, input };
    });
    this.#form.replaceChildren(...this.#fields.map(({ input }) => input));
    this.#form.hidden = false;
    this.place();
    const { input } = this.#fields[this.#fields.length - 1];
    input.focus({ preventScroll: true });
    input.select();
    return true;
  }

  /** Put the fields over the selected name or label, and inside the view. */
  place() {
    const { selectedShape, ui } = this.app.canvas,
      form = this.#form;
    if (form.hidden || !selectedShape) return;
    const shape = selectedShape.getBoundingClientRect(),
      frame = ui.frame.getBoundingClientRect();
    const letters = Math.max(8, ...this.#fields.map(({ input }) => input.value.length + 4));
    form.style.width = `max(${letters}ch, ${shape.width - 2 * MARGIN}px)`;
    const left = shape.x + (shape.width - form.offsetWidth) / 2,
      top = shape.y + (selectedShape.matches(".box") ? MARGIN : (shape.height - form.offsetHeight) / 2);
    /** @param {number} offset @param {number} spare */
    const inside = (offset, spare) => `${Math.max(0, Math.min(offset, spare))}px`;
    form.style.left = inside(left - frame.x, frame.width - form.offsetWidth);
    form.style.top = inside(top - frame.y, frame.height - form.offsetHeight);
  }

  /** Apply what the user has typed. Each value goes to the part of its own field, whatever is selected by now. */
  commit() {
    for (const { owner, key, value, input } of this.#close()) {
      if (input.value === value) continue;
      this.app.edit({ do: key === "name" ? "rename" : "set", part: owner, key, to: input.value });
    }
  }

  /** @param {(id: string) => string} follow Returns the new id of a part. */
  followParts(follow) {
    for (const field of this.#fields) field.owner = follow(field.owner);
  }

  /** Hide the fields, and return them. */
  #close() {
    const fields = this.#fields.splice(0),
      { canvas } = this.app;
    if (this.#form.contains(canvas.root.activeElement)) canvas.focus();
    this.#form.hidden = true;
    return fields;
  }
}

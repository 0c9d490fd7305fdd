// The YAML editor. A transparent text area lies over a copy of its lines, which shows the line numbers and colours.
import { make, ui, withCode } from "./dom.js";
import { atLine } from "./types.js";

const TYPING_DELAY = 250; // milliseconds after the last key press, before the picture is updated

export class YamlEditor {
  isWaiting = false; // for the user to stop typing
  #timer = 0;

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    ui.yaml.oninput = () => {
      app.notify("");
      app.work.change({ text: ui.yaml.value }, "typing");
      this.#drawLines();
      document.body.ariaBusy = "true";
      clearTimeout(this.#timer);
      this.isWaiting = true;
      this.#timer = setTimeout(() => {
        this.isWaiting = false;
        app.work.endGesture();
        app.refresh();
      }, TYPING_DELAY);
    };
  }

  show() {
    const { work, mistake, selectedLine } = this.app;
    if (ui.yaml.value !== work.now.text) this.#setText(work.now.text);
    this.#drawLines();
    ui["yaml-mistake"].replaceChildren(
      ...(mistake && !this.app.settings.showsMistake ? withCode(atLine(mistake)) : []),
    );
    ui.yaml.ariaInvalid = String(Boolean(mistake));
    const line = ui.lines.children[(mistake?.line ?? selectedLine ?? 0) - 1];
    if (line instanceof HTMLElement && document.activeElement !== ui.yaml) {
      const leastScroll = line.offsetTop + line.offsetHeight + 8 - ui.editor.clientHeight;
      ui.editor.scrollTop = Math.min(Math.max(ui.editor.scrollTop, leastScroll), line.offsetTop);
    }
  }

  /** @param {number} line */
  goTo(line) {
    const at = ui.yaml.value.split("\n", line).join("\n").length;
    ui.yaml.setSelectionRange(at, at);
    ui.yaml.focus({ preventScroll: true });
  }

  /** Replace only the characters that differ, so that the cursor stays in its place. @param {string} text */
  #setText(text) {
    const old = ui.yaml.value,
      shorter = Math.min(old.length, text.length);
    let [head, tail] = [0, 0];
    while (head < shorter && old[head] === text[head]) head++;
    while (head + tail < shorter && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
    ui.yaml.setRangeText(text.slice(head, text.length - tail), head, old.length - tail, "preserve");
  }

  #drawLines() {
    const { mistake, selectedLine } = this.app,
      lines = ui.yaml.value.split("\n");
    while (ui.lines.children.length > lines.length) ui.lines.lastChild?.remove();
    lines.forEach((text, index) => {
      const line = ui.lines.children[index] ?? ui.lines.appendChild(make("div"));
      line.className = index + 1 === mistake?.line ? "wrong" : index + 1 === selectedLine ? "chosen" : "";
      if (line.textContent === text) return;
      const comment = text.search(/(^|\s)#/);
      line.replaceChildren(...(comment < 0 ? [text] : [text.slice(0, comment), make("i", {}, text.slice(comment))]));
    });
  }
}

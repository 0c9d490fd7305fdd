// Connects the parts of the page. Every change goes through one queue, and then the panels and the picture are updated.
import { Toolbar } from "./toolbar.js";
import { Canvas } from "./canvas.js";
import { button, make, ui, withCode } from "./dom.js";
import { Cancelled, Engine, Refusal } from "./engine.js";
import { HandPanel } from "./hand.js";
import { Playback } from "./playback.js";
import { Settings } from "./settings.js";
import { YamlEditor } from "./editor.js";
import { Tabs } from "./tabs.js";
import { TrafficPanel } from "./traffic.js";
import { atLine } from "./types.js";
import { Workspace } from "./workspace.js";

/** @typedef {import("./types.js").Edit} Edit */

export class App {
  work = new Workspace();
  /** @type {import("./types.js").Reading} */ reading = {};
  /** @type {import("./types.js").Mistake | undefined} */ mistake;
  /** @type {string[]} */ selection = []; // empty, or one part, or the two ends of an arrow
  title = "scenario";
  /** @type {{run: () => Promise<unknown>, gesture?: string}[]} */ #tasks = [];
  /** @type {Map<string, string>} */ #renamed = new Map(); // old id to new id, for edits queued under the old id
  /** @type {string | undefined} */ #readText; // the text that `reading` describes
  #isStale = false;
  #isWorking = false;
  #shouldFocusSettings = false;

  /** @param {import("./types.js").Start} start @param {string} playerStyle */
  constructor(start, playerStyle) {
    this.start = start;
    this.toolbar = new Toolbar(this);
    this.engine = new Engine(start.downloads, (activity, share) => this.toolbar.showProgress(activity, share));
    this.canvas = new Canvas(this, playerStyle);
    this.playback = new Playback(this);
    this.tabs = new Tabs(this);
    this.hand = new HandPanel(this);
    this.traffic = new TrafficPanel(this);
    this.settings = new Settings(this);
    this.editor = new YamlEditor(this);
  }

  async begin() {
    const { work, start } = this,
      isRestored = work.restore();
    if (work.theme) document.documentElement.dataset.theme = work.theme;
    if (!isRestored || !location.hash) {
      work.fragment = "";
      this.#load(start.first);
    }
    if (location.hash !== work.fragment) await this.#openLink();
    if (!isRestored) work.done = [];
    addEventListener("hashchange", () => this.#openLink());
    this.tabs.open(work.mode);
  }

  // Actions that the panels call.

  /** @param {Partial<import("./workspace.js").Version>} change @param {string} [gesture] */
  change(change, gesture) {
    this.notify("");
    this.work.change(change, gesture);
    this.refresh();
  }

  /** @param {boolean} back */
  undoOrRedo(back) {
    this.notify("");
    this.#enqueue(async () => this.work.undoOrRedo(back));
  }

  /** Switch to another scenario. @param {string} text @param {import("./workspace.js").Mode} [mode] */
  replace(text, mode = this.work.mode) {
    this.notify("");
    this.selection = [];
    this.playback.reset();
    this.traffic.clear();
    this.work.change({ text, steps: [], view: {} });
    this.tabs.open(mode);
  }

  /** @param {Edit} edit @param {(refusal: string) => void} [onRefusal] Shows the refusal at the field. */
  edit(edit, onRefusal) {
    const gesture = edit.do === "slide" ? `slide ${edit.part} ${edit.key}` : "";
    if (gesture && this.#tasks.at(-1)?.gesture === gesture) this.#tasks.pop();
    if (gesture) this.canvas.isFrozen = true;
    const run = () =>
      this.#apply(edit, gesture).catch((error) => {
        if (!(onRefusal && error instanceof Refusal)) throw error;
        onRefusal(error.message);
      });
    this.#tasks.push({ run, gesture });
    this.#runQueue();
  }

  get isEditing() {
    return this.#tasks.length > 0;
  }

  /** @param {string[]} selection */
  remove([part, to]) {
    if (part) this.edit(to ? { do: "disconnect", part, to } : { do: "delete", part });
  }

  /** @param {import("./types.js").Step} step */
  act(step) {
    this.notify("");
    this.#enqueue(() => this.playback.act(step));
  }

  /** @param {Blob} file @param {string} name @param {string} [vhost] */
  open(file, name, vhost) {
    this.#enqueue(async () => {
      const reader = new FileReader();
      reader.readAsDataURL(file.slice(0, this.start.largestFile + 1));
      await new Promise((resolve, reject) =>
        Object.assign(reader, { onload: resolve, onerror: () => reject(reader.error) }),
      );
      const opened = await this.engine.ask("open", { name, content: String(reader.result).split(",")[1] ?? "", vhost });
      this.#load(opened, (other) => this.open(file, name, other));
    });
  }

  /** @param {string[]} selection @param {boolean} [takesFocus] Whether the settings get the keyboard focus. */
  select(selection, takesFocus = false) {
    this.selection = selection;
    this.#showSelection(true);
    this.tabs.showSettings(selection.length > 0);
    if (takesFocus) this.settings.focus();
    if (this.playback.isCrowded) this.refresh();
  }

  /** Handle Escape: move the focus from the settings to the picture, or else clear the selection. */
  leave() {
    if (ui.edit.contains(document.activeElement)) this.canvas.focus();
    else this.select([]);
  }

  cancelRun() {
    this.playback.markCancelled();
    this.engine.cancel();
    this.refresh();
  }

  /** Return what a click on the arrow between two boxes selects. @param {string[]} from @param {string[]} to */
  arrowBetween(from, to) {
    const { arrows = [], parts = {} } = this.reading;
    const arrow = arrows.find(({ ends }) => from.includes(ends[0]) && to.includes(ends[1]));
    return arrow?.ends ?? [...from, ...to].filter((part) => part in parts).slice(0, 1);
  }

  get selectedArrows() {
    const [first, second] = this.selection;
    return (this.reading.arrows ?? []).filter(({ ends }) => ends[0] === first && ends[1] === second);
  }

  get selectedLine() {
    return this.reading.parts?.[this.selectedArrows[0]?.owner ?? this.selection[0]]?.line;
  }

  /** @param {string} text @param {(Node | string)[]} more */
  notify(text, ...more) {
    ui.notice.hidden = !text;
    ui.notice.replaceChildren(
      make("div", {}, ...withCode(text), ...more),
      button("✕", () => this.notify(""), { ariaLabel: "Close" }),
    );
  }

  showError = (/** @type {unknown} */ error) => {
    if (error instanceof Cancelled) return;
    const { message } = Object(error),
      line = error instanceof Refusal ? error.mistake.line : null;
    ui.loading.hidden = true;
    this.notify(atLine({ line, text: message[0].toUpperCase() + message.slice(1) }));
  };

  /** @param {import("./types.js").Mistake} [mistake] */
  showMistake(mistake) {
    ui.mistake.hidden = !(this.mistake = mistake);
    ui["mistake-text"].replaceChildren(...withCode(mistake ? atLine(mistake) : ""));
    this.#showSelection(false);
  }

  // The queue.

  refresh() {
    this.#isStale = true;
    this.#runQueue();
  }

  get isOutdated() {
    return this.#isStale || this.isEditing;
  }

  /** @param {() => Promise<unknown>} run */
  #enqueue(run) {
    this.#tasks.push({ run });
    this.refresh();
  }

  async #runQueue() {
    if (this.#isWorking) return this.engine.cancelSoon();
    this.#isWorking = true;
    document.body.ariaBusy = "true";
    while (this.isOutdated) {
      for (const { run } of this.#tasks.splice(0)) await run().catch(this.showError);
      if (this.#isStale) await this.#refresh().catch(this.showError);
    }
    this.#isWorking = this.canvas.isFrozen = false;
    document.body.ariaBusy = "false";
  }

  /** @param {Edit} edit @param {string} gesture */
  async #apply(edit, gesture) {
    const { text, view } = this.work.now;
    const [part, other] = [edit.part, String(edit.to)].map((id) => this.#renamed.get(id) ?? id),
      to = edit.do.endsWith("connect") ? other : edit.to;
    const answer = await this.engine.ask("edit", { ...edit, part, to, text, view });
    if (this.work.now.text !== text) return; // the user has typed in the meantime
    this.notify("");
    this.work.change({ text: answer.text, view: edit.do === "rename" ? answer.view : this.work.now.view }, gesture);
    this.#isStale = true;
    this.playback.bySlider = Boolean(gesture);
    if (!answer.selected) return;
    this.#renamed.delete(answer.selected[0]);
    if (edit.do === "rename") {
      if (answer.selected[0] !== part) this.#renamed.set(part, answer.selected[0]);
      this.selection = this.selection.map((id) => (id === part ? answer.selected[0] : id));
    } else {
      this.selection = answer.selected;
      this.#shouldFocusSettings = true;
    }
  }

  async #refresh() {
    const { work } = this,
      { text } = work.now;
    this.#isStale = false;
    this.toolbar.show();
    if (text !== this.#readText) {
      this.editor.show();
      /** @type {import("./types.js").Reading} */
      const reading = await this.engine.ask("read", { text });
      if (reading.pasted) {
        work.forget(text); // an export may hold passwords
        return this.#load(reading.pasted, (vhost) => this.open(new Blob([text]), "the pasted text", vhost));
      }
      this.#readText = text;
      this.#showReading(reading);
    }
    await this.playback.show();
    ui.loading.hidden = true;
    work.updateLink();
  }

  /** @param {import("./types.js").Reading} reading */
  #showReading(reading) {
    const { parts, mistake, sliders, title = this.title } = (this.reading = reading);
    if (!mistake) {
      this.work.good = /** @type {string} */ (this.#readText);
      document.title = `${(this.title = title)} · rabbitsim playground`;
      ui.description.textContent = reading.description ?? "";
      ui.version.textContent = `RabbitMQ ${reading.version}`;
    }
    for (const old of this.#renamed.keys()) if (parts && old in parts) this.#renamed.delete(old);
    const [first, second] = this.selection,
      stillExists = second ? this.selectedArrows.length > 0 : first in (parts ?? {});
    if (parts && !stillExists) this.selection = [];
    this.showMistake(mistake);
    this.traffic.showSliders(sliders);
    if (this.#shouldFocusSettings) this.select(this.selection, this.selection.length > 0);
    this.#shouldFocusSettings = false;
  }

  /** @param {boolean} isNew */
  #showSelection(isNew) {
    this.settings.show(isNew);
    this.editor.show();
    this.canvas.markSelection();
    if (isNew) this.traffic.showSliders(this.reading.sliders);
  }

  /** @param {import("./types.js").Opened} opened @param {(vhost: string) => void} [choose] */
  #load({ text, notes, vhosts, vhost }, choose) {
    this.replace(text, vhost === undefined ? this.work.mode : "hand");
    const others = vhosts.filter((each) => each !== vhost);
    /** @type {(Node | string)[]} */
    const more = others.length ? [` It shows the virtual host '${vhost}'. The others: `] : [];
    more.push(...others.map((each) => (choose ? button(each, () => choose(each)) : `'${each}' `)));
    if (notes.length) {
      const list = make("ul", {}, ...notes.map((note) => make("li", {}, ...withCode(note))));
      more.push(make("details", {}, make("summary", {}, `Repaired or left out: ${notes.length}`), list));
    }
    if (vhost !== undefined || notes.length)
      this.notify("Only the topology was taken: no user, password or address.", ...more);
  }

  async #openLink() {
    try {
      if (!location.hash) return void (this.work.fragment = "");
      const { version, mode } = await this.work.readLink();
      this.replace(version.text, mode);
      this.work.now = version;
      this.refresh();
    } catch {
      this.notify(
        "This link is damaged or cut short, so it could not be opened. Ask for it again, or for the YAML file.",
      );
    }
  }
}

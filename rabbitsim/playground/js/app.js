// Connects the parts of the page. Every change goes through one queue, and then the panels and the picture are updated.
import { Arrangement } from "./arrangement.js";
import { Toolbar } from "./toolbar.js";
import { Canvas } from "./canvas.js";
import { button, make, ui, withCode } from "./dom.js";
import { Cancelled, Engine, Refusal } from "./engine.js";
import { Faults } from "./faults.js";
import { HandPanel } from "./hand.js";
import { Hosts } from "./hosts.js";
import { idAfter } from "./identity.js";
import { InlineEditor } from "./inline.js";
import { Playback } from "./playback.js";
import { Settings } from "./settings.js";
import { YamlEditor } from "./editor.js";
import { Tabs } from "./tabs.js";
import { TrafficPanel } from "./traffic.js";
import { atLine } from "./types.js";
import { Workspace } from "./workspace.js";

/**
 * @typedef {import("./types.js").Edit} Edit
 * @typedef {import("./workspace.js").Version} Version
 * @typedef {{run: (parts: string[]) => unknown, parts: string[], gesture?: string}} Task While a task waits, `parts`
 *   follows the parts that the task is about.
 */

export class App {
  work = new Workspace();
  /** @type {import("./types.js").Reading} */ reading = {};
  /** @type {import("./types.js").Mistake | undefined} */ mistake;
  /** @type {string[]} */ selection = []; // empty, or one part, or the two ends of an arrow
  title = "scenario";
  gesture = 0; // counts the presses of the mouse and the keys. What one press changes is one step for Undo
  #interruptions = 0; // counts the clicks and the typing
  /** @type {Task[]} */ #tasks = [];
  /** @type {import("./types.js").Parts} */ #parts = {}; // of the last text that was valid YAML
  /** @type {string | undefined} */ #readText; // the text that `reading` describes
  /** @type {{of?: Version, content?: Version}} */ #link = {};
  #isStale = false;
  #isWorking = false;

  /** @param {import("./types.js").Start} start @param {string} playerStyle */
  constructor(start, playerStyle) {
    this.start = start;
    this.toolbar = new Toolbar(this);
    this.engine = new Engine(start.downloads, (activity, share) => this.toolbar.showProgress(activity, share));
    this.canvas = new Canvas(this, playerStyle);
    this.arrangement = new Arrangement(this);
    this.inline = new InlineEditor(this);
    this.faults = new Faults(this);
    this.hosts = new Hosts(this);
    this.playback = new Playback(this);
    this.tabs = new Tabs(this);
    this.hand = new HandPanel(this);
    this.traffic = new TrafficPanel(this);
    this.settings = new Settings(this);
    this.editor = new YamlEditor(this);
    addEventListener("pointerdown", () => (this.gesture++, this.#interruptions++), true);
    addEventListener("keydown", ({ repeat }) => repeat || this.gesture++, true);
    addEventListener("input", () => this.#interruptions++, true);
  }

  async begin() {
    const { work, start } = this,
      isRestored = work.restore();
    if (work.theme) document.documentElement.dataset.theme = work.theme;
    if (!isRestored || location.hash !== work.fragment)
      await this.#openLink(isRestored && location.hash ? undefined : start.first);
    if (!isRestored) work.done = [];
    addEventListener("hashchange", () => this.enqueue(() => this.#openLink()));
    this.tabs.open(work.mode);
  }

  // Actions that the panels call. Each waits in the queue, so it sees the result of every earlier action.

  /** @param {(parts: string[]) => Partial<Version>} describe @param {string[]} [parts] @param {string} [gesture] */
  change(describe, parts, gesture) {
    this.notify("");
    this.enqueue((parts) => this.#commit(describe(parts), gesture), parts);
  }

  /** @param {boolean} back */
  undoOrRedo(back) {
    this.notify("");
    this.enqueue(() => {
      if (!(back && this.settings.discardRefused())) this.work.undoOrRedo(back);
      this.editor.show();
    });
  }

  /** Switch to another scenario. @param {string} text @param {import("./workspace.js").Mode} [mode] */
  replace(text, mode) {
    this.enqueue(() => this.#replace({ text, steps: [], view: {} }, mode));
  }

  /** @param {Edit} edit @param {(refusal: Refusal) => void} [onRefusal] */
  edit(edit, onRefusal = this.showError) {
    const gesture = edit.do === "slide" ? `slide ${edit.key} ${this.gesture}` : "";
    if (gesture && this.#tasks.at(-1)?.gesture === gesture) this.#tasks.pop();
    if (gesture) this.canvas.isFrozen = true;
    this.notify("");
    const interruptions = this.#interruptions;
    /** @param {string[]} parts */
    const run = async ([part, to]) => {
      const { text, view } = this.work.now;
      const request = { do: edit.do, part, key: edit.key, to: to ?? edit.to, text, view };
      const answer = await this.engine.ask("edit", request);
      // If the user has typed in the YAML in the meantime, make the edit again on the new text.
      if (this.work.now.text !== text) return this.#tasks.unshift({ ...task, parts: to ? [part, to] : [part] });
      if (answer.text !== text) {
        const [selected = part] = answer.selected ?? [];
        this.arrangement.touched = selected;
        const next = this.arrangement.after(edit, edit.do === "rename" ? answer.view : view, selected);
        this.#commit({ text: answer.text, view: next }, gesture);
      }
      this.playback.keepsBoxes = Boolean(gesture) || edit.do === "fault";
      if (!answer.selected || edit.do === "rename") return;
      await this.#read();
      // Do not take the selection and the focus away from a user who has already turned to something else.
      if (interruptions === this.#interruptions) this.select(answer.selected, answer.selected.length > 0);
    };
    /** @type {Task} */
    const task = {
      run: (parts) => run(parts).catch((error) => (error instanceof Refusal ? onRefusal : this.showError)(error)),
      parts: edit.do.endsWith("connect") ? [edit.part, String(edit.to)] : [edit.part],
      gesture,
    };
    this.enqueue(task.run, task.parts, gesture);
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
    this.enqueue(() => this.playback.act(step));
  }

  /** @param {Blob} file @param {string} name @param {string} [vhost] */
  open(file, name, vhost) {
    this.enqueue(async () => {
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
    return this.reading.parts?.[this.selectedArrows.at(-1)?.owner ?? this.selection[0]]?.line;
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

  /** @param {Task["run"]} run @param {string[]} parts @param {string} [gesture] */
  enqueue(run, parts = [], gesture) {
    this.settings.commit(); // what was typed in a field came first
    this.inline.commit();
    this.#tasks.push({ run, parts, gesture });
    this.refresh();
  }

  async #runQueue() {
    if (this.#isWorking) return this.engine.cancelSoon();
    this.#isWorking = true;
    document.body.ariaBusy = "true";
    while (this.isOutdated) {
      await this.#read().catch(this.showError);
      await this.#runNext().catch(this.showError);
    }
    this.#isWorking = this.canvas.isFrozen = false;
    document.body.ariaBusy = String(this.editor.isWaiting);
  }

  /** Run the first task. If no task is left, bring the page up to date. */
  async #runNext() {
    const task = this.#tasks.shift();
    this.#isStale = Boolean(task);
    if (task?.parts.includes("")) return this.notify("That part is no longer in the scenario, so nothing was changed.");
    if (task) return task.run(task.parts);
    this.toolbar.show();
    this.settings.show();
    this.traffic.showSliders();
    await this.updateLink().catch(this.showError); // the picture does not depend on the link
    await this.playback.show();
    this.traffic.showPinned();
    ui.loading.hidden = true;
  }

  /** @param {Partial<Version>} change @param {string} [gesture] */
  #commit(change, gesture) {
    this.work.change(change, gesture);
    this.editor.show(); // at once, or the next key in the editor would bring back the old text
  }

  /** Have the engine describe the current text. */
  async #read() {
    const { work } = this;
    while (work.now.text !== this.#readText) {
      const { text } = work.now;
      /** @type {import("./types.js").Reading} */
      const reading = await this.engine.ask("read", { text });
      if (reading.pasted) {
        work.forget(text); // an export may hold passwords
        this.#load(reading.pasted, (vhost) => this.open(new Blob([text]), "the pasted text", vhost));
      } else this.#showReading((this.#readText = text), reading);
    }
  }

  /** @param {string} text @param {import("./types.js").Reading} reading */
  #showReading(text, reading) {
    const { parts, mistake, title = this.title } = (this.reading = reading);
    if (!mistake) {
      this.work.good = text;
      document.title = `${(this.title = title)} · rabbitsim playground`;
      ui.description.textContent = reading.description ?? "";
      ui.version.textContent = `RabbitMQ ${reading.version}`;
    }
    if (parts) this.#followParts(parts);
    this.showMistake(mistake);
    this.traffic.showSliders();
  }

  /**
   * Update every id that the page holds, so that it still means the same part.
   * @param {import("./types.js").Parts} parts
   */
  #followParts(parts) {
    const before = this.#parts,
      follow = (/** @type {string} */ id) => idAfter(id, before, parts);
    this.#parts = parts;
    for (const task of this.#tasks) task.parts = task.parts.map(follow);
    this.selection = this.selection.map(follow);
    if (!(this.selection.length > 1 ? this.selectedArrows.length : this.selection[0] in parts)) this.selection = [];
    this.settings.followParts(follow);
    this.inline.followParts(follow);
    this.canvas.followParts(follow);
  }

  /** Put the current version into the URL. A text with a mistake gets no link: it might be an export with passwords. */
  async updateLink() {
    const { now } = this.work,
      { text, steps, view } = now;
    if (text !== this.#readText) return; // the user is typing, so another update follows
    if (this.reading.mistake) return this.work.writeLink(null);
    if (this.#link.of !== now) this.#link = { of: now, content: await this.engine.ask("link", { text, steps, view }) };
    await this.work.writeLink(this.#link.content ?? null);
  }

  /** @param {boolean} isNew */
  #showSelection(isNew) {
    this.settings.show(isNew);
    this.editor.show();
    this.canvas.markSelection();
    this.faults.show();
    if (isNew) this.traffic.showSliders();
  }

  /** Show another scenario, with nothing left of this one. @param {Version} version */
  #replace(version, mode = this.work.mode) {
    this.notify("");
    this.#followParts({});
    this.selection = [];
    this.#readText = undefined;
    this.playback.reset();
    this.traffic.clear();
    this.canvas.reset();
    this.arrangement.forget();
    this.#commit({ ...version, pinned: undefined });
    this.tabs.open(mode);
  }

  /** @param {import("./types.js").Opened} opened @param {(vhost: string) => void} [choose] */
  #load({ text, notes, vhosts, vhost }, choose) {
    this.#replace({ text, steps: [], view: {} }, vhost === undefined ? this.work.mode : "hand");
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

  /** Open the link in the URL. @param {import("./types.js").Opened} [fallback] Is opened if there is no good link. */
  async #openLink(fallback) {
    const link = await this.work.readLink();
    if (link) return this.#replace(link.version, link.mode);
    if (fallback) this.#load(fallback);
    if (!location.hash) return;
    this.notify(
      "This link is damaged or cut short, so it could not be opened. Ask for it again, or for the YAML file.",
    );
  }
}

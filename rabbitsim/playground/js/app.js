// Holds the page together. Every change goes into one queue, and after it the panels and the picture catch up.
import { Bar } from "./bar.js";
import { Canvas } from "./canvas.js";
import { button, make, ui, withCode } from "./dom.js";
import { Cancelled, Engine, Refusal } from "./engine.js";
import { Hand } from "./hand.js";
import { Screen } from "./screen.js";
import { Settings } from "./settings.js";
import { Source } from "./source.js";
import { Tabs } from "./tabs.js";
import { Traffic } from "./traffic.js";
import { atLine } from "./types.js";
import { Work } from "./work.js";

/** @typedef {import("./types.js").Edit} Edit */

export class App {
  work = new Work();
  /** @type {import("./types.js").Reading} */ reading = {};
  /** @type {import("./types.js").Mistake | undefined} */ mistake;
  /** @type {string[]} */ selection = []; // nothing, a part, or the two ends of an arrow
  title = "scenario";
  /** @type {{run: () => Promise<unknown>, gesture?: string}[]} */ #tasks = [];
  /** @type {Map<string, string>} */ #renamed = new Map(); // for edits that were asked for under the old name
  /** @type {string | undefined} */ #read; // the text of `reading`
  #isStale = false;
  #isWorking = false;
  #focusesSettings = false;

  /** @param {import("./types.js").Start} start @param {string} playerStyle */
  constructor(start, playerStyle) {
    this.start = start;
    this.bar = new Bar(this);
    this.engine = new Engine(start.downloads, (doing, share) => this.bar.tell(doing, share));
    this.canvas = new Canvas(this, playerStyle);
    this.screen = new Screen(this);
    this.tabs = new Tabs(this);
    this.hand = new Hand(this);
    this.traffic = new Traffic(this);
    this.settings = new Settings(this);
    this.source = new Source(this);
  }

  async begin() {
    const { work, start } = this,
      isKnown = work.restore();
    if (work.theme) document.documentElement.dataset.theme = work.theme;
    if (!isKnown || !location.hash) {
      work.fragment = "";
      this.#take(start.first);
    }
    if (location.hash !== work.fragment) await this.#openLink();
    if (!isKnown) work.done = [];
    addEventListener("hashchange", () => this.#openLink());
    this.tabs.open(work.mode);
  }

  // What the panels ask for.

  /** @param {Partial<import("./work.js").Version>} change @param {string} [gesture] */
  change(change, gesture) {
    this.say("");
    this.work.change(change, gesture);
    this.refresh();
  }

  /** @param {boolean} back */
  travel(back) {
    this.say("");
    this.#queue(async () => this.work.travel(back));
  }

  /** Begin on another scenario. @param {string} text @param {import("./work.js").Mode} [mode] */
  replace(text, mode = this.work.mode) {
    this.say("");
    this.selection = [];
    this.screen.rewind();
    this.traffic.clear();
    this.work.change({ text, steps: [], view: {} });
    this.tabs.open(mode);
  }

  /** @param {Edit} edit @param {(refusal: string) => void} [refused] Shows a refusal at its field. */
  edit(edit, refused) {
    const gesture = edit.do === "slide" ? `slide ${edit.part} ${edit.key}` : "";
    if (gesture && this.#tasks.at(-1)?.gesture === gesture) this.#tasks.pop();
    if (gesture) this.canvas.isHeld = true;
    const run = () =>
      this.#apply(edit, gesture).catch((error) => {
        if (!(refused && error instanceof Refusal)) throw error;
        refused(error.message);
      });
    this.#tasks.push({ run, gesture });
    this.#catchUp();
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
    this.say("");
    this.#queue(() => this.screen.act(step));
  }

  /** @param {Blob} file @param {string} name @param {string} [vhost] */
  open(file, name, vhost) {
    this.#queue(async () => {
      const reader = new FileReader();
      reader.readAsDataURL(file.slice(0, this.start.largestFile + 1));
      await new Promise((resolve, reject) =>
        Object.assign(reader, { onload: resolve, onerror: () => reject(reader.error) }),
      );
      const opened = await this.engine.ask("open", { name, content: String(reader.result).split(",")[1] ?? "", vhost });
      this.#take(opened, (other) => this.open(file, name, other));
    });
  }

  /** @param {string[]} selection @param {boolean} [focuses] Whether the keyboard goes to its settings. */
  select(selection, focuses = false) {
    this.selection = selection;
    this.#showSelection(true);
    this.tabs.showSettings(selection.length > 0);
    if (focuses) this.settings.focus();
    if (this.screen.isCrowded) this.refresh();
  }

  /** Escape: from the settings back to the picture, and from there to nothing selected. */
  leave() {
    if (ui.edit.contains(document.activeElement)) this.canvas.focus();
    else this.select([]);
  }

  cancelRun() {
    this.screen.giveUp();
    this.engine.cancel();
    this.refresh();
  }

  /** What a click on an arrow selects. @param {string[]} from The parts of one box. @param {string[]} to */
  arrowBetween(from, to) {
    const { arrows = [], parts = {} } = this.reading;
    const arrow = arrows.find(({ ends }) => from.includes(ends[0]) && to.includes(ends[1]));
    return arrow?.ends ?? [...from, ...to].filter((part) => part in parts).slice(0, 1);
  }

  get selectedLine() {
    const [first, second] = this.selection,
      arrow = this.reading.arrows?.find(({ ends }) => ends[0] === first && ends[1] === second);
    return this.reading.parts?.[arrow?.owner ?? first]?.line;
  }

  /** @param {string} text @param {(Node | string)[]} more */
  say(text, ...more) {
    ui.notice.hidden = !text;
    ui.notice.replaceChildren(
      make("div", {}, ...withCode(text), ...more),
      button("✕", () => this.say(""), { ariaLabel: "Close" }),
    );
  }

  report = (/** @type {unknown} */ error) => {
    if (error instanceof Cancelled) return;
    const { message } = Object(error),
      line = error instanceof Refusal ? error.mistake.line : null;
    ui.loading.hidden = true;
    this.say(atLine({ line, text: message[0].toUpperCase() + message.slice(1) }));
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
    this.#catchUp();
  }

  get isOutdated() {
    return this.#isStale || this.isEditing;
  }

  /** @param {() => Promise<unknown>} run */
  #queue(run) {
    this.#tasks.push({ run });
    this.refresh();
  }

  async #catchUp() {
    if (this.#isWorking) return this.engine.hurry();
    this.#isWorking = true;
    document.body.ariaBusy = "true";
    while (this.isOutdated) {
      for (const { run } of this.#tasks.splice(0)) await run().catch(this.report);
      if (this.#isStale) await this.#refresh().catch(this.report);
    }
    this.#isWorking = this.canvas.isHeld = false;
    document.body.ariaBusy = "false";
  }

  /** @param {Edit} edit @param {string} gesture */
  async #apply(edit, gesture) {
    const { text, view } = this.work.now;
    const [part, other] = [edit.part, String(edit.to)].map((id) => this.#renamed.get(id) ?? id),
      to = edit.do.endsWith("connect") ? other : edit.to;
    const answer = await this.engine.ask("edit", { ...edit, part, to, text, view });
    if (this.work.now.text !== text) return; // the user has typed since
    this.say("");
    this.work.change({ text: answer.text, view: edit.do === "rename" ? answer.view : this.work.now.view }, gesture);
    this.#isStale = true;
    this.screen.wasSlid = Boolean(gesture);
    if (!answer.selected) return;
    this.#renamed.delete(answer.selected[0]);
    if (edit.do === "rename") {
      if (answer.selected[0] !== part) this.#renamed.set(part, answer.selected[0]);
      this.selection = this.selection.map((id) => (id === part ? answer.selected[0] : id));
    } else {
      this.selection = answer.selected;
      this.#focusesSettings = true;
    }
  }

  async #refresh() {
    const { work } = this,
      { text } = work.now;
    this.#isStale = false;
    this.bar.show();
    if (text !== this.#read) {
      this.source.show();
      /** @type {import("./types.js").Reading} */
      const reading = await this.engine.ask("read", { text });
      if (reading.pasted) {
        work.forget(text); // an export may hold passwords
        return this.#take(reading.pasted, (vhost) => this.open(new Blob([text]), "the pasted text", vhost));
      }
      this.#read = text;
      this.#showReading(reading);
    }
    await this.screen.show();
    ui.loading.hidden = true;
    work.link();
  }

  /** @param {import("./types.js").Reading} reading */
  #showReading(reading) {
    const { parts, arrows, mistake, sliders, title = this.title } = (this.reading = reading);
    if (!mistake) {
      this.work.good = /** @type {string} */ (this.#read);
      document.title = `${(this.title = title)} · rabbitsim playground`;
      ui.description.textContent = reading.description ?? "";
      ui.version.textContent = `RabbitMQ ${reading.version}`;
    }
    for (const old of this.#renamed.keys()) if (parts && old in parts) this.#renamed.delete(old);
    const [first, second] = this.selection,
      isThere = second ? arrows?.some(({ ends }) => ends[0] === first && ends[1] === second) : first in (parts ?? {});
    if (parts && !isThere) this.selection = [];
    this.showMistake(mistake);
    this.traffic.showSliders(sliders);
    if (this.#focusesSettings) this.select(this.selection, this.selection.length > 0);
    this.#focusesSettings = false;
  }

  /** @param {boolean} isNew */
  #showSelection(isNew) {
    this.settings.show(isNew);
    this.source.show();
    this.canvas.mark();
    if (isNew) this.traffic.showSliders(this.reading.sliders);
  }

  /** @param {import("./types.js").Opened} opened @param {(vhost: string) => void} [choose] */
  #take({ text, notes, vhosts, vhost }, choose) {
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
      this.say("Only the topology was taken: no user, password or address.", ...more);
  }

  async #openLink() {
    try {
      if (!location.hash) return void (this.work.fragment = "");
      const { version, mode } = await this.work.linked();
      this.replace(version.text, mode);
      this.work.now = version;
      this.refresh();
    } catch {
      this.say("This link is damaged or cut short, so it could not be opened. Ask for it again, or for the YAML file.");
    }
  }
}

// What plays on the canvas: the session by hand, or the run with traffic. It is asked for only when it has changed.
import { prefersStill } from "../../render/player/js/page.js";
import { ui } from "./dom.js";
import { Refusal } from "./engine.js";

const SKETCH_AFTER = 300; // milliseconds of a run, after which its topology is shown without traffic

export class Screen {
  isCrowded = false;
  wasSlid = false; // the last change moved no box or arrow
  #shown = ""; // what the canvas was last asked for
  #focus = "";
  #continues = false; // whether the canvas has an earlier run of the same scenario
  /** @type {string | undefined} */ #ran; // the text whose figures are shown
  /** @type {string | undefined} */ #givenUp;

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    ui.again.onclick = () => {
      this.#givenUp = undefined;
      app.refresh();
    };
  }

  rewind() {
    this.#ran = undefined;
    this.#shown = "";
    this.#continues = this.wasSlid = false;
    this.#focus = "";
  }

  giveUp() {
    this.#givenUp = this.app.work.good;
  }

  get #about() {
    const { work, selection } = this.app;
    if (this.isCrowded) this.#focus = selection[0] ?? "";
    return { text: work.good, view: { ...work.now.view, focus: this.#focus } };
  }

  get #wanted() {
    const { mode, now, good } = this.app.work;
    return JSON.stringify([mode, this.#about, mode === "hand" ? now.steps : good === this.#givenUp]);
  }

  async show() {
    const wanted = this.#wanted;
    if (wanted === this.#shown) return;
    this.#shown = "";
    const isWhole = await (this.app.work.mode === "hand" ? this.#byHand() : this.#withTraffic());
    if (isWhole) this.#shown = wanted;
  }

  /** A step counts only once the engine has done it. @param {import("./types.js").Step} step */
  async act(step) {
    const { work, engine, canvas, hand } = this.app,
      earlier = work.now.steps;
    const steps = [...earlier, work.textOfLastStep === work.good ? step : { ...step, text: work.good }];
    /** @type {import("./types.js").ByHand} */
    const shown = await engine.ask("by_hand", { ...this.#about, steps });
    if (work.now.steps !== earlier || work.mode !== "hand") return;
    work.change({ steps });
    this.#shown = this.#wanted;
    this.#put(shown, "hand");
    hand.show(shown);
    const { tape, transport } = canvas;
    if (shown.latest >= tape.times.length) return transport.seek(tape.last);
    transport.seek(Math.max(0, tape.stepOf(shown.latest) - 1));
    transport.play();
  }

  async #byHand() {
    const { work, engine, canvas, hand } = this.app;
    let shown;
    try {
      shown = await engine.ask("by_hand", { ...this.#about, steps: work.now.steps });
    } catch (error) {
      if (!(error instanceof Refusal && work.now.steps.length)) throw error;
      this.app.change({ steps: [] });
      this.app.report(error);
      return false;
    }
    this.app.showMistake(this.app.reading.mistake);
    if (shown.notes.length) this.app.say(shown.notes.join(" "));
    this.#put(shown, "hand");
    hand.show(shown);
    canvas.transport.seek(canvas.tape.last);
    return true;
  }

  async #withTraffic() {
    const { app } = this,
      about = this.#about;
    ui.cancelled.hidden = about.text !== this.#givenUp;
    if (this.#ran !== about.text || !ui.cancelled.hidden) {
      const sketch = await (this.wasSlid && ui.cancelled.hidden
        ? null
        : app.engine.ask("by_hand", { ...about, steps: [] }));
      if (!(await this.#run(about.text, sketch))) return true;
    }
    if (app.isOutdated) return false; // a slider is moving, and its plots come first
    const shown = await app.engine.ask("play", about),
      { transport, tape } = app.canvas;
    const [time, plays] = this.#continues ? [transport.time, transport.playing] : [0, !prefersStill()];
    this.#put(shown, "traffic");
    transport.seek(tape.stepAt(time < tape.end ? time : 0));
    if (plays) transport.play();
    this.#continues = true;
    return true;
  }

  /**
   * Returns whether there is a run to play.
   * @param {string} text @param {?import("./types.js").Shown} sketch Shown if the run is slow, or there is none.
   */
  async #run(text, sketch) {
    const { app } = this,
      { parts = {} } = app.reading;
    const without = (/** @type {string} */ opening) => {
      app.traffic.show();
      this.#ran = undefined;
      if (sketch) this.#put({ ...sketch, moves: { ...sketch.moves, opening } }, "sketch");
    };
    if (text === this.#givenUp) return without("The run was cancelled.");
    const timer = setTimeout(() => without("Simulating…"), this.wasSlid ? 5 * SKETCH_AFTER : SKETCH_AFTER);
    try {
      app.traffic.show({ figures: await app.engine.ask("run", { text }), parts });
      this.#ran = text;
      return true;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      without("This cannot run with traffic yet. It works by hand.");
      app.showMistake(app.reading.mistake ?? error.mistake);
    } finally {
      clearTimeout(timer);
    }
  }

  /** @param {import("./types.js").Shown} shown @param {"hand" | "traffic" | "sketch"} kind */
  #put(shown, kind) {
    const { canvas } = this.app,
      pace = canvas.ui.pace.value;
    const continues = ui.canvas.className === kind;
    ui.canvas.className = kind;
    ui.loading.hidden = true;
    ui.crowded.hidden = !(this.isCrowded = shown.isCrowded);
    ui.blank.hidden = shown.stage.layouts[0].nodes.length > 0;
    if (kind !== "hand") canvas.light();
    canvas.put(shown, continues && kind === "hand");
    if (kind === "traffic") canvas.setPace(this.#continues ? pace : "time");
    else this.#continues = false;
  }
}

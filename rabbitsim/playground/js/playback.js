// Chooses what the canvas plays: the session by hand, or the run with traffic. It asks the engine only after a change.
import { prefersStill } from "../../render/player/js/page.js";
import { ui } from "./dom.js";
import { Refusal } from "./engine.js";

const SKETCH_AFTER = 300; // milliseconds to wait for a run, before the topology is shown without traffic

const PAUSE_BEFORE_TRIALS = 400; // milliseconds, in which a slider may move on

export class Playback {
  isCrowded = false;
  keepsBoxes = false; // whether the last change was a slider or a new fault, and so moved no box or arrow
  playsOn = false; // whether the player was paused only until the next run arrives
  #shownKey = ""; // identifies what the canvas shows now
  #focus = "";
  /** @type {import("./types.js").View} */ #viewAsked = {}; // the saved view at the time of the last request
  #continues = false; // whether the canvas has an earlier run of the same scenario
  /** @type {string | undefined} */ #figuresText; // the text whose figures are shown
  /** @type {string | undefined} */ #cancelledText;
  /** @type {object | undefined} */ #triedRun; // the run whose findings have their cures
  #wasCluster = false; // whether the last run with traffic had several nodes
  #updates = 0;

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    ui.again.onclick = () => {
      this.#cancelledText = undefined;
      app.refresh();
    };
  }

  reset() {
    this.#figuresText = undefined;
    this.#shownKey = "";
    this.#continues = this.keepsBoxes = this.playsOn = false;
    this.#wasCluster = false;
    this.#focus = "";
  }

  markCancelled() {
    this.#cancelledText = this.app.work.good;
  }

  get #request() {
    const { work, arrangement } = this.app;
    this.#viewAsked = work.now.view;
    return { text: work.good, view: { ...arrangement.forPicture(), focus: this.#focus } };
  }

  get #wantedKey() {
    const { work, selection, arrangement } = this.app,
      { mode, now, good } = work;
    if (this.isCrowded) this.#focus = selection[0] ?? "";
    const picture = [now.view, this.#focus, arrangement.tidyings];
    return JSON.stringify([mode, good, picture, mode === "hand" ? now.steps : good === this.#cancelledText]);
  }

  async show() {
    const wanted = this.#wantedKey;
    if (wanted !== this.#shownKey) {
      this.#shownKey = "";
      const isComplete = await (this.app.work.mode === "hand" ? this.#byHand() : this.#withTraffic());
      if (isComplete) this.#shownKey = wanted;
    }
    this.#tryCures().catch(this.app.showError);
  }

  /** Do a step, and record it only if the engine accepts it. @param {import("./types.js").Step} step */
  async act(step) {
    const { work, engine, canvas, hand } = this.app;
    const steps = [...work.now.steps, work.textOfLastStep === work.good ? step : { ...step, text: work.good }];
    /** @type {import("./types.js").ByHand} */
    const shown = await engine.ask("by_hand", { ...this.#request, steps });
    work.change({ steps });
    if (work.mode !== "hand") return;
    this.#shownKey = this.#wantedKey;
    this.#load(shown, "hand");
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
      shown = await engine.ask("by_hand", { ...this.#request, steps: work.now.steps });
    } catch (error) {
      if (!(error instanceof Refusal && work.now.steps.length) || this.app.reading.mistake) throw error;
      // This is part of the change that ended the steps. As a change of its own, Undo could never get past it.
      work.now = { ...work.now, steps: [] };
      this.app.refresh();
      this.app.showError(error);
      return false;
    }
    this.app.showMistake(this.app.reading.mistake);
    if (shown.notes.length) this.app.notify(shown.notes.join(" "));
    this.#load(shown, "hand");
    hand.show(shown);
    canvas.transport.seek(canvas.tape.last);
    return true;
  }

  async #withTraffic() {
    const { app } = this,
      request = this.#request;
    ui.cancelled.hidden = request.text !== this.#cancelledText;
    if (this.#figuresText !== request.text || !ui.cancelled.hidden) {
      const sketch = await (this.keepsBoxes && ui.cancelled.hidden
        ? null
        : app.engine.ask("by_hand", { ...request, steps: [] }));
      if (!(await this.#run(request.text, sketch))) return true;
    }
    if (app.isOutdated) return false; // a slider is moving, so update the plots first
    const isExample = app.start.examples.some(({ text }) => text === request.text);
    const shown = await app.engine.ask("play", { ...request, with_tour: isExample }),
      { transport, tape } = app.canvas;
    const [time, plays] = this.#continues ? [transport.time, transport.playing || this.playsOn] : [0, !prefersStill()];
    this.playsOn = false;
    this.#load(shown, "traffic");
    const opensTour = !time && !plays && tape.tour.length;
    if (opensTour) transport.seek(0);
    else transport.seekTime(time < tape.end ? time : 0);
    if (plays) transport.play();
    this.#continues = true;
    return true;
  }

  /**
   * Add the tried cures to the findings. The engine makes one run for each request, so that edits can come between.
   * Any action of the user stops the trials, and the update that follows the action resumes them.
   */
  async #tryCures() {
    const { app } = this,
      [run, text, update] = [app.traffic.shown, this.#figuresText, ++this.#updates];
    if (!run?.figures.findings.length || run === this.#triedRun || app.work.mode === "hand") return;
    const isCurrent = () => app.traffic.shown === run && this.#figuresText === text;
    await new Promise((resolve) => setTimeout(resolve, PAUSE_BEFORE_TRIALS));
    while (isCurrent() && update === this.#updates && !app.isOutdated) {
      const { findings } = await app.engine.ask("try_cures", { text });
      if (!findings || !isCurrent()) continue;
      this.#triedRun = run;
      return app.traffic.showFindings(findings);
    }
  }

  /**
   * Simulate the scenario and show its figures. Return whether there is a run to play.
   * @param {string} text @param {?import("./types.js").Shown} sketch Is shown if the run is slow or refused.
   */
  async #run(text, sketch) {
    const { app } = this,
      { parts = {} } = app.reading.mistake ? await app.engine.ask("read", { text }) : app.reading;
    const showSketch = (/** @type {string} */ opening) => {
      app.traffic.show();
      this.#figuresText = undefined;
      if (sketch) this.#load({ ...sketch, moves: { ...sketch.moves, opening } }, "sketch");
    };
    if (text === this.#cancelledText) return showSketch("The run was cancelled.");
    const timer = setTimeout(() => showSketch("Simulating…"), this.keepsBoxes ? 5 * SKETCH_AFTER : SKETCH_AFTER);
    try {
      app.traffic.show({ figures: await app.engine.ask("run", { text }), parts });
      this.#figuresText = text;
      return true;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      showSketch("This cannot run with traffic yet. It works by hand.");
      app.showMistake(app.reading.mistake ?? error.mistake);
    } finally {
      clearTimeout(timer);
    }
  }

  /** @param {import("./types.js").Shown} shown @param {"hand" | "traffic" | "sketch"} kind */
  #load(shown, kind) {
    const { canvas, arrangement } = this.app,
      pace = canvas.ui.pace.value;
    const continues = ui.canvas.className === kind;
    ui.canvas.className = kind;
    ui.loading.hidden = true;
    ui.crowded.hidden = !(this.isCrowded = shown.isCrowded);
    ui.blank.hidden = shown.stage.layouts[0].nodes.length > 0;
    if (kind !== "hand") canvas.highlightRoute();
    if (shown.held && arrangement.isKept) canvas.camera.hold(shown.held.shown);
    else canvas.camera.release();
    // The first run of a scenario gets its own layout, whether or not a sketch came before it.
    if (kind !== "sketch" || arrangement.isKept) arrangement.drawn(this.#viewAsked, shown.held);
    // The first run on a cluster opens on its nodes. After that, the view is the user's choice.
    const isCluster = kind === "traffic" ? Boolean(shown.stage.views.nodes) : this.#wasCluster;
    canvas.load(shown, continues && kind === "hand", isCluster && !this.#wasCluster ? "nodes" : undefined);
    this.#wasCluster = isCluster;
    if (kind === "traffic") canvas.setPace(this.#continues ? pace : "time");
    else this.#continues = false;
  }
}

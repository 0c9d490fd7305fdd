// Where the player is on the tape, and how it goes on: a step at a time, as time flows, or behind a live broker.
import { prefersStill } from "./page.js";

const TRAVEL = 650,
  PAUSE = 850; // milliseconds of a step, at speed 1
const SHORTEST_RUN = 10e6,
  LONGEST_RUN = 60e6; // how long a whole tape takes to flow by, in microseconds
const FAR_BEHIND = 80; // steps. A live player that is further behind shows the flow

export class Transport {
  step = 0;
  time = 0;
  share = 1; // how far the step's messages have come
  speed = 1;
  /** @type {"steps" | "time"} */ pace = "steps";
  playing = false;
  flowing = false;
  loops = false; // whether time flows on from the start when it has reached the end
  isLive = false; // whether more may come
  /** @type {?number[]} */ only = null; // the steps to stop at, if not all
  #waited = 0; // milliseconds of this step, at speed 1
  #pause = PAUSE; // longer after a long caption
  #frame = 0;
  #lastTick = 0;
  #calmSince = 0;

  /** @param {import("./tape.js").Tape} tape @param {() => void} show */
  constructor(tape, show) {
    this.tape = tape;
    this.show = show;
  }

  /** Microseconds of the run in a second of the viewer's time. */
  get flowRate() {
    const length = this.tape.end - this.tape.start;
    return this.isLive ? 1e6 : (1e6 * this.speed * length) / Math.min(Math.max(length, SHORTEST_RUN), LONGEST_RUN);
  }

  /**
   * The next step in a direction, if there is one.
   * @param {1 | -1} direction
   */
  neighbour(direction) {
    const { only, step } = this;
    if (only) return direction > 0 ? only.find((each) => each > step) : only.findLast((each) => each < step);
    return step + direction >= 0 && step + direction <= this.tape.last ? step + direction : undefined;
  }

  /** @param {number} step */
  seek(step, animated = false) {
    this.playing = false;
    this.#go(step, animated);
    this.#wake();
  }

  /** @param {1 | -1} direction */
  move(direction) {
    const step = this.neighbour(direction);
    this.seek(step ?? this.step, step !== undefined && direction > 0);
  }

  play() {
    if (this.neighbour(1) === undefined && !this.isLive) this.#go(this.only ? Math.max(0, this.only[0] - 1) : 0, false);
    this.playing = true;
    this.#waited = Infinity;
    this.#wake();
  }

  pause() {
    this.seek(this.step);
  }

  /** @param {number} step @param {boolean} animated */
  #go(step, animated) {
    this.step = step;
    this.time = this.tape.timeOf(step);
    this.share = animated && !prefersStill() ? 0 : 1;
    this.flowing = false;
    this.#waited = 0;
    if (animated) this.#pause = PAUSE * Math.max(1, this.tape.caption(step).text.length / 70);
  }

  #wake() {
    cancelAnimationFrame(this.#frame);
    this.#lastTick = performance.now();
    this.show();
    if (this.playing || this.share < 1) this.#frame = requestAnimationFrame(() => this.#tick());
  }

  #tick() {
    const elapsed = Math.min(performance.now() - this.#lastTick, 250),
      behind = this.tape.last - this.step;
    if (this.playing && this.isLive && !this.only && (behind > FAR_BEHIND || this.flowing)) this.#keepUp(behind);
    else if (this.playing && this.pace === "time" && !this.isLive) this.#flow(elapsed);
    else this.#walk(elapsed * this.speed * (this.playing && this.isLive && !this.only ? 1 + behind / 4 : 1));
    this.#wake();
  }

  /** @param {number} elapsed */
  #walk(elapsed) {
    this.#waited += elapsed;
    this.flowing = false;
    if (this.share < 1) this.share = Math.min(1, this.#waited / TRAVEL);
    if (!this.playing || this.#waited < TRAVEL + this.#pause) return;
    const next = this.neighbour(1);
    if (next !== undefined) this.#go(next, true);
    else this.playing = this.isLive;
  }

  /** @param {number} elapsed */
  #flow(elapsed) {
    const { tape } = this,
      time = this.time + (elapsed * this.flowRate) / 1000;
    this.#go(tape.stepAt(time), false);
    if (time < tape.end) Object.assign(this, { time, flowing: true });
    else if (this.loops && tape.last) this.#go(0, false);
    else this.playing = false;
  }

  /**
   * Stay at the end of the tape, until the traffic has been light for a second.
   * @param {number} behind
   */
  #keepUp(behind) {
    const { tape } = this,
      now = performance.now();
    if (!this.flowing || (behind && tape.last - tape.stepAt(tape.timeOf(tape.last) - 1e6) > FAR_BEHIND / 4))
      this.#calmSince = now;
    this.#go(tape.last, false);
    this.flowing = now - this.#calmSince < 1000;
  }
}

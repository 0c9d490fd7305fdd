// Playback: the player's position on the tape, and how it advances: by steps, as time flows, or after a live broker.
import { prefersStill } from "./page.js";

const TRAVEL_MS = 650,
  PAUSE_MS = 850; // milliseconds at speed 1: how long a step's messages move, and the pause after that
const SHORTEST_RUN = 10e6,
  LONGEST_RUN = 60e6; // limits on how long a whole tape takes to play as time flows, in microseconds
const FAR_BEHIND = 80; // steps. A live player that is further behind shows flowing traffic instead of steps

export class Transport {
  step = 0;
  time = 0;
  progress = 1; // how far the step's messages have travelled, from 0 to 1
  speed = 1;
  /** @type {"steps" | "time"} */ pace = "steps";
  playing = false;
  flowing = false;
  loops = false; // whether to start again when flowing time reaches the end
  reachedEnd = false; // whether flowing time has reached the end since the last seek
  isLive = false; // whether more moves may arrive
  /** @type {?number[]} */ only = null; // the steps to stop at, or null for all steps
  #waited = 0; // milliseconds spent in this step, at speed 1
  #pause = PAUSE_MS; // longer after a long caption
  #frame = 0;
  #lastTick = 0;
  #calmSince = 0;

  /** @param {import("./tape.js").Tape} tape @param {() => void} show */
  constructor(tape, show) {
    this.tape = tape;
    this.show = show;
  }

  /** Microseconds of the run per second of the viewer's time. */
  get flowRate() {
    const length = this.tape.end - this.tape.start;
    return this.isLive ? 1e6 : (1e6 * this.speed * length) / Math.min(Math.max(length, SHORTEST_RUN), LONGEST_RUN);
  }

  /**
   * Return the next step in a direction, or undefined if there is none.
   * @param {1 | -1} direction
   */
  neighbour(direction) {
    const { only, step } = this;
    if (only) return direction > 0 ? only.find((each) => each > step) : only.findLast((each) => each < step);
    return step + direction >= 0 && step + direction <= this.tape.last ? step + direction : undefined;
  }

  /** @param {number} step */
  seek(step, animated = false, time = this.tape.timeOf(step)) {
    this.playing = this.reachedEnd = false;
    this.#go(step, animated);
    this.time = time;
    this.#schedule();
  }

  /** Go to a moment. In an outage, that moment may be long after the last step. @param {number} time */
  seekTime(time) {
    this.seek(this.tape.stepAt(time), false, time);
  }

  /** @param {1 | -1} direction */
  move(direction) {
    const step = this.neighbour(direction);
    this.seek(step ?? this.step, step !== undefined && direction > 0);
  }

  play() {
    if (this.neighbour(1) === undefined && !this.isLive) this.#go(this.only ? Math.max(0, this.only[0] - 1) : 0, false);
    this.playing = true;
    this.reachedEnd = false;
    this.#waited = Infinity;
    this.#schedule();
  }

  pause() {
    this.seek(this.step, false, this.time);
  }

  /** @param {number} step @param {boolean} animated */
  #go(step, animated) {
    this.step = step;
    this.time = this.tape.timeOf(step);
    this.progress = animated && !prefersStill() ? 0 : 1;
    this.flowing = false;
    this.#waited = 0;
    if (animated) this.#pause = PAUSE_MS * Math.max(1, this.tape.caption(step).text.length / 70);
  }

  #schedule() {
    cancelAnimationFrame(this.#frame);
    this.#lastTick = performance.now();
    this.show();
    if (this.playing || this.progress < 1) this.#frame = requestAnimationFrame(() => this.#tick());
  }

  #tick() {
    const elapsed = Math.min(performance.now() - this.#lastTick, 250),
      behind = this.tape.last - this.step;
    if (this.playing && this.isLive && !this.only && (behind > FAR_BEHIND || this.flowing)) this.#keepUp(behind);
    else if (this.playing && this.pace === "time" && !this.isLive) this.#flow(elapsed);
    else this.#walk(elapsed * this.speed * (this.playing && this.isLive && !this.only ? 1 + behind / 4 : 1));
    this.#schedule();
  }

  /** @param {number} elapsed */
  #walk(elapsed) {
    this.#waited += elapsed;
    this.flowing = false;
    if (this.progress < 1) this.progress = Math.min(1, this.#waited / TRAVEL_MS);
    if (!this.playing || this.#waited < TRAVEL_MS + this.#pause) return;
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
    else Object.assign(this, { time: tape.end, playing: false });
    this.reachedEnd ||= time >= tape.end;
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

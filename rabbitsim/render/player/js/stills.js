// What stills.py asks of the picture, with no browser.
import { Picture } from "./picture.js";
import { Stage } from "./stage.js";
import { Tape } from "./tape.js";
import { clock } from "./words.js";

const POSTER_CHOICE = 60; // steps

export class Stills {
  tape = new Tape();

  /** @param {Required<import("./player.js").Show>} show @param {import("./stage.js").ThemeName} theme */
  constructor({ stage, moves, follow }, theme) {
    this.tape.append(moves);
    this.picture = new Picture(new Stage(stage, stage.layouts[0], this.tape), theme);
    this.picture.life = follow ? this.tape.life(follow) : [];
  }

  last() {
    return this.tape.last;
  }

  /**
   * The opening, and then the first steps: those of the followed message, if it has any.
   * @param {number} most
   */
  steps(most) {
    const own = [...new Set(this.picture.life.map((row) => this.tape.stepOf(row)))].filter(Boolean);
    return (own.length ? [own[0] - 1, ...own] : [...this.tape.begins.keys()]).slice(0, most);
  }

  /** The step that shows most: the first trouble, or else the one with most messages in sight. */
  fullest() {
    const steps = this.steps(POSTER_CHOICE);
    const trouble = steps.find((step) => this.tape.caption(step).trouble);
    /** @param {number} step */
    const chips = (step) => step && 1 + this.picture.action(step).after.filter((sprite) => sprite.message).length;
    return (
      trouble ?? steps.map((step) => [chips(step), step]).reduce((best, each) => (each[0] > best[0] ? each : best))[1]
    );
  }

  size() {
    const { width, height } = this.picture.sheet();
    return [width, height];
  }

  /** @param {number} step */
  time(step) {
    return clock(this.tape.timeOf(step));
  }

  /** @param {number} step */
  moves(step) {
    return this.picture.action(step).trips.length > 0;
  }

  /** @param {number} step @param {number} share */
  svg(step, share) {
    return this.picture.file(step, share);
  }
}

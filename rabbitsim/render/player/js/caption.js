// The caption below the picture: a main sentence, and an aside in smaller letters.
import { digits, perSecond } from "./format.js";

/** @typedef {{text: string, aside: string, trouble: boolean}} Words */

const LONG_CAPTION = 95; // characters. A longer caption gets a smaller font
const CHAPTER_CAPTION_SECONDS = 8; // of the viewer's time: how long a chapter stays as the caption while time flows
const REPEAT_CAPTION_SECONDS = 3;
const REFUSAL_STAYS = 8e6; // microseconds of a live run: how long a refusal stays as the caption
const WAITING = {
  text: "The broker is up.",
  aside: "Run your code in another window, and watch here.",
  trouble: false,
};
export const ENDED = {
  text: "The run has ended.",
  aside: "Press Play to see it again from its start.",
  trouble: false,
};

export class Caption {
  words = WAITING; // the words that are shown

  /** @param {import("./page.js").Elements} ui @param {import("./transport.js").Transport} transport */
  constructor(ui, transport) {
    this.ui = ui;
    this.transport = transport;
  }

  /** @param {Words} words */
  show({ text, aside, trouble }) {
    const { ui } = this;
    this.words = { text, aside, trouble };
    ui.caption.textContent = text;
    ui.aside.textContent = aside;
    ui.words.classList.toggle("trouble", trouble);
    ui.words.classList.toggle("long", text.length > LONG_CAPTION);
  }

  showStep() {
    const { tape, step, isLive } = this.transport;
    this.show(isLive && !step ? WAITING : this.#orRefusal(tape.caption(step)));
  }

  /** Describe the traffic while time flows. @param {import("./tape.js").Chapter} [latest] The latest chapter. */
  showFlow(latest) {
    const { tape, step, time, flowRate, isLive, reachedEnd } = this.transport;
    const isRecent = latest && !isLive && time - tape.times[latest.row] < CHAPTER_CAPTION_SECONDS * flowRate,
      isRepeating = reachedEnd && time - tape.start < REPEAT_CAPTION_SECONDS * flowRate;
    const usual = isRepeating ? "The run has ended, and now plays again from its start." : "Messages flow.",
      { text, trouble } = isRecent ? latest : { text: usual, trouble: false };
    const ready = tape.totals.ready.at(tape.after(step)),
      aside = `${digits(ready)} ready in queues, ${perSecond(tape.throughput(step, time))} done. Pause to read each step.`;
    this.show(this.#orRefusal({ text, aside, trouble }));
  }

  /**
   * Return a recent refusal in place of this caption. A live player may hurry past the refusal, or jump over it.
   * @param {Words} words
   */
  #orRefusal(words) {
    const { tape, step, isLive, playing } = this.transport;
    const row = isLive && playing ? tape.refusals.findLast((each) => each < tape.begins[step]) : undefined;
    if (row === undefined || words.trouble || tape.timeOf(step) - tape.times[row] > REFUSAL_STAYS) return words;
    const refusal = tape.caption(tape.stepOf(row));
    return { ...refusal, aside: `${refusal.aside} Since then: ${words.text}`.trim() };
  }
}

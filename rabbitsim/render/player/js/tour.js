// The tour's buttons, beside the caption. They lead to the moments that tour.py has chosen.

/** @import { Moment } from "./tape.js" */

export class Tour {
  /**
   * @param {import("./page.js").Elements} ui
   * @param {import("./transport.js").Transport} transport
   * @param {(moment: Moment, step: number) => void} open
   */
  constructor(ui, transport, open) {
    this.ui = ui;
    this.transport = transport;
    this.open = open;
    ui.tourBack.onclick = () => this.go(-1);
    ui.tourNext.onclick = () => this.go(1);
  }

  /** The moments, by their steps. The first is the opening, at step 0. */
  get #moments() {
    const { tape } = this.transport,
      opening = { row: -1, text: "", aside: "", trouble: false, message: 0 };
    return tape.tour.length ? [...new Map([opening, ...tape.tour].map((each) => [tape.stepOf(each.row), each]))] : [];
  }

  /**
   * Go to the next or the previous moment. After the last moment, the tour begins again.
   * @param {1 | -1} direction
   */
  go(direction) {
    const moments = this.#moments,
      now = this.transport.step;
    const found = direction > 0 ? moments.find(([step]) => step > now) : moments.findLast(([step]) => step < now);
    const [step, moment] = found ?? moments[0] ?? [];
    if (moment) this.open(moment, step);
  }

  /** @param {number} now The step that the player shows. */
  mark(now) {
    const moments = this.#moments,
      passed = moments.filter(([step]) => step <= now).length;
    this.ui.tour.hidden = !moments.length;
    this.ui.tourBack.setAttribute("aria-disabled", String(!now));
    setText(this.ui.tourPosition, `${passed} of ${moments.length}`);
    setText(this.ui.tourNext, !now ? "Tour ›" : passed < moments.length ? "Next ›" : "Again");
  }
}

/**
 * Leave a text alone if it has not changed. Replacing it under the pointer would swallow a click while time flows.
 * @param {HTMLElement} element @param {string} text
 */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

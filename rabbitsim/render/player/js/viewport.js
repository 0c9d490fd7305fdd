// The window onto the picture. It takes the layout that fits best and keeps text readable: what does not fit scrolls.
import { bounds } from "./stage.js";

const SMALLEST_TEXT = 11.05; // pixels, with a little over for rounding
const SMALLEST_IN_NOTEBOOK = 8.5; // pixels, in its narrow column
const LARGEST_SCALE = 1.8,
  LARGEST_FULL_SCALE = 3;
const LOWEST = 190,
  MARGINS = 44; // pixels
const ZOOM = 1.25;

export class Viewport {
  /** @type {import("./stage.js").Box} */ #box = [0, 0, 1, 1];
  fills = false; // whether it takes all the height there is, so that the controls stay put while a picture grows
  smallestText = SMALLEST_TEXT;
  smallestIfWhole = Infinity; // text may be as small as this where that brings every box into sight
  largestScale = LARGEST_SCALE;
  /** The height for the whole player. */
  room = () => (this.host.closest(".jp-WindowedPanel-outer")?.clientHeight || innerHeight) - MARGINS;
  #zoom = 1;
  #fitting = 1;
  #readable = 1;

  /** @param {import("./page.js").Parts} ui @param {HTMLElement} host */
  constructor(ui, host) {
    this.ui = ui;
    this.host = host;
    if ("notebook" in host.dataset) this.smallestIfWhole = SMALLEST_IN_NOTEBOOK;
    const { view } = ui;
    view.addEventListener("pointermove", (event) => {
      if (event.pointerType === "mouse" && event.buttons === 1) view.scrollBy(-event.movementX, -event.movementY);
    });
    view.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return; // a pinch on a trackpad also comes as this
      event.preventDefault();
      this.zoom(-event.deltaY / 100);
    });
    ui.closer.onclick = () => this.zoom(1);
    ui.further.onclick = () => this.zoom(-1);
  }

  get #scale() {
    return this.#fitting * this.#zoom;
  }

  /**
   * Choose among the layouts, for the room that the rest of the player leaves on the screen.
   * @param {import("./stage.js").Stage[]} stages
   */
  fit(stages) {
    const { view, player } = this.ui,
      isFull = player.matches(":fullscreen");
    const others = [...player.children].reduce(
      (sum, part) => sum + (part === view.parentElement ? 0 : outerHeight(part)),
      0,
    );
    const width = view.offsetWidth,
      { smallestText } = stages[0].data.sizes;
    let height = Math.max(LOWEST, (isFull ? innerHeight - MARGINS : this.room()) - others);
    this.#readable = this.smallestText / smallestText;
    /**
     * The share of it that is in sight at a readable size. To scroll sideways counts as worse than to scroll down.
     * @param {import("./stage.js").Stage} stage
     */
    const inSight = ({ box }) =>
      Math.min(1, width / (box[2] * this.#readable)) ** 1.5 * Math.min(1, height / (box[3] * this.#readable));
    let stage = stages.reduce((best, each) => (inSight(each) > inSight(best) * 1.1 ? each : best));
    if (!isFull && inSight(stage) < 1) {
      const taller = height + (this.fills ? 0 : outerHeight(this.ui.foot)); // one can step without the legend in sight
      /** @param {import("./stage.js").Stage} stage */
      const wholeAt = ({ box }) => Math.min(width / box[2], taller / box[3], this.#readable);
      const whole = stages.reduce((best, each) => (wholeAt(each) > wholeAt(best) ? each : best));
      if (wholeAt(whole) * smallestText >= this.smallestIfWhole)
        [stage, height, this.#readable] = [whole, taller, wholeAt(whole)];
    }
    const [, , wide, high] = (this.#box = stage.box);
    this.#fitting = Math.max(
      this.#readable,
      Math.min(width / wide, height / high, isFull ? LARGEST_FULL_SCALE : this.largestScale),
    );
    const scrollbar = wide * this.#fitting > width + 1 ? 12 : 0;
    view.style.height = `${isFull || this.fills ? height : Math.min(height, Math.ceil(high * this.#fitting) + scrollbar)}px`;
    this.ui.stage.setAttribute("viewBox", this.#box.join(" "));
    this.zoom(0);
    return stage;
  }

  /**
   * From further away than text can be read, the picture is a map without words.
   * @param {number} steps
   */
  zoom(steps) {
    const { view, stage } = this.ui,
      before = this.#scale;
    const whole = Math.min(view.offsetWidth / this.#box[2], view.offsetHeight / this.#box[3]) / this.#fitting;
    this.#zoom = Math.min(Math.max(this.#zoom * ZOOM ** steps, Math.min(whole, 1)), 4);
    const middle = [view.scrollLeft + view.clientWidth / 2, view.scrollTop + view.clientHeight / 2].map(
      (at) => (at * this.#scale) / before,
    );
    Object.assign(stage.style, {
      width: `${this.#box[2] * this.#scale - 0.1}px`,
      height: `${this.#box[3] * this.#scale - 0.1}px`,
    });
    stage.classList.toggle("map", this.#scale < this.#readable * 0.999);
    view.scrollTo(middle[0] - view.clientWidth / 2, middle[1] - view.clientHeight / 2);
  }

  /** @param {number} right @param {number} down */
  pan(right, down) {
    this.ui.view.scrollBy(right * 80, down * 80);
  }

  /**
   * Centre these, unless they are in sight. If they do not all fit, the last one counts.
   * @param {import("./stage.js").Box[]} boxes
   * @param {boolean} smoothly
   */
  reveal(boxes, smoothly) {
    if (!boxes.length) return;
    const { view } = this.ui,
      sizes = [view.clientWidth, view.clientHeight];
    const [left, top] = [view.scrollLeft, view.scrollTop].map((scrolled, axis) => {
      const all = bounds(boxes),
        box = all[axis + 2] * this.#scale <= sizes[axis] ? all : bounds(boxes.slice(-1));
      const from = (box[axis] - this.#box[axis]) * this.#scale;
      const spare = sizes[axis] - box[axis + 2] * this.#scale;
      return scrolled <= from + 1 && scrolled >= from - spare - 1 ? scrolled : from - spare / 2;
    });
    view.scrollTo({ left, top, behavior: smoothly ? "smooth" : "instant" });
  }
}

/** @param {Element} part */
const outerHeight = (part) => part.getBoundingClientRect().height && part.getBoundingClientRect().height + 7;

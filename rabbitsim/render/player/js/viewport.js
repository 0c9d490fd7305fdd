// The visible area of the picture. It picks the layout that fits best, and scrolls rather than make text too small.
import { bounds } from "./stage.js";

const SMALLEST_TEXT = 11.05; // pixels, with a small margin for rounding
const SMALLEST_IN_NOTEBOOK = 8.5; // pixels. A notebook's column is narrow
const LARGEST_SCALE = 1.8,
  LARGEST_FULL_SCALE = 3;
const MIN_HEIGHT = 190,
  MARGINS = 44; // pixels
const ZOOM = 1.25;

export class Viewport {
  /** @type {import("./stage.js").Box} */ #box = [0, 0, 1, 1];
  fills = false; // whether to take all available height, so that the controls do not move while a picture grows
  smallestText = SMALLEST_TEXT;
  smallestIfWhole = Infinity; // text may shrink to this size if that makes every box visible
  largestScale = LARGEST_SCALE;
  /** Return the height that is available for the whole player. */
  room = () => (this.host.closest(".jp-WindowedPanel-outer")?.clientHeight || innerHeight) - MARGINS;
  #zoom = 1;
  #fitScale = 1;
  #readableScale = 1;

  /** @param {import("./page.js").Elements} ui @param {HTMLElement} host */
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
    return this.#fitScale * this.#zoom;
  }

  /**
   * Choose and return the layout that best fits the room that the rest of the player leaves on the screen.
   * @param {import("./stage.js").Stage[]} stages
   */
  fit(stages) {
    const { view, player } = this.ui,
      isFull = player.matches(":fullscreen");
    const otherParts = [...player.children].filter((part) => part !== view.parentElement),
      others = otherParts.reduce((sum, part) => sum + outerHeight(part), 0);
    const width = view.offsetWidth,
      { smallestText } = stages[0].data.sizes;
    let height = Math.max(MIN_HEIGHT, (isFull ? innerHeight - MARGINS : this.room()) - others);
    this.#readableScale = this.smallestText / smallestText;
    /**
     * Return the fraction of a layout that is visible at a readable size. Sideways scrolling gets an extra penalty.
     * @param {import("./stage.js").Stage} stage
     */
    const visibleFraction = ({ box }) =>
      Math.min(1, width / (box[2] * this.#readableScale)) ** 1.5 * Math.min(1, height / (box[3] * this.#readableScale));
    let stage = stages.reduce((best, each) => (visibleFraction(each) > visibleFraction(best) * 1.1 ? each : best));
    if (!isFull && visibleFraction(stage) < 1) {
      const taller = height + (this.fills ? 0 : outerHeight(this.ui.foot)); // the legend may be off the screen
      /** @param {import("./stage.js").Stage} stage */
      const scaleToFit = ({ box }) => Math.min(width / box[2], taller / box[3], this.#readableScale);
      const whole = stages.reduce((best, each) => (scaleToFit(each) > scaleToFit(best) ? each : best));
      if (scaleToFit(whole) * smallestText >= this.smallestIfWhole)
        [stage, height, this.#readableScale] = [whole, taller, scaleToFit(whole)];
    }
    const [, , wide, high] = (this.#box = stage.box);
    const largest = isFull ? LARGEST_FULL_SCALE : this.largestScale;
    this.#fitScale = Math.max(this.#readableScale, Math.min(width / wide, height / high, largest));
    const scrollbar = wide * this.#fitScale > width + 1 ? 12 : 0;
    view.style.height = `${isFull || this.fills ? height : Math.min(height, Math.ceil(high * this.#fitScale) + scrollbar)}px`;
    this.ui.stage.setAttribute("viewBox", this.#box.join(" "));
    this.zoom(0);
    return stage;
  }

  /**
   * Zoom in, or out if `steps` is negative. When the text would be too small to read, it is hidden.
   * @param {number} steps
   */
  zoom(steps) {
    const { view, stage } = this.ui,
      before = this.#scale;
    const whole = Math.min(view.offsetWidth / this.#box[2], view.offsetHeight / this.#box[3]) / this.#fitScale;
    this.#zoom = Math.min(Math.max(this.#zoom * ZOOM ** steps, Math.min(whole, 1)), 4);
    const middle = [view.scrollLeft + view.clientWidth / 2, view.scrollTop + view.clientHeight / 2].map(
      (at) => (at * this.#scale) / before,
    );
    stage.style.width = `${this.#box[2] * this.#scale - 0.1}px`;
    stage.style.height = `${this.#box[3] * this.#scale - 0.1}px`;
    stage.classList.toggle("map", this.#scale < this.#readableScale * 0.999);
    view.scrollTo(middle[0] - view.clientWidth / 2, middle[1] - view.clientHeight / 2);
  }

  /** Forget the user's zoom. This takes effect with the next `fit`. */
  resetZoom() {
    this.#zoom = 1;
  }

  /** @param {number} right @param {number} down */
  pan(right, down) {
    this.ui.view.scrollBy(right * 80, down * 80);
  }

  /**
   * Scroll to centre these boxes, unless they are already visible. If they do not all fit, show the last box.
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

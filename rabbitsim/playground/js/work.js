// What the user has made, with its history. It outlives a reload, and a link carries it in the address's fragment.

/**
 * @typedef {{text: string, steps: import("./types.js").Step[], view: import("./types.js").View}} Version
 * @typedef {"hand" | "traffic"} Mode
 * @typedef {{figures: import("./types.js").Figures, parts: Record<string, import("./types.js").Part>}} Pinned
 */

const STORED = `rabbitsim playground ${location.pathname}`;
const MOST_UNDONE = 200,
  MOST_STORED = 1e6, // characters of history
  LONGEST_LINK = 4 * 2 ** 20; // bytes, once unpacked

/** @param {object} content */
async function pack(content) {
  const stream = new Blob([JSON.stringify(content)]).stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return `#${base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

/** @param {string} fragment */
function unpack(fragment) {
  const base64 = fragment.slice(1).replaceAll("-", "+").replaceAll("_", "/");
  let size = 0;
  const limited = new TransformStream({
    transform: (chunk, next) => ((size += chunk.length) > LONGEST_LINK ? next.error() : next.enqueue(chunk)),
  });
  const packed = new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]);
  return new Response(packed.stream().pipeThrough(new DecompressionStream("deflate")).pipeThrough(limited)).json();
}

export class Work {
  /** @type {Version} */ now = { text: "", steps: [], view: {} };
  good = ""; // the last text that had no mistake
  /** @type {Mode} */ mode = "traffic";
  /** @type {?Pinned} */ pinned = null;
  /** @type {Version[]} */ undone = [];
  /** @type {Version[]} */ done = [];
  theme = ""; // or the system's
  fragment = ""; // the last that was put into the address
  #gesture = "";
  #linking = Promise.resolve();

  /**
   * @param {Partial<Version>} change
   * @param {string} gesture Changes in a row with the same one, as from a slider, are undone together.
   */
  change(change, gesture = "") {
    const next = { ...this.now, ...change };
    if (JSON.stringify(next) === JSON.stringify(this.now)) return;
    if (!gesture || gesture !== this.#gesture) this.done = [...this.done.slice(-MOST_UNDONE), this.now];
    Object.assign(this, { now: next, undone: [] });
    this.#gesture = gesture;
    this.store();
  }

  /** Take a text out of the history. @param {string} text */
  forget(text) {
    const kept = [...this.done, this.now].filter((version) => version.text !== text);
    this.now = kept.pop() ?? { ...this.now, text: this.good };
    this.done = kept;
  }

  get textOfLastStep() {
    return this.now.steps.findLast((step) => step.text !== undefined)?.text;
  }

  endGesture() {
    this.#gesture = "";
  }

  /** @param {boolean} back */
  travel(back) {
    const [from, to] = back ? [this.done, this.undone] : [this.undone, this.done],
      version = from.pop();
    if (!version) return;
    to.push(this.now);
    this.now = version;
    this.endGesture();
    this.store();
  }

  /** Returns whether this tab has been here before. */
  restore() {
    try {
      const stored = JSON.parse(sessionStorage.getItem(STORED) ?? "null");
      Object.assign(this, stored);
      return Boolean(stored);
    } catch {
      return false; // the browser allows no storage
    }
  }

  store() {
    const few = Math.floor(MOST_STORED / (1 + JSON.stringify(this.now).length));
    const [done, undone] = [this.done, this.undone].map((versions) => (few ? versions.slice(-few) : []));
    try {
      sessionStorage.setItem(STORED, JSON.stringify({ ...this, done, undone }));
    } catch {
      // The storage is full or not allowed. The address still has the scenario.
    }
  }

  /** Bring the address up to date. Only a good text goes into it: any other might be an export, with its passwords. */
  link() {
    return (this.#linking = this.#linking.then(async () => {
      const before = location.hash,
        fragment = await pack({ ...this.now, text: this.good, mode: this.mode });
      if (location.hash !== before || before !== this.fragment) return; // another link is being opened
      if (fragment !== before) history.replaceState(null, "", (this.fragment = fragment));
      this.store();
    }));
  }

  /** What the address holds. It throws if the link is damaged. */
  async linked() {
    const { text, steps, view, mode } = await unpack((this.fragment = location.hash));
    if (typeof text !== "string" || !Array.isArray(steps) || !steps.every(Boolean)) throw new TypeError();
    return {
      version: { text, steps, view: { ...view } },
      mode: /** @type {Mode} */ (mode === "hand" ? mode : "traffic"),
    };
  }
}

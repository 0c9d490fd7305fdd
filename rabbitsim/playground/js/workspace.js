// The user's scenario and its undo history. It survives a reload, and a link carries the scenario in the URL fragment.
// Every later release must read the links and the stored state: see tests/playground/stored/.

/**
 * @typedef {{text: string, steps: import("./types.js").Step[], view: import("./types.js").View,
 *   pinned?: Pinned, good?: string}} Version Everything that Undo takes back.
 * @typedef {"hand" | "traffic"} Mode
 * @typedef {{figures: import("./plot.js").Outlines, parts: import("./types.js").Parts}} Pinned
 */

const STORAGE_KEY = `rabbitsim playground ${location.pathname}`;
const MAX_UNDO_STEPS = 200,
  MAX_STORED = 1e6, // characters of history
  MAX_LINK_SIZE = 4 * 2 ** 20; // bytes, after decompression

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
    transform: (chunk, next) => ((size += chunk.length) > MAX_LINK_SIZE ? next.error() : next.enqueue(chunk)),
  });
  const packed = new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]);
  return new Response(packed.stream().pipeThrough(new DecompressionStream("deflate")).pipeThrough(limited)).json();
}

export class Workspace {
  /** @type {Version} */ now = { text: "", steps: [], view: {} };
  good = ""; // the last text that had no mistake
  /** @type {Mode} */ mode = "traffic";
  /** @type {Version[]} */ undone = [];
  /** @type {Version[]} */ done = [];
  theme = ""; // empty for the system's theme
  fragment = ""; // the last fragment that this page wrote to the URL or read from it
  #gesture = "";

  /**
   * @param {Partial<Version>} change
   * @param {string} gesture Consecutive changes with the same gesture, such as a slider drag, are undone together.
   */
  change(change, gesture = "") {
    const next = { ...this.now, ...change };
    if (JSON.stringify(next) === JSON.stringify(this.now)) return;
    if (!gesture || gesture !== this.#gesture) this.done = [...this.done.slice(-MAX_UNDO_STEPS), this.#remembered];
    Object.assign(this, { now: next, undone: [] });
    this.#gesture = gesture;
    this.store();
  }

  /** A version with a mistake is remembered with its last good text, which the picture and the steps need. */
  get #remembered() {
    return this.good === this.now.text ? this.now : { ...this.now, good: this.good };
  }

  /** Remove a text from the history. @param {string} text */
  forget(text) {
    const kept = [...this.done, this.now].filter((version) => version.text !== text);
    ({ good: this.good = this.good, ...this.now } = kept.pop() ?? { ...this.now, text: this.good });
    this.done = kept;
  }

  get textOfLastStep() {
    return this.now.steps.findLast((step) => step.text !== undefined)?.text;
  }

  endGesture() {
    this.#gesture = "";
  }

  /** @param {boolean} back */
  undoOrRedo(back) {
    const [from, to] = back ? [this.done, this.undone] : [this.undone, this.done],
      version = from.pop();
    if (!version) return;
    to.push(this.#remembered);
    ({ good: this.good = this.good, ...this.now } = version);
    this.endGesture();
    this.store();
  }

  /** Restore the state that this browser tab stored, and return whether there was any. */
  restore() {
    try {
      const { pinned, ...stored } = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "{}");
      Object.assign(this, stored);
      // The first release kept the pinned run outside the history.
      if (pinned) for (const version of [...this.done, this.now, ...this.undone]) version.pinned = pinned;
      return "now" in stored;
    } catch {
      return false; // the browser does not allow storage
    }
  }

  store() {
    const limit = Math.floor(MAX_STORED / (1 + JSON.stringify(this.now).length));
    const [done, undone] = [this.done, this.undone].map((versions) => (limit ? versions.slice(-limit) : []));
    try {
      sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ ...this, done, undone }));
    } catch {
      // The storage is full or not allowed. The URL still holds the scenario.
    }
  }

  /** Put a link into the URL, or with null take it out. @param {?Version} content */
  async writeLink(content) {
    const fragment = content ? await pack({ ...content, mode: this.mode }) : "";
    if (location.hash !== this.fragment) return; // another link is being opened
    if (fragment !== this.fragment) history.replaceState(null, "", location.href.split("#")[0] + fragment);
    this.fragment = fragment;
    this.store();
  }

  /** Return the version and the mode that the URL holds, or nothing if it has no link or a damaged link. */
  async readLink() {
    this.fragment = location.hash;
    if (!this.fragment) return; // Firefox logs an error for an empty stream
    try {
      const { text, steps, view, mode } = await unpack(this.fragment);
      if (typeof text !== "string" || !Array.isArray(steps) || !steps.every(Boolean)) return;
      return {
        version: { text, steps, view: { ...view } },
        mode: /** @type {Mode} */ (mode === "hand" ? mode : "traffic"),
      };
    } catch {
      // The fragment is not compressed JSON.
    }
  }
}

// The player's markup, and helpers that deal with the surrounding page. Names and captions are always set as text.

/**
 * @typedef {Record<string, HTMLElement> & Record<"find" | "only", HTMLInputElement>
 *   & Record<"speed" | "pace", HTMLSelectElement>} Elements The player's elements, by id.
 */

/** @param {string} path */
const icon = (path) => `<svg viewBox="0 0 24 24" aria-hidden="true"><path d="${path}"/></svg>`;
/** @param {string} id @param {string} label @param {string} key @param {string} inside */
const control = (id, label, key, inside, tooltip = label) =>
  `<button id="${id}" aria-label="${label}" title="${tooltip} (${key})">${inside}</button>`;

export const PLAY_ICON = icon("M7 4l13 8-13 8z"),
  PAUSE_ICON = icon("M6 4h4v16H6zM14 4h4v16h-4z");
// The tour's buttons stay outside #words, because that live region would read the position aloud at every step.
export const MARKUP = `
<div id="player" tabindex="0" role="group">
  <div id="frame">
    <div id="view" tabindex="-1"><svg id="stage" role="img" stroke-linejoin="round">
      <g id="diagram"></g><g id="sprites"></g>
    </svg></div>
  </div>
  <div id="guide">
    <div id="words" aria-live="polite"><p id="caption"></p><p id="aside"></p></div>
    <nav id="tour" aria-label="Tour" hidden>
      ${control("tourBack", "Previous moment", "Shift+T", "‹", "The tour's previous moment")}
      <span id="tourPosition"></span><button id="tourNext" title="The tour's next moment (T)"></button>
    </nav>
  </div>
  <div>
    <p id="scales"><span id="deepest"></span><span id="fastest"></span><span id="stopped" hidden>a queue is unavailable</span><span id="clock"></span></p>
    <div id="timeline" role="slider" tabindex="0" aria-label="Timeline" aria-valuemin="0">
      <svg viewBox="0 0 240 100" preserveAspectRatio="none" aria-hidden="true"><polygon id="depth"/><polyline id="rate"/></svg>
      <div id="marks"></div><i id="cursor"></i>
    </div>
  </div>
  <div id="contents">
    <nav id="chapters" aria-label="Chapters" hidden></nav>
    <button id="more" aria-label="More chapters" title="Show the next row of chapters" hidden>more ›</button>
  </div>
  <div id="controls">
    ${control("back", "Step back", "←", icon("M5 5h3v14H5zM20 5v14L9 12z"))}
    ${control("play", "Play", "space", PLAY_ICON)}
    ${control("next", "Step forward", "→", icon("M16 5h3v14h-3zM4 5v14l11-7z"))}
    <button id="live" title="Keep up with the broker (End)" hidden>Live</button>
    <select id="pace" aria-label="Pace" title="Pace (P)"><option value="steps">Step by step<option value="time">Time flows</select>
    <select id="speed" aria-label="Speed" title="Speed (+ and -)"></select>
    <input id="find" inputmode="numeric" placeholder="Message no." aria-label="Find a message by its number" title="Find a message by its number (/)">
    <span id="views" role="group" aria-label="View" hidden>
      <button id="nodes" title="Show the nodes of the cluster (V)">Nodes</button>
      <button id="connections" title="Show connections and channels (V)">Connections</button>
      <button id="routing" title="Show exchanges and queues (V)">Routing</button>
    </span>
    <span id="tools">
      ${control("further", "Zoom out", "O", icon("M5 11h14v2H5z"))}
      ${control("closer", "Zoom in", "I", icon("M5 11h6V5h2v6h6v2h-6v6h-2v-6H5z"))}
      <button id="whole" title="Show the whole picture">Fit</button>
      <button id="svg" aria-label="Save this step as SVG" title="Save this step as SVG">SVG</button>
      <button id="png" aria-label="Save this step as PNG" title="Save this step as PNG">PNG</button>
      ${control("full", "Full screen", "F", icon("M4 4h6v2H6v4H4zM14 4h6v6h-2V6h-4zM4 14h2v4h4v2H4zM18 14h2v6h-6v-2h4z"), "Present in full screen")}
    </span>
  </div>
  <section id="life" hidden>
    <header><b id="whose"></b><label><input id="only" type="checkbox"> Only its steps</label>
      <button id="unfollow" title="Stop following (Escape)">Stop following</button></header>
    <ol id="rows"></ol>
  </section>
  <footer id="foot">
    <p id="legend"></p>
    <p><span id="note"></span> <span id="hints"><span id="unfocused">Click a message to follow it. Click the player to use the keyboard.</span>
      <span id="keys">Keys: ← → step, space plays, [ ] chapters, M follows, / finds.</span></span></p>
  </footer>
</div>`;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {object} properties @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

/** Return the elements that have an id, by that id. @param {ParentNode} root */
export const byId = (root) => Object.fromEntries([...root.querySelectorAll("[id]")].map((each) => [each.id, each]));

/**
 * Return whether the page is dark, judging by the nearest background. This works in Jupyter, an editor or any page.
 * @param {Element} element
 */
export function isDark(element) {
  /** @param {string} colour */
  const channels = (colour) => colour.match(/[\d.]+/g)?.map(Number) ?? [];
  const parentOf = (/** @type {Element} */ at) => at.parentElement ?? /** @type {ShadowRoot} */ (at.getRootNode()).host;
  for (let at = element; at; at = parentOf(at)) {
    const [red, green, blue, alpha = 1] = channels(getComputedStyle(at).backgroundColor);
    if (alpha > 0.5 && blue !== undefined) return red + green + blue < 384;
  }
  const [red, green, blue] = channels(getComputedStyle(element).color);
  return red + green + blue > 384;
}

/**
 * Return whether a key press belongs to the page and not to the player, like Shift+Enter or Ctrl+S in Jupyter.
 * @param {KeyboardEvent} event
 */
export function isShortcut(event) {
  const typesBracket = "[]".includes(event.key) && !event.metaKey; // many keyboards need AltGr for [ and ]
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  return (hasModifier && !typesBracket) || (event.shiftKey && event.key === "Enter");
}

export const prefersStill = () => matchMedia("(prefers-reduced-motion: reduce)").matches;

/**
 * Decode the gzipped, base64-encoded JSON that element.py writes.
 * @param {string} packed
 */
export function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** @param {string} svg @param {string} name The file name. Its extension picks the format. */
export async function download(svg, name) {
  let href = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  if (name.endsWith(".png")) {
    const image = make("img", { src: href });
    await image.decode();
    const scale = Math.min(3, 6000 / Math.max(image.width, image.height));
    const canvas = make("canvas", { width: image.width * scale, height: image.height * scale });
    canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
    href = canvas.toDataURL();
  }
  make("a", { href, download: name }).click();
}

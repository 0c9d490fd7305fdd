// The custom element. It reads a whole run from its data-show attribute, or a live run from the WebSocket at data-live.
import { isShortcut, unpack } from "./page.js";
import { Player } from "./player.js";

/** @param {string} tag @param {string} style */
export function definePlayer(tag, style) {
  if (customElements.get(tag)) return;
  // Jupyter sees a key press before the player does. This attribute makes Jupyter ignore keys that are not shortcuts.
  const claimKey = (/** @type {KeyboardEvent} */ event) => {
    const target = /** @type {Element} */ (event.target);
    if (target.localName === tag) target.toggleAttribute("data-lm-suppress-shortcuts", !isShortcut(event));
  };
  addEventListener("keydown", claimKey, true);

  class PlayerElement extends HTMLElement {
    /** @type {Player | undefined} */ player;
    /** @type {Promise<Player> | undefined} */ ready;
    #connection = new AbortController();

    async connectedCallback() {
      const { signal } = (this.#connection = new AbortController()),
        player = await (this.ready ??= this.#build());
      if (signal.aborted) return;
      const fit = () => player.fit();
      let width = this.offsetWidth;
      const sizes = new ResizeObserver(() => width !== (width = this.offsetWidth) && requestAnimationFrame(fit));
      // Jupyter announces a new theme shortly before the theme's styles have loaded, so try several times.
      const themes = new MutationObserver(() => [0, 300, 1500].forEach((wait) => setTimeout(fit, wait)));
      sizes.observe(this);
      for (const element of [document.documentElement, document.body]) themes.observe(element, { attributes: true });
      matchMedia("(prefers-color-scheme: dark)").addEventListener("change", fit, { signal });
      addEventListener("resize", fit, { signal });
      addEventListener("hashchange", () => player.openLink(), { signal });
      document.addEventListener("fullscreenchange", fit, { signal });
      signal.onabort = () => {
        sizes.disconnect();
        themes.disconnect();
        player.transport.pause();
      };
      fit();
    }

    disconnectedCallback() {
      this.#connection.abort();
    }

    async #build() {
      const { show, live } = this.dataset,
        content = show ? await unpack(show) : {};
      const player = (this.player = new Player(this, style));
      player.take(content);
      if (live) player.listen(live);
      return player;
    }
  }
  customElements.define(tag, PlayerElement);
}

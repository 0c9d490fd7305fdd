// Shows the frames that element.py packs. TAG and STYLE come from there. Every name and caption is set as text.
if (customElements.get(TAG)) return;

const TRAVEL = 650, PAUSE = 850; // milliseconds of a step, at speed 1
const SPEEDS = [0.5, 1, 2, 4, 16];
const icon = (path) => `<svg viewBox="0 0 24 24" aria-hidden="true"><path d="${path}"/></svg>`;
const PLAY = icon("M7 4l13 8-13 8z"), STOP = icon("M6 4h4v16H6zM14 4h4v16h-4z");
const PAGE = `
  <div id="player" tabindex="0" role="group">
    <div id="view"><svg id="stage" role="img" aria-label="The routing graph at this step" stroke-linejoin="round">
      <g id="backdrop"></g><g id="parts"></g><g id="sprites"></g><g id="moving"></g>
    </svg></div>
    <div id="words">
      <div aria-live="polite" id="spoken"><p id="caption" class="caption"></p><p id="aside" class="aside"></p></div>
    </div>
    <div id="controls">
      <button id="back" aria-label="Step back" title="Step back (←)">${icon("M5 5h3v14H5zM20 5v14L9 12z")}</button>
      <button id="play"></button>
      <button id="next" aria-label="Step forward" title="Step forward (→)">${icon("M16 5h3v14h-3zM4 5v14l11-7z")}</button>
      <div id="track"><input id="scrub" type="range" min="0" value="0" aria-label="Step"><div id="ticks"></div></div>
      <span id="clock"></span>
      <select id="speed" aria-label="Speed" title="Speed (+ and -)"></select>
      <button id="full" aria-label="Full screen" title="Full screen (F)">
        ${icon("M4 4h6v2H6v4H4zM14 4h6v6h-2V6h-4zM4 14h2v4h4v2H4zM18 14h2v6h-6v-2h4z")}</button>
    </div>
    <section id="life" hidden>
      <header><b id="whose"></b><label><input id="only" type="checkbox"> Skip other messages' steps</label>
        <button id="unfollow">Stop following</button></header>
      <ol id="rows"></ol>
    </section>
    <p id="foot"><span id="note"></span><br>Click a message to follow it. Keys: ← and → step, space plays, M follows.</p>
  </div>`;

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function shape(tag, attributes, parent) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return parent.appendChild(made);
}

function child(tag, parent, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

const toggle = (set, numbers) => numbers.forEach((number) => set.delete(number) || set.add(number));
const clock = (seconds) => `${seconds.toFixed(4)} s`;

// The nearest background behind the player tells the theme, in Jupyter, in an editor or in any page.
function isDark(element) {
  for (let at = element; at; at = at.parentElement ?? at.getRootNode().host) {
    const [red, green, blue, alpha = 1] = getComputedStyle(at).backgroundColor.match(/[\d.]+/g)?.map(Number) ?? [];
    if (alpha > 0.5 && blue !== undefined) return red + green + blue < 384;
  }
  const [red, green, blue] = getComputedStyle(element).color.match(/[\d.]+/g)?.map(Number) ?? [];
  return red + green + blue > 384;
}

// Jupyter sees a key before the player does. It is told to leave the plain ones, and keeps Shift+Enter and Ctrl+S.
const isShortcut = (event) => event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key === "Enter");
addEventListener("keydown", (event) => {
  if (event.target.localName === TAG) event.target.toggleAttribute("data-lm-suppress-shortcuts", !isShortcut(event));
}, true);

customElements.define(TAG, class extends HTMLElement {
  async connectedCallback() {
    await (this.ready ??= this.build());
    if (!this.isConnected) return;
    this.watcher.observe(document.documentElement, { attributes: true });
    this.watcher.observe(document.body, { attributes: true });
    this.scheme.onchange = () => this.paint();
    this.paint();
  }

  disconnectedCallback() {
    if (!this.film) return;
    this.pause();
    this.watcher.disconnect();
    this.scheme.onchange = null;
  }

  async build() {
    const film = (this.film = await unpack(this.dataset.film));
    const root = this.attachShadow({ mode: "open" });
    root.innerHTML = `<style>${STYLE}</style>${PAGE}`;
    const ui = (this.ui = Object.fromEntries([...root.querySelectorAll("[id]")].map((each) => [each.id, each])));
    this.last = film.frames.length - 1;
    this.step = -1;
    this.sprites = new Set();
    this.looks = new Set();
    this.scheme = matchMedia("(prefers-color-scheme: dark)");
    // Jupyter names its theme a moment before the theme's styles have loaded.
    this.watcher = new MutationObserver(() => [0, 300, 1500].forEach((wait) => setTimeout(() => this.paint(), wait)));

    const [width, height] = film.size;
    ui.stage.setAttribute("viewBox", `0 0 ${width} ${height}`);
    ui.stage.style.cssText = `font-family:${film.font};--width:${width}px;--height:${height}px`;
    ui.backdrop.innerHTML = film.backdrop;
    this.parts = film.parts.map(() => shape("g", {}, ui.parts));
    this.drawn = [];
    for (const [name, colour] of Object.entries(film.page)) ui.player.style.setProperty(`--${name}`, colour);
    ui.player.setAttribute("aria-label", `Player: ${film.title}`);
    ui.note.textContent = film.note;
    // Unseen copies of the longest captions keep the buttons from moving under the pointer.
    for (const length of [(frame) => frame.caption.length, (frame) => frame.caption.length + 3 * frame.aside.length]) {
      const longest = film.frames.reduce((one, other) => (length(other) > length(one) ? other : one));
      const spacer = child("div", ui.words);
      spacer.style.visibility = "hidden";
      for (const part of ["caption", "aside"]) child("p", spacer, longest[part]).className = part;
    }
    ui.scrub.max = this.last;
    ui.full.hidden = !document.fullscreenEnabled;
    for (const speed of SPEEDS) ui.speed.add(new Option(`${speed}×`, speed, speed === 1, speed === 1));

    ui.back.onclick = () => this.move(-1);
    ui.next.onclick = () => this.move(1);
    ui.play.onclick = () => (this.timer ? this.pause() : this.play());
    ui.scrub.oninput = () => this.jump(Number(ui.scrub.value));
    ui.full.onclick = () => (root.fullscreenElement ? document.exitFullscreen() : ui.player.requestFullscreen());
    ui.unfollow.onclick = () => this.follow(null);
    ui.stage.onpointerdown = (event) => {
      const message = event.target.closest("[data-message]")?.dataset.message;
      if (message) this.follow(Number(message));
    };
    ui.player.addEventListener("click", () => root.activeElement || ui.player.focus({ preventScroll: true }));
    ui.player.addEventListener("keydown", (event) => this.press(event));

    this.paint();
    this.pause();
    this.show(0);
    ui.only.checked = film.follow !== null;
    this.follow(film.follow);
  }

  paint() {
    const dark = isDark(this), style = this.ui.player.style;
    this.film.colours.forEach((pair, number) => style.setProperty(`--c${number}`, pair[Number(dark)]));
    style.colorScheme = dark ? "dark" : "light";
  }

  press(event) {
    const { ui } = this, target = event.target;
    if (isShortcut(event)) return;
    const faster = (by) => (ui.speed.selectedIndex = Math.min(Math.max(ui.speed.selectedIndex + by, 0), SPEEDS.length - 1));
    const action = {
      ArrowRight: () => this.move(1),
      ArrowLeft: () => this.move(-1),
      PageDown: () => this.move(1), // what a presenter's remote sends
      PageUp: () => this.move(-1),
      Home: () => this.jump(0),
      End: () => this.jump(this.last),
      " ": target.matches("button, select, #only") ? null : () => ui.play.click(),
      "+": () => faster(1),
      "-": () => faster(-1),
      f: () => ui.full.click(),
      m: () => this.follow(this.film.frames[this.step].messages.find((each) => each !== this.followed) ?? null),
      Escape: this.followed ? () => this.follow(null) : null,
    }[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  }

  // The next step in a direction, or undefined at the end.
  neighbour(direction) {
    const only = this.followed && this.ui.only.checked;
    for (let step = this.step + direction; step >= 0 && step <= this.last; step += direction) {
      if (!only || !step || this.film.frames[step].messages.includes(this.followed)) return step;
    }
  }

  move(direction) {
    this.pause();
    const step = this.neighbour(direction);
    if (step !== undefined) this.show(step, direction > 0);
  }

  jump(step) {
    this.pause();
    this.show(step);
  }

  play() {
    if (this.neighbour(1) === undefined) this.show(0);
    const advance = () => {
      const step = this.neighbour(1);
      if (step === undefined) return this.pause();
      this.show(step, true);
      const reading = Math.max(1, this.film.frames[step].caption.length / 70);
      this.timer = setTimeout(advance, (TRAVEL + PAUSE * reading) / this.ui.speed.value);
    };
    this.label(true);
    advance();
  }

  pause() {
    clearTimeout(this.timer);
    this.timer = null;
    this.label(false);
  }

  label(playing) {
    const { play, spoken } = this.ui;
    play.innerHTML = playing ? STOP : PLAY;
    play.setAttribute("aria-label", playing ? "Pause" : "Play");
    play.title = playing ? "Pause (space)" : "Play (space)";
    spoken.setAttribute("aria-live", playing ? "off" : "polite");
  }

  // A frame lists what comes or goes, so the same list leads to it and back from it.
  seek(step) {
    while (this.step !== step) {
      const frame = this.film.frames[this.step < step ? ++this.step : this.step--];
      toggle(this.sprites, frame.sprites);
      toggle(this.looks, frame.looks);
    }
  }

  show(step, animated = false) {
    const { ui, film } = this, frame = film.frames[step];
    this.seek(step);
    const parts = [...film.parts];
    for (const look of this.looks) parts[film.looks[look][0]] = film.looks[look][1];
    parts.forEach((markup, part) => markup === this.drawn[part] || (this.parts[part].innerHTML = markup));
    this.drawn = parts;
    this.draw(this.sprites, ui.sprites);
    ui.moving.replaceChildren();
    if (animated && frame.trips.length && !matchMedia("(prefers-reduced-motion: reduce)").matches) this.travel(frame);

    ui.caption.textContent = frame.caption;
    ui.aside.textContent = frame.aside;
    ui.words.className = frame.trouble ? "trouble" : "";
    ui.clock.textContent = `${step} / ${this.last} · ${clock(frame.time)}`;
    ui.scrub.value = step;
    ui.scrub.setAttribute("aria-valuetext", `Step ${step} of ${this.last}`);
    ui.back.setAttribute("aria-disabled", step === 0);
    ui.next.setAttribute("aria-disabled", step === this.last);
    this.markLife();
  }

  // Until the messages arrive, the counts are those of the frame before.
  travel(frame) {
    const { ui, film } = this, before = new Set(this.sprites);
    toggle(before, frame.sprites);
    for (const gone of [...film.frames[this.step - 1].marks, ...frame.trips.map((trip) => trip[2])]) before.delete(gone);
    const layer = shape("g", {}, ui.moving);
    this.draw(before, layer);
    let animation;
    for (const [sprite, route] of frame.trips) {
      const [x, y, width, height] = film.sprites[sprite], path = film.paths[route];
      let length = 0;
      const lengths = path.map(([px, py], n) => (length += n && Math.hypot(px - path[n - 1][0], py - path[n - 1][1])));
      const keyframes = path.map(([px, py], n) => ({
        transform: `translate(${px - x - width / 2}px, ${py - y - height / 2}px)`,
        offset: length ? lengths[n] / length : 1,
      }));
      const timing = { duration: TRAVEL / ui.speed.value, easing: "ease-in-out", fill: "both" };
      animation = this.sprite(sprite, layer).animate(keyframes, timing);
    }
    animation.onfinish = () => layer.remove();
  }

  draw(numbers, layer) {
    const { sprites } = this.film;
    layer.replaceChildren();
    for (const number of [...numbers].sort((a, b) => sprites[a][4] - sprites[b][4] || a - b)) this.sprite(number, layer);
  }

  sprite(number, layer) {
    const [x, y, width, height, kind, text, message] = this.film.sprites[number];
    const style = this.film.styles[kind], rx = this.film.radius;
    const group = shape("g", { "data-style": style.name }, layer);
    if (message) group.dataset.message = message;
    if (message && message === this.followed) {
      shape("rect", { x: x - 2, y: y - 2, width: width + 4, height: height + 4, rx: rx + 2, class: "halo" }, group);
    }
    if (style.fill !== "none") {
      const paint = `fill:${style.fill};stroke:${style.stroke};stroke-dasharray:${style.dashed ? "3 2" : "none"}`;
      shape("rect", { x, y, width, height, rx, style: paint }, group);
    }
    if (text) {
      shape("text", {
        x: style.centred ? x + width / 2 : x,
        y: y + height / 2 + style.size * 0.36,
        "text-anchor": style.centred ? "middle" : "start",
        style: `fill:${style.ink};font-size:${style.size}px;font-weight:${style.bold ? 700 : 400}`,
      }, group).textContent = text;
    }
    return group;
  }

  follow(message) {
    const { ui, film } = this, life = film.lives[message];
    if (ui.life.contains(this.shadowRoot.activeElement)) ui.player.focus({ preventScroll: true });
    this.followed = life ? message : null;
    ui.life.hidden = !life;
    ui.whose.textContent = life ? `The life of ${life.name}` : "";
    ui.rows.replaceChildren();
    for (const [time, text, step] of life?.rows ?? []) {
      const row = child("button", child("li", ui.rows));
      child("time", row, time === null ? "" : clock(time));
      child("span", row, film.texts[text]);
      row.disabled = step === null;
      if (row.disabled) row.title = "Outside the part that is played";
      else row.dataset.step = step;
      row.onclick = () => this.jump(step);
    }
    ui.ticks.replaceChildren();
    ui.ticks.className = life ? "followed" : "";
    film.frames.forEach((frame, step) => {
      if (life ? frame.messages.includes(message) : frame.trouble) child("i", ui.ticks).style.left = `${(100 * step) / this.last}%`;
    });
    this.show(this.step);
  }

  markLife() {
    const { rows } = this.ui, all = [...rows.querySelectorAll("[data-step]")];
    const current = all.findLast((row) => Number(row.dataset.step) <= this.step);
    for (const row of all) row.setAttribute("aria-current", row.dataset.step === current?.dataset.step);
    if (current) rows.scrollTop = current.offsetTop - rows.clientHeight / 2;
  }
});

// Draws one step, or the flow of traffic at one time, as SVG text. Both the page and the saved files use this SVG.
import { Action } from "./action.js";
import { clock, escaped, perSecond } from "./format.js";
import { Gauges } from "./gauges.js";
import { around } from "./stage.js";

/** @import { Sprite } from "./sprites.js" */
/** @import { Drawn, Edge, Look, Stage, ThemeName } from "./stage.js" */

/**
 * @typedef {Action | import("./crossing.js").Crossing | import("./nodes.js").Passage} Animation
 *   What `action` returns, and `step` draws
 * @typedef {{diagram: string, sprites: string}} Layers
 */

// The boxes are measured in DejaVu Sans, which a saved picture uses too. A system's own typeface is no wider.
export const FONT = "system-ui, sans-serif";
const FILE_FONT = "DejaVu Sans, Verdana, sans-serif";
const FILE_LEGEND = 0.82; // the legend's scale in a saved picture
const MAX_SAMPLED = 20_000; // how many rows are read, at most, to compute the rates
const READABLE_RATE = 4; // messages per second of the viewer's time

/** @param {number} value */
const tenths = (value) => Math.round(value * 10) / 10;

/** @template {Stage} [OwnStage=Stage] */
export class Picture {
  name = "Routing graph";
  /** @type {number[]} */ life = []; // the rows of the followed message

  /** @param {OwnStage} stage @param {ThemeName} theme */
  constructor(stage, theme) {
    this.stage = stage;
    this.theme = theme;
    this.colours = stage.data.themes[theme].colours;
    this.styles = stage.data.themes[theme].styles;
  }

  /** @param {number} step @returns {Animation} */
  action(step) {
    this.stage.catchUp();
    return new Action(this.stage, step, this.life);
  }

  /** @param {Animation} animation @param {number} progress From 0 to 1. @returns {Layers} */
  step(animation, progress = 1) {
    const action = /** @type {Action} */ (animation),
      { still, moving } = action.sprites(progress);
    return {
      diagram: this.#diagram(action.gauges, action),
      sprites: this.sprites(still) + moving.map((each) => this.#sprite(each)).join(""),
    };
  }

  /**
   * Draw traffic as dots that run along the arrows. More traffic puts the dots closer together.
   * @param {number} time
   * @param {number} speed Microseconds of the run per second of the viewer's time.
   * @param {number} phase How far the dots have run, in seconds.
   * @returns {Layers}
   */
  flow(time, speed, phase) {
    const { stage } = this;
    stage.catchUp();
    const rates = [...this.#rates(time, speed)],
      blurred = rates.some(([, rate]) => (rate * speed) / 1e6 > READABLE_RATE);
    const gauges = new Gauges(stage, stage.tape.rowAt(time), { life: this.life, blurred });
    const dots = rates.map(([edge, rate]) => this.dots(edge.track.slice(0, -1), (rate * speed) / 1e6, phase));
    const isDown = stage.direction === "down",
      labels = isDown ? rates.map(([edge]) => this.#label(edge, gauges)) : []; // drawn again, to cover the dots
    const figures = rates.map(([{ middle }, rate]) => {
      const text = perSecond(rate);
      return { box: around([middle[0], middle[1] + (isDown ? 0 : 10)], 6.8 * text.length, 12), style: "rate", text };
    });
    return {
      diagram: this.#diagram(gauges),
      sprites: dots.join("") + labels.join("") + this.sprites([...figures, ...gauges.sprites()]),
    };
  }

  /** @param {number[][]} path @param {number} viewerRate Per second of the viewer's time. @param {number} phase */
  dots(path, viewerRate, phase) {
    const spacing = viewerRate < 3 ? 64 : viewerRate < 12 ? 32 : viewerRate < 48 ? 16 : 8,
      points = path.map((point) => point.map(tenths));
    const dashes = `stroke-dasharray="0.1 ${spacing - 0.1}" stroke-dashoffset="${tenths(-((phase * 64) % 64))}"`;
    return `<path class="flow" d="M${points.join(" ")}" fill="none" stroke="${this.colours.blue}" stroke-width="5" stroke-linecap="round" ${dashes}/>`;
  }

  /**
   * Return how often in a second each fact happened, over the viewer's last second.
   * @param {number} time @param {number} speed
   */
  factRates(time, speed) {
    const { tape } = this.stage,
      span = Math.max(speed, 1),
      stop = tape.rowAt(time);
    const gap = tape.gaps.findLast((row) => row < stop) ?? -1,
      wanted = tape.rowAt(time - span);
    const first = Math.max(wanted, stop - MAX_SAMPLED, gap + 1);
    const took = Math.max(1, first > wanted ? time - tape.times[first - 1] : Math.min(span, time - tape.start));
    /** @type {Map<import("./tape.js").Fact, number>} */
    const counts = new Map();
    for (let row = first; row < stop; row++) counts.set(tape.fact(row), (counts.get(tape.fact(row)) ?? 0) + 1);
    const seconds = Math.max(took, first > wanted ? 1 : span / 4) / 1e6;
    return new Map([...counts].map(([fact, count]) => [fact, count / seconds]));
  }

  /** Return the messages per second on each arrow. @param {number} time @param {number} speed */
  #rates(time, speed) {
    const { stage } = this;
    /** @type {Map<Edge, number>} */
    const rates = new Map();
    for (const [{ route, travels, queue, client }, rate] of this.factRates(time, speed)) {
      const edges = route ? stage.ways(route).flat() : travels?.[0] === "queue" ? [stage.edge(queue, client)] : [];
      for (const edge of new Set(edges)) if (edge) rates.set(edge, (rates.get(edge) ?? 0) + rate);
    }
    return rates;
  }

  /** @param {Gauges} gauges @param {Action} [action] */
  #diagram(gauges, action) {
    /** @type {string[]} */ const back = [];
    /** @type {string[]} */ const front = []; // highlighted arrows are drawn over the others
    for (const edge of this.stage.edges) {
      const presence = gauges.presence(edge),
        matched = action?.tried.get(edge);
      const look = action?.lit.has(edge) ? "lit" : presence !== "there" || matched ? "dim" : "plain";
      if (presence === "coming" && look !== "lit") continue;
      const arrow = edge.drawn[this.theme][look === "lit" ? "lit" : "plain"],
        label = this.#label(edge, gauges, matched, look === "dim");
      (look === "lit" ? front : back).push(group("edge", look, arrow + label));
    }
    const nodes = this.stage.nodes.map((node) => {
      const look = gauges.presence(node) !== "there" ? "dim" : action?.lit.has(node) ? "lit" : "plain";
      return this.box(node, look);
    });
    return [...back, ...front, ...nodes].join("");
  }

  /** @param {{drawn: Drawn, tooltip: string}} part @param {Look} look */
  box({ drawn, tooltip }, look) {
    const { plain, lit, lines } = drawn[this.theme];
    return group("node", look, `${look === "lit" ? lit : plain}${lines.join("")}<title>${escaped(tooltip)}</title>`);
  }

  /**
   * Draw an arrow's label. Keys that are not bound now are left out, and keys that did not match fade.
   * @param {Edge} edge @param {Gauges} gauges @param {string[]} [matched]
   * @param {boolean} isFaded Whether the whole arrow has faded already.
   */
  #label(edge, gauges, matched, isFaded = false) {
    if (!edge.label) return "";
    const { entities } = this.stage.tape,
      [x, y, width, height] = edge.label;
    const lines = edge.bindings.map((bindings, n) => {
      if (bindings.length && !bindings.some((id) => entities.get(id)?.level.at(gauges.row) ?? 1)) return "";
      const line = edge.drawn[this.theme].lines[n],
        missed = matched && bindings.length && !bindings.some((id) => matched.includes(id));
      return missed ? group("missed", isFaded ? "plain" : "dim", line) : line;
    });
    const paper = `<rect x="${x}" y="${y}" width="${width}" height="${height}" fill="${this.colours.paper}"/>`;
    return paper + lines.join("");
  }

  /** @param {Sprite[]} sprites */
  sprites(sprites) {
    const layers = Object.keys(this.styles);
    return sprites
      .sort((a, b) => layers.indexOf(a.style) - layers.indexOf(b.style))
      .map((sprite) => this.#sprite(sprite))
      .join("");
  }

  /** @param {Sprite} sprite */
  #sprite({ box, style: name, text, message, anchor = "middle" }) {
    const style = this.styles[name],
      [x, y, width, height] = box.map(tenths);
    /** @param {number} grow @param {string} paint */
    const rect = (grow, paint) =>
      `<rect x="${tenths(x - grow)}" y="${tenths(y - grow)}" width="${width + 2 * grow}" height="${height + 2 * grow}" rx="${width < 3 ? 0 : 3 + grow}" ${paint}/>`;
    let svg = "";
    if (message && message === this.stage.tape.messages[this.life[0]])
      svg += rect(2, `fill="none" stroke="${this.colours.blue}" stroke-width="2.5"`);
    const dashes = style.dashed ? ' stroke-dasharray="3 2"' : "",
      size = this.stage.data.sizes.text,
      font = `text-anchor="${anchor}"${style.bold ? ' font-weight="bold"' : ""}`;
    if (style.fill) svg += rect(0, `fill="${style.fill}" stroke="${style.stroke ?? "none"}"${dashes}`);
    if (text)
      svg += svgText(anchor === "start" ? x : x + width / 2, y + height / 2 + size * 0.36, size, style.ink, text, font);
    return `<g data-style="${name}"${message ? ` data-message="${message}"` : ""}>${svg}</g>`;
  }

  /** Return the legend's entries, each drawn at the origin. */
  legend() {
    const { legend, sizes } = this.stage.data;
    return legend.map(({ text, width, style, ...samples }) => {
      const sample = style ? this.#sprite({ box: [0, 0, 22, 14], style, text: "" }) : samples[this.theme],
        x = sample ? 26 : 0;
      return { width: x + width, svg: sample + svgText(x, 11.2, sizes.legend, this.colours.muted, text) };
    });
  }

  /** Return the layout of a saved picture: the diagram, the legend below it, and three lines for the caption. */
  sheet() {
    const [left, top, wide, high] = this.stage.box,
      width = Math.ceil(Math.max(wide, 560)),
      size = Math.max(14, width / 52);
    let x = 14,
      y = high + 4,
      legend = "";
    for (const entry of this.legend()) {
      const wide = entry.width * FILE_LEGEND;
      if (x + wide > width - 14) [x, y] = [14, y + 17];
      legend += `<g transform="translate(${tenths(x)} ${tenths(y)}) scale(${FILE_LEGEND})">${entry.svg}</g>`;
      x += wide + 10;
    }
    const captionTop = y + 22,
      shift = [(width - wide) / 2 - left, -top].map(tenths);
    return { width, height: Math.ceil(captionTop + size * 4.2), shift, legend, size, captionTop };
  }

  /**
   * Return a step as a whole SVG file, with its legend and caption.
   * @param {number} step @param {number} progress
   */
  file(step, progress = 1) {
    const { tape } = this.stage,
      { width, height, shift, legend, size, captionTop } = this.sheet(),
      { colours } = this;
    const { diagram, sprites } = this.step(this.action(step), progress),
      { text, aside, trouble } = tape.caption(step);
    const limit = Math.floor((width - 7 * size - 28) / (0.55 * size)),
      lines = wrapped(`${text} ${aside}`, limit);
    if (lines.length > 3) lines.splice(2, Infinity, `${lines[2]}…`);
    const ink = trouble ? colours.red : colours.ink,
      time = clock(tape.timeOf(step));
    return [
      `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img"`,
      ` aria-label="${this.name}: ${escaped(text)}" font-family="${FILE_FONT}" stroke-linejoin="round">`,
      `<rect width="${width}" height="${height}" fill="${colours.paper}"/><g transform="translate(${shift.join(" ")})">${diagram}${sprites}</g>${legend}`,
      ...lines.map((line, n) => svgText(14, captionTop + size * (1.1 + 1.3 * n), size, ink, line)),
      svgText(width - 14, captionTop + size * 1.1, size * 0.85, colours.muted, time, 'text-anchor="end"'),
      "</svg>\n",
    ].join("");
  }
}

/** @param {string} kind @param {Look} look @param {string} svg */
function group(kind, look, svg) {
  return `<g class="${kind} ${look}"${look === "dim" ? ' opacity="0.5"' : ""}>${svg}</g>`;
}

/** @param {number} x @param {number} y @param {number} size @param {string} colour @param {string} text */
function svgText(x, y, size, colour, text, attributes = "") {
  return `<text x="${tenths(x)}" y="${tenths(y)}" font-size="${tenths(size)}" fill="${colour}" ${attributes}>${escaped(text)}</text>`;
}

/** @param {string} text @param {number} limit Characters per line. */
function wrapped(text, limit) {
  return (text.match(new RegExp(`\\S.{0,${limit - 1}}(?=\\s|$)|\\S{${limit}}`, "gu")) ?? []).map((line) => line.trim());
}

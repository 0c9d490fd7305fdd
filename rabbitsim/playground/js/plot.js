// Draws one plot over time, with the line of a pinned run behind it.
import { digits } from "../../render/player/js/format.js";
import { make, shape } from "./dom.js";

/** @typedef {import("./types.js").Figures} Figures */

const WIDTH = 372,
  HEIGHT = 60,
  LEFT = 48,
  TOP = 6;

/** Return the smallest round number that is not below a value. @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return power * ([1, 1.5, 2, 3, 4, 5, 6, 8].find((step) => step * power >= value) ?? 10);
}

/** @param {number} value */
function compact(value) {
  const rounded = Number(value.toPrecision(3));
  return rounded >= 1e5 ? `${digits(rounded / 1e3)}k` : rounded >= 1e3 ? digits(rounded) : String(rounded);
}

/** @param {number} milliseconds */
const formatTime = (milliseconds) =>
  milliseconds < 1000 ? `${compact(milliseconds)} ms` : `${compact(milliseconds / 1000)} s`;

/** @param {number} seconds @param {number} end */
export const xOf = (seconds, end) => LEFT + ((WIDTH - LEFT - 2) * seconds) / end;

/** @param {number} index The plot's index in `now.plots`. @param {Figures} now @param {Figures} [pinned] */
export function plot(index, now, pinned) {
  const { title, unit, figure, lines } = now.plots[index],
    before = pinned?.plots[index],
    isLast = index === now.plots.length - 1;
  const end = Math.max(now.end, pinned?.end ?? 0),
    all = [...lines, ...(before?.lines.slice(0, 1) ?? [])].flatMap((line) => line.values);
  const top = roundUp(Math.max(...all.map(Number)) * 1.02);
  const topLabel = unit === "ms" ? formatTime(top) : compact(top);
  /** Return an SVG path, with gaps where a value is null. @param {Figures} run @param {(?number)[]} values */
  const pathData = (run, values) =>
    values
      .map((value, n) => {
        const point = `${xOf(run.seconds[n], end).toFixed(1)},${(TOP + HEIGHT * (1 - Number(value) / top)).toFixed(1)}`;
        return value === null ? "" : (values[n - 1] ?? null) === null ? `M${point}h0` : `L${point}`;
      })
      .join("");
  /** @param {number} x @param {number} y @param {string} anchor @param {string} words */
  const text = (x, y, anchor, words) => shape("text", { x, y, "text-anchor": anchor }, words);
  /** @param {number} x @param {string} kind */
  const verticalLine = (x, kind) => shape("line", { class: kind, x1: x, x2: x, y1: TOP, y2: TOP + HEIGHT });

  const picture = shape(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${TOP + HEIGHT + (isLast ? 15 : 5)}`, role: "img", "aria-label": `${title}: ${figure}` },
    shape("rect", { x: LEFT, y: TOP, width: WIDTH - LEFT - 2, height: HEIGHT }),
    text(LEFT - 4, TOP + 4, "end", topLabel),
    text(LEFT - 4, TOP + HEIGHT + 3, "end", "0"),
    ...now.faults.map((seconds) => verticalLine(xOf(seconds, end), "fault")),
    ...(pinned && before ? [shape("path", { class: "pinned", d: pathData(pinned, before.lines[0].values) })] : []),
    ...lines.map(({ colour, values }) => shape("path", { stroke: colour, d: pathData(now, values) })).reverse(),
    verticalLine(LEFT, "cursor"),
  );
  for (const [share, anchor] of isLast ? Object.entries({ 0: "start", 0.5: "middle", 1: "end" }) : []) {
    const label = Number(share) ? formatTime(1000 * end * Number(share)) : "0";
    picture.append(text(xOf(end * Number(share), end), TOP + HEIGHT + 13, anchor, label));
  }
  const keys = lines.map(({ name, colour }) => {
    const key = make("span", { className: "key" }, name);
    key.style.setProperty("--colour", colour);
    return key;
  });
  const figures = make("output", {}, ...(before ? [make("s", {}, before.figure), " → "] : []), make("b", {}, figure));
  const heading = make("span", {}, make("b", {}, title), make("small", {}, unit === "ms" ? "" : ` ${unit}`));
  const caption = make("figcaption", {}, heading, figures);
  return make("figure", {}, caption, make("div", { className: "legend" }, ...keys), picture);
}

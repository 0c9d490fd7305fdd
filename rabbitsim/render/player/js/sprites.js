// A sprite is a rounded box with text. All views make and move their sprites with these functions.
import { around } from "./stage.js";

/** @import { Box, Edge, Node, Point } from "./stage.js" */
/** @import { Entity, Fact } from "./tape.js" */

/**
 * @typedef {{box: Box, style: string, text: string, message?: number, part?: Node | Edge,
 *   anchor?: "start" | "middle" | "end"}} Sprite Clicking a sprite that has a message follows that message.
 * @typedef {{sprite: Sprite, path: Point[], begins?: number, ends?: number}} Trip A moving sprite.
 *   `begins` and `ends` are shares of the step. By default, a trip takes the whole step.
 */

export const LETTER = 6.7, // the width of a digit, and of an average letter
  TEXT_LINE = 13.5;
export const MAX_MOVING = 12; // messages in one step

/** @param {Point} point @param {string} style @param {string} text @returns {Sprite} */
export const badge = (point, style, text) => ({ box: around(point, 10 + LETTER * text.length, 16), style, text });

/** Return a badge that shows whether a fact is trouble. @param {Point} point @param {Fact} fact @param {string} text */
export const factBadge = (point, fact, text) => badge(point, fact.trouble ? "bad" : "good", text);

/**
 * Return a badge for the latest of these faults. In a box of several clients, it says how many have that fault.
 * @param {Point} point @param {Entity[]} faults @param {boolean} hasSeveral
 */
export function faultBadge(point, faults, hasSeveral) {
  const { text = "" } = faults[faults.length - 1],
    count = faults.filter((fault) => fault.text === text).length;
  return badge(point, "bad", hasSeveral ? `${count} ${text}` : text);
}

/**
 * Return a line of text that starts or ends at a point.
 * @param {Point} point @param {string} style @param {string} text @param {Sprite["anchor"]} anchor @returns {Sprite}
 */
export const textAt = (point, style, text, anchor = "start") => ({
  box: around(point, 0, TEXT_LINE),
  style,
  text,
  anchor,
});

/** @param {Sprite} sprite @param {Point} point */
export const movedTo = (sprite, point) => ({ ...sprite, box: around(point, sprite.box[2], sprite.box[3]) });

/** Return how much of its way a trip has covered. It starts and ends slowly. @param {number} progress From 0 to 1. */
export const eased = (progress) => (1 - Math.cos(Math.PI * Math.min(1, progress))) / 2;

/**
 * Return the sprites of the trips that have begun, each at its place.
 * @param {Trip[]} trips @param {number} progress
 */
export function underWay(trips, progress) {
  return trips.flatMap(({ sprite, path, begins = 0, ends = 1 }) =>
    progress < begins ? [] : movedTo(sprite, along(path, eased((progress - begins) / (ends - begins)))),
  );
}

/** @param {Point[]} path @param {number} progress */
function along(path, progress) {
  const lengths = path.slice(1).map(([x, y], n) => Math.hypot(x - path[n][0], y - path[n][1]));
  let left = progress * lengths.reduce((sum, length) => sum + length, 0);
  for (const [n, length] of lengths.entries()) {
    if (left < length)
      return [0, 1].map((axis) => path[n][axis] + ((path[n + 1][axis] - path[n][axis]) * left) / length);
    left -= length;
  }
  return path[path.length - 1];
}

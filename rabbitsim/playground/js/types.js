// The types of the data that Python sends. page.py builds `Start`, and engine.py builds the replies.

/**
 * @typedef {{key: string, help?: string, common?: boolean, hint?: string, checked?: boolean,
 *   choices?: ?string[]}} Field
 * @typedef {{text: string, notes: string[], vhosts: string[], vhost?: string}} Opened
 *
 * @typedef {object} Start
 * @property {Opened} first
 * @property {string} empty
 * @property {{name: string, text: string, about: string, isPattern: boolean}[]} examples
 * @property {Record<string, {about: string, fields: Field[]}>} forms The form for each section.
 * @property {Record<string, string>} builtIn The help for a box that has no settings, by part id.
 * @property {Record<string, string>} ways What a new arrow would do, by the sections of its two ends.
 * @property {number} largestFile
 * @property {?Record<string, number>} downloads
 *
 * @typedef {{text: string, line: ?number, part: ?string, field: string, cause: string}} Mistake
 * @typedef {{label: string, values: Record<string, string>, line: ?number}} Part Its id is "section:name".
 * @typedef {Record<string, Part>} Parts
 * @typedef {{ends: string[], owner: string, fields: string[], about: string}} Arrow
 * @typedef {{part: string, key: string, stops: number[], labels: string[], at: number, now: string}} Slider
 * @typedef {{part: string, label: string, at: number, lasts: number}} Fault Times are in seconds.
 * @typedef {{label: string, key: string, to: string}} Choice
 *
 * @typedef {object} Reading The description of a scenario's text. After a mistake, some properties are missing.
 * @property {Parts} [parts]
 * @property {Arrow[]} [arrows]
 * @property {Slider[]} [sliders]
 * @property {Fault[]} [faults]
 * @property {Choice[]} [faultChoices]
 * @property {Record<string, Choice[]>} [nodeChoices]
 * @property {string[]} [unconnected]
 * @property {string} [title]
 * @property {string} [description]
 * @property {string} [version]
 * @property {Mistake} [mistake]
 * @property {Opened} [pasted] The converted scenario, if the text is a definitions export.
 *
 * @typedef {{do: string, part: string, key?: string, to?: unknown, at?: number[]}} Edit `at` is a new box's place.
 * @typedef {{places?: Record<string, number[]>, shape?: string, focus?: string}} View
 * @typedef {{do?: string, text?: string, client?: string, exchange?: string, key?: string, headers?: string,
 *   persistent?: boolean, mandatory?: boolean, priority?: ?number, expiration?: ?number,
 *   tag?: number, seconds?: number}} Step
 * @typedef {{shape: string, shown: string}} HeldLayout The layout that the places belong to, and the layout
 *   that has them.
 * @typedef {{stage: import("../../render/player/js/stage.js").StageData, isCrowded: boolean, held?: HeldLayout,
 *   moves: import("../../render/player/js/tape.js").Batch}} Shown
 *
 * @typedef {{tag: number, message: number, about: string, answers: string[]}} Held
 * @typedef {Shown & {latest: number, senders: {label: string, keys: string[], step: Step}[], clock: string,
 *   consumers: {name: string, isUp: boolean, state: string, held: Held[]}[], hasTimers: boolean, overdue: string,
 *   notes: string[]}} ByHand
 * @typedef {NonNullable<import("../../render/player/js/tape.js").Fact["route"]>} Route
 * @typedef {{verdict: string, isRouted: boolean, usesHeaders: boolean, route: Route,
 *   bindings: {matched: boolean, key: string, target: string, why: string}[]}} Matches
 *
 * @typedef {{end: number, charts: import("../../render/charts/js/chart.js").Chart[], counts: string,
 *   findings: string[], tables: Table[]}} Figures
 * @typedef {{header: string[], rows: string[][]}} Table
 * @typedef {{advice: string[], table: Table, prefetches: Record<string, number>[], chosen: ?number,
 *   key: string, notes: string[], warnings: string[]}} Compared
 */

export const TOP_LEVEL = ":"; // the id of the part that holds the scenario's top-level keys

/** @param {string} part */
export const sectionOf = (part) => part.slice(0, part.indexOf(":"));

/** @param {string} part */
export const nameOf = (part) => part.slice(part.indexOf(":") + 1);

/** Return a field's label, like "x-message-ttl" or "give up attempts". @param {string} key */
export const labelOf = (key) => key.replace(/^arguments\./, "").replace(/[._]/g, " ");

/** Whether a part is an item of a list, so that it has a position and no name. @param {string} part */
export const isListed = (part) => ["bindings", "events"].includes(sectionOf(part));

/** @param {{line: ?number, text: string}} mistake */
export const atLine = ({ line, text }) => (line ? `Line ${line}: ${text}` : text);

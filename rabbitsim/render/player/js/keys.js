// What each key does.
import { isShortcut } from "./page.js";

/** @import { Player } from "./player.js" */

const ANY_MESSAGE = " Run again with --explain N, or ask for player(message=N), to get any other.";

/** @param {Player} player @param {KeyboardEvent} event */
export function onKey(player, event) {
  const { ui, transport, viewport } = player,
    target = /** @type {Element} */ (event.target);
  if (isShortcut(event)) return;
  /** @param {HTMLSelectElement} select @param {number} index */
  const choose = (select, index) => {
    select.selectedIndex = Math.min(Math.max(index, 0), select.length - 1);
    player.readControls();
  };
  /** @type {Record<string, (() => unknown) | false>} */
  let actions = {
    ArrowRight: () => (event.shiftKey ? viewport.pan(1, 0) : player.move(1)),
    ArrowLeft: () => (event.shiftKey ? viewport.pan(-1, 0) : player.move(-1)),
    ArrowDown: event.shiftKey && (() => viewport.pan(0, 1)),
    ArrowUp: event.shiftKey && (() => viewport.pan(0, -1)),
    PageDown: () => player.move(1), // what a presenter's remote sends
    PageUp: () => player.move(-1),
    Home: () => transport.seek(0),
    End: () => player.toEnd(),
    " ": !target.matches("button, select, input") && (() => ui.play.click()),
    "]": () => goToChapter(player, 1),
    "[": () => goToChapter(player, -1),
    t: () => player.tour.go(event.shiftKey ? -1 : 1),
    "+": () => choose(ui.speed, ui.speed.selectedIndex + 1),
    "-": () => choose(ui.speed, ui.speed.selectedIndex - 1),
    "/": () => ui.find.select(),
    p: !ui.pace.hidden && (() => choose(ui.pace, 1 - ui.pace.selectedIndex)),
    i: () => viewport.zoom(1),
    o: () => viewport.zoom(-1),
    v: !ui.views.hidden && (() => player.look(player.views[player.views.indexOf(player.view) + 1] ?? player.views[0])),
    f: () => ui.full.click(),
    m: () => followNext(player),
    Escape: Boolean(player.life.message) && (() => player.follow(0)),
  };
  if (target === ui.find) actions = { Enter: () => findTyped(player), Escape: () => ui.player.focus() };
  const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
  if (!action) return;
  event.preventDefault();
  event.stopPropagation();
  action();
}

/** Follow the message whose number is typed, or say which numbers there are. @param {Player} player */
function findTyped(player) {
  const { ui, tape } = player,
    typed = ui.find.value.replace(/[#,\s]/g, "");
  if (player.find(Number(typed))) return ui.player.focus({ preventScroll: true });
  const numbers = tape.messages.filter(Boolean),
    some = tape.gaps.some((row) => tape.stepOf(row)) ? "some of " : "";
  const range = `${numbers.reduce((a, b) => Math.min(a, b), Infinity)} to ${numbers.reduce((a, b) => Math.max(a, b), 0)}`;
  const held = numbers.length ? `${some}messages ${range}.${some && ANY_MESSAGE}` : "no message.";
  ui.find.setCustomValidity(`This player holds ${held}`);
  ui.find.reportValidity();
}

/**
 * Follow the next message: first the step's messages, then the other visible messages, and then none.
 * @param {Player} player
 */
function followNext(player) {
  const chips = player.ui.sprites.querySelectorAll("[data-message]"),
    visible = Array.from(chips, (chip) => Number(chip.getAttribute("data-message"))).sort((a, b) => a - b);
  const messages = [...new Set([...player.tape.messagesOf(player.transport.step).slice(0, 40), ...visible])];
  player.follow(messages[messages.indexOf(player.life.message) + 1] ?? 0);
}

/** @param {Player} player @param {1 | -1} direction */
function goToChapter(player, direction) {
  const { tape, transport } = player;
  /** @param {import("./tape.js").Chapter} chapter */
  const isBeyond = ({ row }) => Math.sign(tape.stepOf(row) - transport.step) === direction;
  const chapter = direction > 0 ? tape.chapters.find(isBeyond) : tape.chapters.findLast(isBeyond);
  if (chapter) player.timeline.open(chapter);
  else transport.seek(direction > 0 ? tape.last : 0);
}

// Helpers that create and find elements. User input is always set as text, and never as HTML.
import { byId, make } from "../../render/player/js/page.js";

export { make };

/**
 * @typedef {Record<string, HTMLElement> & Record<"key" | "headers" | "file", HTMLInputElement>
 *   & Record<"persistent" | "mandatory" | "priority" | "expiration", HTMLInputElement>
 *   & Record<"sender" | "parts", HTMLSelectElement> & {yaml: HTMLTextAreaElement, comparison: HTMLDialogElement}} Page
 */

/** The elements of index.html, by id. */
export const ui = /** @type {Page} */ (byId(document));

/** @param {string} text @param {() => unknown} onclick @param {Partial<HTMLButtonElement>} more */
export const button = (text, onclick, more = {}) => make("button", { type: "button", onclick, ...more }, text);

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
export function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * Replace an element's children. If a child had the focus, the new control with the same name gets it, or else the
 * element itself. If a different control got the focus, a second Enter would trigger an action by accident.
 * @param {HTMLElement} parent @param {(Node | string)[]} children
 */
export function refill(parent, children) {
  const focusedName = parent.contains(document.activeElement) && document.activeElement?.getAttribute("name");
  parent.replaceChildren(...children);
  if (focusedName === false) return;
  const controls = /** @type {HTMLElement[]} */ ([...parent.querySelectorAll("button, input, select")]);
  parent.tabIndex = -1;
  (controls.find((each) => each.getAttribute("name") === focusedName) ?? parent).focus({ preventScroll: true });
}

/** Split a message into text and <code> elements. Messages mark code with backticks. @param {string} text */
export const withCode = (text) =>
  text.split(/(?<![^\s(])`([^`]+)`/).map((part, n) => (n % 2 ? make("code", {}, part) : part));

/** @param {Event} event */
export const isTyping = (event) => /** @type {Element} */ (event.composedPath()[0]).matches("input, textarea, select");

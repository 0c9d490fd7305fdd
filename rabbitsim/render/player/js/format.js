// Formats numbers and times as text. QuickJS has no Intl, so the formatting is done by hand.

/** @param {number} count */
export const digits = (count) => String(count).replace(/\B(?=(\d{3})+$)/g, ",");

/** Return a count in few characters. @param {number} count */
export const brief = (count) =>
  count < 1e3 ? count : count < 1e6 ? `${Math.floor(count / 1e3)}k` : `${Math.floor(count / 1e6)}M`;

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${digits(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} microseconds */
export const clock = (microseconds) => `${(microseconds / 1e6).toFixed(4)} s`;

/** @param {number} microseconds */
export const roughly = (microseconds) => `${Number((microseconds / 1e6).toPrecision(3))} s`;

/** Return a length of time, as Python's `span` writes it. @param {number} microseconds */
export const lasting = (microseconds) =>
  microseconds < 999_500 ? `${Number((microseconds / 1e3).toPrecision(3))} ms` : roughly(microseconds);

/** @param {number} rate */
export const perSecond = (rate) => `${rate < 10 ? Number(rate.toPrecision(2)) : digits(Math.round(rate))}/s`;

/** @param {string} text */
export const escaped = (text) => text.replace(/[&<>"]/g, (letter) => `&#${letter.charCodeAt(0)};`);

/**
 * Join the parts of a fact's sentence with a subject, such as "message 17" or "it".
 * @param {string[]} parts
 * @param {string} subject
 */
export function sentence(parts, subject) {
  return parts[0] ? parts.join(subject) : subject[0].toUpperCase() + parts.join(subject).slice(1);
}

// Small helpers for text, and the tone in which statuses and outcomes are shown.

/**
 * Only a plain word gets a capital. An id or a name, such as acme/7/3, keeps its spelling.
 * @param {string} text
 */
export const capital = (text) =>
  /^[a-z']+([ ,]|$)/.test(text) ? text.charAt(0).toUpperCase() + text.slice(1) : text;

/** @param {string} text a clause, as the API writes them */
export const sentence = (text) => capital(text).replace(/(?<![.?!])$/, ".");

/** @param {number} count */
export const number = (count) => count.toLocaleString("en");

/**
 * @param {number} count
 * @param {string} one
 */
export const counted = (count, one, many = `${one}s`) =>
  `${number(count)} ${count === 1 ? one : many}`;

export const STATUS_TONES = {
  active: "good",
  paused: "warn",
  stopped: "bad",
  completed: "info",
  canceled: "plain",
};

/** @param {string} outcome of an attempt */
export const outcomeTone = (outcome) => ({ success: "good", failure: "bad" })[outcome] ?? "warn";

/** @type {[string, string][]} */
export const OPERATORS = [
  ["is", "is"],
  ["isnot", "is not"],
  [">", "is greater than"],
  ["<", "is less than"],
  [">=", "is at least"],
  ["<=", "is at most"],
  ["contains", "contains"],
  ["starts_with", "starts with"],
  ["ends_with", "ends with"],
];

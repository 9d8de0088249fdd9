// The API's codes in plain words, and the tone in which each is shown.

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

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

export const OUTCOMES = {
  success: { tone: "good", icon: "good", text: "Submitted" },
  failure: { tone: "bad", icon: "bad", text: "Failed" },
  skipped_condition: { tone: "warn", icon: "skip", text: "Skipped by its condition" },
  skipped_missed: { tone: "warn", icon: "skip", text: "Skipped after downtime" },
  skipped_action: { tone: "warn", icon: "skip", text: "Skipped on request" },
};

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

const CAUSES = {
  submitted: "its entry was submitted",
  action: "someone asked for it",
  limit_reached: "it reached its limit of successes",
  end_date: "it reached its end date",
  failure_threshold: "it failed too often in a row",
  feed_off: "its feed was switched off",
  feed_on: "its feed was switched on",
  feed_deleted: "its feed was deleted",
  entry_deleted: "its entry was deleted",
  form_deleted: "its form was deleted",
  parent_is_child: "its entry turned out to be another series' child",
  pause_ended: "its pause ended",
  calendar_changed: "the time zone's rules or a list of closed dates changed",
  purged: "its site was purged",
};

/** @param {string} code */
export const causeWords = (code) => CAUSES[code] ?? code;

const REASONS = new Map([
  ["timeout", "the site did not answer in time"],
  ["no_connection", "the site could not be reached"],
  ["connection_lost", "the connection broke before the site answered"],
  ["bad_certificate", "the site's certificate is not trusted"],
  ["bad_destination", "the site's destination or secret cannot be used"],
  ["bad_key", "the site does not accept Rondo's key"],
  ["invalid_entry", "the form did not accept the values"],
  ["form_closed", "the form takes no entries at present"],
  ["form_not_found", "the site no longer has the form"],
  ["too_large", "the child would be too large"],
]);

/** @param {string} code of a failure, or of a site that is down */
export function reasonWords(code) {
  const status = /^http_(\d+)$/.exec(code)?.[1];
  if (status)
    return `the site ${status[0] === "4" ? "refused it" : "answered"} with HTTP ${status}`;
  return REASONS.get(code) ?? code.replaceAll("_", " ");
}

/** @param {import("./types.js").Attempt} attempt */
export function attemptWords({ outcome, reason, child_entry }) {
  if (outcome === "success")
    return child_entry ? `it made entry ${child_entry}` : "it was delivered";
  if (outcome === "skipped_condition") return "the values did not pass the feed's run condition";
  if (outcome === "skipped_missed") return "it was too late, and the feed skips missed runs";
  if (outcome === "skipped_action") return "the slot was used up without submitting";
  return reasonWords(reason);
}

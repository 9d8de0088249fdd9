// A series' history, newest first, with the steps that each attempt got through.

/** @import {Attempt, Change, History, Series} from "./types.js" */
/** @import {Offer} from "./series.js" */
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { formatSpan, formatTime } from "./time.js";
import { empty, facts, pair, shortList } from "./widgets.js";
import { OUTCOMES, attemptWords, capital, causeWords, counted } from "./words.js";

const SHOWN = 10;
const STEPS = ["due", "claimed", "prepared", "checked", "submitted"];
const TRIGGERS = {
  schedule: "The schedule",
  run: "Run now",
  retry: "A retry",
  sweep: "The sweep",
  skip: "A skip",
};
const ACTIONS_TAKEN = {
  start: "Started",
  run: "Run asked for",
  retry: "Retry asked for",
  skip: "Skip asked for",
  move: "Moved",
  pause: "Paused",
  resume: "Resumed",
  cancel: "Canceled",
  apply: "Feed applied",
};

/** @param {Attempt} attempt */
function steps({ step, outcome, next_target_ms }) {
  // A request that was sent and failed is where the attempt stopped.
  const passed = STEPS.indexOf(step === "submitted" && outcome !== "success" ? "checked" : step);
  const stop = [OUTCOMES[outcome].tone, "stopped here"];
  const [done, unreached] = [
    ["good", "passed"],
    ["plain", "not reached"],
  ];
  const states = [
    ...STEPS.map((name, i) => [
      name,
      ...(i <= passed ? done : i === passed + 1 ? stop : unreached),
    ]),
    ["recorded", ...done],
    ["rescheduled", ...(next_target_ms ? done : unreached)],
  ];
  const items = states.map(([name, tone, state]) =>
    h(`li.${tone}`, capital(name), h("span.unseen", `: ${state}`)),
  );
  return h("ol.steps", { "aria-label": "Steps" }, items);
}

/**
 * @param {Attempt} attempt
 * @param {string} zone
 * @param {HTMLElement | false | undefined} retry
 */
function attemptItem(attempt, zone, retry) {
  const { tone, text, icon: symbol } = OUTCOMES[attempt.outcome];
  const late = attempt.lateness_ms >= 1000 ? `, ${formatSpan(attempt.lateness_ms)} late` : "";
  const tries = `${counted(attempt.tries, "try", "tries")} in ${formatSpan(attempt.duration_ms)}`;
  const title = [h("b", text), `: ${attemptWords(attempt)}`];
  const details = h(
    "details",
    h(
      "summary",
      { "data-key": attempt.id },
      pair(title, `Due ${formatTime(attempt.target_ms, zone)}`),
    ),
    h(
      "div.well.stack",
      attempt.trigger !== "skip" && steps(attempt),
      facts([
        ["Began", formatTime(attempt.started_ms, zone) + late],
        ["Set off by", TRIGGERS[attempt.trigger]],
        ["Requests", attempt.tries ? tries : "None"],
        ["Occurrence", h("code", attempt.occurrence)],
      ]),
    ),
  );
  return [h(`span.mark.${tone}`, icon(symbol)), details, retry];
}

/** @param {Change} change */
export function changeWords({ action, cause, status, by }) {
  if (action in ACTIONS_TAKEN) return ACTIONS_TAKEN[action] + (by && ` by ${by}`);
  const moves = { submitted: "Started", calendar_changed: "Target corrected" };
  const what = moves[cause] ?? (status === "active" ? "Resumed" : capital(status));
  return `${what}, as ${causeWords(cause)}`;
}

/**
 * @param {Change} change
 * @param {string} zone
 */
function changeItem(change, zone) {
  const next = change.target && ` · next ${formatTime(change.target, zone)}`;
  return [h("span.mark.minor"), pair(changeWords(change), [formatTime(change.time, zone), next])];
}

/**
 * @param {Series} series
 * @param {History} history
 * @param {Offer} offer
 */
export function timeline({ timezone, failures }, { entries }, offer) {
  if (entries.length === 0) return empty("clock", "Nothing has happened yet");
  const failed = new Map(failures.occurrences.map((it) => [it.occurrence, it]));
  const items = entries.toReversed().map(({ attempt, change }) => {
    if (change) return changeItem(change, timezone);
    // Only an occurrence's latest attempt gets the button.
    const occurrence = failed.get(attempt.occurrence);
    failed.delete(attempt.occurrence);
    const label = `Retry the run of ${formatTime(attempt.target_ms, timezone)}`;
    return attemptItem(attempt, timezone, occurrence && offer("retry", { label }, occurrence));
  });
  return shortList("timeline", items, SHOWN);
}

// A series' history, newest first, with the steps that each attempt got through.

/** @import {Attempt, History, Wording} from "./types.js" */
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { formatLocal, formatSpan, readable } from "./time.js";
import { empty, facts, pair, shortList } from "./widgets.js";
import { capital, counted, outcomeTone } from "./words.js";

const SHOWN = 10;
const STEPS = ["due", "claimed", "prepared", "checked", "submitted"];
const TRIGGERS = {
  schedule: "The schedule",
  run: "Run now",
  retry: "A retry",
  auto_retry: "An automatic retry",
  sweep: "The sweep",
  dismiss: "A dismissal",
  skip: "A skip",
};

/** @param {Attempt} attempt */
function steps({ step, outcome, next_target_ms }) {
  // A request that was sent and failed is where the attempt stopped.
  const passed = STEPS.indexOf(step === "submitted" && outcome !== "success" ? "checked" : step);
  const stop = [outcomeTone(outcome), "stopped here"];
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
 * @param {Wording} words
 */
function attemptItem(attempt, words) {
  const tone = outcomeTone(attempt.outcome);
  const late = attempt.lateness_ms >= 1000 ? `, ${formatSpan(attempt.lateness_ms)} late` : "";
  const tries = `${counted(attempt.tries, "try", "tries")} in ${formatSpan(attempt.duration_ms)}`;
  const title = [h("b", words.title), `: ${readable(words.text)}`];
  const details = h(
    "details",
    h("summary", { "data-key": attempt.id }, pair(title, `Due ${formatLocal(words.due)}`)),
    h(
      "div.well.stack",
      !["skip", "dismiss"].includes(attempt.trigger) && steps(attempt),
      facts([
        ["Began", formatLocal(words.time) + late],
        ["Set off by", TRIGGERS[attempt.trigger]],
        ["Requests", attempt.tries ? tries : "None"],
        ["Occurrence", h("code", attempt.occurrence)],
      ]),
    ),
  );
  return [h(`span.mark.${tone}`, icon(tone === "warn" ? "skip" : tone)), details];
}

/** @param {Wording} words */
function changeItem({ title, time, next, resume }) {
  const after = [
    next && ` · next ${formatLocal(next)}`,
    resume && ` · until ${formatLocal(resume)}`,
  ];
  return [h("span.mark.minor"), pair(title, [formatLocal(time), after])];
}

/** @param {History} history */
export function timeline({ entries }) {
  if (entries.length === 0) return empty("clock", "Nothing has happened yet");
  const items = entries
    .toReversed()
    .map(({ attempt, words }) => (attempt ? attemptItem(attempt, words) : changeItem(words)));
  return shortList("timeline", items, SHOWN);
}

// A series' history, newest first, with the steps that each attempt got through.

/** @import {Attempt, History, Series, Wording} from "./types.js" */
/** @import {Offer} from "./series.js" */
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { formatLocal, formatSpan } from "./time.js";
import { empty, facts, pair, shortList } from "./widgets.js";
import { capital, counted, outcomeTone } from "./words.js";

const SHOWN = 10;
const STEPS = ["due", "claimed", "prepared", "checked", "submitted"];
const TRIGGERS = {
  schedule: "The schedule",
  run: "Run now",
  retry: "A retry",
  sweep: "The sweep",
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
 * @param {HTMLElement | false | undefined} retry
 */
function attemptItem(attempt, words, retry) {
  const tone = outcomeTone(attempt.outcome);
  const late = attempt.lateness_ms >= 1000 ? `, ${formatSpan(attempt.lateness_ms)} late` : "";
  const tries = `${counted(attempt.tries, "try", "tries")} in ${formatSpan(attempt.duration_ms)}`;
  const title = [h("b", words.title), `: ${words.text}`];
  const details = h(
    "details",
    h(
      "summary",
      { "data-key": attempt.id },
      pair(title, `Due ${formatLocal(words.due)}`),
    ),
    h(
      "div.well.stack",
      attempt.trigger !== "skip" && steps(attempt),
      facts([
        ["Began", formatLocal(words.time) + late],
        ["Set off by", TRIGGERS[attempt.trigger]],
        ["Requests", attempt.tries ? tries : "None"],
        ["Occurrence", h("code", attempt.occurrence)],
      ]),
    ),
  );
  return [h(`span.mark.${tone}`, icon(tone === "warn" ? "skip" : tone)), details, retry];
}

/** @param {Wording} words */
function changeItem({ title, time, next, resume }) {
  const after = [next && ` · next ${formatLocal(next)}`, resume && ` · until ${formatLocal(resume)}`];
  return [h("span.mark.minor"), pair(title, [formatLocal(time), after])];
}

/**
 * @param {Series} series
 * @param {History} history
 * @param {Offer} offer
 */
export function timeline({ failures }, { entries }, offer) {
  if (entries.length === 0) return empty("clock", "Nothing has happened yet");
  const failed = new Map(failures.occurrences.map((it) => [it.occurrence, it]));
  const items = entries.toReversed().map(({ attempt, words }) => {
    if (!attempt) return changeItem(words);
    // Only an occurrence's latest attempt gets the button.
    const occurrence = failed.get(attempt.occurrence);
    failed.delete(attempt.occurrence);
    const label = `Retry the run of ${formatLocal(words.due)}`;
    return attemptItem(attempt, words, occurrence && offer("retry", { label }, occurrence));
  });
  return shortList("timeline", items, SHOWN);
}

// The dates that the schedule being edited would give, with the surprising ones explained.

/** @import {Preview, Schedule, Site, Target} from "./types.js" */
import { call, isPassing, pathOf } from "./api.js";
import { h, latest, repaint } from "./dom.js";
import { field, input, withLabels } from "./fields.js";
import { encode } from "./json.js";
import { RETRY_MS } from "./loading.js";
import { formatDate, readingOfLocal } from "./time.js";
import { badge, card, errorNotice, notice, skeleton } from "./widgets.js";
import { capital, sentence } from "./words.js";

const FIRST = 5;
const LATER = 3;
/** Enough for a daily schedule to meet both of a year's clock changes. */
const LOOKAHEAD = 400;

const KINDS = [
  {
    name: "Clamped",
    pattern: /clamped/,
    text: "The month lacks that day, so its last day is used. Longer months get the day back.",
  },
  {
    name: "Moved",
    pattern: /moved/,
    text: "The slot falls on a closed day. Only this run moves; later ones keep the rhythm.",
  },
  {
    name: "Clocks",
    pattern: /the clocks/,
    text: "Daylight saving begins or ends. A skipped time runs when the gap ends, a repeated one once.",
  },
];

/**
 * Adds a remark to the first target after each change of the clocks.
 * @param {Target[]} targets
 */
const withClockChanges = (targets) =>
  targets.map((target, i) => {
    const [before, now] = [targets[i - 1] ?? target, target].map(
      (it) => readingOfLocal(it.local).zone,
    );
    if (before === now || /the clocks/.test(target.remark)) return target;
    const remark = [target.remark, `the clocks have gone from ${before} to ${now}`]
      .filter(Boolean)
      .join("; ");
    return { ...target, remark };
  });

/** @param {Target[]} targets */
function targetList(targets) {
  const items = targets.map(({ local, remark }) => {
    const { date, time, zone } = readingOfLocal(local);
    const kinds = KINDS.filter(({ pattern }) => pattern.test(remark));
    return h(
      "li",
      h("b", formatDate(date)),
      h("span.muted", `${time} ${zone}`),
      remark &&
        h(
          "small",
          kinds.map(({ name }) => badge("warn", name)),
          capital(remark),
        ),
    );
  });
  return h("ol.targets", items);
}

/** @param {Preview} preview */
function outlook({ summary, warnings, targets, ends }) {
  const all = withClockChanges(targets);
  const first = all.slice(0, FIRST);
  const later = all
    .slice(FIRST)
    .filter(({ remark }) => remark)
    .slice(0, LATER);
  const kinds = KINDS.filter(({ pattern }) =>
    [...first, ...later].some(({ remark }) => pattern.test(remark)),
  );
  const last = all.length
    ? `It ends with run ${all.length}, on ${formatDate(readingOfLocal(all.at(-1).local).date)}.`
    : "It would end before its first run.";
  return [
    h("p.lead", sentence(summary)),
    warnings.map((warning) => notice("warn", "", h("p", sentence(warning)))),
    targetList(first),
    later.length > 0 && [h("h3", "Later dates to know about"), targetList(later)],
    ends && h("p", last),
    kinds.length > 0 &&
      h(
        "div.well",
        kinds.map(({ name, text }) => h("p", h("small", h("b", `${name}. `), text))),
      ),
  ];
}

/**
 * @param {Schedule} schedule read anew at each update
 * @param {Site | null} site
 * @param {AbortSignal} lifetime
 */
export function livePreview(schedule, site, lifetime) {
  const example = { from: "", anchor: "" };
  const result = h("div.stack", skeleton());
  // These name a form that does not exist, so that they neither block nor start the feed's saving.
  const form = "none";
  const anchor = field("Its anchor field holds", input(example, "anchor", { type: "date", form }));
  const from = field(
    "For an entry submitted now, or at",
    input(example, "from", { type: "datetime-local", form }),
  );
  let asked = "";

  const request = () => ({
    schedule,
    from: example.from,
    anchor: schedule.anchor_field ? example.anchor : "",
    count: LOOKAHEAD,
  });
  const load = latest(async (signal) => {
    try {
      const path = site ? `${pathOf("sites", [site.site])}/preview` : "preview";
      repaint(result, outlook(await call("POST", path, request(), signal)));
    } catch (error) {
      if (signal.aborted) return;
      repaint(result, errorNotice(withLabels(error, element.closest("form"))));
      if (isPassing(error)) load(RETRY_MS);
    }
  }, lifetime);

  function update(delayMs = 250) {
    anchor.hidden = !schedule.anchor_field;
    if (asked !== encode(request())) load(delayMs);
    asked = encode(request());
  }
  update(0);
  const element = h("div.preview", card("Preview", [h("div.fields", from, anchor), result]));
  return { element, update };
}

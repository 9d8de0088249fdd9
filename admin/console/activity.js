// The operator's charts: attempts and lateness so far, and the targets to come.

/** @import {Activity, Overview, Period} from "./types.js" */
import { get } from "./api.js";
import { barChart } from "./charts.js";
import { h } from "./dom.js";
import { segments } from "./fields.js";
import { amendAddress, links, queryString } from "./links.js";
import { live } from "./loading.js";
import { addDays, browserZone, formatDate, formatDay, formatSpan, reading } from "./time.js";
import { card } from "./widgets.js";
import { number } from "./words.js";

const RANGES = [
  ["1", "Hour"],
  ["24", "Day"],
  ["168", "Week"],
];

/**
 * @param {Activity} activity
 * @param {(period: Period) => number[]} valuesOf
 */
function overTime({ periods, step_s, total }, valuesOf) {
  const spansDays = periods.length * step_s > 2 * 86_400;
  const bars = periods.map((period) => {
    const { date, time, zone } = reading(period.start, browserZone);
    const label = `${formatDay(date)}, ${time} ${zone}`;
    return { label, tick: spansDays ? formatDay(date) : time, values: valuesOf(period) };
  });
  return { bars, whole: { label: "", values: valuesOf(total) }, whenEmpty: "No attempts" };
}

/** @param {Activity} activity */
const attemptsChart = (activity) =>
  barChart({
    name: "Attempts over time, by outcome",
    layers: [
      ["submitted", "good"],
      ["skipped", "warn"],
      ["failed", "bad"],
    ],
    format: number,
    ...overTime(activity, (it) => [
      it.success,
      it.skipped_condition + it.skipped_missed + it.skipped_action,
      it.failure,
    ]),
  });

/** The histogram's last bound. The API gives a greater value for anything later. */
const LATENESS_LIMIT_MS = 86_400_000;

/** @param {number} spanMs */
function latenessWords(spanMs) {
  if (spanMs > LATENESS_LIMIT_MS) return `over ${formatSpan(LATENESS_LIMIT_MS)}`;
  return spanMs ? formatSpan(spanMs) : "–";
}

/** @param {Activity} activity */
const latenessChart = (activity) =>
  barChart({
    name: "Lateness over time",
    layers: [
      ["median", "info"],
      ["99th percentile", "faint"],
    ],
    overlaid: true,
    ladder: [0, 10, 1000, 60_000, 3_600_000, LATENESS_LIMIT_MS],
    format: latenessWords,
    ...overTime(activity, (it) => [it.lateness_p50_ms, it.lateness_p99_ms]),
  });

/**
 * @param {import("./types.js").Visit} visit
 * @param {number} everyMs
 */
export function activityCharts({ query, signal }, everyMs) {
  const range = { hours: query.hours };
  const { element, refresh } = live(
    signal,
    (signal) => get("activity", range, signal),
    (activity) =>
      h(
        "div.columns",
        card("Attempts", attemptsChart(activity)),
        card("Lateness", latenessChart(activity), h("small", "Upper bounds")),
      ),
    { everyMs, quiet: true },
  );
  const picker = segments("Period of the charts", range, "hours", RANGES);
  picker.addEventListener("input", () => {
    amendAddress(`#/${queryString(range)}`);
    refresh();
  });
  return { element, picker };
}

/** @param {Overview} overview */
export function loadChart({ load }) {
  const bars = load.map(({ date, targets }) => ({
    label: formatDate(date),
    tick: formatDay(date),
    values: [targets],
    href: links.queue({ due_from: `${date}T00:00:00Z`, due_before: `${addDays(date)}T00:00:00Z` }),
  }));
  const total = load.reduce((sum, day) => sum + day.targets, 0);
  return barChart({
    name: "Series due on each of the coming days",
    layers: [["series due", "info"]],
    bars,
    whole: { label: `in ${load.length} days`, values: [total] },
    format: number,
    whenEmpty: "Nothing is due",
  });
}

// A month of a series' attempts and coming targets, in which any day can be chosen to explain it.

/** @import {Day} from "./types.js" */
import { h, repaint } from "./dom.js";
import { WEEKDAYS, addDays, formatDate, monthName, readable, weekdayOf } from "./time.js";
import { button } from "./widgets.js";
import { capital } from "./words.js";

const TONES = { submitted: "good", failed: "bad", skipped: "warn", coming: "info" };

/**
 * @param {Day[]} days of one month
 * @param {{month: string, date: string}} view what to load and what is chosen; it outlives a refresh
 * @param {() => void} reload
 */
export function calendar(days, view, reload) {
  if (days.length === 0) return null;
  const explanation = h("div.well", { "aria-live": "polite" });
  const first = days[0].date;

  function explain() {
    const chosen = days.find(({ date }) => date === view.date);
    repaint(
      explanation,
      chosen
        ? [h("b", formatDate(chosen.date)), chosen.lines.map((line) => h("p", readable(line)))]
        : h("small", "Choose a day to see what happened, or what will."),
    );
  }

  function day(/** @type {Day} */ { date, mark, today }) {
    const tone = TONES[mark];
    const oninput = () => ((view.date = date), explain());
    return h(
      `label.day.${tone ? `marked.${tone}` : ""}.${today ? "today" : ""}`,
      { style: { gridColumn: weekdayOf(date) + 1 } },
      h("input", {
        type: "radio",
        name: "day",
        checked: date === view.date,
        "aria-label": formatDate(date) + (tone ? `, ${mark}` : ""),
        "data-key": date,
        oninput,
      }),
      h("span", Number(date.slice(8))),
    );
  }

  // It counts from the month last asked for, so that quick clicks add up.
  function page(/** @type {number} */ byDays) {
    view.month = addDays(view.month === "now" ? first : `${view.month}-01`, byDays).slice(0, 7);
    reload();
  }

  explain();
  const month = h(
    "div.month",
    h(
      "header",
      button("", () => page(-1), { kind: "quiet", symbol: "previous", label: "Previous month" }),
      h("b", `${monthName(first)} ${first.slice(0, 4)}`),
      button("", () => page(31), { kind: "quiet", symbol: "next", label: "Next month" }),
    ),
    h(
      "div.days",
      { role: "radiogroup", "aria-label": "Day" },
      WEEKDAYS.map((name) => h("small", name)),
      days.map(day),
    ),
  );
  const key = Object.entries(TONES).map(([mark, tone]) => h(`span.key.${tone}`, capital(mark)));
  return [month, h("div.legend", key), explanation];
}

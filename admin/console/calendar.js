// A month of a series' attempts and coming targets, in which any day can be chosen to explain it.

import { h, repaint } from "./dom.js";
import { WEEKDAYS, addDays, formatDate, monthName, reading, weekdayOf } from "./time.js";
import { button } from "./widgets.js";

const NOTES_SHOWN = 6;
const KEY = [
  ["Submitted", "good"],
  ["Failed", "bad"],
  ["Skipped", "warn"],
  ["Coming", "info"],
];

/**
 * @param {ReturnType<typeof import("./days.js").daysOf>} days
 * @param {string} zone
 * @param {{month: string, date: string}} view what is in view and chosen, which outlives a refresh
 */
export function calendar(days, zone, view) {
  const today = reading(Date.now(), zone).date;
  const month = h("div.month");
  const explanation = h("div.well", { "aria-live": "polite" });
  view.month ||= `${today.slice(0, 7)}-01`;

  function explain() {
    if (!view.date)
      return repaint(explanation, h("small", "Choose a day to see what happened, or what will."));
    const lines = days.explain(view.date).filter(Boolean);
    repaint(
      explanation,
      h("b", formatDate(view.date)),
      lines.slice(0, NOTES_SHOWN).map((line) => h("p", line)),
      lines.length > NOTES_SHOWN && h("small", `And ${lines.length - NOTES_SHOWN} more.`),
    );
  }

  function day(/** @type {string} */ date) {
    const tone = days.toneOf(date);
    const label =
      formatDate(date) + (tone ? `, ${KEY.find((it) => it[1] === tone)[0].toLowerCase()}` : "");
    const oninput = () => ((view.date = date), explain());
    return h(
      `label.day.${tone ? `marked.${tone}` : ""}.${date === today ? "today" : ""}`,
      { style: { gridColumn: weekdayOf(date) + 1 } },
      h("input", {
        type: "radio",
        name: "day",
        checked: date === view.date,
        "aria-label": label,
        "data-key": date,
        oninput,
      }),
      h("span", Number(date.slice(8))),
    );
  }

  function turn(/** @type {number} */ byDays) {
    view.month = `${addDays(view.month, byDays).slice(0, 7)}-01`;
    const dates = Array.from({ length: 31 }, (_, i) => addDays(view.month, i));
    repaint(
      month,
      h(
        "header",
        button("", () => turn(-1), { kind: "quiet", symbol: "previous", label: "Previous month" }),
        h("b", `${monthName(view.month)} ${view.month.slice(0, 4)}`),
        button("", () => turn(31), { kind: "quiet", symbol: "next", label: "Next month" }),
      ),
      h(
        "div.days",
        { role: "radiogroup", "aria-label": "Day" },
        WEEKDAYS.map((name) => h("small", name)),
        dates.filter((date) => date.startsWith(view.month.slice(0, 7))).map(day),
      ),
    );
  }

  turn(0);
  explain();
  const key = KEY.map(([words, tone]) => h(`span.key.${tone}`, words));
  return [month, h("div.legend", key), explanation];
}

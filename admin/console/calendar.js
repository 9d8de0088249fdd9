// A month of a series' attempts and coming targets. Choosing a day explains it, also when nothing
// went out on it.

/** @import {History, Series} from "./types.js" */
import { h, repaint } from "./dom.js";
import { changeWords } from "./history.js";
import {
  WEEKDAYS,
  addDays,
  formatDate,
  monthName,
  reading,
  readingOfLocal,
  weekdayOf,
} from "./time.js";
import { button } from "./widgets.js";
import { OUTCOMES, attemptWords } from "./words.js";

const NOTES_SHOWN = 6;
const KEY = [
  ["Submitted", "good"],
  ["Failed", "bad"],
  ["Skipped", "warn"],
  ["Coming", "info"],
];

/** @typedef {{date: string, tone: string, text: string}} Note */

/**
 * What is known of each day, in the order of time.
 * @param {Series} series
 * @param {History} history
 * @returns {Note[]}
 */
function notesOf({ timezone, next }, { entries }) {
  const attempts = entries.flatMap(({ attempt }) => {
    if (!attempt) return [];
    const { date, time } = reading(attempt.target_ms, timezone);
    const began = reading(attempt.started_ms, timezone).date;
    const { tone, text } = OUTCOMES[attempt.outcome];
    const otherDay = began === date ? "" : ` on ${formatDate(began)}`;
    return { date, tone, text: `Due at ${time}. ${text}${otherDay}: ${attemptWords(attempt)}.` };
  });
  const targets = (next?.targets ?? []).map(({ target, local, remark }) => {
    const { date, time, zone } = readingOfLocal(local);
    const waits = Date.parse(target) < Date.now() ? ", and still waiting" : "";
    return {
      date,
      tone: "info",
      text: `Due at ${time} ${zone}${waits}${remark && ` (${remark})`}.`,
    };
  });
  return [...attempts, ...targets];
}

/**
 * Why a day has neither an attempt nor a target.
 * @param {string} date
 * @param {Series} series
 * @param {History} history
 * @param {Note[]} notes
 */
function whyNothing(date, { timezone, started, feed, next }, history, notes) {
  const dateOf = (/** @type {string | number} */ instant) => reading(instant, timezone).date;
  const timeOf = ({ attempt, change }) => change?.time ?? attempt.started_ms;
  const last = history.entries.findLast(
    (/** @type {any} */ entry) => dateOf(timeOf(entry)) <= date,
  );
  if (!last && date < dateOf(started))
    return `The series only started on ${formatDate(dateOf(started))}.`;
  if (!last && history.truncated) return "That is before the history that is loaded.";

  const status = (last?.change ?? last?.attempt)?.status ?? "active";
  if (status !== "active") {
    const why = last.change ? ` ${changeWords(last.change)}.` : "";
    return `The series is or was ${status} from ${formatDate(dateOf(timeOf(/** @type {any} */ (last))))}.${why}`;
  }
  const later = notes
    .map((note) => note.date)
    .filter((other) => other > date)
    .sort()[0];
  if (!later)
    return next?.ends === false && next.targets.length
      ? "That is beyond the targets that are listed."
      : "No slot falls on this day.";
  const { weekdays } = feed.schedule;
  const weekday = WEEKDAYS[weekdayOf(date)];
  const isClosed = weekdays.length > 0 && !weekdays.includes(weekday.toLowerCase());
  const moved = next?.targets.find(({ remark }) => remark.includes(date));
  if (moved)
    return `This day is closed, so its slot moves to ${formatDate(readingOfLocal(moved.local).date)}.`;
  const cause = isClosed
    ? `The schedule does not run on ${weekday}.`
    : "No target is recorded for this day.";
  return `${cause} The next one after it is on ${formatDate(later)}.`;
}

/**
 * @param {Series} series
 * @param {History} history
 * @param {{month: string, date: string}} view what is in view and chosen, which outlives a refresh
 */
export function calendar(series, history, view) {
  const notes = notesOf(series, history);
  const notesOn = (/** @type {string} */ date) => notes.filter((note) => note.date === date);
  const today = reading(Date.now(), series.timezone).date;
  const month = h("div.month");
  const explanation = h("div.well", { "aria-live": "polite" });
  view.month ||= `${today.slice(0, 7)}-01`;

  function explain() {
    if (!view.date)
      return repaint(explanation, h("small", "Choose a day to see what happened, or what will."));
    const texts = notesOn(view.date).map(({ text }) => text);
    const lines = texts.length ? texts : [whyNothing(view.date, series, history, notes)];
    repaint(
      explanation,
      h("b", formatDate(view.date)),
      lines.slice(0, NOTES_SHOWN).map((line) => h("p", line)),
      lines.length > NOTES_SHOWN && h("small", `And ${lines.length - NOTES_SHOWN} more.`),
    );
  }

  function day(/** @type {string} */ date) {
    const tone = notesOn(date).at(-1)?.tone;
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

  function turn(/** @type {number} */ days) {
    view.month = `${addDays(view.month, days).slice(0, 7)}-01`;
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

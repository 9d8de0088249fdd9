// What a series did or will do on a day of its calendar and, if nothing, why.

/** @import {ClosedList, History, Schedule, Series} from "./types.js" */
import { changeWords } from "./history.js";
import { WEEKDAYS, formatDate, reading, readingOfLocal, weekdayOf } from "./time.js";
import { OUTCOMES, attemptWords } from "./words.js";

/**
 * An attempt, or a coming target. `began` is the date until which it waited.
 * @typedef {{date: string, began: string, tone: string, text: string}} Note
 * An entry of the history, and how it left the series.
 * @typedef {{date: string, status: string, target: string, text: string}} Turn
 */

/**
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
    return {
      date,
      began,
      tone,
      text: `Due at ${time}. ${text}${otherDay}: ${attemptWords(attempt)}.`,
    };
  });
  const today = reading(Date.now(), timezone).date;
  const targets = (next?.targets ?? []).map(({ target, local, remark }) => {
    const { date, time, zone } = readingOfLocal(local);
    const waits = Date.parse(target) < Date.now() ? ", and still waiting" : "";
    const text = `Due at ${time} ${zone}${waits}${remark && ` (${remark})`}.`;
    return { date, began: today, tone: "info", text };
  });
  return [...attempts, ...targets];
}

/**
 * @param {Series} series
 * @param {History} history
 * @returns {Turn[]}
 */
function turnsOf({ timezone }, { entries }) {
  const dateOf = (/** @type {string | number} */ instant) =>
    instant ? reading(instant, timezone).date : "";
  return entries.map(({ attempt, change }) => {
    const date = dateOf(change?.time ?? attempt.started_ms);
    const words = change ? changeWords(change) : OUTCOMES[attempt.outcome].text;
    const target = dateOf(change ? change.target : attempt.next_target_ms);
    return {
      date,
      target,
      status: (change ?? attempt).status,
      text: `${formatDate(date)}: ${words}.`,
    };
  });
}

/**
 * What in the history kept the series from running on a day.
 * @param {string} date
 * @param {Turn[]} turns
 * @param {Note[]} notes
 */
function hindrance(date, turns, notes) {
  const aimed = turns.findLastIndex(({ target }) => target === date);
  const undoing = aimed >= 0 && turns[aimed + 1];
  if (undoing) return ["It was due on this day, but that changed.", undoing.text];

  const idle = turns.findLast((turn) => turn.date < date);
  if (idle && idle.status !== "active") {
    const reopened = turns.find((turn) => turn.date === date && turn.status === "active");
    return [`The series is ${idle.status} as this day begins.`, idle.text, reopened?.text];
  }
  const late = notes.find((note) => note.date < date && date <= note.began);
  if (!late) return null;
  return [
    `The run of ${formatDate(late.date)} was still waiting. Slots that pass meanwhile are not made up.`,
  ];
}

/**
 * Why a day is closed; nothing if it is open.
 * @param {string} date
 * @param {Schedule} schedule
 * @param {ClosedList[]} lists
 */
function closure(date, { weekdays, except }, lists) {
  const weekday = WEEKDAYS[weekdayOf(date)];
  if (weekdays.length > 0 && !weekdays.includes(weekday.toLowerCase()))
    return `${weekday} is a closed weekday.`;
  const covers = (/** @type {string} */ text) => {
    const [first, last = first] = text.split("..").map((end) => end.trim());
    return first <= date && date <= last;
  };
  const names = except.map((name) => name.toLowerCase());
  const list = lists.find((it) => names.includes(it.name.toLowerCase()) && it.dates.some(covers));
  if (list) return `The list “${list.name}” closes this day.`;
  return except.some(covers) ? "This is one of the feed's closed dates." : null;
}

/**
 * Why the schedule has no target on a day.
 * @param {string} date
 * @param {Series} series
 * @param {Note[]} notes
 * @param {string | null} closed
 */
function gap(date, { next }, notes, closed) {
  const moved = next?.targets.find(({ remark }) => remark.includes(date));
  if (moved) return [closed, `Its slot moves to ${formatDate(readingOfLocal(moved.local).date)}.`];
  const [later] = notes
    .map((note) => note.date)
    .filter((other) => other > date)
    .sort();
  if (!later && next?.targets.length && !next.ends)
    return ["That is further ahead than is listed."];
  return [
    closed ?? "The schedule has no target on this day.",
    later && `The next target after it is on ${formatDate(later)}.`,
  ];
}

/**
 * @param {Series} series
 * @param {History} history
 * @param {ClosedList[]} lists the site's
 */
export function daysOf(series, history, lists) {
  const notes = notesOf(series, history);
  const notesOn = (/** @type {string} */ date) => notes.filter((note) => note.date === date);

  /** @param {string} date */
  function explain(date) {
    if (notesOn(date).length > 0) return notesOn(date).map(({ text }) => text);
    const turns = turnsOf(series, history);
    const first = turns[0]?.date ?? reading(series.started, series.timezone).date;
    const closed = closure(date, series.feed.schedule, lists);
    if (date >= first) return hindrance(date, turns, notes) ?? gap(date, series, notes, closed);
    if (history.truncated) return ["That is before the history that is loaded."];
    return [`The series only started on ${formatDate(first)}.`];
  }
  return { explain, toneOf: (/** @type {string} */ date) => notesOn(date).at(-1)?.tone };
}

// Instants and dates for people. A date is YYYY-MM-DD text, which sorts as it should.

/** @typedef {string | number} Instant RFC 3339, or milliseconds */

const DAY_MS = 86_400_000;
export const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
export const browserZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** @type {Map<string, Intl.DateTimeFormat[]>} */
const clocks = new Map();

/**
 * A locale has abbreviations only for the zones of its region, so several locales are tried.
 * @param {string} timeZone
 * @returns {Intl.DateTimeFormat[]}
 */
function clocksOf(timeZone) {
  if (clocks.has(timeZone)) return clocks.get(timeZone);
  const clock = (/** @type {string} */ locale) =>
    new Intl.DateTimeFormat(locale, {
      timeZone,
      year: "numeric",
      month: "2-digit",
      day: "2-digit",
      hour: "2-digit",
      minute: "2-digit",
      second: "2-digit",
      hourCycle: "h23",
      timeZoneName: "short",
    });
  try {
    clocks.set(timeZone, ["en-US", "en-GB", "en-AU", "en-IN"].map(clock));
  } catch {
    // The server knows a zone that this browser does not. Times then say that they are UTC.
    clocks.set(timeZone, clocksOf("UTC"));
  }
  return clocks.get(timeZone);
}

/**
 * What the clocks of a zone read at an instant.
 * @param {Instant} instant
 * @param {string} zone
 */
export function reading(instant, zone) {
  let it;
  for (const clock of clocksOf(zone)) {
    const parts = clock.formatToParts(new Date(instant));
    it = Object.fromEntries(parts.map(({ type, value }) => [type, value]));
    if (!/\d/.test(it.timeZoneName)) break;
  }
  return {
    date: `${it.year}-${it.month}-${it.day}`,
    time: `${it.hour}:${it.minute}:${it.second}`.replace(/:00$/, ""),
    zone: it.timeZoneName,
  };
}

/** @param {string} local the API's "Sun 2027-02-28 09:00 EST" */
export function readingOfLocal(local) {
  // For a zone that it no longer knows, the API gives RFC 3339.
  if (!local.includes(" ")) return reading(local, "UTC");
  const [, date, time, zone] = local.split(" ");
  return { date, time, zone };
}

/** @param {string} date */
export const weekdayOf = (date) => (new Date(date).getUTCDay() + 6) % 7;

/** @param {string} date */
export const addDays = (date, days = 1) =>
  new Date(Date.parse(date) + days * DAY_MS).toISOString().slice(0, 10);

/** @param {string} date */
export const monthName = (date) =>
  new Date(date).toLocaleDateString("en", { month: "long", timeZone: "UTC" });

/** @param {string} date */
export const formatDay = (date) => `${Number(date.slice(8))} ${monthName(date).slice(0, 3)}`;

/** @param {string} date */
export const formatDate = (date) =>
  `${WEEKDAYS[weekdayOf(date)]} ${formatDay(date)} ${date.slice(0, 4)}`;

/** @param {{date: string, time: string, zone: string}} reading */
const formatReading = ({ date, time, zone }) => `${formatDate(date)}, ${time} ${zone}`;

/** @param {Instant} instant */
export const formatTime = (instant, zone = browserZone) => formatReading(reading(instant, zone));

/** @param {string} local */
export const formatLocal = (local) => formatReading(readingOfLocal(local));

/** @param {string} local */
export const formatLocalDate = (local) => formatDate(readingOfLocal(local).date);

/**
 * Gives the times in the API's sentences the form that the console's own have.
 * @param {string} text
 */
export const readable = (text) =>
  text.replace(/\b[A-Z][a-z]{2} \d{4}-\d\d-\d\d [\d:]+ [\w+-]+/g, formatLocal);

/** @type {[string, number][]} */
const UNITS = [
  ["day", DAY_MS],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
];

/** @param {number} spanMs */
export function formatSpan(spanMs) {
  const [unit, size] = UNITS.find(([, size]) => spanMs >= size) ?? ["millisecond", 1];
  return (spanMs / size).toLocaleString("en", { style: "unit", unit, maximumFractionDigits: 1 });
}

const relative = new Intl.RelativeTimeFormat("en");

/** @param {Instant} instant */
export function fromNow(instant) {
  const spanMs = new Date(instant).getTime() - Date.now();
  const [unit, size] = UNITS.find(([, size]) => Math.abs(spanMs) >= size) ?? [];
  if (!unit) return "just now";
  return relative.format(Math.round(spanMs / size), /** @type {any} */ (unit));
}

// The feed editor's controls for when a series runs, and when it ends.

/** @import {Feed, Schedule, Site} from "./types.js" */
import { h, repaint } from "./dom.js";
import { checkbox, dateInput, datesBox, field, group, input, select, zoneField } from "./fields.js";
import { WEEKDAYS } from "./time.js";
import { card } from "./widgets.js";
import { capital } from "./words.js";

const UNITS = ["minute", "hour", "day", "week", "month", "year"].map((it) => [
  it,
  `${capital(it)}s`,
]);
const DAY_IDS = WEEKDAYS.map((name) => name.toLowerCase());
const DAYS_OF_PERIOD = [
  ["", "The anchor's day"],
  ["last day", "The last day"],
  ...Array.from({ length: 31 }, (_, i) => [`${i + 1}`, `Day ${i + 1}`]),
  ...["1st", "2nd", "3rd", "4th", "last"].flatMap((nth) =>
    WEEKDAYS.map((name) => [`${nth} ${name.toLowerCase()}`, `The ${nth} ${name}`]),
  ),
];

const ANSWERS = {
  interval: "The interval",
  every: "Only the number",
  unit: "Only the unit",
  on: "The days",
  weekdays: "The open weekdays",
  at: "The time",
  timezone: "The zone",
  end_date: "The last date",
  rrule: "An RRULE",
};

/** @param {Schedule} schedule */
function intervalFields(schedule) {
  const unit = select(schedule, "unit", UNITS);
  const isListed = DAYS_OF_PERIOD.some(([value]) => value === (schedule.on ?? ""));
  const day = select({ on: isListed ? schedule.on : "" }, "on", DAYS_OF_PERIOD, { name: "day" });
  const days = input(schedule, "on", { value: isListed ? "" : schedule.on });
  const takesDay = () => ["month", "year"].includes(schedule.unit);
  const enable = () => {
    day.disabled = !takesDay();
    days.disabled = !takesDay() && schedule.unit !== "week";
  };
  day.addEventListener("input", () => ([schedule.on, days.value] = [day.value, ""]));
  days.addEventListener("input", () => (day.value = ""));
  unit.addEventListener("input", () => {
    if (day.disabled || !takesDay()) schedule.on = day.value = days.value = "";
    enable();
  });
  enable();
  return [
    field("Every", input(schedule, "every", { type: "number", min: 1, max: 1000, required: true })),
    field("Unit", unit),
    field("Day of the month", day, "For months and years."),
    field("Or these days", days, "Such as 1,15 or -3; for weeks, mon,thu."),
  ];
}

/**
 * @param {Schedule} schedule
 * @param {string} notation "rrule", "cron", or "" for an interval
 */
function notationFields(schedule, notation) {
  const at = input(schedule, "at", { placeholder: "HH:MM" });
  const time = field("Time of day", at, "Several go with commas. Empty: the submission's time.");
  if (!notation) return [intervalFields(schedule), time];
  const placeholder = notation === "cron" ? "0 9 * * mon" : "FREQ=MONTHLY;BYDAY=2TU";
  const rule = input(schedule, notation, { placeholder, required: true });
  return notation === "cron" ? field("Cron line", rule) : [field("Rule", rule), time];
}

/**
 * @param {Schedule} schedule
 * @param {Site | null} site
 */
function rhythmCard(schedule, site) {
  const chosen = { notation: ["rrule", "cron"].find((it) => schedule[it]) ?? "" };
  const notation = select(chosen, "notation", [
    ["", "An interval"],
    ["rrule", "An RRULE"],
    ["cron", "A cron line"],
  ]);
  const fields = h("div.fields", notationFields(schedule, chosen.notation));
  notation.addEventListener("input", () => {
    const interval = chosen.notation ? [0, "unspecified"] : [1, "month"];
    [schedule.every, schedule.unit] = /** @type {[number, string]} */ (interval);
    schedule.on = schedule.rrule = schedule.cron = "";
    if (chosen.notation === "cron") schedule.at = "";
    repaint(fields, notationFields(schedule, chosen.notation));
  });
  const first = select(schedule, "first", [
    ["interval", "One interval after the anchor"],
    ["next", "At the next match"],
  ]);
  return card("Rhythm", [
    h("div.fields", field("Written as", notation)),
    fields,
    h(
      "div.fields",
      zoneField(schedule, site?.timezone ? `The site's: ${site.timezone}` : "Europe/Dublin"),
      field(
        "Anchor date from field",
        input(schedule, "anchor_field"),
        "Empty: the submission's date.",
      ),
      field("First run", first, "A rule always takes the next match."),
      field("Starts after", input(schedule, "starts_after"), "Such as 14 days."),
      field("Spread over", input(schedule, "spread"), "Such as 30m: each series gets an offset."),
      field(
        "Remind before each run",
        input(schedule, "remind"),
        "Such as 3 days: a notification goes out.",
      ),
    ),
  ]);
}

/** @param {Schedule} schedule */
function answersCard(schedule) {
  const names = { ...schedule.from_fields };
  const oninput = () => {
    schedule.from_fields = Object.values(names).some(Boolean) ? names : undefined;
  };
  const fields = Object.entries(ANSWERS).map(([part, label]) =>
    field(label, input(names, part, { name: `from_fields.${part}` })),
  );
  return card("Chosen on the form", [
    h("p.muted", "Name the field that holds each part. A blank answer leaves the feed's value."),
    h("div.fields", { oninput }, fields),
  ]);
}

/** @param {Schedule} schedule */
function weekdayPicker(schedule) {
  const open = new Set(schedule.weekdays?.length ? schedule.weekdays : DAY_IDS);
  const days = DAY_IDS.map((id, i) => {
    const write = (/** @type {boolean} */ checked) => {
      // The API reads an empty list as all seven days, so the last ticked day cannot be unticked.
      if (checked) open.add(id);
      else if (open.size > 1) open.delete(id);
      days[i].querySelector("input").checked = open.has(id);
      schedule.weekdays = open.size === DAY_IDS.length ? [] : DAY_IDS.filter((it) => open.has(it));
    };
    return checkbox(WEEKDAYS[i], open.has(id), write, "chip");
  });
  return group("Open weekdays", h("div.row.close", days));
}

/**
 * The site's lists are ticked, and all else in `except` is typed.
 * @param {Schedule} schedule
 * @param {Site | null} site
 */
function closedDates(schedule, site) {
  const names = (site?.closed_lists ?? []).map(({ name }) => name);
  const listNamed = (/** @type {string} */ text) =>
    names.find((name) => name.toLowerCase() === text.toLowerCase());
  const lists = new Set((schedule.except ?? []).map(listNamed).filter(Boolean));
  let dates = (schedule.except ?? []).filter((text) => !listNamed(text));
  const write = () => (schedule.except = [...dates, ...lists]);

  const box = datesBox(dates, (typed) => ((dates = typed), write()));
  const ticks = names.map((name) =>
    checkbox(
      name,
      lists.has(name),
      (checked) => (lists[checked ? "add" : "delete"](name), write()),
    ),
  );
  return [
    field("Closed dates", box, "A date or a range on each line; 12-25 is every year."),
    group(
      "The site's lists",
      ticks.length ? ticks : h("small", "It has none. Add one under Sites."),
    ),
  ];
}

/**
 * @param {Schedule} schedule
 * @param {Site | null} site
 */
function closedCard(schedule, site) {
  const roll = select(schedule, "roll", [
    ["forward", "Moves to the next open day"],
    ["back", "Moves back to the one before"],
    ["modified", "Moves forward, or back at a month's end"],
  ]);
  return card("Closed days", [
    weekdayPicker(schedule),
    h(
      "div.fields",
      closedDates(schedule, site),
      field("A slot on a closed day", roll, "Slots of hours and minutes are dropped."),
    ),
  ]);
}

/** @param {Feed} feed */
function endCard(feed) {
  const { schedule } = feed;
  const limit = {
    type: "number",
    min: 1,
    placeholder: "No limit",
    value: schedule.max_successes || "",
  };
  const missed = select(schedule, "missed", [
    ["run_one", "Make up one missed run"],
    ["skip", "Skip missed runs"],
  ]);
  const threshold = input(feed, "failure_threshold", { type: "number", min: 0, placeholder: "3" });
  return card(
    "End and trouble",
    h(
      "div.fields",
      field("End after successes", input(schedule, "max_successes", limit)),
      field("Or read that number from field", input(schedule, "max_successes_field")),
      field("End date", dateInput(schedule, "end_date"), "The last day that may run."),
      field("After downtime", missed),
      field("Stop after failures in a row", threshold, "0 never stops."),
    ),
  );
}

/**
 * @param {Feed} feed
 * @param {Site | null} site
 */
export const scheduleCards = (feed, site) => [
  rhythmCard(feed.schedule, site),
  closedCard(feed.schedule, site),
  endCard(feed),
  answersCard(feed.schedule),
];

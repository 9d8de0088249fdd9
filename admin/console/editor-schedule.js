// The feed editor's controls for when a series runs, and when it ends.

/** @import {Feed, Schedule, Site} from "./types.js" */
import { h } from "./dom.js";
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

/**
 * @param {Schedule} schedule
 * @param {Site | null} site
 */
function rhythmCard(schedule, site) {
  const unit = select(schedule, "unit", UNITS);
  const on = select(schedule, "on", DAYS_OF_PERIOD);
  const takesDay = () => ["month", "year"].includes(schedule.unit);
  on.disabled = !takesDay();
  unit.addEventListener("input", () => {
    on.disabled = !takesDay();
    if (on.disabled) schedule.on = on.value = "";
  });
  return card(
    "Rhythm",
    h(
      "div.fields",
      field(
        "Every",
        input(schedule, "every", { type: "number", min: 1, max: 1000, required: true }),
      ),
      field("Unit", unit),
      field("Day of the month", on, "For months and years."),
      field(
        "Time of day",
        input(schedule, "at", { placeholder: "HH:MM" }),
        "Empty: the submission's time.",
      ),
      zoneField(schedule, site?.timezone ? `The site's: ${site.timezone}` : "Europe/Dublin"),
      field(
        "Anchor date from field",
        input(schedule, "anchor_field"),
        "Empty: the submission's date.",
      ),
    ),
  );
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
    field("Closed dates", box, "A date or a range on each line."),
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
];

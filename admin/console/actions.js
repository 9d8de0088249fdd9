// The actions on series: what each is called, does and asks for. The API says which ones fit.

/** @import {Child} from "./dom.js" */
import { h } from "./dom.js";
import { checkbox, field, input, select, zoneField } from "./fields.js";

/**
 * @typedef {object} Action
 * @property {string} name on the button that opens it
 * @property {string} verb on the button that confirms it
 * @property {string} symbol
 * @property {string} text
 * @property {string} done as in "3 series paused"
 * @property {boolean} [danger]
 * @property {boolean} [submits] it makes a child
 * @property {boolean} [ofTarget] it acts on the next target, which must still be the one shown
 * @property {boolean} [ofUnsent] it acts on unsent runs
 * @property {(request: Record<string, any>, zoneHint: string) => Child} [options]
 */

/**
 * @param {string} label
 * @param {object} request
 * @param {string} hint
 */
const when = (label, request, hint, required = false) =>
  field(label, input(request, "when", { type: "datetime-local", required }), hint);

/**
 * Only what is filled in is sent, and so only that changes.
 * @param {Record<string, any>} request
 */
function scheduleOptions(request) {
  const typed = {};
  const oninput = () => {
    request.schedule = Object.fromEntries(Object.entries(typed).filter(([, value]) => value));
  };
  oninput();
  const units = ["minute", "hour", "day", "week", "month", "year"].map((it) => [it, `${it}s`]);
  return h(
    "div.fields",
    { oninput },
    field("Every", input(typed, "every", { type: "number", min: 1, max: 1000 })),
    field("Unit", select(typed, "unit", [["", "As it is"], ...units])),
    field("Days", input(typed, "on"), "Such as 1,15 or mon,thu."),
    field("Time of day", input(typed, "at", { placeholder: "HH:MM" })),
    field("Or an RRULE", input(typed, "rrule")),
    field("Or a cron line", input(typed, "cron")),
    zoneField(typed, "As it is"),
    field("End date", input(typed, "end_date", { type: "date" })),
    field("End after successes", input(typed, "max_successes", { type: "number", min: 1 })),
  );
}

/** @type {Record<string, Action>} */
export const ACTIONS = {
  run: {
    name: "Run now",
    verb: "Submit now",
    symbol: "run",
    text: "Submits the next slot now, whatever the run condition says, and uses that slot up.",
    done: "asked to run",
    submits: true,
    ofTarget: true,
    options: (request) =>
      checkbox("Restart the rhythm from now", false, (checked) => (request.reanchor = checked)),
  },
  retry: {
    name: "Retry",
    verb: "Submit again",
    symbol: "retry",
    text: "Submits an unsent run again, under the same id. The schedule stays as it is.",
    done: "asked to retry",
    submits: true,
    ofUnsent: true,
  },
  dismiss: {
    name: "Dismiss",
    verb: "Dismiss",
    symbol: "cancel",
    text: "Settles an unsent run without submitting it. It cannot be retried afterwards.",
    done: "had unsent runs dismissed",
    danger: true,
    ofUnsent: true,
    options: (request) =>
      request.occurrence &&
      field(
        "It was made after all, as entry",
        input(request, "child"),
        "Empty gives the run up. With an entry's id it counts as a success.",
      ),
  },
  resume: {
    name: "Resume",
    verb: "Resume",
    symbol: "run",
    text: "Goes on at the next future slot. The slots in between are not made up.",
    done: "resumed",
  },
  skip: {
    name: "Skip",
    verb: "Skip the slot",
    symbol: "skip",
    text: "Uses up the next slot without submitting anything.",
    done: "skipped a slot",
    ofTarget: true,
    options: (request) =>
      field("Or the run on", input(request, "when", { type: "date" }), "Empty: the next one."),
  },
  move: {
    name: "Move",
    verb: "Move",
    symbol: "move",
    text: "Sets the next target. Later slots are counted from it.",
    done: "moved",
    ofTarget: true,
    options: (request, zoneHint) => [
      when("New target", request, zoneHint, true),
      checkbox("Only this run; keep the rhythm", false, (checked) => (request.once = checked)),
    ],
  },
  reschedule: {
    name: "Reschedule",
    verb: "Change the schedule",
    symbol: "move",
    text: "Changes what is filled in, which Apply feed then leaves. Anchor date and counts stay.",
    done: "rescheduled",
    options: scheduleOptions,
  },
  pause: {
    name: "Pause",
    verb: "Pause",
    symbol: "pause",
    text: "Submits nothing until it is resumed. The slots in between are not made up.",
    done: "paused",
    options: (request, zoneHint) => when("Resume by itself at", request, `Optional. ${zoneHint}`),
  },
  apply: {
    name: "Apply feed",
    verb: "Apply",
    symbol: "apply",
    text: "Takes the feed's schedule, end and missed-run policy. Anchor date and counts stay.",
    done: "updated from the feed",
    options: (request) =>
      checkbox(
        "Also its conditions, overrides and other settings",
        false,
        (checked) => (request.settings = checked),
      ),
  },
  start: {
    name: "Start again",
    verb: "Start",
    symbol: "run",
    text: "Starts afresh from the feed as it is saved now. Nothing is submitted for the past.",
    done: "started",
    options: (request, zoneHint) => [
      when("Count slots from", request, `Empty means now. ${zoneHint}`),
      field("Next run", input(request, "next_run", { type: "date" }), "Empty: the next slot."),
      field("Successes so far", input(request, "successes", { type: "number", min: 0 })),
    ],
  },
  cancel: {
    name: "Cancel series",
    verb: "Cancel series",
    symbol: "cancel",
    text: "Ends the series. The children that it has made stay.",
    done: "canceled",
    danger: true,
  },
};

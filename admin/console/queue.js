// The queue: series in the order in which they are due, with filters and bulk actions.

/** @import {Series, Visit} from "./types.js" */
import { h } from "./dom.js";
import { checkbox, field, input, segments } from "./fields.js";
import { icon } from "./icons.js";
import { links } from "./links.js";
import { filterForm, paged } from "./loading.js";
import { newSelection } from "./selection.js";
import { session } from "./session.js";
import { formatLocal, fromNow } from "./time.js";
import { empty, pageHead, pair, seriesLink, statusBadge, table } from "./widgets.js";
import { STATUS_TONES, capital, counted } from "./words.js";

const STATUSES = [["", "All"], ...Object.keys(STATUS_TONES).map((it) => [it, capital(it)])];
const FURTHER_FILTERS = ["site", "form", "feed", "parent", "due_from", "due_before"];

/**
 * A control for an instant, which it shows in UTC.
 * @param {Record<string, any>} filters
 * @param {string} key
 */
function instantInput(filters, key) {
  const model = { text: filters[key]?.slice(0, 16) };
  const control = input(model, "text", { type: "datetime-local" });
  control.addEventListener("input", () => (filters[key] = model.text && `${model.text}:00Z`));
  return control;
}

/** @param {Record<string, any>} filters */
function filterControls(filters) {
  const placeholder = "Search by label, entry id or name";
  const search = input(filters, "search", { type: "search", placeholder, "aria-label": "Search" });
  const further = h(
    "div.fields.compact",
    session.isOperator && field("Site", input(filters, "site")),
    field("Form", input(filters, "form")),
    field("Feed", input(filters, "feed")),
    field("Parent entry", input(filters, "parent")),
    field("Due from (UTC)", instantInput(filters, "due_from")),
    field("Due before (UTC)", instantInput(filters, "due_before")),
  );
  const open = FURTHER_FILTERS.some((key) => filters[key]);
  return [
    h(
      "div.row",
      h("div.search", icon("search"), search),
      segments("Status", filters, "status", STATUSES),
      checkbox("Open issue", filters.open_issue, (checked) => (filters.open_issue = checked)),
      checkbox("Unsent runs", filters.unsent, (checked) => (filters.unsent = checked)),
    ),
    h("details", { open }, h("summary", "More filters"), further),
  ];
}

/** @param {Series} series */
const statusCell = ({ status, issue_text, unsent }) =>
  pair(statusBadge(status), [
    issue_text && h("div.toned.bad", capital(issue_text)),
    unsent > 0 && h("div.toned.warn", counted(unsent, "unsent run")),
  ]);

/** @param {Series} series */
function targetCell({ target, target_local, cause_text, resume, resume_local }) {
  if (resume)
    return pair(`Paused until ${formatLocal(resume_local)}`, `Resumes ${fromNow(resume)}`);
  if (!target) return h("small", capital(cause_text));
  const overdue = Date.parse(target) < Date.now();
  const distance = overdue ? h("span.toned.warn", `Due ${fromNow(target)}`) : fromNow(target);
  return pair(h("span.unbroken", formatLocal(target_local)), distance);
}

/** @type {{head: string, kind?: string, cell: (series: Series) => Node}[]} */
const COLUMNS = [
  { head: "Series", kind: "wide", cell: (it) => pair(seriesLink(it), it.series) },
  { head: "Status", cell: statusCell },
  { head: "Next target", cell: targetCell },
  {
    head: "Schedule",
    kind: "wide.lesser",
    cell: ({ schedule, progress }) =>
      pair(
        h("span.clip", { title: schedule }, capital(schedule.split(";")[0])),
        `Submitted: ${progress}`,
      ),
  },
];

/** @param {Record<string, any>} filters */
function nothing(filters) {
  if (!Object.values(filters).some(Boolean))
    return empty(
      "queue",
      "No series yet",
      h("p", "One starts when a form with a feed gets an entry."),
    );
  const hint = h(
    "p",
    "An entry that started no series may be among the overview's rejected events.",
  );
  return empty(
    "search",
    "No series matches",
    hint,
    h("a.button", { href: links.queue() }, "Clear filters"),
  );
}

/** @param {Visit} visit */
export function queuePage(visit) {
  const { query, memory } = visit;
  /** @type {Record<string, any>} */
  const filters = {
    search: query.search,
    status: query.status,
    open_issue: query.open_issue === "true",
    unsent: query.unsent === "true",
  };
  for (const key of FURTHER_FILTERS) filters[key] = query[key];

  const restart = (delayMs = 0) => {
    selection.clear();
    list.reload(delayMs);
  };
  const selection = newSelection(filters, memory, () => (selection.clear(), list.refresh()));
  const render = (/** @type {Series[]} */ series, /** @type {boolean} */ more) => {
    if (series.length === 0) return nothing(filters);
    return table(series, session.mayWrite ? [selection.column(series, more), ...COLUMNS] : COLUMNS);
  };
  const list = paged(visit, "series", filters, render);
  return [
    pageHead("Queue", {
      below: "Series in the order in which they are due, each in its own time zone.",
    }),
    filterForm(filters, links.queue, restart, filterControls(filters)),
    list.element,
    selection.bar,
  ];
}

// The report: a site's runs between two dates, from the ledger.

/** @import {Visit} from "./types.js" */
import { get } from "./api.js";
import { h, repaint } from "./dom.js";
import { dateInput, field, input, select } from "./fields.js";
import { links } from "./links.js";
import { filterForm, paged } from "./loading.js";
import { session } from "./session.js";
import { formatDate } from "./time.js";
import { badge, button, empty, notice, pageHead, pair, table, toast } from "./widgets.js";
import { number, outcomeTone, sentence } from "./words.js";

/**
 * @typedef {{series: string, target_local: string, outcome: string, child_entry: string,
 *   reason: string, in_doubt: boolean}} Run
 * @typedef {{from: string, to: string, timezone: string, warnings: string[],
 *   totals: {outcome: string, runs: number}[]}} RunPage
 */

const DOWNLOAD_TIMEOUT_MS = 120_000;
const OUTCOMES = {
  success: "Submitted",
  failure: "Failed",
  skipped_condition: "Skipped by its condition",
  skipped_missed: "Skipped after downtime",
  skipped_action: "Skipped or dismissed",
};

/** @param {Run[]} runs */
const runsTable = (runs) =>
  table(runs, [
    { head: "Due", kind: "tight", cell: (run) => run.target_local },
    {
      head: "Series",
      kind: "wide",
      cell: (run) => h("a.name", { href: links.series(run.series) }, run.series),
    },
    {
      head: "Outcome",
      kind: "tight",
      cell: (run) => pair(badge(outcomeTone(run.outcome), OUTCOMES[run.outcome]), run.reason),
    },
    { head: "Child", cell: (run) => (run.in_doubt ? "May exist" : run.child_entry) },
  ]);

/** @param {RunPage} page the first */
const summary = ({ from, to, timezone, totals, warnings }) => [
  warnings.map((warning) => notice("warn", "Runs may be missing", h("p", sentence(warning)))),
  h(
    "div.row",
    h("span.muted", `${formatDate(from)} to ${formatDate(to)}, in ${timezone}`),
    totals.map(({ outcome, runs }) =>
      badge(outcomeTone(outcome), `${OUTCOMES[outcome]}: ${number(runs)}`),
    ),
  ),
];

/** @param {{site?: string}} filters */
async function download(filters) {
  try {
    const text = await get("report", { ...filters, format: "csv" }, null, DOWNLOAD_TIMEOUT_MS);
    // Without a byte order mark, Excel misreads every letter outside ASCII.
    const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
    h("a", { href, download: `runs-${session.me.site || filters.site}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_TIMEOUT_MS);
  } catch (error) {
    toast(sentence(error.message), "bad");
  }
}

/** @param {Visit} visit */
export function runsPage(visit) {
  const { site, from, to, outcome } = visit.query;
  const filters = { site, from, to, outcome };
  const head = h("div.stack");
  const body = h("div");
  let list = null;

  function show(delayMs = 0) {
    repaint(head);
    if (session.isOperator && !filters.site?.trim())
      return repaint(body, empty("site", "Name a site", h("p", "A report is of one site.")));
    list?.reload(delayMs);
    list ??= paged(
      visit,
      "runs",
      filters,
      (runs) => (runs.length ? runsTable(runs) : empty("search", "No run matches")),
      { path: "report", onFirstPage: (page) => repaint(head, summary(page)) },
    );
    repaint(body, list.element);
  }
  show();

  const controls = h(
    "div.fields.compact",
    session.isOperator && field("Site", input(filters, "site", { type: "search" })),
    field("From", dateInput(filters, "from")),
    field("To", dateInput(filters, "to")),
    field("Outcome", select(filters, "outcome", [["", "Any"], ...Object.entries(OUTCOMES)])),
  );
  const tools = button("Download CSV", () => download(filters), { symbol: "apply" });
  return [
    pageHead("Report", { below: "Each run that was due, and how it ended.", tools }),
    filterForm(filters, links.report, show, controls),
    head,
    body,
  ];
}

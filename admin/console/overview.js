// The first page: is everything running, and what needs a person?

/** @import {Overview, Rejection, Series, Visit} from "./types.js" */
/** @import {Child} from "./dom.js" */
import { activityCharts, loadChart } from "./activity.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { links } from "./links.js";
import { live } from "./loading.js";
import { session } from "./session.js";
import { holdButton, siteState } from "./sites.js";
import { fromNow } from "./time.js";
import {
  ago,
  badge,
  card,
  empty,
  notice,
  pageHead,
  pair,
  seriesLink,
  shortList,
} from "./widgets.js";
import { capital, counted, number, sentence } from "./words.js";

const REFRESH_MS = 5000;
const SHOWN = 5;

/**
 * @param {string} title
 * @param {string} value
 * @param {Child} note
 * @param {{tone?: string, href?: string}} more
 */
const tile = (title, value, note, { tone = "", href } = {}) =>
  h(`a.card.tile.${tone}`, { href }, h("span", title), h("strong", value), h("small", note));

/** @param {Overview} overview */
function tiles({ healthy, heartbeat, counts, backlog, oldest_due, in_flight }) {
  const pass = heartbeat ? `Last pass ${fromNow(heartbeat)}` : "No worker has run yet";
  const others = `${number(counts.paused)} paused, ${number(counts.stopped)} stopped`;
  const line = backlog
    ? `The oldest since ${fromNow(oldest_due)}`
    : `${number(in_flight)} in flight`;
  const issues = counts.open_issues;
  return h(
    "div.tiles",
    tile("Workers", healthy ? "Healthy" : "Unhealthy", pass, { tone: healthy ? "good" : "bad" }),
    tile("Active series", number(counts.active), others, {
      href: links.queue({ status: "active" }),
    }),
    tile("Due now", number(backlog), line, {
      href: links.queue({ due_before: new Date().toISOString() }),
    }),
    tile(
      "Open issues",
      number(issues),
      issues ? "Failed, and not mended since" : "Nothing to mend",
      {
        tone: issues ? "bad" : "",
        href: links.queue({ open_issue: true }),
      },
    ),
  );
}

/**
 * @param {Child[]} rows
 * @param {string} key
 */
const list = (rows, key) => shortList("rows", rows, SHOWN, key);

/**
 * @param {Series[]} issues a first page, which may be short
 * @param {number} total
 */
function issuesCard(issues, total) {
  const rows = issues.map((series) => [
    pair(seriesLink(series), capital(series.issue_text)),
    h("small", ago(series.issue.opened)),
  ]);
  const all = total > 0 && h("a", { href: links.queue({ open_issue: true }) }, "See all");
  return card("Open issues", total ? list(rows, "issues") : empty("good", "No open issues"), all);
}

/**
 * @param {Overview} overview
 * @param {() => void} refresh
 */
function heldCard({ held }, refresh) {
  const rows = held.map((site) => [
    pair(h("a.name", { href: links.queue({ site: site.site }) }, site.site), siteState(site).text),
    holdButton(site, refresh),
  ]);
  const content = rows.length ? list(rows, "held") : empty("good", "No site is held or down");
  return card("Held sites", content, h("a", { href: links.sites() }, "All sites"));
}

/** @param {Rejection[]} rejections */
function rejectionsCard(rejections) {
  const rows = rejections.map(({ cause, code, site, form, event, time }) => {
    const source = [site, form && `form ${form}`, event && `event ${event}`, code];
    return [pair(capital(cause), source.filter(Boolean).join(" · ")), h("small", ago(time))];
  });
  const content = rows.length ? list(rows, "rejected") : empty("good", "No event was rejected");
  return card("Rejected events", content);
}

/**
 * @param {Overview} overview
 * @param {HTMLElement} lag
 */
function workersCard({ workers }, lag) {
  const rows = workers.map(({ worker, last_pass, healthy }) => [
    pair(worker, ["Last pass ", ago(last_pass)]),
    healthy ? badge("good", "Healthy") : badge("bad", "Silent"),
  ]);
  const none = empty(
    "clock",
    "No worker has run",
    h("p", "Start one with ", h("code", "rondo run")),
  );
  return card("Workers", rows.length ? list(rows, "workers") : none, lag);
}

/** Asking Kafka can be slow, so this does not hold up the page. */
function lagNote(/** @type {AbortSignal} */ signal) {
  const load = (/** @type {AbortSignal} */ signal) => get("lag", {}, signal);
  const render = ({ events, problem }) =>
    h("small", problem ? sentence(problem) : `${counted(events, "event")} waiting in Kafka`);
  return h("div.aside", live(signal, load, render, 3 * REFRESH_MS).element);
}

/** @param {Overview} overview */
function notices({ healthy, problems, sites }) {
  const lines = problems.map((problem) => h("p", sentence(problem)));
  const first = h(
    "p",
    "Save a ",
    h("a", { href: links.feeds() }, "feed"),
    " to repeat a form's entries.",
  );
  return [
    lines.length > 0 && notice(healthy ? "warn" : "bad", "", lines),
    sites === 0 && notice("info", "Nothing repeats yet", first),
  ];
}

/** @param {Visit} visit */
export function overviewPage(visit) {
  const charts = session.isOperator && activityCharts(visit, REFRESH_MS);
  const lag = session.isOperator && lagNote(visit.signal);
  const load = (/** @type {AbortSignal} */ signal) =>
    Promise.all([get("overview", {}, signal), get("issues", { limit: SHOWN }, signal)]);
  const render = ([overview, issues]) => [
    notices(overview),
    tiles(overview),
    charts && charts.element,
    h(
      "div.columns",
      issuesCard(issues.series, overview.counts.open_issues),
      charts && card("Coming load", loadChart(overview), h("small", "Next targets, by UTC day")),
      heldCard(overview, refresh),
      rejectionsCard(overview.rejections),
      lag && workersCard(overview, lag),
    ),
  ];
  const { element, refresh } = live(visit.signal, load, render, REFRESH_MS);
  const below = session.isOperator ? "All sites" : session.me.site;
  return [pageHead("Overview", { below, tools: charts && charts.picker }), element];
}

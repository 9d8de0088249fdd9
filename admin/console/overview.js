// The first page: is everything running, and what needs a person?

/** @import {Overview, Rejection, Series, Visit} from "./types.js" */
/** @import {Child} from "./dom.js" */
import { activityCharts, loadChart } from "./activity.js";
import { get } from "./api.js";
import { h, repaint } from "./dom.js";
import { links } from "./links.js";
import { live } from "./loading.js";
import { session } from "./session.js";
import { holdButton, siteState } from "./sites.js";
import { fromNow, readable } from "./time.js";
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

const REFRESH_MS = 3000;
const SHOWN = 5;

/**
 * @param {string} title
 * @param {string} value
 * @param {Child} note
 * @param {{tone?: string, href?: string}} more
 */
const tile = (title, value, note, { tone = "", href } = {}) =>
  h(
    `a.card.tile.${tone}`,
    { href, "data-key": title },
    h("span", title),
    h("strong", value),
    h("small", note),
  );

/** @param {Overview} overview */
function tiles({ counts, backlog, oldest_due, in_flight }) {
  const others = `${number(counts.paused)} paused, ${number(counts.stopped)} stopped`;
  const line = backlog
    ? `The oldest fell due ${fromNow(oldest_due)}`
    : `${number(in_flight)} in flight`;
  const issues = counts.open_issues;
  return h(
    "div.tiles",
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
    tile(
      "With unsent runs",
      number(counts.unsent),
      counts.unsent ? "Series to retry or dismiss" : "Every run is settled",
      {
        tone: counts.unsent ? "warn" : "",
        href: links.queue({ unsent: true }),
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
  const rows = rejections.map((rejection) => {
    const { cause, code, site, form, entry, event, time, partition, offset } = rejection;
    const source = [
      site,
      form && `form ${form}`,
      entry && `entry ${entry}`,
      event && `event ${event}`,
      `partition ${partition}, offset ${offset}`,
      code,
    ];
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
  const rows = workers.map(({ worker, last_pass, healthy, stuck }) => [
    pair(worker, ["Last pass ", ago(last_pass)]),
    healthy ? badge("good", "Healthy") : badge("bad", stuck ? "Stuck" : "Silent"),
  ]);
  const none = empty(
    "clock",
    "No worker is running",
    h("p", "Start one with ", h("code", "rondo run")),
  );
  return card("Workers", [rows.length ? list(rows, "workers") : none, lag]);
}

/** Asking Kafka can be slow, so this does not hold up the page. */
function lagNote(/** @type {AbortSignal} */ signal) {
  const load = (/** @type {AbortSignal} */ signal) => get("lag", {}, signal);
  const render = ({ events, problem }) =>
    h("small", problem ? sentence(problem) : `${counted(events, "event")} waiting in Kafka`);
  return h("div.aside", live(signal, load, render, { everyMs: 15_000, quiet: true }).element);
}

function welcome() {
  const feed = h("a", { href: links.feeds() }, "feed");
  return notice(
    "info",
    "Nothing repeats yet",
    h("p", "Save a ", feed, " to repeat a form's entries."),
  );
}

const HEALTH = {
  ok: ["good", "Healthy"],
  warning: ["warn", "Needs attention"],
  problem: ["bad", "Unhealthy"],
};

/** It is apart from the figures, so that it changes even while those are held for a selection. */
function healthBanner() {
  const element = h("section", { "aria-label": "Health", "aria-live": "polite" });
  let shown = "";

  /** @param {Overview} [overview] none if it cannot be read */
  function show(overview) {
    const state = JSON.stringify([overview?.severity, overview?.findings]);
    if (state === shown) return;
    shown = state;
    if (!overview) return repaint(element);
    const lines = overview.findings.map(({ text, mend }) =>
      pair(sentence(readable(text)), mend && sentence(mend.replaceAll("`", ""))),
    );
    const [tone, title] = HEALTH[overview.severity];
    repaint(element, notice(tone, title, lines));
  }
  return { element, show };
}

/** @param {Visit} visit */
export function overviewPage(visit) {
  const charts = session.isOperator && activityCharts(visit, 2 * REFRESH_MS);
  const lag = session.isOperator && lagNote(visit.signal);
  const load = (/** @type {AbortSignal} */ signal) =>
    Promise.all([get("overview", {}, signal), get("issues", { limit: SHOWN }, signal)]);
  const render = ([overview, issues]) => [
    overview.sites === 0 && welcome(),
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
  const health = healthBanner();
  const { element, refresh } = live(visit.signal, load, render, {
    everyMs: REFRESH_MS,
    onNews: (data) => health.show(data?.[0]),
  });
  const below = session.isOperator ? "All sites" : session.me.site;
  return [pageHead("Overview", { below, tools: charts && charts.picker }), health.element, element];
}

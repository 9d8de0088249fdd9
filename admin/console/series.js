// One series: where it stands, its calendar and history, its settings and its actions.

/** @import {History, Series, Visit} from "./types.js" */
/** @import {Subject} from "./act.js" */
/** @import {Child} from "./dom.js" */
import { actionButton } from "./act.js";
import { ACTIONS } from "./actions.js";
import { get, pathOf } from "./api.js";
import { calendar } from "./calendar.js";
import { diagnosis } from "./diagnosis.js";
import { h, repaint } from "./dom.js";
import { timeline } from "./history.js";
import { links } from "./links.js";
import { live } from "./loading.js";
import { session } from "./session.js";
import { formatLocal, readable } from "./time.js";
import { button, card, facts, notice, pageHead, pair, shortList, statusBadge } from "./widgets.js";
import { OPERATORS, capital, number, sentence } from "./words.js";

const UNSENT_SHOWN = 3;
const REFRESH_MS = 4000;
const FULL_HISTORY_MS = 300_000;

/**
 * A button for an action on the series in view; nothing if the token or the status rules it out.
 * @callback Offer
 * @param {string} kind
 * @param {{kind?: string, text?: string, label?: string}} [look]
 * @param {import("./types.js").FailedOccurrence} [failed] for retry and dismiss; none means
 *   all unsent runs
 * @returns {HTMLElement | false}
 */

/**
 * @param {Series} series
 * @param {() => void} onChange
 * @returns {Offer}
 */
const offerFor = (series, onChange) => (kind, look, failed) => {
  if (!session.mayWrite || !series.actions.includes(kind)) return false;
  const name = series.label || series.series;
  const runs = ACTIONS[kind].ofUnsent ? `: all ${number(series.unsent)} unsent runs` : "";
  /** @type {Subject} */
  const subject = {
    request: { series: [series.series], occurrence: failed?.occurrence, unsent: !failed },
    words: failed ? `${name}, due ${formatLocal(failed.target_local)}` : name + runs,
    zone: series.timezone,
  };
  return actionButton(kind, subject, onChange, look);
};

/**
 * @param {Series} series
 * @param {Offer} offer
 */
function unsentCard({ unsent, failures, issue }, offer) {
  const rows = failures.occurrences.toReversed().map((run) => {
    const due = formatLocal(run.target_local);
    // The open issue's notice has its run's words already.
    const words = run.detail && run.occurrence !== issue?.occurrence && h("q", run.detail);
    return [
      pair(h("b", due), [h("div", sentence(readable(run.text))), words]),
      h(
        "div.row",
        offer("retry", { label: `Retry the run of ${due}` }, run),
        offer("dismiss", { label: `Dismiss the run of ${due}` }, run),
      ),
    ];
  });
  const older = unsent - rows.length;
  const note =
    older > 0 &&
    h("small", `${number(older)} older ones are no longer kept, and can only be dismissed.`);
  const all = (unsent > 1 || older > 0) && [
    offer("retry", { text: "Retry all" }),
    offer("dismiss", { text: "Dismiss all" }),
  ];
  return card(
    "Unsent runs",
    [shortList("rows", rows, UNSENT_SHOWN, "unsent"), note],
    h("div.row", all),
  );
}

/** @param {Series} series */
function progressOf({ progress, successes, feed }) {
  const limit = feed.schedule.max_successes;
  return [
    progress,
    limit > 0 && h("progress", { max: limit, value: successes, "aria-label": "Progress" }),
  ];
}

/** @param {import("./types.js").Condition} [condition] */
function conditionWords(condition) {
  const operators = new Map(OPERATORS);
  const rules = condition?.rules.map(
    ({ field, operator, value }) =>
      `field ${field} ${operators.get(operator) ?? operator} “${value}”`,
  );
  return rules?.length
    ? `If ${rules.join(condition.match === "any" ? " or " : " and ")}`
    : "Always";
}

/** @param {Series} series */
function scheduleCard(series) {
  const { feed, failures, timezone, next } = series;
  const edit = h("a", { href: links.feed(series.series.split("/").slice(0, 3)) }, "Open the feed");
  const skipped = series.skipped.map((it) => formatLocal(it));
  const content = [
    h("p.lead", sentence(series.schedule)),
    next?.warnings.map((warning) => notice("warn", "", h("p", sentence(warning)))),
    facts([
      ["Submitted", progressOf(series)],
      ["Runs", conditionWords(feed.run_condition)],
      ["Failures", capital(failures.text)],
      series.own_parts.length > 0 && ["Its own", series.own_parts.join(", ").replaceAll("_", " ")],
      skipped.length > 0 && ["Left out", skipped.join("; ")],
      ["Time zone", timezone],
      ["Started", formatLocal(series.started_local)],
    ]),
  ];
  return card("Schedule", content, edit);
}

/** @param {Series} series */
function valuesCard({ parent, feed }) {
  /** @type {[string, Child][]} */
  const rows = [...parent.values].map(([name, value]) => {
    const fate = feed.omit.includes(name) ? "omitted" : feed.overrides.has(name) && "overridden";
    return [name, [[value].flat().join(", "), fate && h("small", ` (${fate})`)]];
  });
  if (parent.document) rows.push(["Document", h("code", parent.document)]);
  const none = h(
    "p.muted",
    parent.deleted ? "The entry was deleted, and its values erased." : "None.",
  );
  const source = h("small", feed.snapshot ? "As at the start" : "As last edited");
  return card("Parent's values", rows.length ? facts(rows) : none, source);
}

/**
 * Loads what the page shows. With `wantsAll` the history comes from Kafka, which is slow, and so is
 * read again only for a new entry or another month.
 * @param {string[]} ids
 * @param {{month: string}} view
 */
function seriesSource(ids, view) {
  const full = { newest: "", history: null };
  return {
    wantsAll: false,

    /** @param {AbortSignal} signal */
    async load(signal) {
      const path = pathOf("series", ids);
      const query = { month: view.month };
      const [series, recent] = await Promise.all([
        get(path, { targets: 1 }, signal),
        get(`${path}/history`, query, signal),
      ]);
      const newest = JSON.stringify([query, recent.entries.slice(-1)]);
      if (this.wantsAll && newest !== full.newest) {
        full.history = await get(`${path}/full-history`, query, signal, FULL_HISTORY_MS);
        full.newest = newest;
      }
      return { series, history: full.history ?? recent };
    },
  };
}

/** @param {Visit} visit */
export function seriesPage({ ids, signal, memory }) {
  const [site, form, feed, entry] = ids;
  const above = [
    h("a", { href: links.queue() }, "Queue"),
    " / ",
    h("a", { href: links.queue({ site }) }, site),
  ];
  const below = `Form ${form} · feed ${feed} · entry ${entry}`;
  const head = h("div", pageHead(ids.join("/"), { above }));
  const view = (memory.calendar ??= { month: "now", date: "" });
  const source = seriesSource(ids, view);

  /** @param {{series: Series, history: History}} data */
  function render({ series, history }) {
    const offer = offerFor(series, refresh);
    const beside = statusBadge(series.status);
    const tools = Object.keys(ACTIONS).map((kind) => !ACTIONS[kind].ofUnsent && offer(kind));
    repaint(head, pageHead(series.label || series.series, { above, beside, below, tools }));
    if (!series.feed) return notice("bad", "", h("p", sentence(series.schedule)));
    const readAll = () => {
      source.wantsAll = true;
      refresh();
    };
    const older = history.truncated && !source.wantsAll && button("Read older history", readAll);
    return [
      diagnosis(series, history, offer, refresh),
      h(
        "div.columns.uneven",
        h(
          "div.stack",
          series.unsent > 0 && unsentCard(series, offer),
          card("History", [timeline(history), older]),
          valuesCard(series),
        ),
        h(
          "div.stack",
          card("Calendar", calendar(history.days, view, refresh)),
          scheduleCard(series),
        ),
      ),
    ];
  }

  const load = (/** @type {AbortSignal} */ signal) => source.load(signal);
  const { element, refresh } = live(signal, load, render, { everyMs: REFRESH_MS });
  return [head, element];
}

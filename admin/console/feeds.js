// The list of feeds: switching them, and the way into the editor.

/** @import {FeedView, Visit} from "./types.js" */
import { change, getIfThere, pathOf } from "./api.js";
import { ask, openDialog } from "./dialog.js";
import { h, repaint } from "./dom.js";
import { field, input } from "./fields.js";
import { icon } from "./icons.js";
import { links } from "./links.js";
import { filterForm, paged } from "./loading.js";
import { session } from "./session.js";
import { badge, button, empty, errorNotice, pageHead, pair, table, toast } from "./widgets.js";
import { capital, number } from "./words.js";

/** @param {FeedView} view */
const idsOf = ({ site, form, feed }) => [site, form, feed.feed];

/** @param {FeedView} view */
const nameOf = ({ feed }) => feed.name || `Feed ${feed.feed}`;

/**
 * @param {FeedView} view
 * @param {() => void} onDone
 */
function switchButton(view, onDone) {
  const state = view.active ? "off" : "on";
  const verb = `Switch ${state}`;
  const text = view.active
    ? "Its active series pause, and new entries start none."
    : "The series that switching it off paused resume at their next slot.";
  const open = () =>
    ask(
      { title: `${verb} ${nameOf(view)}?`, verb, content: h("p", text) },
      (onQueued) => change("POST", `${pathOf("feeds", idsOf(view))}/${state}`, undefined, onQueued),
      () => (toast(`The feed is switched ${state}.`), onDone()),
    );
  return button(verb, open, { label: `${verb} ${nameOf(view)}` });
}

/**
 * @param {FeedView[]} feeds
 * @param {() => void} reload
 */
function feedsTable(feeds, reload) {
  const name = (/** @type {FeedView} */ it) =>
    pair(h("a.name", { href: links.feed(idsOf(it)) }, nameOf(it)), idsOf(it).join("/"));
  const schedule = (/** @type {FeedView} */ { schedule, warnings }) => {
    const [rhythm, ...rest] = schedule.split("; ");
    const cautions = warnings.map((warning) => h("div.toned.warn", capital(warning)));
    return pair(capital(rhythm), [capital(rest.join("; ")), cautions]);
  };
  const series = (/** @type {FeedView} */ { site, form, feed, series }) =>
    h("a", { href: links.queue({ site, form, feed: feed.feed }) }, `${number(series)} series`);
  return table(feeds, [
    { head: "Feed", kind: "wide", cell: name },
    { head: "Schedule", kind: "wide.widest", cell: schedule },
    {
      head: "State",
      kind: "tight",
      cell: (it) => (it.active ? badge("good", "On") : badge("plain", "Off")),
    },
    { head: "Series", kind: "tight", cell: series },
    {
      head: h("span.unseen", "Actions"),
      kind: "tools",
      cell: (it) => session.mayWrite && switchButton(it, reload),
    },
  ]);
}

/** @param {{site?: string, form?: string}} filters */
function askForIds({ site, form }) {
  const ids = { site: session.me.site || site, form, feed: "" };
  const id = (/** @type {string} */ key) =>
    input(ids, key, { required: true, pattern: "[^\\/]+", title: "An id has no slash." });
  const dialog = openDialog({
    title: "New feed",
    verb: "Continue",
    content: [
      session.isOperator && field("Site", id("site")),
      field("Form", id("form"), "The form's id on the platform."),
      field("Feed id", id("feed"), "Any id that the form does not use yet."),
    ],
    async submit() {
      const name = Object.values(ids).map((it) => it.trim());
      try {
        if (await getIfThere(pathOf("feeds", name), dialog.signal))
          throw new Error(`the form has a feed ${name[2]} already; choose another id`);
        dialog.close();
        location.hash = links.feed(name, { new: true });
      } catch (error) {
        if (dialog.signal.aborted) return dialog.close();
        repaint(dialog.status, errorNotice(error));
        dialog.confirm.disabled = false;
      }
    },
  });
}

/** @param {Visit} visit */
export function feedsPage(visit) {
  const { query } = visit;
  const filters = { search: query.search, site: query.site, form: query.form };
  const none = () =>
    Object.values(filters).some(Boolean)
      ? empty("search", "No feed matches")
      : empty(
          "feed",
          "No feeds yet",
          h("p", "A feed says which entries of a form repeat, and when."),
        );
  const { element, reload, refresh } = paged(visit, "feeds", filters, (feeds) =>
    feeds.length ? feedsTable(feeds, refresh) : none(),
  );
  const tools =
    session.mayWrite &&
    button("New feed", () => askForIds(filters), { kind: "primary", symbol: "add" });
  const search = { type: "search", placeholder: "Search by name", "aria-label": "Search feeds" };
  const controls = [
    h("div.row", h("div.search", icon("search"), input(filters, "search", search))),
    h(
      "div.fields.compact",
      session.isOperator && field("Site", input(filters, "site", { type: "search" })),
      field("Form", input(filters, "form", { type: "search" })),
    ),
  ];
  return [
    pageHead("Feeds", { below: "The templates that series start from.", tools }),
    filterForm(filters, links.feeds, reload, controls),
    element,
  ];
}

// Sites: their state, holding and releasing them, and the zone and closed dates that they keep.

/** @import {ClosedList, Site, Visit} from "./types.js" */
import { allSeries, ApiError, call, getIfThere, pathOf } from "./api.js";
import { ask } from "./dialog.js";
import { h, latest, repaint } from "./dom.js";
import { checkbox, datesBox, field, input, select, zoneField } from "./fields.js";
import { icon } from "./icons.js";
import { links } from "./links.js";
import { filterForm, paged } from "./loading.js";
import { session } from "./session.js";
import { fromNow } from "./time.js";
import {
  badge,
  busy,
  button,
  empty,
  errorNotice,
  pageHead,
  pair,
  table,
  toast,
} from "./widgets.js";
import { counted, number } from "./words.js";

const DATE_ORDERS = [
  ["unspecified", "Not known: refuse such a date"],
  ["dmy", "With the day first"],
  ["mdy", "With the month first"],
];
const DECIMAL_MARKS = [
  ["unspecified", "Not known: refuse 1,000"],
  ["point", "A point"],
  ["comma", "A comma"],
];

/** @param {Site} site */
export function siteState({ purging, held, down, down_text, down_detail, next_probe }) {
  if (purging) return { tone: "plain", name: "Purging", text: "Its data is being removed" };
  if (held) return { tone: "warn", name: "Held", text: `Held by the operator ${fromNow(held)}` };
  if (!down) return { tone: "good", name: "Open", text: "" };
  const probe = Date.parse(next_probe) > Date.now() ? `; next probe ${fromNow(next_probe)}` : "";
  const text = `Went down ${fromNow(down)}: ${down_text}${probe}`;
  return { tone: "bad", name: "Down", text: [text, down_detail && h("q", down_detail)] };
}

const HOLD = {
  path: "hold",
  verb: "Hold",
  done: "is held",
  text: "Nothing is sent to the site until it is released. Its series keep their targets.",
};
const RELEASE = {
  path: "release",
  verb: "Release",
  done: "is released",
  text: "Sending starts again. Each overdue series submits once or skips, as its feed says.",
};

/**
 * Nothing, for a token that may not use it.
 * @param {Pick<Site, "site"> & {held?: unknown, down?: unknown}} site
 * @param {() => void} onDone
 */
export function holdButton({ site, held, down }, onDone) {
  if (!session.isOperator || !session.mayWrite) return null;
  const { path, verb, done, text } = held || down ? RELEASE : HOLD;
  const open = () =>
    ask(
      { title: `${verb} ${site}?`, verb, content: h("p", text) },
      () => call("POST", `${pathOf("sites", [site])}/${path}`),
      () => (toast(`The site ${site} ${done}.`), onDone()),
    );
  return button(verb, open, { label: `${verb} ${site}` });
}

/** @param {ClosedList} list */
const listBox = (list) => datesBox(list.dates, (dates) => (list.dates = dates));

/**
 * Counts the active series that use any of the lists.
 * @param {string} site
 * @param {ClosedList[]} lists
 * @param {AbortSignal} signal
 */
async function countUsers(site, lists, signal) {
  const closed_lists = lists.map(({ name }) => name).join();
  let count = 0;
  for await (const page of allSeries({ site, status: "active", closed_lists }, signal))
    count += page.length;
  return count;
}

/**
 * One text for the dates of a site's list, or undefined if it has no such list.
 * @param {Site | null} site
 * @param {string} name
 */
function datesOf(site, name) {
  const list = site?.closed_lists.find((it) => it.name.toLowerCase() === name.toLowerCase());
  return list?.dates.join();
}

/**
 * @param {Site} site
 * @param {() => void} onDone
 */
function editCalendar(site, onDone) {
  const draft = structuredClone(site);
  const added = { name: "", dates: [] };
  const edited = () =>
    draft.closed_lists.filter((it, i) => String(it.dates) !== String(site.closed_lists[i].dates));
  const spelling = { date_order: site.date_order, decimal: site.decimal };
  const changedSpelling = () =>
    Object.entries(spelling).filter(([key, value]) => value !== site[key]);
  const reach = h("div.well", { "aria-live": "polite" });
  const content = h(
    "div.stack",
    { oninput: () => showReach() },
    zoneField(draft, "None"),
    h(
      "div.fields",
      field("Its forms write 03/04/2027", select(spelling, "date_order", DATE_ORDERS)),
      field("Its forms' decimal mark", select(spelling, "decimal", DECIMAL_MARKS)),
    ),
    draft.closed_lists.map((list) => field(`Closed dates of “${list.name}”`, listBox(list))),
    h(
      "div.fields",
      field("Name of a new list", input(added, "name", { placeholder: "holidays" })),
      field("Its closed dates", listBox(added)),
    ),
    reach,
  );
  const save = async () => {
    const name = (added.name = added.name.trim());
    if (site.closed_lists.some((list) => list.name.toLowerCase() === name.toLowerCase()))
      throw new Error(`the site has a list named ${name} already`);
    const path = pathOf("sites", [site.site]);
    const lists = name || added.dates.length ? [...edited(), added] : edited();
    const current = lists.length ? await getIfThere(path) : null;
    const changed = lists.find((list) => datesOf(current, list.name) !== datesOf(site, list.name));
    if (changed)
      throw new ApiError(
        `someone changed the list ${changed.name} meanwhile; reload the page to see how`,
        409,
      );
    await call("PATCH", path, {
      ...Object.fromEntries(changedSpelling()),
      timezone: draft.timezone === site.timezone ? undefined : draft.timezone.trim(),
      closed_lists: lists,
    });
  };
  const dialog = ask({ title: `Calendar of ${site.site}`, verb: "Save", content }, save, () => {
    toast("The calendar is saved.");
    onDone();
  });

  const showReach = latest(async (signal) => {
    const say = (/** @type {string} */ text) => repaint(reach, h("p", text));
    if (edited().length === 0)
      return say(
        "No target moves: a series keeps its zone, and a feed must name a new list first.",
      );
    repaint(reach, busy("Counting the series that use these lists…"));
    try {
      const count = number(await countUsers(site.site, edited(), signal));
      say(`The changed lists are used by ${count} active series. Saving corrects their targets.`);
    } catch (error) {
      if (!signal.aborted) repaint(reach, errorNotice(error));
    }
  }, dialog.signal);
  showReach(0);
}

/**
 * @param {Site[]} sites
 * @param {() => void} reload
 */
function sitesTable(sites, reload) {
  const state = (/** @type {Site} */ site) => {
    const { tone, name, text } = siteState(site);
    return pair(badge(tone, name), text);
  };
  const series = (/** @type {Site} */ { site, counts }) =>
    pair(
      h("a", { href: links.queue({ site }) }, `${number(counts.active)} active`),
      counts.open_issues > 0 && counted(counts.open_issues, "open issue"),
    );
  const calendar = (/** @type {Site} */ { timezone, closed_lists }) =>
    pair(timezone || "No zone", closed_lists.map(({ name }) => name).join(", "));
  const tools = (/** @type {Site} */ site) => [
    session.mayWrite &&
      button("Calendar", () => editCalendar(site, reload), { label: `Calendar of ${site.site}` }),
    holdButton(site, reload),
  ];
  return table(sites, [
    { head: "Site", kind: "wide", cell: (it) => pair(h("b", it.site), it.destination) },
    { head: "State", cell: state },
    { head: "Series", kind: "tight", cell: series },
    { head: "Calendar", cell: calendar },
    { head: h("span.unseen", "Actions"), kind: "tools", cell: tools },
  ]);
}

/** @param {Visit} visit */
export function sitesPage(visit) {
  const { query } = visit;
  const filters = { search: query.search, held: query.held === "true" };
  const none = () =>
    filters.search || filters.held
      ? empty("search", "No site matches")
      : empty("site", "No sites yet", h("p", "A site appears with its first feed."));
  const { element, reload, refresh } = paged(visit, "sites", filters, (sites) =>
    sites.length ? sitesTable(sites, refresh) : none(),
  );
  const search = { type: "search", placeholder: "Search sites", "aria-label": "Search sites" };
  const controls = h(
    "div.row",
    h("div.search", icon("search"), input(filters, "search", search)),
    checkbox("Held or down", filters.held, (checked) => (filters.held = checked)),
  );
  return [
    pageHead("Sites", { below: "Where children go, and the calendar that each site keeps." }),
    session.isOperator && filterForm(filters, links.sites, reload, controls),
    element,
  ];
}

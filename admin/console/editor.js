// The feed editor. It edits a copy of the saved feed in place and sends all of it back, so
// settings that it has no control for survive.

/** @import {Feed, FeedView, Site, Visit} from "./types.js" */
import { actionButton, dryRun } from "./act.js";
import { ApiError, change, get, getIfThere, isPassing, pathOf } from "./api.js";
import { ask, queuedNote } from "./dialog.js";
import { h, repaint } from "./dom.js";
import { conditionCards, valuesCard } from "./editor-entries.js";
import { livePreview } from "./editor-preview.js";
import { scheduleCards } from "./editor-schedule.js";
import { field, input, withLabels } from "./fields.js";
import { encode } from "./json.js";
import { amendAddress, links } from "./links.js";
import { live } from "./loading.js";
import { session } from "./session.js";
import { browserZone } from "./time.js";
import { badge, busy, button, card, errorNotice, notice, pageHead, toast } from "./widgets.js";
import { number } from "./words.js";

/**
 * Edits that were in hand when a token was refused, by feed, until someone signs in again.
 * @type {Map<string, {draft: Feed, changed?: string}>}
 */
const rescued = new Map();

/**
 * @param {string} id
 * @param {Site | null} site
 * @returns {Feed}
 */
const newFeed = (id, site) => ({
  feed: id,
  name: "",
  schedule: { every: 1, unit: "month", at: "09:00", timezone: site?.timezone ? "" : browserZone },
  omit: [],
  overrides: new Map(),
});

/**
 * Whether `stored` has all that was sent. It may have more, as the API fills in what is left out.
 * @param {any} stored
 * @param {any} sent
 * @returns {boolean}
 */
function holds(stored, sent) {
  if (sent === undefined) return true;
  if (sent?.constructor !== Object && !Array.isArray(sent)) return encode(stored) === encode(sent);
  if (!stored || (Array.isArray(sent) && stored.length !== sent.length)) return false;
  return Object.entries(sent).every(([key, value]) => holds(stored[key], value));
}

/**
 * Saves a feed, unless someone else has changed it.
 * @param {string[]} ids
 * @param {string | undefined} changed when the feed that the editor began with was saved
 */
function newSaver(ids, changed) {
  const path = pathOf("feeds", ids);
  /** @type {Feed[]} Sent since, and perhaps saved even if no answer came. */
  let sent = [];

  /** The saved feed, or false if it is someone else's work. */
  async function read() {
    /** @type {FeedView | null} */
    const view = await getIfThere(path);
    if (view?.changed === changed) return view;
    if (!sent.some((feed) => holds(view?.feed, feed))) return false;
    [changed, sent] = [view.changed, sent.slice(-1)];
    return view;
  }

  /**
   * @param {Feed} feed
   * @param {() => void} onQueued
   */
  async function save(feed, onQueued) {
    if ((await read()) === false)
      throw new ApiError("someone changed this feed meanwhile; reload the page to see how", 409);
    // Without `active` a saved feed stays on or off as it is.
    sent.push({ ...feed, active: undefined });
    await change("PUT", path, sent.at(-1), onQueued);
  }
  return { read, save };
}

/**
 * @param {string[]} ids
 * @param {() => void} onDone
 */
async function askToDelete(ids, onDone) {
  const [site, form, feed] = ids;
  const reach = h("div", busy("Counting its series…"));
  const content = [reach, h("p", "The children that they made stay.")];
  const dialog = ask(
    { title: "Delete this feed?", verb: "Delete feed", danger: true, content },
    (onQueued) => change("DELETE", pathOf("feeds", ids), undefined, onQueued),
    onDone,
  );
  const request = { kind: "cancel", filter: { site, form, feed } };
  try {
    for await (const { done, cursor } of dryRun(request, dialog.signal))
      repaint(reach, h("b", `This cancels ${cursor ? "at least " : ""}${number(done)} series.`));
  } catch (error) {
    repaint(reach, h("b", "This cancels all of its series."), errorNotice(error));
  }
}

/**
 * @param {FeedView} view
 * @param {boolean} isDirty
 */
function seriesNotice({ site, form, feed, series }, isDirty) {
  const filter = { site, form, feed: feed.feed };
  const subject = { request: { filter }, words: `The series of ${feed.name || "this feed"}` };
  const apply = actionButton("apply", subject, () => {}, { text: "Apply the saved feed…" });
  apply.disabled = isDirty;
  return notice(
    "info",
    "",
    h(
      "div.row.apart",
      h(
        "p",
        "Saving affects only new series. The ",
        h("a", { href: links.queue(filter) }, `${number(series)} series`),
        isDirty ? " so far can take it once it is saved." : " so far will not change.",
      ),
      session.mayWrite && apply,
    ),
  );
}

/** @param {Feed} draft */
const aboutCard = (draft) =>
  card(
    "Feed",
    h(
      "div.fields",
      field("Name", input(draft, "name")),
      field(
        "Label of each series",
        input(draft, "label", { placeholder: "{feed_name} #{parent_entry}" }),
      ),
    ),
  );

/**
 * The form is built once and outlives each save, so whatever is typed meanwhile stays.
 * @param {Visit} visit
 * @param {HTMLElement} head
 * @param {FeedView | null} saved
 * @param {Site | null} site
 */
function editor({ ids, signal }, head, saved, site) {
  const key = ids.join("/");
  const fresh = saved ? structuredClone(saved.feed) : newFeed(ids[2], site);
  const { draft, changed } = rescued.get(key) ?? { draft: fresh, changed: saved?.changed };
  rescued.delete(key);
  const saver = newSaver(ids, changed);
  let pristine = encode(fresh);
  let hasSaved = false;
  const isDirty = () => encode(draft) !== pristine;

  const guard = (/** @type {Event} */ event) => isDirty() && event.preventDefault();
  addEventListener("leaving", guard, { signal });
  addEventListener("beforeunload", guard, { signal });
  signal.addEventListener("abort", () => {
    if (!session.token && isDirty()) rescued.set(key, { draft, changed: saved?.changed });
  });

  function onDeleted() {
    pristine = encode(draft);
    toast("The feed is deleted.");
    if (!signal.aborted) location.hash = links.feeds();
  }

  function showHead() {
    const remove = button("Delete", () => askToDelete(ids, onDeleted));
    const title = saved ? saved.feed.name || `Feed ${ids[2]}` : "New feed";
    const beside = saved?.active === false && badge("plain", "Off");
    repaint(head, headOf(ids, title, { beside, tools: saved && session.mayWrite && remove }));
  }

  const [above, state] = [h("div"), h("div")];
  const submit = h("button.button.primary", "Save feed");
  let shown = "";
  function showState() {
    const text = isDirty() ? "Unsaved changes" : hasSaved ? "Saved" : "Nothing changed yet";
    if (text !== shown) repaint(above, saved?.series > 0 && seriesNotice(saved, isDirty()));
    if (!submit.disabled) repaint(state, h(isDirty() ? "b" : "span.muted", text));
    shown = text;
  }

  async function onsubmit(/** @type {Event} */ event) {
    event.preventDefault();
    const feed = structuredClone(draft);
    submit.disabled = true;
    repaint(state, busy("Saving…"));
    try {
      await saver.save(feed, () => repaint(state, queuedNote()));
    } catch (error) {
      const doubt = isPassing(error) && h("p", "It may have been saved. Saving again is safe.");
      const problem = withLabels(error, form);
      if (signal.aborted) return toast(`The feed ${key} was not saved: ${problem.message}.`, "bad");
      repaint(state, errorNotice(problem, doubt));
      submit.disabled = false;
      return submit.focus();
    }
    toast("The feed is saved.");
    if (signal.aborted) return;
    [pristine, hasSaved, submit.disabled] = [encode(feed), true, false];
    amendAddress(links.feed(ids));
    showState();
    // Only the heading depends on this, so it may fail.
    saved = (await saver.read().catch(() => null)) || saved;
    if (!signal.aborted) showHead();
  }

  const preview = livePreview(draft.schedule, site, signal);
  const cards = [
    aboutCard(draft),
    scheduleCards(draft, site),
    conditionCards(draft),
    valuesCard(draft),
  ];
  const form = h(
    "form.columns.uneven.editor",
    { onsubmit, oninput: () => preview.update() },
    h(
      "fieldset.stack",
      { disabled: !session.mayWrite, oninput: showState, onclick: showState },
      cards,
    ),
    preview.element,
    session.mayWrite && h("div.save", state, submit),
  );
  showHead();
  showState();
  return [above, form];
}

/**
 * @param {string[]} ids
 * @param {string} title
 */
const headOf = ([site, form, feed], title, parts = {}) =>
  pageHead(title, {
    above: h("a", { href: links.feeds() }, "Feeds"),
    below: `${site} · form ${form} · feed ${feed}`,
    ...parts,
  });

/** @param {Visit} visit */
export function editorPage(visit) {
  const { ids, query } = visit;
  const head = h("div", headOf(ids, ids.join("/")));

  async function load(/** @type {AbortSignal} */ signal) {
    const path = pathOf("feeds", ids);
    const feed = query.new ? getIfThere(path, signal) : get(path, {}, signal);
    return Promise.all([feed, getIfThere(pathOf("sites", ids.slice(0, 1)), signal)]);
  }

  /** @param {[FeedView | null, Site | null]} data */
  function render([saved, site]) {
    if (!saved || !query.new) return editor(visit, head, saved, site);
    const open = h("a.button", { href: links.feed(ids) }, "Open that feed");
    return notice("warn", `The form has a feed ${ids[2]} already`, open);
  }
  return [head, live(visit.signal, load, render).element];
}

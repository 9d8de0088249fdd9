// The feed editor. It edits a copy of the saved feed in place and sends all of it back, so
// settings that it has no control for survive.

/** @import {Feed, FeedView, Site, Visit} from "./types.js" */
import { actionButton } from "./act.js";
import { ApiError, change, get, pathOf } from "./api.js";
import { ask } from "./dialog.js";
import { h, repaint } from "./dom.js";
import { conditionCards, valuesCard } from "./editor-entries.js";
import { livePreview } from "./editor-preview.js";
import { scheduleCards } from "./editor-schedule.js";
import { field, input } from "./fields.js";
import { encode } from "./json.js";
import { links } from "./links.js";
import { live } from "./loading.js";
import { session } from "./session.js";
import { browserZone } from "./time.js";
import { badge, busy, button, card, errorNotice, notice, pageHead, toast } from "./widgets.js";
import { number } from "./words.js";

/**
 * @param {string} path
 * @param {AbortSignal} signal
 */
const getIfThere = (path, signal) =>
  get(path, {}, signal).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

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
 * @param {string[]} ids
 * @param {Feed} draft
 * @param {FeedView | null} saved what the draft began as
 * @param {AbortSignal} signal
 */
async function save(ids, draft, saved, signal) {
  const path = pathOf("feeds", ids);
  if ((await getIfThere(path, signal))?.changed !== saved?.changed)
    throw new ApiError("someone changed this feed meanwhile; reload the page to see how", 409);
  // Without `active` a saved feed stays on or off as it is.
  await change("PUT", path, { ...draft, active: undefined }, signal);
}

/**
 * @param {string[]} ids
 * @param {() => void} onDone
 */
function deleteButton(ids, onDone) {
  const content = h("p", "All of its series are canceled. The children that they made stay.");
  const open = () =>
    ask(
      { title: "Delete this feed?", verb: "Delete feed", danger: true, content },
      (signal) => change("DELETE", pathOf("feeds", ids), undefined, signal),
      onDone,
    );
  return button("Delete", open);
}

/** @param {FeedView} view */
function seriesNotice({ site, form, feed, series }) {
  const filter = { site, form, feed: feed.feed };
  const subject = { request: { filter }, words: `The series of ${feed.name || "this feed"}` };
  const apply = actionButton("apply", subject, () => {}, { text: "Apply the saved feed…" });
  return notice(
    "info",
    "",
    h(
      "div.row.apart",
      h(
        "p",
        "Saving affects only new series. The ",
        h("a", { href: links.queue(filter) }, `${number(series)} series`),
        " so far will not change.",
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
 * @param {Feed} draft
 * @param {Site | null} site
 * @param {HTMLElement} preview
 * @param {() => boolean} isDirty
 * @param {() => Promise<void>} onSave
 */
function editorForm(draft, site, preview, isDirty, onSave) {
  const state = h("div");
  const showState = () =>
    repaint(state, isDirty() ? h("b", "Unsaved changes") : h("span.muted", "Nothing changed yet"));
  showState();
  const submit = h("button.button.primary", "Save feed");
  async function onsubmit(/** @type {Event} */ event) {
    event.preventDefault();
    submit.disabled = true;
    repaint(state, busy("Saving…"));
    try {
      await onSave();
    } catch (error) {
      repaint(state, errorNotice(error));
      submit.disabled = false;
      submit.focus();
    }
  }
  const cards = [
    aboutCard(draft),
    scheduleCards(draft, site),
    conditionCards(draft),
    valuesCard(draft),
  ];
  return h(
    "form.columns.uneven.editor",
    { onsubmit },
    h(
      "fieldset.stack",
      { disabled: !session.mayWrite, oninput: showState, onclick: showState },
      cards,
    ),
    preview,
    session.mayWrite && h("div.save", state, submit),
  );
}

/** @param {Visit} visit */
export function editorPage({ ids, query, signal }) {
  const [siteName, form, id] = ids;
  const above = h("a", { href: links.feeds() }, "Feeds");
  const below = `${siteName} · form ${form} · feed ${id}`;
  const head = h("div", pageHead(ids.join("/"), { above }));
  let isDirty = () => false;
  const guard = (/** @type {Event} */ event) => isDirty() && event.preventDefault();
  addEventListener("leaving", guard, { signal });
  addEventListener("beforeunload", guard, { signal });

  async function load(/** @type {AbortSignal} */ signal) {
    const path = pathOf("feeds", ids);
    const feed = query.new ? getIfThere(path, signal) : get(path, {}, signal);
    return Promise.all([feed, getIfThere(pathOf("sites", [siteName]), signal)]);
  }

  function onDeleted() {
    isDirty = () => false;
    toast("The feed is deleted.");
    location.hash = links.feeds();
  }

  /** @param {[FeedView | null, Site | null]} data */
  function render([saved, site]) {
    const draft = saved ? structuredClone(saved.feed) : newFeed(id, site);
    const pristine = encode(draft);
    isDirty = () => encode(draft) !== pristine;
    const tools = saved && session.mayWrite && deleteButton(ids, onDeleted);
    const beside = saved?.active === false && badge("plain", "Off");
    const title = saved ? draft.name || `Feed ${id}` : "New feed";
    repaint(head, pageHead(title, { above, beside, below, tools }));

    const preview = livePreview(draft.schedule, site, signal);
    const editor = editorForm(draft, site, preview.element, isDirty, async () => {
      await save(ids, draft, saved, signal);
      isDirty = () => false;
      toast("The feed is saved.");
      refresh();
    });
    editor.addEventListener("input", () => preview.update());
    return [saved?.series > 0 && seriesNotice(saved), editor];
  }

  const { element, refresh } = live(signal, load, render);
  return [head, element];
}

// Parts of a page that come from the API, with their loading and error states.

/** @import {Child} from "./dom.js" */
import { get } from "./api.js";
import { h, latest, repaint } from "./dom.js";
import { encode } from "./json.js";
import { busy, button, errorNotice, skeleton } from "./widgets.js";

const PAGE_SIZE = 50;
/** An unchanged result is drawn again only this often, for words such as "in 3 minutes". */
const REDRAW_MS = 15_000;

/** The tab is hidden, or a repaint would clear selected text or disturb an open dialog. */
const isBadMoment = () =>
  document.hidden || !getSelection().isCollapsed || document.querySelector("dialog[open]");

/**
 * Shows what `load` gives, and with `everyMs` keeps it fresh. When a later load fails, the last
 * result stays in view below the error.
 * @template Data
 * @param {AbortSignal} lifetime
 * @param {(signal: AbortSignal) => Promise<Data>} load
 * @param {(data: Data) => Child} render
 */
export function live(lifetime, load, render, everyMs = 0) {
  const trouble = h("div.trouble");
  const content = h("div.stack", skeleton());
  let loading = false;
  let drawn = { text: "", untilMs: 0 };

  function draw(/** @type {Data} */ data) {
    const text = encode(data);
    if (everyMs && text === drawn.text && Date.now() < drawn.untilMs) return;
    repaint(content, render(data));
    drawn = { text, untilMs: Date.now() + REDRAW_MS };
  }

  const reload = latest(async (signal) => {
    loading = true;
    try {
      draw(await load(signal));
      repaint(trouble);
    } catch (error) {
      if (signal.aborted) return;
      content.querySelector(":scope > .skeleton")?.remove();
      repaint(trouble, errorNotice(error, button("Try again", refresh)));
    }
    loading = false;
  }, lifetime);
  const refresh = () => reload(0);

  if (everyMs) {
    const timer = setInterval(() => loading || isBadMoment() || refresh(), everyMs);
    lifetime.addEventListener("abort", () => clearInterval(timer));
  }
  refresh();
  return { element: h("div", trouble, content), refresh };
}

/**
 * A list that grows by a page on request. The API may answer a narrow filter with short pages, so
 * this reads on until it has a full one.
 * @template Item
 * @param {AbortSignal} lifetime
 * @param {string} collection the path, and the page's member
 * @param {object} filters read anew at each reload
 * @param {(items: Item[], more: boolean) => Child} render
 */
export function paged(lifetime, collection, filters, render) {
  const content = h("div", skeleton());
  const foot = h("div.list-foot");
  /** @type {Item[]} */
  let items = [];
  let cursor = "";

  const readOn = latest(async (signal) => {
    const wanted = items.length + PAGE_SIZE;
    try {
      do {
        const page = await get(collection, { ...filters, cursor, limit: PAGE_SIZE }, signal);
        items = items.concat(page[collection]);
        cursor = page.cursor;
        if (page[collection].length > 0 || !cursor) repaint(content, render(items, !!cursor));
        else if (items.length === 0) repaint(content);
        content.inert = false;
        repaint(foot, cursor && items.length < wanted ? busy("Still looking…") : more());
      } while (cursor && items.length < wanted);
    } catch (error) {
      if (signal.aborted) return;
      if (items.length === 0) repaint(content);
      repaint(
        foot,
        errorNotice(
          error,
          button("Try again", () => readOn(0)),
        ),
      );
    }
  }, lifetime);
  const more = () => cursor && button("Show more", () => readOn(0));

  function reload(delayMs = 0) {
    items = [];
    cursor = "";
    // Rows of an earlier filter stay in view, but nobody can act on them.
    content.inert = true;
    repaint(foot);
    readOn(delayMs);
  }
  reload();
  return { element: h("div.card.list", content, foot), reload };
}

/**
 * A form whose controls write to `filters`, which it keeps in the URL.
 * @param {object} filters
 * @param {(filters: object) => string} link
 * @param {(delayMs: number) => void} onChange
 * @param {...Child} controls
 */
export function filterForm(filters, link, onChange, ...controls) {
  const oninput = (/** @type {Event} */ event) => {
    history.replaceState(null, "", link(filters));
    onChange(event instanceof InputEvent && event.inputType ? 250 : 0);
  };
  const onsubmit = (/** @type {Event} */ event) => event.preventDefault();
  return h("form.filters", { role: "search", oninput, onsubmit }, controls);
}

// Parts of a page that come from the API, with their loading and error states.

/** @import {Child} from "./dom.js" */
/** @import {Visit} from "./types.js" */
import { get, isPassing, noAnswer } from "./api.js";
import { h, latest, repaint } from "./dom.js";
import { encode } from "./json.js";
import { amendAddress } from "./links.js";
import { formatTime } from "./time.js";
import { busy, button, errorNotice, skeleton } from "./widgets.js";

export const RETRY_MS = 3000;
const PAGE_SIZE = 50;
/** A load that takes longer is shown as trouble, though its answer is still awaited. */
const SLOW_MS = 7000;
/** An unchanged result is drawn again only this often, for words such as "in 3 minutes". */
const REDRAW_MS = 15_000;

/** @param {HTMLElement} element */
const hasSelectedText = (element) =>
  !getSelection().isCollapsed && getSelection().containsNode(element, true);

/**
 * Shows what `load` gives. It tries again after trouble that may pass, and with `everyMs` keeps the
 * result fresh. A result that is no longer fresh stays in view, marked as old.
 * @template Data
 * @param {AbortSignal} lifetime
 * @param {(signal: AbortSignal) => Promise<Data>} load
 * @param {(data: Data) => Child} render
 * @param {object} options
 * @param {number} [options.everyMs]
 * @param {boolean} [options.quiet] leaves it to the surrounding page to name trouble that may pass
 * @param {(data: Data | null) => void} [options.onNews] gets each result, and null for trouble
 */
export function live(lifetime, load, render, { everyMs = 0, quiet = false, onNews } = {}) {
  const trouble = h("div.trouble");
  const content = h("div.stack", skeleton());
  let drawn = { text: "", atMs: 0, freshMs: 0 };
  let said = "";

  /**
   * Says why the content is not up to date. With "" it is.
   * @param {string} why
   * @param {(age: Child) => Child} [notice]
   */
  function say(why, notice) {
    content.classList.toggle("old", !!why);
    const age = drawn.freshMs > 0 && `What follows is from ${formatTime(drawn.freshMs)}.`;
    if (why !== said) repaint(trouble, notice?.(age));
    said = why;
  }

  function fail(/** @type {Error} */ error) {
    onNews?.(null);
    content.querySelector(":scope > .skeleton")?.remove();
    say(error.message, (age) => {
      if (quiet && isPassing(error)) return null;
      return errorNotice(error, age && h("p", age), button("Try again", refresh));
    });
  }

  /**
   * @param {Data} data
   * @param {boolean} isAsked whether a person's action asked for it
   */
  function draw(data, isAsked) {
    onNews?.(data);
    const text = encode(data);
    const isSame = everyMs > 0 && text === drawn.text;
    // A repaint would clear the selection, or remove the button that a dialog gives the focus to.
    const isSelected = hasSelectedText(content);
    const mustWait = !isAsked && (isSelected || document.querySelector("dialog[open]"));
    if (mustWait && !isSame && drawn.freshMs) {
      const note = " It is not refreshed while text in it is selected.";
      return say(`held ${isSelected}`, (age) => isSelected && h("p.muted", age, note));
    }
    if (!isSame || (!mustWait && Date.now() > drawn.atMs + REDRAW_MS)) {
      repaint(content, render(data));
      drawn = { text, atMs: Date.now(), freshMs: 0 };
    }
    drawn.freshMs = Date.now() - (Date.now() % 1000);
    say("");
  }

  let isAsked = true;
  const reload = latest(async (signal) => {
    // A hidden tab asks for nothing. It loads again, below, when it comes into view.
    if (document.hidden && !isAsked) return;
    const slow = setTimeout(() => signal.aborted || fail(noAnswer()), SLOW_MS);
    let againMs = everyMs;
    try {
      draw(await load(signal), isAsked);
    } catch (error) {
      if (signal.aborted) return;
      fail(error);
      if (isPassing(error)) againMs = RETRY_MS;
    } finally {
      clearTimeout(slow);
    }
    isAsked = false;
    if (againMs) reload(againMs);
  }, lifetime);

  function refresh() {
    isAsked = true;
    reload(0);
  }
  const onVisibility = () => !document.hidden && (everyMs || said) && reload(0);
  document.addEventListener("visibilitychange", onVisibility, { signal: lifetime });
  refresh();
  return { element: h("div", trouble, content), refresh };
}

/**
 * A list that grows by a page on request. The API may answer a narrow filter with short pages, so
 * this reads on until it has a full one. Going back to the page shows as many rows again.
 * @template Item
 * @param {Visit} visit
 * @param {string} collection the page's member
 * @param {object} filters read anew at each load
 * @param {(items: Item[], more: boolean) => Child} render
 * @param {{path?: string, onFirstPage?: (page: any) => void}} options
 */
export function paged({ signal: lifetime, memory }, collection, filters, render, options = {}) {
  const { path = collection, onFirstPage } = options;
  const content = h("div", skeleton());
  const foot = h("div.list-foot");
  /** @type {Item[]} */
  let items = [];
  let cursor = "";

  const readOn = latest(async (signal) => {
    try {
      do {
        const limit = Math.min(Math.max(memory.rows - items.length, PAGE_SIZE), 1000);
        const page = await get(path, { ...filters, cursor, limit }, signal);
        if (!cursor) onFirstPage?.(page);
        items = items.concat(page[collection]);
        cursor = page.cursor;
        if (page[collection].length > 0 || !cursor) repaint(content, render(items, !!cursor));
        else if (items.length === 0) repaint(content);
        content.inert = false;
        repaint(foot, cursor && items.length < memory.rows ? busy("Still looking…") : more());
      } while (cursor && items.length < memory.rows);
    } catch (error) {
      if (signal.aborted) return;
      if (items.length === 0) repaint(content);
      const retry = button("Try again", () => readOn(0));
      repaint(foot, errorNotice(error, retry));
      if (isPassing(error)) readOn(RETRY_MS);
    }
  }, lifetime);
  const showMore = () => ((memory.rows = items.length + PAGE_SIZE), readOn(0));
  const more = () => cursor && button("Show more", showMore);

  /** Reads the same rows again. */
  function refresh(delayMs = 0) {
    items = [];
    cursor = "";
    readOn(delayMs);
  }

  /** Starts over, for other filters. Rows of the old ones stay in view, but cannot be used. */
  function reload(delayMs = 0) {
    memory.rows = PAGE_SIZE;
    content.inert = true;
    repaint(foot);
    refresh(delayMs);
  }
  memory.rows ??= PAGE_SIZE;
  refresh();
  return { element: h("div.card.list", content, foot), reload, refresh: () => refresh() };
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
    amendAddress(link(filters));
    onChange(event instanceof InputEvent && event.inputType ? 250 : 0);
  };
  const onsubmit = (/** @type {Event} */ event) => event.preventDefault();
  return h("form.filters", { role: "search", oninput, onsubmit }, controls);
}

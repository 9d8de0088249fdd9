// The pieces that pages are put together from.

/** @import {Child} from "./dom.js" */
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { links } from "./links.js";
import { formatTime, fromNow } from "./time.js";
import { STATUS_TONES, capital, sentence } from "./words.js";

const TOAST_MS = 7000;

/**
 * A page's heading, which also names the tab.
 * @param {string} title
 * @param {{above?: Child, beside?: Child, below?: Child, tools?: Child}} parts
 */
export function pageHead(title, { above, beside, below, tools } = {}) {
  document.title = `${title} · Rondo`;
  return h(
    "header.page-head",
    h(
      "div",
      above && h("p.crumbs", above),
      h("div.row", h("h1", title), beside),
      below && h("p.muted", below),
    ),
    tools && h("div.row", tools),
  );
}

/**
 * @param {string} title
 * @param {Child} content
 * @param {Child} [tools]
 */
export const card = (title, content, tools) =>
  h("section.card", { "aria-label": title }, h("header", h("h2", title), tools), content);

/**
 * @param {string} text
 * @param {(event: MouseEvent) => void} onclick
 * @param {{kind?: string, symbol?: string, label?: string}} look `label` is for screen readers
 */
export const button = (text, onclick, { kind = "", symbol, label } = {}) =>
  h(
    `button.button.${kind}`,
    { type: "button", onclick, "aria-label": label, "data-key": label, title: text ? null : label },
    symbol && icon(symbol),
    text,
  );

/**
 * @param {string} tone good, bad, warn, info or plain
 * @param {string} text
 */
export const badge = (tone, text) => h(`span.badge.${tone}`, text);

/** @param {string} status */
export const statusBadge = (status) =>
  status in STATUS_TONES ? badge(STATUS_TONES[status], capital(status)) : badge("bad", "Damaged");

/**
 * @param {string} tone good, bad, warn or info
 * @param {Child} title
 * @param {...Child} content
 */
export const notice = (tone, title, ...content) =>
  h(`div.notice.${tone}`, icon(tone), h("div", title && h("strong", title), content));

/**
 * @param {Error} error
 * @param {...Child} more
 */
export const errorNotice = (error, ...more) =>
  h("div", { role: "alert" }, notice("bad", "", h("p", sentence(error.message)), more));

/**
 * @param {string} symbol
 * @param {string} title
 * @param {...Child} content
 */
export const empty = (symbol, title, ...content) =>
  h("div.empty", icon(symbol), h("strong", title), content);

export const skeleton = () =>
  h("div.skeleton", { role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i"));

/** @param {string} text */
export const busy = (text) => h("p.busy", { role: "status" }, text);

/** @param {string} instant */
export const ago = (instant) =>
  h("time", { datetime: instant, title: formatTime(instant) }, fromNow(instant));

/**
 * Two lines, of which the second is the lesser.
 * @param {Child} first
 * @param {Child} second
 */
export const pair = (first, second) => h("div.pair", h("div", first), h("small", second));

/** @param {{series: string, label?: string}} series */
export const seriesLink = ({ series, label }) =>
  h("a.name", { href: links.series(series) }, label || series);

/** @param {([string, Child] | false)[]} rows of which false ones are left out */
export const facts = (rows) =>
  h(
    "dl.facts",
    rows.map((row) => row && [h("dt", row[0]), h("dd", row[1])]),
  );

/**
 * The first rows of a list, and the rest on request.
 * @param {string} kind the list's class
 * @param {Child[]} rows
 * @param {number} shown
 */
export function shortList(kind, rows, shown, key = kind) {
  const items = rows.map((row) => h("li", row));
  const summary = h("summary", { "data-key": key }, `${items.length - shown} more`);
  return [
    h(`ol.${kind}`, items.slice(0, shown)),
    items.length > shown && h("details.rest", summary, h(`ol.${kind}`, items.slice(shown))),
  ];
}

/**
 * On a narrow screen each row becomes a block.
 * @template Item
 * @param {Item[]} items
 * @param {{head: Child, cell: (item: Item) => Child, kind?: string}[]} columns
 */
export function table(items, columns) {
  const heads = columns.map(({ head, kind = "" }) => h(`th.${kind}`, { scope: "col" }, head));
  const rows = items.map((item) =>
    h(
      "tr",
      columns.map(({ cell, kind = "" }) => h(`td.${kind}`, cell(item))),
    ),
  );
  return h("table", h("thead", h("tr", heads)), h("tbody", rows));
}

/**
 * Shows a notice over every page until it is dismissed or removed.
 * @param {string} tone
 * @param {Child} title
 * @param {...Child} content
 */
export function pin(tone, title, ...content) {
  const element = notice(tone, title, content);
  const look = { kind: "quiet", symbol: "cancel", label: "Dismiss this notice" };
  element.append(button("", () => element.remove(), look));
  document.getElementById("toasts").append(element);
  return element;
}

/**
 * Good news leaves by itself, and replaces earlier good news. Any other stays until it is dismissed.
 * @param {string} text
 */
export function toast(text, tone = "good") {
  if (tone !== "good") return void pin(tone, "", h("p", text));
  const element = notice(tone, "", h("p", text));
  document.querySelector("#toasts > .good")?.remove();
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

// What surrounds every page: the navigation, the search for a series, the theme and the token.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { links } from "./links.js";
import { session } from "./session.js";
import { button, pair } from "./widgets.js";

const THEME_KEY = "rondo.theme";
const SECTIONS = [
  ["Overview", "overview", "#/"],
  ["Queue", "queue", links.queue()],
  ["Report", "clock", links.report()],
  ["Feeds", "feed", links.feeds()],
  ["Sites", "site", links.sites()],
];

export function restoreTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME_KEY) ?? "";
}

/** Switching back to the system's theme follows the system again. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (localStorage.getItem(THEME_KEY) ?? system) === "dark" ? "light" : "dark";
  if (wanted === system) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, wanted);
  restoreTheme();
}

/** A page with unsaved work cancels the event "leaving", and the person is then asked. */
export const mayLeave = () =>
  dispatchEvent(new Event("leaving", { cancelable: true })) ||
  confirm("Leave without saving your changes?");

export const brand = () =>
  h("div.brand", h("img", { src: "logo.svg", alt: "", width: 26, height: 26 }), "Rondo");

function finder() {
  const label = "Find a series";
  const box = h("input", { type: "search", placeholder: label, "aria-label": label });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    location.hash = links.queue({ search: box.value.trim() });
  };
  return h("form.search.finder", { onsubmit }, icon("search"), box, h("kbd", "/"));
}

function account() {
  const rights = session.mayWrite ? "Full access" : "Read-only";
  const signOut = () => mayLeave() && session.end();
  return h(
    "div.account",
    pair(session.me.site || "Operator", rights),
    button("", switchTheme, { kind: "quiet", symbol: "theme", label: "Switch theme" }),
    button("", signOut, { kind: "quiet", symbol: "leave", label: "Sign out" }),
  );
}

/**
 * @param {string | undefined} section
 * @param {HTMLElement} main
 */
export function shell(section, main) {
  const items = SECTIONS.map(([name, symbol, href]) =>
    h("a", { href, "aria-current": name === section ? "page" : null }, icon(symbol), name),
  );
  const nav = h("nav", { "aria-label": "Main" }, items);
  return h("div.shell", h("header.side", brand(), finder(), nav, account()), main);
}

addEventListener("keydown", (event) => {
  const isTyping = document.activeElement.closest("input, textarea, select, dialog");
  if (event.key !== "/" || isTyping) return;
  event.preventDefault();
  /** @type {HTMLElement} */ (document.querySelector(".finder input"))?.focus();
});

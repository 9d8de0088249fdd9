// Starts the console: signs in, and shows the page that the URL names.

/** @import {Visit} from "./types.js" */
import { get, isPassing } from "./api.js";
import { h } from "./dom.js";
import { editorPage } from "./editor.js";
import { feedsPage } from "./feeds.js";
import { currentAddress } from "./links.js";
import { RETRY_MS } from "./loading.js";
import { overviewPage } from "./overview.js";
import { queuePage } from "./queue.js";
import { runsPage } from "./runs.js";
import { seriesPage } from "./series.js";
import { session } from "./session.js";
import { brand, mayLeave, restoreTheme, shell } from "./shell.js";
import { signInPage } from "./sign-in.js";
import { sitesPage } from "./sites.js";
import { busy, button, empty, errorNotice, pageHead } from "./widgets.js";

const PAGES = new Map([
  ["", { build: overviewPage, ids: 0, section: "Overview" }],
  ["queue", { build: queuePage, ids: 0, section: "Queue" }],
  ["series", { build: seriesPage, ids: 4, section: "Queue" }],
  ["report", { build: runsPage, ids: 0, section: "Report" }],
  ["feeds", { build: feedsPage, ids: 0, section: "Feeds" }],
  ["feed", { build: editorPage, ids: 3, section: "Feeds" }],
  ["sites", { build: sitesPage, ids: 0, section: "Sites" }],
]);

const app = document.getElementById("app");
let visit = new AbortController();

/** @type {Map<number, Visit["memory"]>} What each entry of the browser's history had in view. */
const memories = new Map();
/** @type {Visit["memory"]} */
let memory = {};

function recall() {
  if (!history.state) history.replaceState(Math.random(), "");
  if (!memories.has(history.state)) memories.set(history.state, {});
  return memories.get(history.state);
}

/**
 * A page loads its content later, so this scrolls as that grows, until the reader takes over.
 * @param {HTMLElement} main
 * @param {number} top
 * @param {AbortSignal} signal
 */
function restoreScroll(main, top, signal) {
  const stop = () => observer.disconnect();
  const observer = new ResizeObserver(() => {
    scrollTo(0, top);
    if (scrollY >= top - 1) stop();
  });
  observer.observe(main);
  for (const type of ["wheel", "keydown", "pointerdown"]) addEventListener(type, stop, { signal });
  signal.addEventListener("abort", stop);
}

/** Ends whatever the page in view still does. */
function leave() {
  memory.scrollY = scrollY;
  memory = {};
  visit.abort();
  visit = new AbortController();
  return visit.signal;
}

/** A token in the address bar would end up in bookmarks and shared screens. */
function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", "#/");
  session.begin(token, false);
}

function showSignIn(reason = "") {
  leave();
  memories.clear();
  document.getElementById("toasts").replaceChildren();
  app.replaceChildren(signInPage(reason, route));
  app.querySelector("input").focus();
}

/** @param {AbortSignal} signal */
function showPage(signal) {
  const address = currentAddress();
  const page = PAGES.get(address?.page);
  memory = recall();
  const content =
    page && page.ids === address.ids.length
      ? page.build({ ...address, signal, memory })
      : [pageHead("Not found"), empty("search", "The console has no such page")];
  const main = h("main.stack", { tabindex: -1 }, content);
  app.replaceChildren(shell(page?.section, main));
  restoreScroll(main, memory.scrollY ?? 0, signal);
  main.focus({ preventScroll: true });
}

/** @param {Error} [error] none while the first answer is awaited */
function showUnconnected(error) {
  const tools = h(
    "div.row",
    error && button("Try again", route),
    button("Use another token", () => session.end()),
  );
  const state = error ? errorNotice(error) : busy(`Waiting for Rondo at ${location.host}…`);
  app.replaceChildren(h("main.alone", brand(), state, tools));
}

async function route() {
  takeTokenFromLink();
  if (!session.token) return showSignIn();
  const signal = leave();
  const slow = setTimeout(() => signal.aborted || showUnconnected(), RETRY_MS);
  try {
    session.me ??= await get("me", {}, signal);
  } catch (error) {
    if (signal.aborted) return;
    if (isPassing(error)) setTimeout(() => signal.aborted || route(), RETRY_MS);
    return showUnconnected(error);
  } finally {
    clearTimeout(slow);
  }
  showPage(signal);
}

function onAddressChange(/** @type {HashChangeEvent} */ event) {
  if (mayLeave()) route();
  else history.replaceState(null, "", event.oldURL);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", onAddressChange);
addEventListener("signin", route);
addEventListener("signout", (event) => showSignIn(/** @type {CustomEvent} */ (event).detail));
restoreTheme();
takeTokenFromLink();
session.resume();
route();

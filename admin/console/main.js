// Starts the console: signs in, and shows the page that the URL names.

import { get } from "./api.js";
import { h } from "./dom.js";
import { editorPage } from "./editor.js";
import { feedsPage } from "./feeds.js";
import { currentAddress } from "./links.js";
import { overviewPage } from "./overview.js";
import { queuePage } from "./queue.js";
import { seriesPage } from "./series.js";
import { session } from "./session.js";
import { restoreTheme, shell } from "./shell.js";
import { signInPage } from "./sign-in.js";
import { sitesPage } from "./sites.js";
import { button, empty, errorNotice, pageHead } from "./widgets.js";

const PAGES = new Map([
  ["", { build: overviewPage, ids: 0, section: "Overview" }],
  ["queue", { build: queuePage, ids: 0, section: "Queue" }],
  ["series", { build: seriesPage, ids: 4, section: "Queue" }],
  ["feeds", { build: feedsPage, ids: 0, section: "Feeds" }],
  ["feed", { build: editorPage, ids: 3, section: "Feeds" }],
  ["sites", { build: sitesPage, ids: 0, section: "Sites" }],
]);

const app = document.getElementById("app");
let visit = new AbortController();

/** Ends whatever the page in view still does. */
function leave() {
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
  app.replaceChildren(signInPage(reason, route));
  app.querySelector("input").focus();
}

/** @param {AbortSignal} signal */
function showPage(signal) {
  const address = currentAddress();
  const page = PAGES.get(address?.page);
  const content =
    page && page.ids === address.ids.length
      ? page.build({ ...address, signal })
      : [pageHead("Not found"), empty("search", "The console has no such page")];
  const main = h("main.stack", { tabindex: -1 }, content);
  app.replaceChildren(shell(page?.section, main));
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
}

async function route() {
  takeTokenFromLink();
  if (!session.token) return showSignIn();
  const signal = leave();
  try {
    session.me ??= await get("me", {}, signal);
  } catch (error) {
    if (signal.aborted) return;
    return app.replaceChildren(h("main.alone", errorNotice(error, button("Try again", route))));
  }
  showPage(signal);
}

/** A page with unsaved work cancels the event "leaving". */
function onAddressChange(/** @type {HashChangeEvent} */ event) {
  const mayLeave =
    dispatchEvent(new Event("leaving", { cancelable: true })) ||
    confirm("Leave without saving your changes?");
  if (mayLeave) route();
  else history.replaceState(null, "", event.oldURL);
}

addEventListener("hashchange", onAddressChange);
addEventListener("signout", (event) => showSignIn(/** @type {CustomEvent} */ (event).detail));
restoreTheme();
route();

// The token that this tab holds, and what it may do.
//
// A tab keeps its token in sessionStorage, so another tab's sign-in never changes whose figures it
// shows. localStorage holds only the token that new tabs start with after "Stay signed in".

/** @import {Token} from "./types.js" */

const KEY = "rondo.token";
const HIDDEN_TAB_DELAY_MS = 300;
const tabs = new BroadcastChannel("rondo.session");
let isAsking = false;

export const session = {
  /** @type {Token | null} Set once the API has accepted the token. */
  me: null,

  get token() {
    return sessionStorage.getItem(KEY);
  },
  get isOperator() {
    return !this.me.site;
  },
  get mayWrite() {
    return !this.me.read_only;
  },

  /**
   * @param {string} text a token, or whatever was pasted around one
   * @param {boolean} lasting whether it outlives the browser's tabs
   */
  begin(text, lasting) {
    // fetch() throws on a header that is not ASCII, and the API could then never refuse it.
    const ascii = text.replace(/[^!-~]/g, "");
    const token = /rondo_\w+/.exec(ascii)?.[0] ?? (ascii || "none");
    this.me = null;
    isAsking = false;
    sessionStorage.setItem(KEY, token);
    if (lasting) localStorage.setItem(KEY, token);
  },

  /** For a new tab: takes the lasting token, or else asks the open tabs for theirs. */
  resume() {
    if (this.token) return;
    if (localStorage.getItem(KEY)) return this.begin(localStorage.getItem(KEY), false);
    isAsking = true;
    tabs.postMessage({ wanted: true });
  },

  /**
   * Signs out every tab that holds this token, and no other.
   * @param {string} reason for the sign-in page to show
   */
  end(reason = "", token = sessionStorage.getItem(KEY)) {
    if (localStorage.getItem(KEY) === token) localStorage.removeItem(KEY);
    tabs.postMessage({ ended: token, reason });
    forget(token, reason);
  },
};

/**
 * @param {string} token
 * @param {string} reason
 */
function forget(token, reason) {
  if (token !== session.token) return;
  session.me = null;
  sessionStorage.removeItem(KEY);
  dispatchEvent(new CustomEvent("signout", { detail: reason }));
}

tabs.onmessage = ({ data: { wanted, offered, ended, reason } }) => {
  if (ended) forget(ended, reason);
  // The tab in view answers first, as a link in it has most likely opened the new one.
  const offer = () => session.me && tabs.postMessage({ offered: session.token });
  if (wanted) setTimeout(offer, document.hidden ? HIDDEN_TAB_DELAY_MS : 0);
  if (offered && isAsking) {
    session.begin(offered, false);
    dispatchEvent(new Event("signin"));
  }
};

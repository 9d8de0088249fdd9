// The token that this browser holds, and what it may do.

/** @import {Token} from "./types.js" */

const KEY = "rondo.token";

export const session = {
  /** @type {Token | null} Set once the API has accepted the token. */
  me: null,

  get token() {
    return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
  },
  get isOperator() {
    return !this.me.site;
  },
  get mayWrite() {
    return !this.me.read_only;
  },

  /**
   * @param {string} token
   * @param {boolean} lasting whether it outlives the tab
   */
  begin(token, lasting) {
    this.me = null;
    sessionStorage.removeItem(KEY);
    (lasting ? localStorage : sessionStorage).setItem(KEY, token);
  },

  /** @param {string} reason for the sign-in page to show */
  end(reason = "") {
    this.me = null;
    sessionStorage.removeItem(KEY);
    localStorage.removeItem(KEY);
    dispatchEvent(new CustomEvent("signout", { detail: reason }));
  },
};

// The page that asks for a token.

import { h } from "./dom.js";
import { checkbox, field, input } from "./fields.js";
import { session } from "./session.js";
import { brand } from "./shell.js";
import { errorNotice } from "./widgets.js";

/**
 * @param {string} reason why the last token was not accepted, if there was one
 * @param {() => void} onToken
 */
export function signInPage(reason, onToken) {
  document.title = "Sign in · Rondo";
  const form = { token: "", lasting: false };
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    session.begin(form.token, form.lasting);
    onToken();
  };
  const box = input(form, "token", { type: "password", required: true });
  return h(
    "main.alone",
    brand(),
    h(
      "form.card.stack",
      { onsubmit },
      h("h1", "Sign in"),
      reason && errorNotice(new Error(reason)),
      field("Token", box, ["Ask your operator, or run ", h("code", "rondo token create"), "."]),
      checkbox("Stay signed in on this device", false, (checked) => (form.lasting = checked)),
      h("button.button.primary", "Sign in"),
    ),
  );
}

// Modal dialogs. The browser's own element traps the focus, closes on Escape and gives focus back.

/** @import {Child} from "./dom.js" */
import { h, repaint } from "./dom.js";
import { busy, button, errorNotice } from "./widgets.js";

/** If a double click or a held Enter key opened the dialog, its repeats must not confirm it. */
function ignoreOpeningGesture() {
  let clicked = false;
  return {
    onclick(/** @type {MouseEvent} */ event) {
      clicked ||= event.detail <= 1;
      if (!clicked) event.preventDefault();
    },
    onkeydown(/** @type {KeyboardEvent} */ event) {
      if (event.repeat && event.key === "Enter") event.preventDefault();
    },
  };
}

/**
 * Opens a form with one button that submits. The button is off from the first click until
 * `submit` says that it may be used again, so nothing is sent twice.
 * @param {{title: string, verb: string, danger?: boolean, content: Child, submit: () => void}} parts
 */
export function openDialog({ title, verb, danger, content, submit }) {
  const lifetime = new AbortController();
  const close = () => dialog.close();
  const dismiss = button("Close", close);
  const confirm = h(`button.button.${danger ? "danger" : "primary"}`, verb);
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    if (confirm.disabled) return;
    dismiss.focus();
    confirm.disabled = true;
    submit();
  };
  const body = h("div.stack", content);
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => (dialog.remove(), lifetime.abort()) },
    h(
      "form",
      { onsubmit, ...ignoreOpeningGesture() },
      h("h2", title),
      body,
      h("footer", dismiss, confirm),
    ),
  );
  addEventListener("hashchange", close, { signal: lifetime.signal });
  addEventListener("signout", close, { signal: lifetime.signal });
  document.body.append(dialog);
  dialog.showModal();
  return { body, confirm, close, signal: lifetime.signal };
}

/**
 * A dialog for a change that is safe to repeat. It closes once `work` has succeeded.
 * @param {{title: string, verb: string, danger?: boolean, content: Child}} parts
 * @param {(signal: AbortSignal) => Promise<unknown>} work
 * @param {() => void} onDone
 */
export function ask(parts, work, onDone) {
  const state = h("div");
  const dialog = openDialog({ ...parts, content: [parts.content, state], submit });

  async function submit() {
    repaint(state, busy("Waiting for Rondo…"));
    try {
      await work(dialog.signal);
      dialog.close();
      onDone();
    } catch (error) {
      repaint(state, errorNotice(error));
      dialog.confirm.disabled = false;
    }
  }
}

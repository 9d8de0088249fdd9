// Modal dialogs. The browser's own element traps the focus, closes on Escape and gives focus back.

/** @import {Child} from "./dom.js" */
import { isPassing } from "./api.js";
import { h, repaint } from "./dom.js";
import { session } from "./session.js";
import { busy, button, errorNotice, pin } from "./widgets.js";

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
 *
 * `submit` reports in `status`. If the dialog is closed before that has finished, `status` moves to
 * a notice over the page, so that neither the wait nor its result is hidden.
 * @param {object} parts
 * @param {string} parts.title
 * @param {string} parts.verb
 * @param {boolean} [parts.danger]
 * @param {string} [parts.subject] what it acts on, for that notice
 * @param {Child} parts.content
 * @param {() => unknown} parts.submit
 */
export function openDialog({ title, verb, danger, subject, content, submit }) {
  const lifetime = new AbortController();
  const status = h("div.stack", { "aria-live": "polite" });
  let isSending = false;
  /** @type {HTMLElement | undefined} */
  let pinned;

  function keepInSight() {
    if (isSending && session.me && !pinned?.isConnected)
      pinned = pin("info", subject ? `${title}: ${subject}` : title, status);
  }
  function onclose() {
    dialog.remove();
    lifetime.abort();
    keepInSight();
  }
  function close() {
    isSending = false;
    pinned?.remove();
    dialog.close();
  }
  async function onsubmit(/** @type {Event} */ event) {
    event.preventDefault();
    if (confirm.disabled) return;
    dismiss.focus();
    confirm.disabled = isSending = true;
    await submit();
    if (dialog.open) isSending = false;
    else keepInSight(); // again, if the notice was dismissed during the wait
  }
  const leave = () => dialog.close();
  const dismiss = button("Close", leave);
  const confirm = h(`button.button.${danger ? "danger" : "primary"}`, verb);
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose },
    h(
      "form",
      { onsubmit, ...ignoreOpeningGesture() },
      h("h2", title),
      h("div.stack", content, status),
      h("footer", dismiss, confirm),
    ),
  );
  addEventListener("hashchange", leave, { signal: lifetime.signal });
  addEventListener("signout", close, { signal: lifetime.signal });
  document.body.append(dialog);
  dialog.showModal();
  return { status, confirm, close, signal: lifetime.signal };
}

export const queuedNote = () => busy("Rondo has it, and waits for a consumer to apply it…");

/**
 * A dialog for a change that is safe to repeat. It closes once `work` has succeeded.
 * @param {{title: string, verb: string, danger?: boolean, content: Child}} parts
 * @param {(onQueued: () => void) => Promise<unknown>} work
 * @param {() => void} onDone
 */
export function ask(parts, work, onDone) {
  const dialog = openDialog({ ...parts, submit });

  async function submit() {
    repaint(dialog.status, busy("Waiting for Rondo…"));
    try {
      await work(() => repaint(dialog.status, queuedNote()));
      dialog.close();
      onDone();
    } catch (error) {
      const doubt = isPassing(error) && h("p", "It may have been done. Asking again is safe.");
      repaint(dialog.status, errorNotice(error, doubt));
      dialog.confirm.disabled = false;
    }
  }
  return dialog;
}

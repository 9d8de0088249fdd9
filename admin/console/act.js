// The dialog of every action, on one series or on many: a dry run shows what would happen, and
// after the confirmation it follows the progress and lists the refusals.

/** @import {Report} from "./types.js" */
import { ACTIONS } from "./actions.js";
import { call, settle } from "./api.js";
import { openDialog } from "./dialog.js";
import { h, latest, repaint } from "./dom.js";
import { EFFECTS_SHOWN, announce, forecast, progress, refusals } from "./reports.js";
import { busy, button, errorNotice, pair } from "./widgets.js";

/**
 * @typedef {object} Subject
 * @property {{series?: string[], filter?: object, occurrence?: string}} request names the series
 * @property {string} words for the dialog
 * @property {string} [zone] of a single series
 * @property {Map<string, string>} [labels] by series name
 */

/**
 * Yields the sum of a dry run's pages so far.
 * @param {object} request
 * @param {AbortSignal} signal
 */
async function* dryRun(request, signal) {
  const sum = { done: 0, refused: 0, effects: [], cursor: "", feeds_as_of: undefined };
  do {
    /** @type {Report} */
    const page = await call(
      "POST",
      "actions",
      { ...request, dry_run: true, cursor: sum.cursor },
      signal,
    );
    sum.done += page.done;
    sum.refused += page.refused;
    sum.effects = sum.effects.concat(page.effects).slice(0, EFFECTS_SHOWN);
    sum.cursor = page.cursor;
    if (Date.parse(page.feeds_as_of) > (Date.parse(sum.feeds_as_of) || 0))
      sum.feeds_as_of = page.feeds_as_of;
    yield sum;
  } while (sum.cursor);
}

/** @param {Error} error */
const inDoubt = (error) =>
  errorNotice(
    error,
    h("p", "The action may have been taken. Check the history before you repeat it."),
  );

/**
 * @param {string} kind a key of ACTIONS
 * @param {Subject} subject
 * @param {() => void} onChange called on closing, if anything was sent
 */
export function act(kind, subject, onChange) {
  const action = ACTIONS[kind];
  const request = { kind, ...subject.request };
  const zoneHint = subject.zone ? `In ${subject.zone}.` : "In each series' own time zone.";
  const options = h("div.stack", action.options?.(request, zoneHint));
  const outlook = h("div.stack", { "aria-live": "polite" });
  const dialog = openDialog({
    title: action.name,
    verb: action.verb,
    danger: action.danger,
    content: [pair(h("b", subject.words), action.text), options, outlook],
    submit,
  });
  let expected = 0;
  let feedsAsOf;
  const deciding = new AbortController();

  const lookAhead = latest(
    async (signal) => {
      if (options.querySelector(":invalid")) return repaint(outlook);
      if (!outlook.hasChildNodes()) repaint(outlook, busy("Working out what would happen…"));
      try {
        for await (const sum of dryRun(request, signal)) {
          repaint(outlook, forecast(sum, subject, kind));
          expected = sum.cursor ? 0 : sum.done + sum.refused;
          feedsAsOf = sum.feeds_as_of;
          // Only a whole preview tells which saves of the feeds `apply` may copy.
          dialog.confirm.disabled = sum.done === 0 || (kind === "apply" && !!sum.cursor);
        }
      } catch (error) {
        if (!signal.aborted) repaint(outlook, errorNotice(error));
      }
    },
    AbortSignal.any([dialog.signal, deciding.signal]),
  );

  function reconsider(delayMs = 0) {
    dialog.confirm.disabled = true;
    lookAhead(delayMs);
  }

  // The button is not enabled again, since after a lost answer a second click could bill twice.
  async function submit() {
    deciding.abort();
    options.remove();
    repaint(outlook, busy(action.submits ? "Submitting…" : "Sending…"));
    let accepted;
    try {
      accepted = await call("POST", "actions", { ...request, feeds_as_of: feedsAsOf });
      const report = await settle(accepted, dialog.signal, (it) =>
        repaint(outlook, progress(it, expected)),
      );
      if (report.refused === 0 && report.refusals.length === 0) {
        dialog.close();
        announce(report, action.done);
      } else repaint(outlook, refusals(report, action.done, subject));
    } catch (error) {
      repaint(outlook, error.isRefusal && !accepted ? errorNotice(error) : inDoubt(error));
    }
    dialog.confirm.remove();
    if (dialog.signal.aborted) onChange();
    else dialog.signal.addEventListener("abort", onChange);
  }

  options.addEventListener("input", () => reconsider(250));
  reconsider();
}

/**
 * @param {string} kind
 * @param {Subject} subject
 * @param {() => void} onChange
 * @param {{kind?: string, text?: string, label?: string}} look
 */
export function actionButton(kind, subject, onChange, { text, ...look } = {}) {
  const { name, symbol } = ACTIONS[kind];
  return button(text ?? name, () => act(kind, subject, onChange), { symbol, ...look });
}

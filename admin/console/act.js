// The dialog of every action, on one series or on many: a dry run shows what would happen, and
// after the confirmation it follows the progress and lists the refusals.

/** @import {Report} from "./types.js" */
import { ACTIONS } from "./actions.js";
import { call, settle } from "./api.js";
import { openDialog } from "./dialog.js";
import { h, latest, repaint } from "./dom.js";
import { withLabels } from "./fields.js";
import { EFFECTS_SHOWN, announce, awaited, forecast, progress, result } from "./reports.js";
import { busy, button, errorNotice, pair } from "./widgets.js";

/** An attempt has resolved by then, unless its site is down or many others are ahead of it. */
const RESULTS_PATIENCE_MS = 120_000;

/**
 * @typedef {object} Subject
 * @property {{series?: string[], filter?: object, occurrence?: string, unsent?: boolean}} request
 *   names the series, and for retry and dismiss the runs
 * @property {(signal: AbortSignal) => Promise<string[]>} [findNames] for a request that lacks them
 * @property {string} words for the dialog
 * @property {string} [zone] of a single series
 * @property {Map<string, string>} [labels] by series name
 */

/**
 * Yields the sum of a dry run's pages so far.
 * @param {object} request
 * @param {AbortSignal} signal
 */
export async function* dryRun(request, signal) {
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
 * @param {() => void} onChange called once something was sent, and the dialog is closed
 */
export function act(kind, subject, onChange) {
  const action = ACTIONS[kind];
  const request = { kind, ...subject.request };
  if (!action.ofUnsent) delete request.unsent;
  const zoneHint = subject.zone ? `In ${subject.zone}.` : "In each series' own time zone.";
  const options = h("div.stack", action.options?.(request, zoneHint));
  const dialog = openDialog({
    title: action.name,
    verb: action.verb,
    danger: action.danger,
    subject: subject.words,
    content: [pair(h("b", subject.words), action.text), options],
    submit,
  });
  const outlook = dialog.status;
  let expected = 0;
  /** What the dry run showed. The API refuses the action if that has changed since. */
  const shown = {};
  const deciding = new AbortController();

  const lookAhead = latest(
    async (signal) => {
      if (options.querySelector(":invalid")) return repaint(outlook);
      if (!outlook.hasChildNodes()) repaint(outlook, busy("Working out what would happen…"));
      try {
        if (subject.findNames) request.series ??= await subject.findNames(signal);
        for await (const sum of dryRun(request, signal)) {
          repaint(outlook, forecast(sum, subject, kind));
          expected = sum.cursor ? 0 : sum.done + sum.refused;
          shown.feeds_as_of = sum.feeds_as_of;
          if (action.ofTarget && request.series?.length === 1)
            shown.expected_target = sum.effects[0]?.old_target ?? undefined;
          // Only a whole preview tells which saves of the feeds `apply` may copy.
          dialog.confirm.disabled = sum.done === 0 || (kind === "apply" && !!sum.cursor);
        }
      } catch (error) {
        if (!signal.aborted) repaint(outlook, errorNotice(withLabels(error, options)));
      }
    },
    AbortSignal.any([dialog.signal, deciding.signal]),
  );

  function reconsider(delayMs = 0) {
    dialog.confirm.disabled = true;
    lookAhead(delayMs);
  }

  /** @param {Report} accepted */
  async function follow(accepted) {
    const show = (/** @type {Report} */ report) => repaint(outlook, progress(report, expected));
    const report = await settle(accepted, show);
    const untilMs = Date.now() + RESULTS_PATIENCE_MS;
    return settle(report, show, (it) => it.attempts.length >= awaited(it) || Date.now() > untilMs);
  }

  // The button is not enabled again, since after a lost answer a second click could bill twice.
  async function submit() {
    deciding.abort();
    options.remove();
    repaint(outlook, busy(action.submits ? "Submitting…" : "Sending…"));
    let accepted;
    try {
      // A browser or a proxy may send a request again by itself. The key makes that harmless.
      const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
      accepted = await call("POST", "actions", { ...request, ...shown }, undefined, { headers });
      const report = await follow(accepted);
      const trouble = result(report, action, subject);
      if (trouble) repaint(outlook, trouble);
      else {
        dialog.close();
        announce(report, action.done, request.unsent || request.filter?.unsent);
      }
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

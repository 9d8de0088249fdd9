// The dialog of every action, on one series or on many: a dry run shows what would happen, and
// after the confirmation it follows the progress and lists the refusals.

/** @import {Effect, Report} from "./types.js" */
import { ACTIONS } from "./actions.js";
import { call, settle } from "./api.js";
import { openDialog } from "./dialog.js";
import { h, latest, repaint } from "./dom.js";
import { formatTime } from "./time.js";
import { busy, button, errorNotice, facts, notice, pair } from "./widgets.js";
import { statusBadge, table, toast } from "./widgets.js";
import { OUTCOMES, attemptWords, capital, number, sentence } from "./words.js";

const EFFECTS_SHOWN = 100;

/**
 * @typedef {object} Subject
 * @property {{series?: string[], filter?: object, occurrence?: string}} request names the series
 * @property {string} words for the dialog
 * @property {string} [zone] of a single series
 * @property {Map<string, string>} [labels] by series name
 */

/** @param {Subject} subject */
const isSingle = ({ request }) => request.series?.length === 1;

/**
 * @param {string | null} target
 * @param {Effect} effect
 */
const targetWords = (target, { timezone }) => (target ? formatTime(target, timezone) : "None");

/** @param {Effect} effect */
function singleEffect(effect) {
  if (effect.refusal)
    return notice("warn", "This would be refused", h("p", sentence(effect.refusal)));
  const stays = effect.target === effect.old_target;
  return h(
    "div.well",
    facts([
      ["Next target now", targetWords(effect.old_target, effect)],
      ["Afterwards", stays ? "The same" : h("b", targetWords(effect.target, effect))],
      ["Status afterwards", statusBadge(effect.status)],
    ]),
  );
}

/**
 * @param {Effect[]} effects
 * @param {number} total of which these are the first
 * @param {Subject} subject
 */
function effectsTable(effects, total, { labels }) {
  const shown = effects.slice(0, EFFECTS_SHOWN);
  const name = (/** @type {Effect} */ { series }) =>
    labels?.has(series) ? pair(labels.get(series), series) : series;
  const result = (/** @type {Effect} */ it) => {
    if (it.refusal) return h("span.toned.bad", capital(it.refusal));
    const before =
      it.old_target === it.target ? "Unchanged" : `Was: ${targetWords(it.old_target, it)}`;
    return pair(it.target ? targetWords(it.target, it) : statusBadge(it.status), before);
  };
  const columns = [
    { head: "Series", cell: name, kind: "wide" },
    { head: "Result", cell: result },
  ];
  return [
    shown.length > 0 && h("div.scroll", { tabindex: 0 }, table(shown, columns)),
    total > shown.length && h("small", `The first ${shown.length} of ${number(total)}.`),
  ];
}

/**
 * Yields the sum of a dry run's pages so far.
 * @param {object} request
 * @param {AbortSignal} signal
 */
async function* rehearse(request, signal) {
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

/**
 * @param {Pick<Report, "done" | "refused" | "effects" | "cursor">} sum
 * @param {Subject} subject
 */
function forecast({ done, refused, effects, cursor }, subject) {
  if (isSingle(subject) && effects.length === 1) return singleEffect(effects[0]);
  const text = `${number(done)} series would take this, and ${number(refused)} would refuse.`;
  return [
    cursor ? busy(`So far, ${text}`) : h("b", text),
    effectsTable(effects, done + refused, subject),
  ];
}

/**
 * @param {Report} report
 * @param {number} expected
 */
function progress({ stage, done, refused }, expected) {
  const text = stage === "queued" ? "Waiting for a consumer…" : `${number(done + refused)} so far…`;
  return [
    busy(text),
    h("progress", {
      max: expected,
      value: expected ? done + refused : null,
      "aria-label": "Progress",
    }),
    h("small", "Rondo has the request, and goes on if you close this."),
  ];
}

/**
 * @param {Report} report
 * @param {string} done the action's word
 * @param {Subject} subject
 */
function refusals(report, done, subject) {
  const title = `${number(report.done)} series ${done}, ${number(report.refused)} refused`;
  const wholes = report.refusals.map(({ site, cause }) => h("p", `${site}: ${cause}`));
  const refused = report.effects.filter((effect) => effect.refusal);
  return [notice("warn", title, wholes), effectsTable(refused, report.refused, subject)];
}

/**
 * @param {Report} report
 * @param {string} done the action's word
 */
function announce({ done: count, attempts }, done) {
  if (count === 1 && attempts.length === 1) {
    const { text, tone } = OUTCOMES[attempts[0].outcome];
    return toast(`${text}: ${attemptWords(attempts[0])}.`, tone);
  }
  const failed = attempts.filter(({ outcome }) => outcome === "failure").length;
  if (failed) toast(`${number(count)} series ${done}; ${number(failed)} failed.`, "bad");
  else toast(`${number(count)} series ${done}.`);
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
        for await (const sum of rehearse(request, signal)) {
          repaint(outlook, forecast(sum, subject));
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

  // The button never comes back: after a lost answer, a second click could bill twice.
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

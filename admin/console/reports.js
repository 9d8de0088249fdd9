// Shows what an action would do, how far it has got, and what came of it.

/** @import {Effect, Report} from "./types.js" */
/** @import {Subject} from "./act.js" */
import { h } from "./dom.js";
import { formatLocal } from "./time.js";
import { busy, facts, notice, pair, statusBadge, table, toast } from "./widgets.js";
import { capital, number, outcomeTone, sentence } from "./words.js";

export const EFFECTS_SHOWN = 100;

/** @param {Subject} subject */
const isSingle = ({ request }) => request.series?.length === 1;

/** @param {string} local */
const targetWords = (local) => (local ? formatLocal(local) : "None");

/** @param {Effect} effect */
const untilWords = ({ resume_local }) => resume_local && ` until ${formatLocal(resume_local)}`;

/** @param {Effect} effect of `apply` */
const leftWords = ({ left }) => left.join(", ").replaceAll("_", " ");

/**
 * A run leaves its slot as the target until the attempt has resolved.
 * @param {Effect} effect
 * @param {string} kind
 */
const usesSlot = (effect, kind) => kind === "run" && effect.target === effect.old_target;

/**
 * @param {Effect} effect
 * @param {string} kind
 */
function singleEffect(effect, kind) {
  if (effect.refusal)
    return notice("warn", "This would be refused", h("p", sentence(effect.refusal)));
  const kept = usesSlot(effect, kind) ? "The slot after it" : "The same";
  const stays = effect.target === effect.old_target;
  return h(
    "div.well",
    facts([
      ["Next target now", targetWords(effect.old_target_local)],
      ["Afterwards", stays ? kept : h("b", targetWords(effect.target_local))],
      ["Status afterwards", [statusBadge(effect.status), untilWords(effect)]],
      effect.left.length > 0 && ["Stays as it is", leftWords(effect)],
    ]),
  );
}

/**
 * @param {Effect[]} effects
 * @param {number} total of which these are the first
 * @param {Subject} subject
 */
function effectsTable(effects, total, { labels }, kind = "") {
  const shown = effects.slice(0, EFFECTS_SHOWN);
  const name = (/** @type {Effect} */ { series }) =>
    labels?.has(series) ? pair(labels.get(series), series) : series;
  const result = (/** @type {Effect} */ it) => {
    if (it.refusal) return h("span.toned.bad", capital(it.refusal));
    if (usesSlot(it, kind)) return pair(targetWords(it.target_local), "Submitted now instead");
    const before =
      it.old_target === it.target ? "Unchanged" : `Was: ${targetWords(it.old_target_local)}`;
    return pair(
      it.target ? targetWords(it.target_local) : [statusBadge(it.status), untilWords(it)],
      [before, it.left.length > 0 && `. Stays as it is: ${leftWords(it)}`],
    );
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
 * @param {Pick<Report, "done" | "refused" | "effects" | "cursor">} sum
 * @param {Subject} subject
 * @param {string} kind
 */
export function forecast({ done, refused, effects, cursor }, subject, kind) {
  if (isSingle(subject) && effects.length === 1) return singleEffect(effects[0], kind);
  const text = `${number(done)} series would take this${refused ? `, and ${number(refused)} would refuse` : ""}.`;
  return [
    cursor ? busy(`So far, ${text}`) : h("b", text),
    effectsTable(effects, done + refused, subject, kind),
  ];
}

/**
 * How many attempts the report can tell of: one for each of its effects that submits something.
 * @param {Report} report
 */
export const awaited = ({ effects }) =>
  Math.min(effects.filter((it) => it.occurrence && !it.refusal).length, EFFECTS_SHOWN);

/**
 * @param {Report} report
 * @param {number} expected
 */
export function progress(report, expected) {
  const { stage, done, refused, attempts } = report;
  const [value, max] =
    stage === "finished" ? [attempts.length, awaited(report)] : [done + refused, expected];
  const text = {
    queued: "Waiting for a consumer…",
    running: `${number(value)} so far…`,
    finished: max > 1 ? `${value} of ${max} have an outcome…` : "Waiting for the outcome…",
  }[stage];
  return [
    busy(text),
    h("progress", { max, value: max ? value : null, "aria-label": "Progress" }),
    h("small", "Rondo has the request, and goes on if you close this."),
  ];
}

/**
 * What a person must read of a finished action: refusals, failures, and outcomes that are not
 * known. Null if there is nothing of the kind, or a toast can say it.
 * @param {Report} report
 * @param {import("./actions.js").Action} action
 * @param {Subject} subject
 */
export function result(report, action, subject) {
  const { done, refused, refusals, attempts, attempt_words } = report;
  const failures = attempts.flatMap(({ series, outcome }, i) =>
    outcome === "failure" ? { series, refusal: `failed: ${attempt_words[i].text}` } : [],
  );
  const unknown = action.submits ? done - attempts.length : 0;
  if (!refused && !refusals.length && !unknown && (done === 1 || !failures.length)) return null;

  const counts = [
    `${number(done)} series ${action.done}`,
    (refused > 0 || refusals.length > 0) && `${number(refused)} refused`,
    failures.length > 0 && `${number(failures.length)} failed`,
  ];
  const lines = [
    refusals.map(({ site, cause }) => h("p", `${site}: ${cause}`)),
    unknown > 0 &&
      h("p", `The outcome of ${number(unknown)} is not known here. One that fails opens an issue.`),
  ];
  const rows = /** @type {Effect[]} */ ([
    ...failures,
    ...report.effects.filter((it) => it.refusal),
  ]);
  return [
    notice(failures.length ? "bad" : "warn", counts.filter(Boolean).join(", "), lines),
    effectsTable(rows, failures.length + refused, subject),
  ];
}

/**
 * @param {Report} report
 * @param {string} done the action's word
 * @param {boolean} takesAll whether it is on all unsent runs, of which the report tells only the first
 */
export function announce({ done: count, attempts, attempt_words }, done, takesAll) {
  if (attempts.length === 0) return toast(`${number(count)} series ${done}.`);
  const { title, text } = attempt_words[0];
  const first =
    attempts.length > 1
      ? `${number(count)} series ${done}, and none failed.`
      : `${title}: ${text}.`;
  const tone = outcomeTone(attempts[0].outcome);
  if (!takesAll) return toast(first, tone);
  toast(
    `${first} That is for the oldest unsent run; any others follow.`,
    tone === "good" ? "info" : tone,
  );
}

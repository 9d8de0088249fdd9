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
      ["Status afterwards", statusBadge(effect.status)],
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
    return pair(it.target ? targetWords(it.target_local) : statusBadge(it.status), before);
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
 * @param {Report} report
 * @param {number} expected
 */
export function progress({ stage, done, refused }, expected) {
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
export function refusals(report, done, subject) {
  const title = `${number(report.done)} series ${done}, ${number(report.refused)} refused`;
  const wholes = report.refusals.map(({ site, cause }) => h("p", `${site}: ${cause}`));
  const refused = report.effects.filter((effect) => effect.refusal);
  return [notice("warn", title, wholes), effectsTable(refused, report.refused, subject)];
}

/**
 * @param {Report} report
 * @param {string} done the action's word
 */
export function announce({ done: count, attempts, attempt_words }, done) {
  if (count === 1 && attempts.length === 1) {
    const { title, text } = attempt_words[0];
    return toast(`${title}: ${text}.`, outcomeTone(attempts[0].outcome));
  }
  const failed = attempts.filter(({ outcome }) => outcome === "failure").length;
  if (failed) toast(`${number(count)} series ${done}; ${number(failed)} failed.`, "bad");
  else toast(`${number(count)} series ${done}.`);
}

// The top of a series' page: what went wrong, why it waits, and the buttons that mend it.

/** @import {History, Series} from "./types.js" */
/** @import {Offer} from "./series.js" */
import { h } from "./dom.js";
import { links } from "./links.js";
import { holdButton } from "./sites.js";
import { formatLocal, formatLocalDate, fromNow, readable } from "./time.js";
import { notice } from "./widgets.js";
import { capital, sentence } from "./words.js";

const WAIT_TONES = {
  stopped: "bad",
  site_down: "bad",
  no_worker: "bad",
  outbox: "bad",
  events: "bad",
  retry: "info",
  in_flight: "info",
  in_line: "info",
};

/**
 * @param {Series} series
 * @param {Offer} offer
 */
function issueNotice({ issue, issue_text, failures }, offer) {
  const failed = failures.occurrences.find(({ occurrence }) => occurrence === issue.occurrence);
  const run = failed ? `The run of ${formatLocalDate(failed.target_local)}` : "A run";
  const retry = failed && offer("retry", { kind: "primary", text: "Retry this run" }, failed);
  return notice(
    "bad",
    `${run} failed: ${issue_text}`,
    issue.detail && h("blockquote", issue.detail),
    retry && h("div.row", retry, h("small", "Mend the cause first, on the entry or on the site.")),
  );
}

/**
 * A skip opens no issue, and yet it is why something did not go out.
 * @param {Series} series
 * @param {History} history
 */
function skipNotice({ target_local }, { entries }) {
  const last = entries.findLast(({ attempt }) => attempt);
  if (!last?.attempt.outcome.startsWith("skipped") || last.attempt.trigger === "dismiss")
    return null;
  const { title, text, due } = last.words;
  // With another run to come on the same day, the date alone would seem to mean that one.
  const date = formatLocalDate(due);
  const run = target_local && formatLocalDate(target_local) === date ? formatLocal(due) : date;
  return notice(
    "warn",
    `The run of ${run} was ${title.toLowerCase()}`,
    h("p", sentence(readable(text))),
  );
}

/**
 * @param {Series} series
 * @param {Offer} offer
 * @param {() => void} onChange
 */
function remedy({ series, waiting }, offer, onChange) {
  const [site, form] = series.split("/");
  if (["paused", "stopped"].includes(waiting.reason))
    return offer("resume", { text: "Resume the series" });
  if (["site_held", "site_down"].includes(waiting.reason))
    return holdButton({ site, held: true }, onChange);
  return (
    waiting.reason === "feed_off" &&
    h("a.button", { href: links.feeds({ site, form }) }, "Go to the feed")
  );
}

/**
 * @param {Series} series
 * @param {Offer} offer
 * @param {() => void} onChange
 */
function waitingNotice(series, offer, onChange) {
  const { waiting, target, target_local, status, cause_text, resume, next } = series;
  if (waiting.reason === "none") return notice("info", `${capital(status)}, as ${cause_text}`);
  if (waiting.reason === "target") {
    const remark = next?.targets[0]?.remark;
    const title = `Next run ${fromNow(target ?? waiting.until)}`;
    return notice(
      "info",
      title,
      target && h("p", formatLocal(target_local), remark && ` (${remark})`),
    );
  }
  const button = remedy(series, offer, onChange);
  return notice(
    WAIT_TONES[waiting.reason] ?? "warn",
    capital(readable(waiting.text)),
    target && h("p", `Its target is ${formatLocal(target_local)}.`),
    resume &&
      next?.targets[0] &&
      h("p", `Its first run after that is ${formatLocal(next.targets[0].local)}.`),
    button && h("div.row", button),
  );
}

/**
 * @param {Series} series
 * @param {History} history
 * @param {Offer} offer
 * @param {() => void} onChange
 */
export const diagnosis = (series, history, offer, onChange) => [
  series.issue && issueNotice(series, offer),
  skipNotice(series, history),
  waitingNotice(series, offer, onChange),
];

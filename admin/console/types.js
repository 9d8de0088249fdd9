// The API's messages, as far as the console reads them; proto/*.proto defines them.
// Instants are RFC 3339 text or null.

/**
 * @typedef {Map<string, string | string[]>} Values
 * @typedef {{id: string, site: string, read_only: boolean}} Token
 * @typedef {{every: number, unit: string, timezone?: string, at?: string, weekdays?: string[],
 *   max_successes?: number, max_successes_field?: string, end_date?: string, missed?: string,
 *   on?: string, roll?: string, except?: string[], anchor_field?: string, first?: string,
 *   starts_after?: string, rrule?: string, cron?: string, spread?: string,
 *   from_fields?: Record<string, string>}} Schedule
 * @typedef {{field: string, operator: string, value: string}} Rule
 * @typedef {{match: string, rules: Rule[], gravity_forms?: boolean}} Condition
 * @typedef {{feed: string, name: string, schedule: Schedule, start_condition?: Condition,
 *   run_condition?: Condition, snapshot?: boolean, omit: string[], overrides: Values,
 *   label?: string, failure_threshold?: number, active?: boolean}} Feed
 * @typedef {{site: string, form: string, feed: Feed, active: boolean, schedule: string,
 *   warnings: string[], changed: string, series: number}} FeedView
 * @typedef {{target: string, local: string, remark: string}} Target
 * @typedef {{summary: string, timezone: string, targets: Target[], ends: boolean,
 *   warnings: string[]}} Preview
 * @typedef {{opened: string, occurrence: string, reason: string, detail: string}} Issue
 * @typedef {{occurrence: string, target_local: string, text: string, detail: string,
 *   in_doubt: boolean}} FailedOccurrence
 * @typedef {{series: string, label: string, status: string, cause: string, target: string,
 *   target_local: string, timezone: string, successes: number, progress: string, schedule: string,
 *   cause_text: string, issue_text: string, actions: string[], resume: string,
 *   resume_local: string, started_local: string, unsent: number, own_parts: string[],
 *   skipped: string[],
 *   issue?: Issue, waiting?: {reason: string, text: string, until: string},
 *   next?: Preview, feed?: Feed,
 *   parent?: {submitted: string, deleted: boolean, values: Values, document?: string},
 *   failures?: {consecutive: number, text: string, occurrences: FailedOccurrence[]}}} Series
 * @typedef {{id: string, occurrence: string, series: string, outcome: string, trigger: string,
 *   target_ms: number, started_ms: number, lateness_ms: number, duration_ms: number,
 *   child_entry: string, reason: string, tries: number, step: string, status: string,
 *   next_target_ms: number}} Attempt
 * @typedef {{title: string, text: string, time: string, due: string, next: string,
 *   resume: string}} Wording
 * @typedef {{date: string, mark: string, today: boolean, lines: string[]}} Day
 * @typedef {{entries: {attempt?: Attempt, words: Wording}[], truncated: boolean,
 *   days: Day[]}} History
 * @typedef {{series: string, refusal: string, timezone: string, old_target: string,
 *   target: string, status: string, old_target_local: string, target_local: string,
 *   resume_local: string, occurrence: string, left: string[]}} Effect
 * @typedef {{stage: string, done: number, refused: number, effects: Effect[],
 *   refusals: {site: string, cause: string}[], receipts: object[], attempts: Attempt[],
 *   attempt_words: Wording[], cursor: string, feeds_as_of: string}} Report
 * @typedef {{active: number, paused: number, stopped: number, open_issues: number,
 *   unsent: number}} Counts
 * @typedef {{name: string, dates: string[]}} ClosedList
 * @typedef {{site: string, timezone: string, destination: string, closed_lists: ClosedList[],
 *   held: string, down: string, down_text: string, down_detail: string,
 *   next_probe: string, purging: boolean,
 *   counts?: Counts,
 *   date_order: string, decimal: string}} Site
 * @typedef {{time: string, code: string, cause: string, event: string, site: string,
 *   form: string, entry: string, partition: number, offset: number}} Rejection
 * @typedef {{severity: string, subject: string, text: string, mend: string}} Finding
 * @typedef {{severity: string, findings: Finding[], heartbeat: string, sites: number,
 *   workers: {worker: string, last_pass: string, healthy: boolean, stuck: boolean}[],
 *   counts: Counts,
 *   backlog: number, oldest_due: string, in_flight: number, held: Site[],
 *   load: {date: string, targets: number}[], rejections: Rejection[]}} Overview
 * @typedef {{start: string, success: number, failure: number, skipped_condition: number,
 *   skipped_missed: number, skipped_action: number, lateness_p50_ms: number,
 *   lateness_p99_ms: number}} Period
 * @typedef {{step_s: number, periods: Period[], total: Period}} Activity
 */

/**
 * What a page is built from. The signal aborts when the page is left. Whatever the page puts in
 * `memory` is there again when the browser goes back to it.
 * @typedef {{ids: string[], query: Record<string, string>, signal: AbortSignal,
 *   memory: Record<string, any>}} Visit
 */

export {};

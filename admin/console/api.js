// Calls to the HTTP API.

/** @import {Report} from "./types.js" */
import { decode, encode } from "./json.js";
import { encodeIds, queryString } from "./links.js";
import { session } from "./session.js";

const VERDICT_POLL_MS = 400;
const TIMEOUT_MS = 20_000;

export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if there was no answer
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  /** Whether the call certainly changed nothing. */
  get isRefusal() {
    return this.status >= 400 && this.status < 500;
  }
}

/**
 * @param {string} method
 * @param {string} path below /v1/
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 * @param {{timeoutMs?: number, headers?: Record<string, string>}} options
 */
export async function call(method, path, body, signal, { timeoutMs = TIMEOUT_MS, headers } = {}) {
  const { token } = session;
  let response, text;
  try {
    response = await fetch(`v1/${path}`, {
      method,
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json", ...headers },
      body: body && encode(body),
      signal: AbortSignal.any([AbortSignal.timeout(timeoutMs), signal].filter(Boolean)),
    });
    text = await response.text();
  } catch {
    signal?.throwIfAborted();
    throw noAnswer();
  }
  signal?.throwIfAborted();
  const type = response.headers.get("Content-Type") ?? "";
  if (response.ok) return type.startsWith("text/csv") ? text : decode(text);

  const isProblem = type.includes("problem+json");
  const detail = isProblem ? JSON.parse(text).detail : `the answer was HTTP ${response.status}`;
  if (response.status === 401) session.end(detail, token);
  throw new ApiError(detail, response.status);
}

export const noAnswer = () => new ApiError(`Rondo does not answer at ${location.host}`, 0);

/**
 * Whether the same call may work a little later.
 * @param {Error} error
 */
export const isPassing = (error) =>
  error instanceof ApiError && (!error.isRefusal || error.status === 429);

/**
 * @param {string} path
 * @param {object} query
 * @param {AbortSignal} [signal]
 * @param {number} [timeoutMs]
 */
export const get = (path, query = {}, signal, timeoutMs) =>
  call("GET", path + queryString(query), undefined, signal, { timeoutMs });

/**
 * Null for what does not exist.
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export const getIfThere = (path, signal) =>
  get(path, {}, signal).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

/**
 * Yields the series that match, a page at a time.
 * @param {object} filters
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<import("./types.js").Series[]>}
 */
export async function* allSeries(filters, signal) {
  let cursor = "";
  do {
    const page = await get("series", { ...filters, cursor, limit: 1000 }, signal);
    cursor = page.cursor;
    yield page.series;
  } while (cursor);
}

/**
 * The path of one site, feed or series.
 * @param {string} collection
 * @param {string[]} ids
 */
export function pathOf(collection, ids) {
  // A browser resolves these even when they are escaped, and would ask for something else.
  if (ids.some((id) => id === "." || id === ".."))
    throw new ApiError("a browser cannot ask for the id . or ..; use the rondo command", 400);
  return `${collection}/${encodeIds(ids)}`;
}

/**
 * Follows a report until the consumers have finished with its events, and `isWhole` holds. Kafka
 * has the events, so trouble in asking about them is no failure, and it asks again.
 * @param {Report} report
 * @param {(report: Report) => void} onProgress
 * @param {(report: Report) => boolean} isWhole
 */
export async function settle(report, onProgress, isWhole = () => true) {
  const { receipts } = report;
  while (receipts.length > 0 && !(report.stage === "finished" && isWhole(report))) {
    onProgress(report);
    await new Promise((resolve) => setTimeout(resolve, VERDICT_POLL_MS));
    if (!session.token) throw new ApiError("you have signed out", 401);
    try {
      report = await call("POST", "verdicts", { receipts });
    } catch (error) {
      if (!isPassing(error)) throw error;
    }
  }
  return report;
}

/**
 * Makes a call that answers with a report on one feed, and fails if that is a refusal.
 * @param {string} method
 * @param {string} path
 * @param {object | undefined} body
 * @param {() => void} onQueued called while no consumer has applied it
 */
export async function change(method, path, body, onQueued) {
  const report = await settle(await call(method, path, body), onQueued);
  if (report.refusals.length > 0) throw new ApiError(report.refusals[0].cause, 409);
}

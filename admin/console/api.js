// Calls to the HTTP API.

/** @import {Report} from "./types.js" */
import { decode, encode } from "./json.js";
import { encodeIds, queryString } from "./links.js";
import { session } from "./session.js";

const VERDICT_POLL_MS = 400;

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
 */
export async function call(method, path, body, signal) {
  const headers = { Authorization: `Bearer ${session.token}`, "Content-Type": "application/json" };
  let response, text;
  try {
    response = await fetch(`v1/${path}`, { method, headers, signal, body: body && encode(body) });
    text = await response.text();
  } catch {
    signal?.throwIfAborted();
    throw new ApiError("Rondo does not answer", 0);
  }
  signal?.throwIfAborted();
  if (response.ok) return decode(text);

  const isProblem = response.headers.get("Content-Type")?.includes("problem+json");
  const detail = isProblem ? JSON.parse(text).detail : `the answer was HTTP ${response.status}`;
  if (response.status === 401) session.end(detail);
  throw new ApiError(detail, response.status);
}

/**
 * @param {string} path
 * @param {object} query
 * @param {AbortSignal} [signal]
 */
export const get = (path, query = {}, signal) =>
  call("GET", path + queryString(query), undefined, signal);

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
 * Follows a report until the consumers have finished with its events.
 * @param {Report} report
 * @param {AbortSignal} signal
 * @param {(report: Report) => void} [onProgress]
 */
export async function settle(report, signal, onProgress) {
  const { receipts } = report;
  while (report.stage !== "finished" && receipts.length > 0) {
    onProgress?.(report);
    await new Promise((resolve) => setTimeout(resolve, VERDICT_POLL_MS));
    report = await call("POST", "verdicts", { receipts }, signal);
  }
  return report;
}

/**
 * Makes a call that answers with a report on one feed, and fails if that is a refusal.
 * @param {string} method
 * @param {string} path
 * @param {object | undefined} body
 * @param {AbortSignal} signal
 */
export async function change(method, path, body, signal) {
  const report = await settle(await call(method, path, body), signal);
  if (report.refusals.length > 0) throw new ApiError(report.refusals[0].cause, 409);
}

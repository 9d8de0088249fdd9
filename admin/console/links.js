// The console's addresses. They live in the URL's fragment, so the server has a single page.

/** @param {string[]} ids */
export const encodeIds = (ids) => ids.map(encodeURIComponent).join("/");

/** @param {object} query whose members are trimmed, and left out if that leaves nothing */
export function queryString(query) {
  const used = Object.entries(query).map(([name, value]) => [name, String(value || "").trim()]);
  const text = String(new URLSearchParams(used.filter(([, value]) => value)));
  return text && `?${text}`;
}

export const links = {
  queue: (filters = {}) => `#/queue${queryString(filters)}`,
  series: (/** @type {string} */ name) => `#/series/${encodeIds(name.split("/"))}`,
  report: (filters = {}) => `#/report${queryString(filters)}`,
  feeds: (filters = {}) => `#/feeds${queryString(filters)}`,
  feed: (/** @type {string[]} */ ids, query = {}) =>
    `#/feed/${encodeIds(ids)}${queryString(query)}`,
  sites: (filters = {}) => `#/sites${queryString(filters)}`,
};

/** The page that the URL names; null for one that is badly encoded. */
export function currentAddress() {
  const [path, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  try {
    const [page, ...ids] = path.split("/").map(decodeURIComponent);
    return { page, ids, query: Object.fromEntries(new URLSearchParams(query.join("?"))) };
  } catch {
    return null;
  }
}

/**
 * Changes the address of the page in view, without a new entry in the browser's history.
 * @param {string} address
 */
export const amendAddress = (address) => history.replaceState(history.state, "", address);

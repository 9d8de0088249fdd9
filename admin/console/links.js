// The console's addresses. They live in the URL's fragment, so the server has a single page.

/** @param {string[]} ids */
export const encodeIds = (ids) => ids.map(encodeURIComponent).join("/");

/** @param {object} query of which empty members are left out */
export function queryString(query) {
  const text = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return text && `?${text}`;
}

export const links = {
  queue: (filters = {}) => `#/queue${queryString(filters)}`,
  series: (/** @type {string} */ name) => `#/series/${encodeIds(name.split("/"))}`,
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

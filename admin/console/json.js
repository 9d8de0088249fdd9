// JSON in which form values keep their order. JavaScript sorts an object's integer keys, which
// field ids mostly are, so keys carry a mark while they are in an object and values become a Map.

const STRING = /"((?:[^"\\]|\\.)*)"(:?)/g;
const MARK = "$";
const ORDERED = [`${MARK}values`, `${MARK}overrides`];

/** @param {unknown} value */
const isRecord = (value) => value !== null && typeof value === "object" && !Array.isArray(value);

/**
 * A parent's document becomes a string of its JSON, so that its numbers keep their digits.
 * @param {string} text
 */
function quoteDocument(text) {
  const start = text.indexOf('"document":{') + '"document":'.length;
  if (start < '"document":'.length) return text;
  let depth = 0;
  for (const { 0: token, index } of text.slice(start).matchAll(/"(?:[^"\\]|\\.)*"|[{}]/g)) {
    depth += Number(token === "{") - Number(token === "}");
    const end = start + index + 1;
    if (depth === 0)
      return text.slice(0, start) + JSON.stringify(text.slice(start, end)) + text.slice(end);
  }
  return text;
}

/** @param {string} text JSON as Rondo writes it, without spaces */
export function decode(text) {
  const plain = quoteDocument(text);
  const marked = plain.replace(STRING, (all, inner, colon) => (colon ? `"${MARK}${inner}":` : all));
  return JSON.parse(marked, (key, value) => {
    if (!isRecord(value)) return value;
    /** @type {[string, unknown][]} */
    const entries = Object.entries(value).map(([name, item]) => [name.slice(MARK.length), item]);
    return ORDERED.includes(key) ? new Map(entries) : Object.fromEntries(entries);
  });
}

/**
 * @param {any} value
 * @returns {string}
 */
export function encode(value) {
  if (!isRecord(value)) return JSON.stringify(value);
  const members = (value instanceof Map ? [...value] : Object.entries(value))
    .filter(([, item]) => item !== undefined)
    .map(([name, item]) => `${JSON.stringify(name)}:${encode(item)}`);
  return `{${members.join(",")}}`;
}

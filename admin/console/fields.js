// Form controls that are bound to one member of an object. A control writes only when it is used,
// so whatever a person leaves alone stays exactly as it was.

/** @import {Child} from "./dom.js" */
import { h } from "./dom.js";

let lastId = 0;
const newId = () => `field-${++lastId}`;

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Child} [hint]
 */
export function field(label, control, hint) {
  control.id = newId();
  const help = hint && h("small", { id: newId() }, hint);
  if (help) control.setAttribute("aria-describedby", help.id);
  return h("div.field", h("label", { for: control.id }, label), control, help);
}

/**
 * An emptied number leaves its member unset.
 * @param {object} model
 * @param {string} key
 * @param {Record<string, any>} attributes
 */
export function input(model, key, attributes = {}) {
  const value = model[key] ?? "";
  const usual = { name: key, autocomplete: "off", spellcheck: "false", value };
  const control = h("input", { ...usual, ...attributes });
  control.addEventListener("input", () => {
    if (control.type !== "number") model[key] = control.value;
    else model[key] = control.value ? control.valueAsNumber : undefined;
  });
  return control;
}

/**
 * @param {string} text
 * @param {(text: string) => void} write
 * @param {Record<string, any>} attributes
 */
export function textarea(text, write, attributes = {}) {
  const control = h("textarea", { rows: 2, spellcheck: "false", ...attributes }, text);
  control.addEventListener("input", () => write(control.value));
  return control;
}

/** @param {string} text */
export const linesOf = (text, separator = /\n/) =>
  text
    .split(separator)
    .map((line) => line.trim())
    .filter(Boolean);

/**
 * A box for dates and ranges. A comma parts two of them, unless a year follows it: Dec 24, 2027.
 * @param {string[]} dates
 * @param {(dates: string[]) => void} write
 */
export const datesBox = (dates, write) =>
  textarea(dates.join("\n"), (text) => write(linesOf(text, /\n|,(?!\s*\d{4}(?![-/]|\.\d|\d))/)), {
    placeholder: "2027-12-24\n2027-12-27..2027-12-31",
    name: "except",
  });

/**
 * A date picker can hold only YYYY-MM-DD, so a date that was saved in another spelling stays text.
 * @param {object} model
 * @param {string} key
 */
export const dateInput = (model, key) =>
  input(model, key, { type: /^(\d{4}-\d\d-\d\d)?$/.test(model[key] ?? "") ? "date" : "text" });

/**
 * A value that is none of the choices becomes one.
 * @param {object} model
 * @param {string} key
 * @param {string[][]} choices each a value and its words
 * @param {Record<string, any>} attributes
 */
export function select(model, key, choices, attributes = {}) {
  const current = model[key] ?? choices[0][0];
  const known = choices.some(([value]) => value === current);
  const options = (known ? choices : [...choices, [current, current]]).map(([value, words]) =>
    h("option", { value, selected: value === current }, words),
  );
  const control = h("select", { name: key, ...attributes }, options);
  control.addEventListener("input", () => (model[key] = control.value));
  return control;
}

/**
 * @param {Child} label
 * @param {boolean} checked
 * @param {(checked: boolean) => void} write
 */
export function checkbox(label, checked, write, kind = "check") {
  const control = h("input", { type: "checkbox", checked });
  control.addEventListener("input", () => write(control.checked));
  return h(`label.${kind}`, control, h("span", label));
}

/**
 * A row of radio buttons that looks like tabs.
 * @param {string} label
 * @param {object} model
 * @param {string} key
 * @param {string[][]} choices
 */
export function segments(label, model, key, choices) {
  const name = newId();
  const segment = (/** @type {string[]} */ [value, words]) => {
    const checked = value === (model[key] ?? choices[0][0]);
    const oninput = () => (model[key] = value);
    return h("label", h("input", { type: "radio", name, checked, oninput }), h("span", words));
  };
  return h("div.segments", { role: "radiogroup", "aria-label": label }, choices.map(segment));
}

/**
 * @param {string} label
 * @param {...Child} content
 */
export const group = (label, ...content) => h("fieldset.field", h("legend", label), content);

/**
 * A field for a time zone, which suggests those that the browser knows.
 * @param {{timezone?: string}} model
 * @param {string} placeholder
 */
export function zoneField(model, placeholder) {
  const zones = ["UTC", ...Intl.supportedValuesOf("timeZone")];
  const list = h(
    "datalist",
    { id: newId() },
    zones.map((value) => h("option", { value })),
  );
  const result = field("Time zone", input(model, "timezone", { placeholder, list: list.id }));
  result.append(list);
  return result;
}

/**
 * Rewrites an error of the API with a form's own labels in place of the members' names.
 * @param {Error} error such as "feed_saved.schedule: at must be a time of day"
 * @param {Element | null} form
 */
export function withLabels(error, form) {
  const labelOf = (/** @type {string} */ name) => {
    const control = /** @type {HTMLInputElement} */ (form?.querySelector(`[name="${name}"]`));
    const label = control?.labels?.[0]?.textContent ?? control?.dataset.label;
    return label && `“${label}”`;
  };
  const nameStep = (/** @type {string} */ step) => {
    const [, name, index] = /^(.*?)(?:\[(\d+)\])?$/.exec(step);
    const label = (/^[a-z_]+$/.test(name) && labelOf(name)) || name;
    return index ? `${label}, item ${Number(index) + 1}` : label;
  };
  const [, path, rest] = /^((?:[a-z_][\w.[\]]*: )*)(.*)$/s.exec(error.message);
  const steps = path.split(/: |\./).filter((it) => !["", "feed_saved", "schedule"].includes(it));
  // Text in quotes is what the person typed, and stays as it is.
  const text = rest.replace(
    /"[^"]*"|^[a-z_]+|\b[a-z]+(?:_[a-z]+)+\b|\b(?:omit|timezone)\b/g,
    (word) => (word.startsWith('"') ? word : (labelOf(word) ?? word)),
  );
  return new Error(steps.length ? `${steps.map(nameStep).join(", ")}: ${text}` : text);
}

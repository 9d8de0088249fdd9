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
  const control = h("input", { autocomplete: "off", spellcheck: "false", value, ...attributes });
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
  const control = h("select", attributes, options);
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

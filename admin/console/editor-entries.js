// The feed editor's controls for which entries repeat, and what their children hold.

/** @import {Feed, Rule} from "./types.js" */
/** @import {Child} from "./dom.js" */
import { h } from "./dom.js";
import { checkbox, field, group, input, linesOf, select, textarea } from "./fields.js";
import { badge, button, card } from "./widgets.js";
import { OPERATORS } from "./words.js";

const TAGS =
  "field:1.3 date time year month month_name day number unique_id occurrence parent_entry feed_name resubmission_progress";

/**
 * A row of controls for each item of an array, which it changes in place.
 * @template Item
 * @param {string} noun
 * @param {Item[]} items
 * @param {() => Item} create
 * @param {(item: Item) => Child} controls
 * @param {() => void} onChange
 */
function rowsEditor(noun, items, create, controls, onChange) {
  function row(/** @type {Item} */ item) {
    const remove = () => {
      items.splice(items.indexOf(item), 1);
      element.remove();
      add.focus();
      onChange();
    };
    const look = { kind: "quiet", symbol: "cancel", label: `Remove this ${noun}` };
    const element = h("div.line", { oninput: onChange }, controls(item), button("", remove, look));
    return element;
  }
  function append() {
    items.push(create());
    const element = row(items.at(-1));
    add.before(element);
    element.querySelector("input").focus();
    onChange();
  }
  const add = button(`Add ${noun}`, append, { symbol: "add" });
  return h("div.lines", items.map(row), add);
}

/**
 * Lets withLabels() name a part of the form that has several controls.
 * @param {string} name
 * @param {string} label
 * @param {HTMLElement} element
 */
function named(name, label, element) {
  element.setAttribute("name", name);
  element.dataset.label = label;
  return element;
}

const FIELD = { required: true, placeholder: "Field", "aria-label": "Field" };

/** @param {Rule} rule */
const ruleControls = (rule) => [
  input(rule, "field", FIELD),
  select(rule, "operator", OPERATORS, { "aria-label": "Operator" }),
  input(rule, "value", { placeholder: "Value", "aria-label": "Value" }),
];

/**
 * @param {string} title
 * @param {Feed} feed
 * @param {"start_condition" | "run_condition"} key
 * @param {string} whenEmpty
 */
function conditionCard(title, feed, key, whenEmpty) {
  const condition = feed[key] ?? { match: "all", rules: [] };
  const choices = [
    ["all", "All of these must hold"],
    ["any", "One of these must hold"],
  ];
  const match = select(condition, "match", choices, { "aria-label": "Match" });
  const hint = h("p.muted", whenEmpty);
  const showState = () => {
    match.hidden = condition.rules.length === 0;
    hint.hidden = !match.hidden;
  };
  const create = () => ({ field: "", operator: "is", value: "" });
  const rules = rowsEditor("rule", condition.rules, create, ruleControls, () => {
    feed[key] = condition;
    showState();
  });
  showState();
  const dialect = condition.gravity_forms && badge("plain", "Read as in Gravity Forms");
  return card(title, [hint, match, named(key, title, rules)], dialect);
}

/** @param {Feed} feed */
export const conditionCards = (feed) => [
  conditionCard("Start condition", feed, "start_condition", "Every entry starts a series."),
  conditionCard("Run condition", feed, "run_condition", "Every occurrence is submitted."),
];

/** @typedef {{name: string, value: string | string[]}} Override */

/** @param {Override} override */
function overrideControls(override) {
  let isList = Array.isArray(override.value);
  const write = () => (override.value = isList ? linesOf(box.value) : box.value);
  const attributes = { rows: 1, placeholder: "Template", "aria-label": "Template" };
  const box = textarea([override.value].flat().join("\n"), write, attributes);
  const list = checkbox("A list of lines", isList, (checked) => ((isList = checked), write()));
  return [input(override, "name", FIELD), box, list];
}

/** @param {Feed} feed */
function overridesEditor(feed) {
  const overrides = [...feed.overrides].map(([name, value]) => ({ name, value }));
  const editor = rowsEditor(
    "override",
    overrides,
    () => ({ name: "", value: "" }),
    overrideControls,
    () => {
      feed.overrides = new Map();
      const names = editor.querySelectorAll("input[required]");
      overrides.forEach(({ name, value }, i) => {
        const problem = feed.overrides.has(name) ? "This field is overridden twice." : "";
        /** @type {HTMLInputElement} */ (names[i]).setCustomValidity(problem);
        feed.overrides.set(name, value);
      });
    },
  );
  return editor;
}

/** @param {Feed} feed */
export function valuesCard(feed) {
  const snapshot = "Submit the values as they were at the start, whatever is edited later";
  const omit = textarea(feed.omit.join("\n"), (text) => (feed.omit = linesOf(text)), {
    name: "omit",
  });
  const tags = TAGS.split(" ").map((tag) => [" ", h("code", `{${tag}}`)]);
  return card("Children's values", [
    checkbox(snapshot, !!feed.snapshot, (checked) => (feed.snapshot = checked)),
    field("Omitted fields", omit, "One on each line, such as calculated ones."),
    group("Overrides", named("overrides", "Overrides", overridesEditor(feed))),
    h("small.tags", "Overrides and the label take", tags),
  ]);
}

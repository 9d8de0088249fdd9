// The series that are ticked in the queue, and the bar of actions on them.

/** @import {Series} from "./types.js" */
import { actionButton } from "./act.js";
import { ACTIONS } from "./actions.js";
import { h, repaint } from "./dom.js";
import { button } from "./widgets.js";
import { number } from "./words.js";

/**
 * The filter for an action on everything that the queue lists; null if the queue is narrowed in a
 * way that an action cannot be, as the action would then reach series that are not listed.
 * @param {Record<string, any>} filters
 */
function actionFilter(filters) {
  const used = Object.entries(filters).filter(([, value]) => value);
  const fits = used.every(([key]) =>
    ["site", "form", "feed", "status", "open_issue"].includes(key),
  );
  return fits ? { all: used.length === 0, ...Object.fromEntries(used) } : null;
}

/**
 * @param {Record<string, any>} filters
 * @param {() => void} onChange after an action
 */
export function newSelection(filters, onChange) {
  const bar = h("div.bulk", { role: "region", "aria-label": "Selection" });
  /** @type {Set<string>} */
  const chosen = new Set();
  /** @type {Map<string, HTMLInputElement>} */
  const boxes = new Map();
  /** @type {Series[]} */
  let listed = [];
  let hasMore = false;
  let everything = false;

  /**
   * @param {Series[]} series
   * @param {boolean} checked
   */
  function tick(series, checked) {
    for (const { series: name } of series) {
      if (checked) chosen.add(name);
      else chosen.delete(name);
    }
    everything = false;
    update();
  }

  /**
   * @param {string} key
   * @param {string} label
   * @param {() => Series[]} series
   */
  function box(key, label, series) {
    const oninput = () => tick(series(), control.checked);
    const control = h("input", { type: "checkbox", "aria-label": label, "data-key": key, oninput });
    control.checked = chosen.has(key);
    return control;
  }
  const head = box("", "Select all that are shown", () => listed);

  function tools() {
    const labels = new Map(listed.map(({ series, label }) => [series, label]));
    const subject = everything
      ? { labels, request: { filter: actionFilter(filters) }, words: "All series that match" }
      : { labels, request: { series: [...chosen] }, words: `${number(chosen.size)} series` };
    const fitting = new Set(listed.flatMap((it) => (chosen.has(it.series) ? it.actions : [])));
    const fits = (/** @type {string} */ kind) =>
      everything ? kind !== "start" : fitting.has(kind);
    const mayWiden = !everything && hasMore && head.checked && actionFilter(filters);
    const widen = () => ((everything = true), update());
    return [
      h("b", subject.words),
      mayWiden && button("Select all that match", widen, { kind: "quiet.accent" }),
      h(
        "div.row",
        Object.keys(ACTIONS)
          .filter(fits)
          .map((kind) => actionButton(kind, subject, onChange)),
      ),
    ];
  }

  function update() {
    for (const [name, control] of boxes) control.checked = chosen.has(name);
    head.checked = chosen.size > 0 && listed.every(({ series }) => chosen.has(series));
    head.indeterminate = chosen.size > 0 && !head.checked;
    repaint(bar, chosen.size > 0 && tools());
  }

  return {
    bar,
    clear() {
      chosen.clear();
      tick([], false);
    },

    /**
     * The table's column of checkboxes.
     * @param {Series[]} series
     * @param {boolean} more whether the list goes on
     */
    column(series, more) {
      [listed, hasMore] = [series, more];
      boxes.clear();
      for (const it of series) {
        if (everything) chosen.add(it.series);
        boxes.set(
          it.series,
          box(it.series, `Select ${it.label || it.series}`, () => [it]),
        );
      }
      update();
      return { head, kind: "tick", cell: (/** @type {Series} */ it) => boxes.get(it.series) };
    },
  };
}

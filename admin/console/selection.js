// The series that are ticked in the queue, and the bar of actions on them.

/** @import {Series} from "./types.js" */
import { actionButton } from "./act.js";
import { ACTIONS } from "./actions.js";
import { allSeries } from "./api.js";
import { h, repaint } from "./dom.js";
import { button } from "./widgets.js";
import { number } from "./words.js";

/**
 * The filter for an action on everything that the queue lists; null if the queue is narrowed in a
 * way that an action cannot be, as the action would then reach series that are not listed.
 * @param {Record<string, any>} filters
 */
function actionFilter(filters) {
  const used = Object.entries(filters)
    .map(([key, value]) => [key, value?.trim?.() ?? value])
    .filter(([, value]) => value);
  const fits = used.every(([key]) =>
    ["site", "form", "feed", "status", "open_issue", "unsent"].includes(key),
  );
  return fits ? { all: used.length === 0, ...Object.fromEntries(used) } : null;
}

/**
 * @param {Record<string, any>} filters
 * @param {import("./types.js").Visit["memory"]} memory
 * @param {() => void} onChange after an action
 */
export function newSelection(filters, memory, onChange) {
  const bar = h("div.bulk", { role: "region", "aria-label": "Selection" });
  /**
   * With `everything`, the names are those that are left out.
   * @type {{everything: boolean, names: Set<string>}}
   */
  const state = (memory.selection ??= { everything: false, names: new Set() });
  /** @type {Map<string, HTMLInputElement>} */
  const boxes = new Map();
  /** @type {Series[]} */
  let listed = [];
  let hasMore = false;

  const isChosen = (/** @type {string} */ name) => state.names.has(name) !== state.everything;
  const chosenRows = () => listed.filter(({ series }) => isChosen(series));

  /**
   * @param {boolean} everything
   * @param {Series[]} series
   */
  function reset(everything, series = []) {
    state.everything = everything;
    state.names = new Set(series.map((it) => it.series));
    update();
  }

  /**
   * @param {string} key
   * @param {string} label
   * @param {(checked: boolean) => void} write
   */
  function box(key, label, write) {
    const oninput = () => write(control.checked);
    const control = h("input", { type: "checkbox", "aria-label": label, "data-key": key, oninput });
    return control;
  }
  const head = box("", "Select all that are shown", (on) => reset(false, on ? listed : []));

  /** @param {Series} series */
  const rowBox = ({ series, label }) =>
    box(series, `Select ${label || series}`, (checked) => {
      state.names[checked === state.everything ? "delete" : "add"](series);
      update();
    });

  /** @returns {import("./act.js").Subject} */
  function subject() {
    const labels = new Map(listed.map(({ series, label }) => [series, label]));
    // In a list of series with unsent runs, retry and dismiss take all of those runs.
    const { unsent } = filters;
    if (!state.everything) {
      const series = chosenRows().map((it) => it.series);
      return { labels, request: { series, unsent }, words: `${number(series.length)} series` };
    }
    const words = "All series that match";
    if (state.names.size === 0)
      return { labels, request: { filter: actionFilter(filters) }, words };

    // An action's filter has no exceptions, so all the others are named.
    async function findNames(/** @type {AbortSignal} */ signal) {
      const names = [];
      for await (const page of allSeries(filters, signal))
        names.push(...page.map((it) => it.series).filter(isChosen));
      return names;
    }
    return {
      labels,
      request: { unsent },
      findNames,
      words: `${words}, except ${state.names.size}`,
    };
  }

  function tools() {
    const fitting = new Set(
      chosenRows().flatMap((it) =>
        it.actions.filter((kind) => it.unsent || !ACTIONS[kind]?.ofUnsent),
      ),
    );
    const fits = (/** @type {string} */ kind) =>
      state.everything ? kind !== "start" : fitting.has(kind);
    const mayWiden = !state.everything && hasMore && head.checked && actionFilter(filters);
    const chosen = subject();
    return [
      h("b", chosen.words),
      mayWiden && button("Select all that match", () => reset(true), { kind: "quiet.accent" }),
      h(
        "div.row",
        Object.keys(ACTIONS)
          .filter(fits)
          .map((kind) => actionButton(kind, chosen, onChange)),
      ),
    ];
  }

  function update() {
    const count = chosenRows().length;
    for (const [name, control] of boxes) control.checked = isChosen(name);
    head.checked = count > 0 && count === listed.length;
    head.indeterminate = count > 0 && !head.checked;
    repaint(bar, (count > 0 || state.everything) && tools());
  }

  return {
    bar,
    clear: () => reset(false),

    /**
     * The table's column of checkboxes.
     * @param {Series[]} series
     * @param {boolean} more whether the list goes on
     */
    column(series, more) {
      [listed, hasMore] = [series, more];
      boxes.clear();
      for (const it of series) boxes.set(it.series, rowBox(it));
      update();
      return { head, kind: "tick", cell: (/** @type {Series} */ it) => boxes.get(it.series) };
    },
  };
}

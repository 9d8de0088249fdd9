// A chart of stacked bars, whose legend reads out the bar under the pointer or the arrow keys.

import { h, repaint } from "./dom.js";

const MOST_TICKS = 5;

/**
 * @typedef {{label: string, values: number[]}} Reading
 * @typedef {Reading & {tick: string, href?: string}} Bar
 * @typedef {object} Chart
 * @property {string} name
 * @property {string[][]} layers the words and the tone of each value
 * @property {Bar[]} bars
 * @property {Reading} whole what the legend says of all bars
 * @property {(value: number) => string} format
 * @property {string} whenEmpty
 * @property {boolean} [overlaid] each value includes those before it
 */

/** @param {number} most */
function roundUp(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  return [2, 4, 6, 8, 10].map((step) => step * power).find((top) => top >= most);
}

/**
 * @param {Chart} chart
 * @param {Reading} reading
 */
const legendOf = ({ layers, format }, { label, values }) => [
  layers.map(([words, tone], i) => h(`span.key.${tone}`, h("b", format(values[i])), ` ${words}`)),
  h("span.muted", label),
];

/** @param {Chart} chart */
export function barChart(chart) {
  const { name, layers, bars, whole, format, overlaid } = chart;
  const heights = bars.map(({ values }) =>
    values.map((value, i) => (overlaid && i > 0 ? value - values[i - 1] : value)),
  );
  const most = Math.max(0, ...heights.map((parts) => parts.reduce((sum, part) => sum + part)));
  const top = roundUp(most);
  const legend = h("div.legend", legendOf(chart, whole));

  let chosen = -1;
  function choose(/** @type {number} */ index) {
    columns[chosen]?.classList.remove("chosen");
    columns[(chosen = index)]?.classList.add("chosen");
    repaint(legend, legendOf(chart, bars[index] ?? whole));
  }
  function onkeydown(/** @type {KeyboardEvent} */ event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) choose(chosen < 0 ? bars.length - 1 : (chosen + step + bars.length) % bars.length);
    else if (event.key === "Enter") columns[chosen]?.click();
  }

  const tickEvery = Math.ceil(bars.length / MOST_TICKS);
  const columns = bars.map(({ tick, href }, i) => {
    const parts = heights[i].map(
      (part, k) =>
        part > 0 && h(`i.${layers[k][1]}`, { style: { height: `${part / top / 0.01}%` } }),
    );
    return h(
      "a.bar",
      { href, tabindex: href && -1, onpointerenter: () => choose(i) },
      parts,
      i % tickEvery === Math.floor(tickEvery / 3) && h("small", tick),
    );
  });
  const reset = () => choose(-1);
  const plot = h(
    "div.plot",
    { role: "img", tabindex: 0, "aria-label": name, "data-key": name, onkeydown },
    columns,
    most === 0 && h("p", chart.whenEmpty),
  );
  plot.addEventListener("pointerleave", reset);
  plot.addEventListener("blur", reset);
  const marks = [top, top / 2, 0].map((mark) =>
    h("small", most > 0 && (mark ? format(mark) : "0")),
  );
  return h("div.chart", legend, h("div.scale", { "aria-hidden": true }, marks), plot);
}

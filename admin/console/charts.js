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
 * @property {number[]} [ladder] marks from 0 up, for values that span orders of magnitude
 */

/**
 * The values at the chart's evenly spaced lines, from 0 up.
 * @param {number} most
 * @param {number[]} [ladder]
 */
function marksFor(most, ladder) {
  if (ladder) return ladder.filter((_, i) => i < 3 || ladder[i - 1] < most);
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  const top = [2, 4, 6, 8, 10].map((step) => step * power).find((top) => top >= most);
  return [0, top / 2, top];
}

/**
 * @param {number} value
 * @param {number[]} marks
 */
function percentOf(value, marks) {
  const above = marks.findIndex((mark) => mark > value);
  if (above < 0) return 100;
  const within = (value - marks[above - 1]) / (marks[above] - marks[above - 1]);
  return (100 * (above - 1 + within)) / (marks.length - 1);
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
  const tops = bars.map(({ values }) =>
    overlaid ? values : values.map((_, i) => values.slice(0, i + 1).reduce((sum, it) => sum + it)),
  );
  const most = Math.max(0, ...tops.flat());
  const marks = marksFor(most, chart.ladder);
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
    const parts = tops[i].map((top, k) => {
      const height = percentOf(top, marks) - percentOf(tops[i][k - 1] ?? 0, marks);
      return height > 0 && h(`i.${layers[k][1]}`, { style: { height: `${height}%` } });
    });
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
  plot.style.backgroundSize = `100% ${100 / (marks.length - 1)}%`;
  const scale = marks.map((mark) => h("small", most > 0 && (mark ? format(mark) : "0")));
  return h("div.chart", legend, h("div.scale", { "aria-hidden": true }, scale), plot);
}

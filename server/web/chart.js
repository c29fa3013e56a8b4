// A live line chart of what the page has seen since it was opened.

import { h, svg, update } from "./dom.js";
import { duration, short } from "./format.js";

/** @typedef {{label: string, tone: string, value: number}} Reading */
/** @typedef {{time: number, values: number[]}} Sample */

const SPAN_MIN_MS = 60_000;
const SPAN_MAX_MS = 600_000;
const GAP_MS = 15_000;
const HISTORIES_MAX = 64;

/**
 * Outlives the views, so that a chart is not empty on coming back to it.
 * @type {Map<string, Sample[]>}
 */
const histories = new Map();

/**
 * @param {string} key
 * @param {Sample} sample
 */
function remember(key, sample) {
  const recent = (histories.get(key) ?? []).filter(({ time }) => sample.time - time < SPAN_MAX_MS);
  recent.push(sample);
  histories.delete(key);
  histories.set(key, recent);
  for (const oldest of [...histories.keys()].slice(0, -HISTORIES_MAX)) histories.delete(oldest);
  return recent;
}

/**
 * A round number above `peak` whose half is round too.
 * @param {number} peak
 */
function ceiling(peak) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
  return magnitude * ([2, 4, 6, 8, 10].find((step) => step * magnitude > peak) ?? 10);
}

/**
 * Splits where the page was not looking, as a line across that time would be a guess.
 * @param {Sample[]} samples
 */
function stretchesOf(samples) {
  const starts = samples.flatMap(({ time }, index) =>
    index === 0 || time - samples[index - 1].time > GAP_MS ? [index] : []);
  return starts.map((start, index) => samples.slice(start, starts[index + 1]));
}

/**
 * @param {Sample[]} samples
 * @param {Reading[]} readings
 */
function plot(samples, readings) {
  const now = samples[samples.length - 1].time;
  const span = Math.max(now - samples[0].time, SPAN_MIN_MS);
  const top = ceiling(Math.max(...samples.flatMap(({ values }) => values)));
  /** @param {number} time */
  const x = (time) => (100 - ((now - time) / span) * 100).toFixed(2);
  const series = readings.map(({ tone }, index) => {
    /** @param {Sample} sample */
    const point = ({ time, values }) =>
      `${x(time)},${(100 - (values[index] / top) * 100).toFixed(2)}`;
    const shapes = stretchesOf(samples).flatMap((stretch) => {
      const line = stretch.map(point).join(" ");
      const floor = `${x(stretch[stretch.length - 1].time)},100 ${x(stretch[0].time)},100`;
      return [svg("polygon", { points: `${line} ${floor}` }), svg("polyline", { points: line })];
    });
    return svg("g", { class: tone }, ...shapes,
      svg("path", { class: "latest", d: `M${point(samples[samples.length - 1])}h0` }));
  });
  return h("div", { class: "plot", "aria-hidden": "true" },
    h("div", { class: "scale" }, ...[top, top / 2, 0].map((at) => h("span", {}, short(at)))),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }), ...series.reverse()),
    h("div", { class: "times" }, h("span", {}, `${duration(span).replace(" 0s", "")} ago`), "now"));
}

/**
 * @param {string} title
 * @param {string} subject What is charted; with the title, it names the history.
 * @param {(value: number) => string} format
 */
export function chart(title, subject, format) {
  const element = h("section", { class: "card chart" });
  /** @param {Reading[]} readings */
  function add(readings) {
    const values = readings.map(({ value }) => value);
    const samples = remember(`${title} ${subject}`, { time: Date.now(), values });
    const legend = readings.map(({ label, tone, value }) =>
      h("li", { class: tone }, label, " ", h("b", {}, format(value))));
    update(element,
      h("header", {}, h("h2", {}, title), h("ul", { class: "legend" }, ...legend)),
      plot(samples, readings));
  }
  return { element, add };
}

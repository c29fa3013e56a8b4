// A line chart. Pointing at it shows the values of that moment in its legend.

import { h, svg, update } from "../lib/dom.js";
import { short, timeOfDay } from "../lib/format.js";

/** @typedef {{time: number, value: number}} Point */

/**
 * @typedef {object} Line
 * @property {string} label
 * @property {string} tone
 * @property {Point[]} points Oldest first; the last is the present. All lines have the same times.
 */

/**
 * A round number above `peak` whose half is round too.
 * @param {number} peak
 */
function ceiling(peak) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
  return magnitude * ([2, 4, 6, 8, 10].find((step) => step * magnitude > peak) ?? 10);
}

/**
 * @param {string} title
 * @param {(value: number) => string} format
 */
export function chart(title, format) {
  const element = h("section", { class: "card chart" });
  /** @type {Line[]} */
  let lines = [];
  let span = 1;
  /** @type {number | undefined} From 0 at the left edge to 1 at the right. */
  let pointer;

  /** @param {Event} event */
  function follow(event) {
    const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    const inside = event instanceof PointerEvent && event.type === "pointermove";
    pointer = inside ? (event.clientX - box.left) / box.width : undefined;
    draw();
  }

  function draw() {
    const times = lines[0].points.map(({ time }) => time);
    const now = times[times.length - 1];
    const top = ceiling(Math.max(...lines.flatMap(({ points }) => points.map((at) => at.value))));
    /** @param {number} time */
    const x = (time) => Math.max(100 - ((now - time) / span) * 100, 0).toFixed(2);
    /** @param {Point} point */
    const xy = ({ time, value }) => `${x(time)},${(100 - (value / top) * 100).toFixed(2)}`;
    const wanted = now - span * (1 - (pointer ?? 1));
    const distances = times.map((time) => Math.abs(time - wanted));
    const chosen = distances.lastIndexOf(Math.min(...distances));

    const shapes = lines.map(({ tone, points }) => {
      const path = points.map(xy).join(" ");
      return svg("g", { class: tone },
        svg("polygon", { points: `${path} 100,100 ${x(times[0])},100` }),
        svg("polyline", { points: path }),
        svg("path", { class: "dot", d: `M${xy(points[chosen])}h0` }));
    });
    const legend = lines.map(({ label, tone, points }) =>
      h("li", { class: tone }, label, " ", h("b", {}, format(points[chosen].value))));
    const cursor = pointer === undefined ? "" : `M${x(times[chosen])} 0V100`;
    update(element,
      h("header", {}, h("h2", {}, pointer === undefined ? title : timeOfDay(times[chosen], true)),
        h("ul", { class: "legend" }, ...legend)),
      h("div", { class: "plot", "aria-hidden": "true" },
        h("div", { class: "scale" }, ...[top, top / 2, 0].map((at) => h("span", {}, short(at)))),
        svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", pointermove: follow,
          pointerleave: follow },
        svg("path", { class: "grid", d: `M0 0H100M0 50H100M0 100H100${cursor}` }),
        ...shapes.reverse()),
        h("div", { class: "times" },
          ...[1, 0.75, 0.5, 0.25, 0].map((back) => h("span", {}, timeOfDay(now - span * back))))));
  }

  /**
   * @param {Line[]} newLines
   * @param {number} milliseconds How far back the chart reaches.
   */
  function show(newLines, milliseconds) {
    [lines, span] = [newLines, milliseconds];
    draw();
  }
  return { element, show };
}

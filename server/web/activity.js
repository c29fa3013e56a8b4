// Depths and rates, shown the same way for the whole broker and for one queue.

import { chart } from "./chart.js";
import { h } from "./dom.js";
import { count, rate } from "./format.js";
import { tile } from "./widgets.js";

/** @typedef {import("./api.js").Depths} Depths */

/** @type {{state: string, label: string, key: keyof Depths, tone: string}[]} */
export const STATES = [
  { state: "ready", label: "Ready", key: "messages_ready", tone: "blue" },
  { state: "unacked", label: "Unacked", key: "messages_unacknowledged", tone: "amber" },
  { state: "delayed", label: "Delayed", key: "messages_delayed", tone: "violet" },
  { state: "parked", label: "Parked", key: "messages_parked", tone: "red" },
];

const RATES = [
  { label: "Published", key: "publish_details", tone: "blue" },
  { label: "Delivered", key: "deliver_get_details", tone: "amber" },
  { label: "Acked", key: "ack_details", tone: "green" },
];

/** @param {Depths} depths */
export function depthTiles(depths) {
  return STATES.map(({ label, key, tone }) => tile(label, count(depths[key]), tone));
}

/** @param {string} subject Names the charts' history. */
export function activityCharts(subject) {
  const rateChart = chart("Rates", subject, rate);
  const depthChart = chart("Depth", subject, count);
  /**
   * @param {Depths} depths
   * @param {import("./api.js").Rates} rates
   */
  function add(depths, rates = {}) {
    rateChart.add(RATES.map((line) => ({ ...line, value: rates[line.key]?.rate ?? 0 })));
    depthChart.add(STATES.map((line) => ({ ...line, value: depths[line.key] ?? 0 })));
  }
  return { element: h("div", { class: "pair" }, rateChart.element, depthChart.element), add };
}

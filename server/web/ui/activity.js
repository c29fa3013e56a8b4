// Depths and rates, shown the same way for the whole broker, a vhost and a queue.

import { h, update } from "../lib/dom.js";
import { brokerTime, count, rate } from "../lib/format.js";
import { refreshNow } from "../lib/live.js";
import { chart } from "./chart.js";
import { figure, tile } from "./widgets.js";

/** @typedef {import("../lib/types.js").Depths} Depths */
/** @typedef {import("../lib/types.js").Details} Details */
/** @typedef {import("../lib/types.js").Stats} Stats */

/** @type {{state: string, label: string, key: keyof Depths, tone: string}[]} */
export const STATES = [
  { state: "ready", label: "Ready", key: "messages_ready", tone: "blue" },
  { state: "unacked", label: "Unacked", key: "messages_unacknowledged", tone: "amber" },
  { state: "delayed", label: "Delayed", key: "messages_delayed", tone: "violet" },
  { state: "parked", label: "Parked", key: "messages_parked", tone: "red" },
];

const RATES = [
  { label: "Published", key: "publish", tone: "blue" },
  { label: "Delivered", key: "deliver_get", tone: "amber" },
  { label: "Acked", key: "ack", tone: "green" },
];

/** In seconds. The steps are those at which the broker keeps its samples. */
const SPANS = [
  { label: "10 minutes", age: 600, step: 5 },
  { label: "Hour", age: 3600, step: 30 },
  { label: "Day", age: 86_400, step: 600 },
];
const SPAN_KEY = "wqd-span";

function chosenSpan() {
  return SPANS.find(({ label }) => label === localStorage.getItem(SPAN_KEY)) ?? SPANS[0];
}

/** What to add to a request, so that its reply can be charted. */
export function samplesQuery() {
  const { age, step } = chosenSpan();
  return { lengths_age: age, lengths_incr: step, msg_rates_age: age, msg_rates_incr: step };
}

/** @param {Depths} depths */
export function depthTiles(depths) {
  return STATES.map(({ label, key, tone }) => tile(label, count(depths[key]), tone));
}

/**
 * @template {{message_stats?: Stats}} Row
 * @param {string} heading
 * @param {string} key
 * @param {boolean} [minor]
 * @returns {import("./table.js").Column<Row>}
 */
export function rateColumn(heading, key, minor) {
  return { heading, number: true, minor, sort: `message_stats.${key}_details.rate`,
    cell: (row) => figure(row.message_stats?.[`${key}_details`]?.rate, rate) };
}

/**
 * @param {object} object
 * @param {string} key
 * @returns {Details}
 */
function detailsOf(object, key) {
  return Reflect.get(object, `${key}_details`) ?? {};
}

/** @param {Details} details */
function pointsOf({ samples = [] }) {
  return samples.map(({ timestamp, sample }) => ({ time: timestamp, value: sample })).reverse();
}

/** @param {Details} details A counter, which in a vhost falls when a queue is deleted. */
function ratesOf(details) {
  return pointsOf(details).flatMap(({ time, value }, at, all) => at === 0 ? [] :
    { time, value: Math.max(value - all[at - 1].value, 0) * 1000 / (time - all[at - 1].time) });
}

export function activityCharts() {
  const [rateChart, depthChart] = [chart("Rates", rate), chart("Depth", count)];
  const spans = h("div", { class: "switch", role: "group", "aria-label": "The charts' span" });

  /** @param {(typeof SPANS)[number]} span */
  function spanButton({ label }) {
    const click = () => {
      localStorage.setItem(SPAN_KEY, label);
      refreshNow();
    };
    const pressed = String(label === chosenSpan().label);
    return h("button", { type: "button", "aria-pressed": pressed, click }, label);
  }

  /**
   * @param {Depths} depths
   * @param {object} stats
   */
  function show(depths, stats = {}) {
    const [time, span] = [brokerTime(), chosenSpan().age * 1000];
    /** @type {(past: import("./chart.js").Point[], value?: number) => typeof past} */
    const untilNow = (past, value = 0) =>
      [...past, { time: Math.max(time, past.at(-1)?.time ?? 0), value }];
    rateChart.show(RATES.map((line) => {
      const details = detailsOf(stats, line.key);
      return { ...line, points: untilNow(ratesOf(details), details.rate) };
    }), span);
    depthChart.show(STATES.map((line) => ({ ...line,
      points: untilNow(pointsOf(detailsOf(depths, line.key)), depths[line.key]) })), span);
    update(spans, ...SPANS.map(spanButton));
  }
  const element = h("div", { class: "activity" },
    h("div", { class: "pair" }, rateChart.element, depthChart.element), spans);
  return { element, show };
}

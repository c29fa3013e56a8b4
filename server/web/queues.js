// The list of queues.

import { STATES } from "./activity.js";
import { h } from "./dom.js";
import { duration, rate, size } from "./format.js";
import { listingView } from "./listing.js";
import { badge, figure, queueLink } from "./widgets.js";

/** @typedef {import("./api.js").Queue} Queue */
/** @typedef {import("./widgets.js").Column<Queue>} Column */

/**
 * What is unusual about a queue.
 * @param {Queue} queue
 */
export function queueBadges(queue) {
  return h("span", { class: "badges" },
    queue.paused && badge("paused", "amber"),
    !queue.durable && badge("transient"),
    queue.exclusive && badge("exclusive"),
    queue.auto_delete && badge("auto-delete"));
}

/** @param {Queue} queue */
export function oldestAge(queue) {
  return typeof queue.oldest_age_ms === "number" ? duration(queue.oldest_age_ms) : "–";
}

/**
 * @param {string} heading
 * @param {string} key
 * @returns {Column}
 */
function rateColumn(heading, key) {
  return { heading, number: true, minor: true, sort: `message_stats.${key}.rate`,
    cell: (queue) => figure(queue.message_stats?.[key]?.rate, rate) };
}

/** @type {Column[]} */
export const queueColumns = [
  { heading: "Queue", sort: "name",
    cell: (queue) => h("div", { class: "name" }, queueLink(queue), queueBadges(queue)) },
  ...STATES.map(({ state, label, key }) => /** @type {Column} */ ({
    heading: label, number: true, minor: state === "delayed", sort: key,
    cell: (queue) => figure(queue[key]),
  })),
  { heading: "Consumers", number: true, minor: true, sort: "consumers",
    cell: (queue) => figure(queue.consumers) },
  rateColumn("In", "publish_details"),
  rateColumn("Out", "deliver_get_details"),
  { heading: "Size", number: true, minor: true, sort: "message_bytes",
    cell: (queue) => figure(queue.message_bytes, size) },
  { heading: "Oldest", number: true, minor: true, sort: "oldest_age_ms", cell: oldestAge },
];

export function queuesView() {
  return listingView({ title: "Queues", noun: "queue", columns: queueColumns });
}

// The list of queues.

import { addQueue } from "../actions/queues.js";
import { duration, size } from "../lib/format.js";
import { vhostNames } from "../lib/identity.js";
import { rateColumn, STATES } from "../ui/activity.js";
import { action } from "../ui/dialog.js";
import { listingView } from "../ui/listing.js";
import { vhostColumn } from "../ui/table.js";
import { badge, figure, inline, placeLink, soft } from "../ui/widgets.js";

/** @typedef {import("../lib/types.js").Queue} Queue */
/** @typedef {import("../ui/table.js").Column<Queue>} Column */

/**
 * What is unusual about a queue.
 * @param {Queue} queue
 */
export function queueBadges(queue) {
  return [
    queue.paused && badge("paused", "amber"),
    !queue.durable && badge("transient"),
    queue.exclusive && badge("exclusive"),
    queue.auto_delete && badge("auto-delete"),
  ];
}

/** @type {Column[]} */
export const queueColumns = [
  { heading: "Queue", sort: "name",
    cell: (queue) => inline(placeLink(queue), ...queueBadges(queue)) },
  vhostColumn((queue) => queue.vhost),
  ...STATES.map(({ state, label, key }) => /** @type {Column} */ ({
    heading: label, number: true, minor: state !== "ready", sort: key,
    cell: (queue) => figure(queue[key]),
  })),
  { heading: "Consumers", number: true, minor: true, sort: "consumers",
    cell: (queue) => figure(queue.consumers) },
  rateColumn("In", "publish"),
  rateColumn("Out", "deliver_get"),
  { heading: "Size", number: true, minor: true, sort: "message_bytes_total",
    cell: (queue) => figure(queue.message_bytes_total, size) },
  { heading: "Oldest", number: true, minor: true, sort: "oldest_age_ms",
    cell: ({ oldest_age_ms: age }) => age === null ? soft("–") : duration(age) },
];

export function queuesView() {
  return listingView("Queues", {
    noun: "queue", path: ["queues"], columns: queueColumns, byVhost: true,
    key: ({ vhost, name }) => [vhost, name],
    buttons: () => [vhostNames("configure").length > 0 && action("Add queue", addQueue, "solid")],
  });
}

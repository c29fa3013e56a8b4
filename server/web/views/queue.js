// One queue: its figures, messages, groups, consumers, settings and bindings.

import { publish } from "../actions/publish.js";
import { deleteQueue, purge } from "../actions/queues.js";
import { pathOf, poll, request } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { count, counted, duration, size } from "../lib/format.js";
import { activityCharts, depthTiles, samplesQuery } from "../ui/activity.js";
import { detailView } from "../ui/detail.js";
import { action } from "../ui/dialog.js";
import { listingCard } from "../ui/listing.js";
import { describeSettings } from "../ui/settings.js";
import { card, facts, link, soft, tile } from "../ui/widgets.js";
import { bindingsCard } from "./bindings.js";
import { consumerColumns, consumerKey } from "./clients.js";
import { groupsCard } from "./groups.js";
import { messageBrowser } from "./messages.js";
import { queueBadges } from "./queues.js";

/** @typedef {import("../lib/dom.js").Child} Child */
/** @typedef {import("../lib/types.js").Queue} Queue */

/** @param {Queue} queue */
function settingsOf(queue) {
  const { vhost, policy, operator_policy: operatorPolicy } = queue;
  const own = Object.entries(queue.arguments).filter(([name]) => name !== "x-queue-type");
  const imposed = describeSettings("policy", queue.effective_policy_definition ?? {});
  return facts([
    ["Type", `${queue.type}, ${queue.durable ? "durable" : "transient"}`],
    ...describeSettings("queue", Object.fromEntries(own)),
    ["Policy", policy && link(policy, ["policies"], { vhost, name: policy })],
    ["Operator policy",
      operatorPolicy &&
        link(operatorPolicy, ["operator-policies"], { vhost, name: operatorPolicy })],
    ...imposed.map(([label, value]) =>
      /** @type {[string, Child]} */ ([label, h("span", {}, value, soft(" by policy"))])),
  ]);
}

/** @param {Queue} queue */
function remarksOn(queue) {
  const drops = Object.entries(queue.dropped_by_reason)
    .map(([reason, number]) => `${count(number)} ${reason.replaceAll("_", " ")}`).join(", ");
  const { oldest_unacked_age_ms: held, messages_finished: finished } = queue;
  const remarks = [
    held !== null && held >= 1000 && `A worker has held a message for ${duration(held)}.`,
    drops && `Dropped since the broker started: ${drops}.`,
    finished && `The history has ${counted(finished, "finished message")}.`,
  ].filter(Boolean);
  return remarks.length > 0 && h("p", { class: "soft remark" }, remarks.join(" "));
}

/**
 * @param {string} vhost
 * @param {string} name
 */
export function queueView(vhost, name) {
  const place = { vhost, name };
  const [tiles, remarks, settings] = [h("dl", { class: "tiles" }), h("div"), h("div")];
  const charts = activityCharts();
  const messages = messageBrowser(place);
  const groups = groupsCard(place);
  const consumers = listingCard("Consumers", {
    noun: "consumer", path: pathOf(place, "consumers"), key: consumerKey,
    columns: consumerColumns.filter(({ heading }) => heading !== "Queue" && heading !== "Vhost"),
    none: "Nobody consumes from this queue.",
  });
  const bindings = bindingsCard(place, "destination");

  /** @param {Queue} queue */
  function show(queue) {
    const age = queue.oldest_age_ms;
    update(tiles, ...depthTiles(queue), tile("Oldest", age === null ? "–" : duration(age)),
      tile("Size", size(queue.message_bytes_total)));
    update(remarks, remarksOn(queue));
    charts.show(queue, queue.message_stats);
    update(settings, settingsOf(queue));
  }

  async function load() {
    /** @type {[Queue, import("../lib/types.js").Access & {publish: boolean}]} */
    const [queue, may] = await Promise.all([
      poll(pathOf(place), { ...samplesQuery(), without_consumers: true }),
      poll(pathOf(place, "access"))]);
    await Promise.all([bindings.refresh(may), groups.refresh(queue, may), consumers.refresh()]);
    show(queue);
    messages.follow(may, queue.messages_ready + queue.messages_unacknowledged +
      queue.messages_delayed + queue.messages_parked);
    const [label, route] = queue.paused ? ["Resume", "resume"] : ["Pause", "pause"];
    return {
      badges: queueBadges(queue),
      buttons: [
        may.publish && action("Publish", () => publish(place)),
        may.configure && action(label, () => request("POST", pathOf(place, route))),
        may.read && action("Purge", () => purge(place), "danger"),
        may.configure && action("Delete", () => deleteQueue(place), "danger"),
      ],
    };
  }

  const sections = [tiles, remarks, charts.element, groups.element, messages.element,
    consumers.element, h("div", { class: "pair" }, card("Settings", settings), bindings.element)];
  return detailView({ noun: "queue", ...place, sections, load, changed: messages.load });
}

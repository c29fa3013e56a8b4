// One queue: its figures, messages, consumers and settings.

import { publish, purge } from "./actions.js";
import { activityCharts, depthTiles } from "./activity.js";
import { ApiError, queuePath, request } from "./api.js";
import { consumerColumns } from "./clients.js";
import { reporting } from "./dialog.js";
import { h, update } from "./dom.js";
import { count, plain, size, visible } from "./format.js";
import { messageBrowser } from "./messages.js";
import { oldestAge, queueBadges } from "./queues.js";
import { button, card, empty, facts, table, tile } from "./widgets.js";

/** @typedef {import("./api.js").Queue} Queue */
/** @typedef {{source: string, routing_key: string}} Binding */

const ROWS_SHOWN_MAX = 50;

/** @param {Queue} queue */
function settingsOf(queue) {
  const settings = Object.entries({ ...queue.effective_policy_definition, ...queue.arguments })
    .filter(([name]) => name !== "x-queue-type");
  return facts([
    ["Vhost", visible(queue.vhost)],
    ["Type", `${queue.type}, ${queue.durable ? "durable" : "transient"}`],
    ["Policy", queue.policy && visible(queue.policy)],
    ...settings.map(([name, value]) =>
      /** @type {[string, string]} */ ([name, plain(value) || '""'])),
  ]);
}

/**
 * @template Row
 * @param {import("./widgets.js").Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {string} ifNone
 */
function shortTable(columns, rows, ifNone) {
  if (rows.length === 0) return empty(ifNone);
  const rest = rows.length - ROWS_SHOWN_MAX;
  return h("div", {}, table(columns, rows.slice(0, ROWS_SHOWN_MAX)),
    rest > 0 && h("footer", { class: "soft" }, `and ${count(rest)} more`));
}

/** @param {Binding[]} bindings */
function bindingsOf(bindings) {
  return shortTable([
    { heading: "Exchange", cell: ({ source }) => visible(source) || "(default)" },
    { heading: "Routing key", cell: (binding) => visible(binding.routing_key) },
  ], bindings, "Nothing routes here.");
}

/**
 * @param {import("./api.js").QueueName} name
 * @returns {import("./widgets.js").View}
 */
export function queueView(name) {
  let paused = false;
  const badges = h("span");
  const tiles = h("dl", { class: "tiles" });
  const charts = activityCharts(JSON.stringify(name));
  const [consumers, settings, bindings] = [h("div"), h("div"), h("div")];
  const messages = messageBrowser(name, changed);
  const pause = button("Pause", reporting(async () => {
    await request("POST", queuePath(name, paused ? "resume" : "pause"));
    await refresh();
  }));
  const actions = h("div", { class: "actions" },
    button("Publish", reporting(() => publish(name).then(changed))),
    pause,
    button("Purge", reporting(() => purge(name).then(changed)), "danger"));
  const gone = h("section", { class: "card", hidden: true }, empty("There is no such queue."));
  const sections = h("div", { class: "stack" }, tiles, charts.element, messages.element,
    card("Consumers", consumers),
    h("div", { class: "pair" }, card("Settings", settings), card("Bindings", bindings)));

  /** @param {Queue} queue */
  function show(queue) {
    paused = queue.paused;
    update(pause, paused ? "Resume" : "Pause");
    update(badges, queueBadges(queue));
    update(tiles, ...depthTiles(queue),
      tile("Oldest", oldestAge(queue)), tile("Size", size(queue.message_bytes)));
    charts.add(queue, queue.message_stats);
    update(consumers, shortTable(consumerColumns.filter(({ heading }) => heading !== "Queue"),
      queue.consumer_details ?? [], "Nobody consumes from this queue."));
    update(settings, settingsOf(queue));
  }

  async function refresh() {
    let exists = true;
    try {
      const [queue, routes] = await Promise.all(
        [request("GET", queuePath(name)), request("GET", queuePath(name, "bindings"))]);
      show(queue);
      update(bindings, bindingsOf(routes));
      if (sections.hidden) await messages.load();
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 404)) throw error;
      exists = false;
    }
    gone.hidden = exists;
    sections.hidden = actions.hidden = !exists;
  }

  async function changed() {
    await Promise.all([refresh(), messages.load()]);
  }

  const title = visible(name.name);
  const head = h("div", { class: "head" },
    h("div", { class: "name" }, h("h1", {}, title), badges), actions);
  return { title, content: [head, gone, sections], refresh };
}

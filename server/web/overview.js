// The whole broker at a glance.

import { activityCharts, depthTiles } from "./activity.js";
import { request } from "./api.js";
import { h, update } from "./dom.js";
import { count, counted, duration, size, visible } from "./format.js";
import { queueColumns } from "./queues.js";
import { card, empty, facts, table, tile } from "./widgets.js";

const DEEPEST_SHOWN = 8;

/** @param {import("./api.js").Status} status */
function healthCards(status) {
  const damaged = status.damaged_messages;
  return [
    card("Broker", facts([
      ["Running for", duration(status.uptime_ms)],
      ["Memory budget", `${size(status.memory_used)} of ${size(status.memory_limit)}`],
      ["Alarms", status.alarms.join(", ") || "none"],
      ["Damaged", damaged > 0 ? `${counted(damaged, "message")} set aside` : "none"],
    ])),
    card("Store", facts([
      ["Directory", visible(status.data_dir)],
      ["In use", `${size(status.disk_live_bytes)} in a file of ${size(status.disk_file_bytes)}`],
      ["Free disk", size(status.disk_free_bytes)],
      ["Commits", `${count(status.commits)}, ${(status.commit_mean_us / 1000).toFixed(2)} ms each`],
    ])),
  ];
}

/** @returns {import("./widgets.js").View} */
export function overviewView() {
  const version = h("span", { class: "soft" });
  const tiles = h("dl", { class: "tiles" });
  const charts = activityCharts("");
  const deepest = h("div");
  const health = h("div", { class: "pair" });

  /** @param {import("./api.js").Overview} overview */
  async function refresh(overview) {
    /** @type {import("./api.js").Page<import("./api.js").Queue>} */
    const { items } = await request("GET", ["queues"],
      { page: 1, page_size: DEEPEST_SHOWN, sort: "messages", sort_reverse: true });
    update(version, `wqd ${overview.product_version}`);
    update(tiles, ...depthTiles(overview.queue_totals),
      tile("Connections", count(overview.object_totals.connections)),
      tile("Consumers", count(overview.object_totals.consumers)));
    charts.add(overview.queue_totals, overview.message_stats);
    update(deepest, items.length > 0 ? table(queueColumns, items)
      : empty("There are no queues yet. A client makes one by declaring it."));
    update(health, ...(overview.status ? healthCards(overview.status) : []));
  }

  const head = h("div", { class: "head" }, h("h1", {}, "Overview"), version);
  const content = [head, tiles, charts.element, card("Deepest queues", deepest), health];
  return { title: "Overview", content, refresh };
}

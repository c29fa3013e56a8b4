// The whole broker at a glance.

import { poll } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { count, visible } from "../lib/format.js";
import { activityCharts, depthTiles, samplesQuery } from "../ui/activity.js";
import { liveTable } from "../ui/table.js";
import { card, link, tile } from "../ui/widgets.js";
import { attentionCard } from "./attention.js";
import { healthCards } from "./nodes.js";
import { queueColumns } from "./queues.js";

const DEEPEST_SHOWN = 8;

/** @returns {import("../lib/live.js").View} */
export function overviewView() {
  const version = h("span", { class: "soft" });
  const attention = attentionCard();
  const tiles = h("dl", { class: "tiles" });
  const charts = activityCharts();
  const deepest = liveTable(queueColumns, ({ vhost, name }) => [vhost, name]);
  const health = h("div", { class: "pair" });

  // One after another, so that the broker walks its queues for one request at a time.
  async function refresh() {
    await attention.refresh();
    const { items } = await poll(["queues"],
      { page: 1, page_size: DEEPEST_SHOWN, sort: "messages", sort_reverse: true });
    /** @type {import("../lib/types.js").Overview} */
    const overview = await poll(["overview"], samplesQuery());
    update(version, `${visible(overview.cluster_name)} · wqd ${overview.product_version}`);
    update(tiles, ...depthTiles(overview.queue_totals),
      tile("Connections", count(overview.object_totals.connections)),
      tile("Consumers", count(overview.object_totals.consumers)));
    charts.show(overview.queue_totals, overview.message_stats);
    deepest.show(items, "There are no queues yet. Add one under Queues, or let a client do it.");
    update(health, ...(overview.status ? healthCards(overview.status) : []));
  }

  const head = h("div", { class: "head" }, h("h1", {}, "Overview"), version);
  const content = [head, attention.element, tiles, charts.element,
    card(["Deepest queues", link("All queues", ["queues"])], deepest.element), health];
  return { title: "Overview", content, refresh };
}

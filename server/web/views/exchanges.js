// The list of exchanges, and one exchange.

import { publish } from "../actions/publish.js";
import { addExchange, deleteExchange } from "../actions/queues.js";
import { pathOf, poll } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { count, rate, visible } from "../lib/format.js";
import { vhostNames } from "../lib/identity.js";
import { rateColumn } from "../ui/activity.js";
import { detailView } from "../ui/detail.js";
import { action } from "../ui/dialog.js";
import { listingView } from "../ui/listing.js";
import { describeSettings } from "../ui/settings.js";
import { vhostColumn } from "../ui/table.js";
import { badge, card, facts, figure, inline, link, placeLink } from "../ui/widgets.js";
import { bindingsCard } from "./bindings.js";
import { messageBrowser } from "./messages.js";
import { routingCard } from "./routing.js";

/** @typedef {import("../lib/types.js").Exchange} Exchange */

/** @param {Exchange} exchange */
function badgesOf(exchange) {
  return [!exchange.durable && badge("transient"), exchange.auto_delete && badge("auto-delete"),
    exchange.internal && badge("internal")];
}

/** @type {import("../ui/table.js").Column<Exchange>[]} */
const columns = [
  { heading: "Exchange", sort: "name",
    cell: (row) => inline(placeLink({ ...row, isExchange: true }), ...badgesOf(row)) },
  vhostColumn((row) => row.vhost),
  { heading: "Type", sort: "type", minor: true, cell: (row) => visible(row.type) },
  { heading: "Delayed", sort: "messages_delayed", number: true, minor: true,
    cell: (row) => figure(row.messages_delayed) },
  rateColumn("In", "publish_in"),
  rateColumn("Out", "publish_out"),
];

export function exchangesView() {
  return listingView("Exchanges", {
    noun: "exchange", path: ["exchanges"], columns, byVhost: true,
    key: ({ vhost, name }) => [vhost, name],
    buttons: () =>
      [vhostNames("configure").length > 0 && action("Add exchange", addExchange, "solid")],
  });
}

/** @param {Exchange} exchange */
function factsOf(exchange) {
  const { vhost, policy, message_stats: stats, messages_delayed: delayed } = exchange;
  return facts([
    ["Type", `${visible(exchange.type)}, ${exchange.durable ? "durable" : "transient"}`],
    ...describeSettings("exchange", exchange.arguments),
    ["Policy", policy && link(policy, ["policies"], { vhost, name: policy })],
    ["In", `${rate(stats?.publish_in_details.rate)}, ${count(stats?.publish_in)} in all`],
    ["Out", `${rate(stats?.publish_out_details.rate)}, ${count(stats?.publish_out)} in all`],
    ["Delayed now", delayed > 0 && count(delayed)],
  ]);
}

/**
 * @param {string} vhost
 * @param {string} given
 */
export function exchangeView(vhost, given) {
  const place = { vhost, name: given === "amq.default" ? "" : given, isExchange: true };
  const isBuiltIn = given.startsWith("amq.");
  const routing = routingCard(place);
  const messages = messageBrowser(place);
  const [from, to] = [bindingsCard(place, "source"), bindingsCard(place, "destination")];
  const settings = h("div");

  async function load() {
    /** @type {[Exchange, import("../lib/types.js").Access]} */
    const [exchange, may] = await Promise.all([poll(pathOf(place)), poll(pathOf(place, "access"))]);
    await Promise.all([routing.refresh(), from.refresh(may), to.refresh(may)]);
    messages.follow({ ...may, read: may.read && exchange.type === "x-delayed-message" },
      exchange.messages_delayed);
    update(settings, factsOf(exchange));
    return {
      badges: [badge(visible(exchange.type), "violet"), ...badgesOf(exchange)],
      buttons: [may.write && !exchange.internal && action("Publish", () => publish(place)),
        may.configure && !isBuiltIn && action("Delete", () => deleteExchange(place), "danger")],
    };
  }

  const sections = [routing.element, messages.element, from.element,
    h("div", { class: "pair" }, card("Settings", settings), to.element)];
  return detailView({ noun: "exchange", ...place, sections, load, changed: messages.load });
}

// Connections, channels and consumers.

import { poll, request } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { count, moment, plain, relative, size, visible } from "../lib/format.js";
import { hasTag, userName } from "../lib/identity.js";
import { rateColumn } from "../ui/activity.js";
import { detailView } from "../ui/detail.js";
import { action, ask, notify } from "../ui/dialog.js";
import { field, input } from "../ui/form.js";
import { listingCard, listingView } from "../ui/listing.js";
import { actionColumn, vhostColumn } from "../ui/table.js";
import { badge, card, facts, factsOf, figure, inline, link, placeLink, soft }
  from "../ui/widgets.js";

/** @typedef {import("../lib/types.js").Channel} Channel */
/** @typedef {import("../lib/types.js").Connection} Connection */
/** @typedef {import("../lib/types.js").Consumer} Consumer */

/**
 * The name that the client gave, if any, and its addresses.
 * @param {string} name
 * @param {string | undefined} given
 * @param {string} user
 */
function clientCell(name, given, user) {
  const mayOpen = hasTag("monitoring") || user === userName();
  const label = given || name;
  return h("div", {}, mayOpen ? link(label, ["connections", name]) : visible(label),
    given && h("p", { class: "soft minute" }, visible(name)));
}

/** @param {Connection} connection */
function close({ name, user, vhost, user_provided_name: given }) {
  const reason = input("Closed from the web page", { pattern: "[ -~]*" });
  return ask({
    title: `Close the connection of ${visible(given || user)}?`,
    content: [facts([["Client", given && visible(given)], ["User", visible(user)],
      ["Vhost", visible(vhost)], ["Address", visible(name)]]),
    h("p", { class: "soft" }, "The messages that it holds go back to their queues."),
    field("Reason", reason, "The client is told this. ASCII only.")],
    verb: "Close connection",
    destroys: true,
    async submit() {
      await request("DELETE", ["connections", name], { headers: { "X-Reason": reason.value } });
      notify(`Closed the connection of ${visible(given || user)}.`);
    },
  });
}

/**
 * @param {Connection} connection
 * @param {string} look
 */
function closeButton(connection, look) {
  return (hasTag("administrator") || connection.user === userName()) &&
    action("Close", () => close(connection), look,
      connection.user_provided_name ?? connection.name);
}

/** @param {Connection} connection */
function badgesOf({ state, ssl }) {
  return [badge(state, state === "running" ? "green" : "amber"), ssl && badge("TLS")];
}

/** @param {number} bytes */
const perSecond = (bytes) => `${size(bytes)}/s`;
/** @param {number} prefetch */
const prefetchOf = (prefetch) => prefetch > 0 ? count(prefetch) : soft("no limit");

/** @type {import("../ui/table.js").Column<Connection>[]} */
const connectionColumns = [
  { heading: "Client", sort: "user_provided_name",
    cell: (row) => clientCell(row.name, row.user_provided_name, row.user) },
  { heading: "User", sort: "user", cell: (row) => visible(row.user) },
  vhostColumn((row) => row.vhost),
  { heading: "Library", sort: "client_properties.product", minor: true,
    cell: (row) => plain(row.client_properties?.product ?? "") },
  { heading: "State", sort: "state", minor: true, cell: (row) => inline(...badgesOf(row)) },
  { heading: "Channels", sort: "channels", number: true, minor: true,
    cell: (row) => figure(row.channels) },
  { heading: "In", sort: "recv_oct_details.rate", number: true, minor: true,
    cell: (row) => figure(row.recv_oct_details?.rate, perSecond) },
  { heading: "Out", sort: "send_oct_details.rate", number: true, minor: true,
    cell: (row) => figure(row.send_oct_details?.rate, perSecond) },
  { heading: "Connected", sort: "connected_at", number: true, minor: true,
    cell: (row) => relative(row.connected_at) },
  actionColumn((row) => [closeButton(row, "small")]),
];

/** @type {import("../ui/table.js").Column<Channel>[]} */
const channelColumns = [
  { heading: "Client", sort: "user_provided_name",
    cell: (row) => clientCell(row.connection_details.name, row.user_provided_name, row.user) },
  { heading: "User", sort: "user", minor: true, cell: (row) => visible(row.user) },
  vhostColumn((row) => row.vhost),
  { heading: "Channel", sort: "number",
    cell: (row) => inline(String(row.number), row.confirm && badge("confirms"),
      row.transactional && badge("transactions")) },
  { heading: "Consumers", sort: "consumer_count", number: true, minor: true,
    cell: (row) => figure(row.consumer_count) },
  { heading: "Prefetch", sort: "prefetch_count", number: true, minor: true,
    cell: (row) => prefetchOf(row.prefetch_count) },
  { heading: "Unacked", sort: "messages_unacknowledged", number: true,
    cell: (row) => figure(row.messages_unacknowledged) },
  { heading: "Unconfirmed", sort: "messages_unconfirmed", number: true, minor: true,
    cell: (row) => figure(row.messages_unconfirmed) },
  rateColumn("Published", "publish", true),
  rateColumn("Delivered", "deliver_get", true),
];

/** @type {import("../ui/table.js").Column<Consumer>[]} */
export const consumerColumns = [
  { heading: "Consumer", sort: "consumer_tag",
    cell: (row) => inline(visible(row.consumer_tag),
      !row.active && badge("standby"), !row.ack_required && badge("auto-ack")) },
  { heading: "Queue", sort: "queue.name", cell: (row) => placeLink(row.queue) },
  vhostColumn((row) => row.queue.vhost, "queue.vhost"),
  { heading: "Client", sort: "user_provided_name", minor: true,
    cell: ({ channel_details: channel, user_provided_name: given }) =>
      clientCell(channel.connection_name, given, channel.user) },
  { heading: "User", sort: "channel_details.user", minor: true,
    cell: (row) => visible(row.channel_details.user) },
  { heading: "Unacked", sort: "messages_unacknowledged", number: true,
    cell: (row) => figure(row.messages_unacknowledged) },
  { heading: "Prefetch", sort: "prefetch_count", number: true, minor: true,
    cell: (row) => prefetchOf(row.prefetch_count) },
];

/** @param {Consumer} consumer */
export function consumerKey(consumer) {
  return [consumer.channel_details.name, consumer.consumer_tag];
}

/** @param {{name: string}} row */
const key = ({ name }) => name;

export function connectionsView() {
  return listingView("Connections",
    { noun: "connection", path: ["connections"], columns: connectionColumns, key, byVhost: true });
}

export function channelsView() {
  return listingView("Channels",
    { noun: "channel", path: ["channels"], columns: channelColumns, key, byVhost: true });
}

export function consumersView() {
  return listingView("Consumers", {
    noun: "consumer", path: ["consumers"], columns: consumerColumns, key: consumerKey,
    byVhost: true,
  });
}

/** @param {string} name */
export function connectionView(name) {
  const [own, said] = [h("div"), h("div")];
  const channels = listingCard("Channels", { noun: "channel", key,
    path: ["connections", name, "channels"], columns: channelColumns.slice(3) });

  async function load() {
    /** @type {[Connection, void]} */
    const [connection] = await Promise.all([poll(["connections", name]), channels.refresh()]);
    const { capabilities = {}, ...properties } = connection.client_properties ?? {};
    const given = connection.user_provided_name;
    const able = Object.entries(Object(capabilities)).flatMap(([what, has]) => has ? what : []);
    update(own, facts([
      ["User", `${visible(connection.user)}, by ${visible(connection.auth_mechanism)}`],
      ["Vhost", visible(connection.vhost)],
      ["Connected", moment(connection.connected_at)],
      ["TLS", connection.ssl_protocol ?? "no"],
      ["Heartbeat", connection.timeout > 0 ? `${connection.timeout} s` : "none"],
      ["In", perSecond(connection.recv_oct_details?.rate ?? 0)],
      ["Out", perSecond(connection.send_oct_details?.rate ?? 0)],
    ]));
    update(said, facts([...factsOf(properties), ["capabilities", visible(able.join(", "))]]));
    return {
      badges: [given && badge(visible(given), "blue"), ...badgesOf(connection)],
      buttons: [link("Its consumers", ["consumers"], { name }), closeButton(connection, "danger")],
    };
  }
  const sections = [h("div", { class: "pair" }, card("Connection", own),
    card("What the client says", said)), channels.element];
  return detailView({ noun: "connection", name, sections, load });
}

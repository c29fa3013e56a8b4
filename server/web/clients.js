// The lists of connections and of consumers.

import { request } from "./api.js";
import { ask, notify } from "./dialog.js";
import { h } from "./dom.js";
import { count, plain, relative, visible } from "./format.js";
import { listingView } from "./listing.js";
import { badge, figure, queueLink } from "./widgets.js";

/** @typedef {import("./api.js").Connection} Connection */
/** @typedef {import("./api.js").Consumer} Consumer */

/** @param {string} name */
export function connectionLink(name) {
  return h("a", { href: `#/connections?${new URLSearchParams({ name })}` }, visible(name));
}

/** @param {Connection} connection */
function closeButton({ name }) {
  const click = () => ask({
    title: "Close this connection?",
    content: [h("p", {}, h("code", {}, visible(name))),
      h("p", {}, "The messages that it holds go back to their queues.")],
    verb: "Close connection",
    destroys: true,
    async action() {
      await request("DELETE", ["connections", name]);
      notify("Closed the connection.");
    },
  });
  return h("button", { type: "button", class: "small", "aria-label": `Close ${name}`, click },
    "Close");
}

/** @param {Connection} connection */
function describeClient({ client_properties: said = {} }) {
  return [said.connection_name, said.product].filter(Boolean).map(plain).join(" · ");
}

/** @type {import("./widgets.js").Column<Connection>[]} */
const connectionColumns = [
  { heading: "Connection", sort: "name",
    cell: (row) => h("div", {}, visible(row.name),
      h("p", { class: "soft" }, describeClient(row))) },
  { heading: "User", sort: "user", cell: (row) => visible(row.user) },
  { heading: "Vhost", sort: "vhost", minor: true, cell: (row) => visible(row.vhost) },
  { heading: "State", sort: "state", minor: true,
    cell: (row) => h("span", { class: "badges" },
      badge(row.state, row.state === "running" ? "green" : "amber"), row.ssl && badge("TLS")) },
  { heading: "Channels", sort: "channels", number: true, minor: true,
    cell: (row) => figure(row.channels) },
  { heading: "Connected", sort: "connected_at", number: true, minor: true,
    cell: (row) => relative(row.connected_at) },
  { heading: "Action", number: true, cell: closeButton },
];

/** @type {import("./widgets.js").Column<Consumer>[]} */
export const consumerColumns = [
  { heading: "Consumer", sort: "consumer_tag",
    cell: (row) => h("div", { class: "name" }, visible(row.consumer_tag),
      !row.active && badge("standby"), !row.ack_required && badge("auto-ack")) },
  { heading: "Queue", sort: "queue.name", cell: (row) => queueLink(row.queue) },
  { heading: "Connection", sort: "channel_details.connection_name", minor: true,
    cell: (row) => connectionLink(row.channel_details.connection_name) },
  { heading: "User", sort: "channel_details.user", minor: true,
    cell: (row) => visible(row.channel_details.user) },
  { heading: "Unacked", sort: "messages_unacknowledged", number: true,
    cell: (row) => figure(row.messages_unacknowledged) },
  { heading: "Prefetch", sort: "prefetch_count", number: true, minor: true,
    cell: (row) => row.prefetch_count > 0 ? count(row.prefetch_count) : "no limit" },
];

export function connectionsView() {
  return listingView({ title: "Connections", noun: "connection", columns: connectionColumns });
}

export function consumersView() {
  return listingView({
    title: "Consumers", noun: "consumer", columns: consumerColumns, searchable: false,
  });
}

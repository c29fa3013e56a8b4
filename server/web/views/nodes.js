// The broker's nodes.

import { poll, request } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { sentence } from "../lib/errors.js";
import { count, counted, duration, size, visible } from "../lib/format.js";
import { hasTag } from "../lib/identity.js";
import { isClustered } from "../lib/live.js";
import { action, ask, notify } from "../ui/dialog.js";
import { field, input } from "../ui/form.js";
import { actionColumn, liveTable, table } from "../ui/table.js";
import { actions, badge, card, facts, figure, inline, soft } from "../ui/widgets.js";

/**
 * @typedef {object} Member
 * @property {string} name
 * @property {"leader" | "standby" | "unreachable"} role
 * @property {boolean} in_sync
 * @property {number | null} behind
 * @property {string | null} version
 * @property {string[]} alarms
 *
 * @typedef {{nodes: Member[], problem: string | null, etcd: boolean}} Cluster
 */
/** @typedef {{protocol: string, ip_address: string, port: number}} Listener */

/** @type {Record<string, string>} */
const ALARMS = { disk: "a full disk", damage: "a damaged store", clock: "a clock that is off" };

/** @param {import("../lib/types.js").NodeStatus} status */
export function healthCards(status) {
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

/** @param {Cluster} cluster */
function warningsOf({ nodes, problem, etcd }) {
  return [problem && sentence(problem), !etcd && "etcd does not answer, so no node can take over.",
    ...nodes.flatMap(({ name, role, in_sync: inSync, alarms }) => [
      role === "unreachable" ? `${name} cannot be reached.` : !inSync && `${name} is out of sync.`,
      ...alarms.map((alarm) => `${name} has ${ALARMS[alarm] ?? alarm}.`)]),
  ].filter((text) => typeof text === "string");
}

export async function nodeWarnings() {
  return isClustered() && hasTag("monitoring") ? warningsOf(await poll(["cluster"])) : [];
}

/** @param {Member} member */
function handOver({ name }) {
  return ask({
    title: `Hand over to ${visible(name)}?`,
    content: [h("p", { class: "soft" },
      "It becomes the leader. Every client must reconnect, and unacked messages are delivered " +
      "again. No confirmed message is lost.")],
    verb: "Hand over",
    destroys: true,
    async submit() {
      const { to } = await request("POST", ["cluster", "handover"], { body: { node: name } });
      notify(`Asked ${visible(to)} to take over.`);
    },
  });
}

/** @param {string} old */
function rename(old) {
  const name = input(old, { required: true });
  return ask({
    title: "Rename the cluster",
    content: [field("Name", name, "Clients and monitoring tools show it.")],
    verb: "Save",
    async submit() {
      await request("PUT", ["cluster-name"], { body: { name: name.value.trim() } });
      notify("Renamed the cluster.");
    },
  });
}

/** @type {import("../ui/table.js").Column<Member>[]} */
const columns = [
  { heading: "Node", cell: (node) => visible(node.name) },
  { heading: "Role", cell: ({ role, in_sync: inSync }) => inline(
    badge(role, { leader: "blue", standby: "", unreachable: "red" }[role]),
    role === "standby" && (inSync ? badge("in sync", "green") : badge("out of sync", "amber"))) },
  { heading: "Commits behind", number: true, minor: true,
    cell: ({ behind }) => behind === null ? soft("–") : figure(behind) },
  { heading: "Version", number: true, minor: true, cell: ({ version }) => visible(version ?? "–") },
  actionColumn((node) => [node.role === "standby" && node.in_sync &&
    action("Make leader", () => handOver(node), "small", node.name)],
  () => hasTag("administrator")),
];

/** @type {import("../ui/table.js").Column<Listener>[]} */
const listenerColumns = [
  { heading: "Protocol", cell: (listener) => listener.protocol },
  { heading: "Address", cell: (listener) => visible(listener.ip_address) },
  { heading: "Port", number: true, cell: (listener) => String(listener.port) },
];

/** @returns {import("../lib/live.js").View} */
export function nodesView() {
  const nodes = liveTable(columns, ({ name }) => name);
  const warnings = h("ul", { class: "warnings" });
  const [label, buttons] = [inline(), actions()];
  const [health, listeners] = [h("div", { class: "pair" }), h("div")];

  async function refresh() {
    // A node that has no leader still tells of the cluster, and of nothing else.
    /** @type {Cluster | false} */
    const cluster = isClustered() && await poll(["cluster"]);
    nodes.show(cluster ? cluster.nodes : [],
      "This broker runs alone. Three nodes started with --cluster outlive the loss of a machine.");
    update(warnings, ...(cluster ? warningsOf(cluster) : []).map((text) => h("li", {}, text)));
    const overview = await poll(["overview"]);
    update(label, soft(visible(overview.cluster_name)));
    update(buttons,
      hasTag("administrator") && action("Rename cluster", () => rename(overview.cluster_name)));
    update(health, ...healthCards(overview.status));
    update(listeners, table(listenerColumns, overview.listeners));
  }
  const head = h("div", { class: "head" },
    h("div", { class: "inline" }, h("h1", {}, "Nodes"), label), buttons);
  const content = [head, h("section", { class: "card" }, nodes.element, warnings), health,
    card("Listeners", listeners)];
  return { title: "Nodes", content, refresh };
}

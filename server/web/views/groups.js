// The groups of a queue, longest first.

import { PURGE_EFFECT, reportPurge } from "../actions/queues.js";
import { describeScope } from "../actions/repairs.js";
import { pathOf, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, duration } from "../lib/format.js";
import { action, ask, notify } from "../ui/dialog.js";
import { listingCard } from "../ui/listing.js";
import { actionColumn } from "../ui/table.js";
import { badge, figure, inline, link, soft } from "../ui/widgets.js";

/** @typedef {import("../lib/types.js").Place} Place */

/**
 * @typedef {object} Group
 * @property {string} key Empty for the messages that are in none.
 * @property {number} messages_ready
 * @property {number} messages_unacknowledged
 * @property {number | null} oldest_age_ms
 * @property {boolean} paused
 * @property {string | null} held_back_by
 */

/** @type {Record<string, string>} */
const HOLDS = {
  backoff: "a retry's wait",
  concurrency: "its concurrency",
  group_rate_limit: "its rate limit",
  paused: "its pause",
  queue_paused: "the queue's pause",
  rate_limit: "the queue's rate limit",
};

/**
 * @param {Place} queue
 * @param {Group} group
 */
async function purgeGroup(queue, { key }) {
  /** @param {import("../lib/api.js").Query} query */
  const send = (query) =>
    request("POST", pathOf(queue, "groups", "purge"), { query, body: { group: key } });
  const trial = await send({ dry_run: true });
  if (trial.done === 0) return notify("Nothing to purge: no message is waiting.", "warning");
  return ask({
    title: `Purge ${counted(trial.done, "message")}?`,
    content: [describeScope(queue, { group: key }), h("p", { class: "soft" }, PURGE_EFFECT)],
    verb: "Purge",
    destroys: true,
    submit: () => send({ as_of: trial.as_of }).then(reportPurge),
  });
}

/** @param {Place} queue */
export function groupsCard(queue) {
  let may = { configure: false, read: false };

  /** @param {Group} group */
  function buttonsOf(group) {
    const [label, route] = group.paused ? ["Resume", "resume"] : ["Pause", "pause"];
    const toggle = () =>
      request("POST", pathOf(queue, "groups", route), { body: { group: group.key } });
    return group.key === "" ? [] : [
      may.configure && action(label, toggle, "small", group.key),
      may.read && action("Purge", () => purgeGroup(queue, group), "small danger", group.key)];
  }

  /** @type {import("../ui/table.js").Column<Group>[]} */
  const columns = [
    { heading: "Group", cell: ({ key, paused }) => inline(
      key ? link(key, pathOf(queue), { group: key }) : soft("(no group)"),
      paused && badge("paused", "amber")) },
    { heading: "Held back by", minor: true,
      cell: ({ held_back_by: cause }) => cause && (HOLDS[cause] ?? cause) },
    { heading: "Ready", number: true, cell: (group) => figure(group.messages_ready) },
    { heading: "Unacked", number: true, minor: true,
      cell: (group) => figure(group.messages_unacknowledged) },
    { heading: "Oldest", number: true, minor: true,
      cell: ({ oldest_age_ms: age }) => age === null ? soft("–") : duration(age) },
    actionColumn(buttonsOf),
  ];
  const list = listingCard("Groups", { noun: "group", path: pathOf(queue, "groups"), columns,
    key: ({ key }) => key, none: "No group has messages." });

  /**
   * @param {import("../lib/types.js").Queue} described
   * @param {typeof may} access
   */
  async function refresh(described, access) {
    may = access;
    list.element.hidden = described.groups === undefined || !may.read;
    if (!list.element.hidden) await list.refresh();
  }
  return { element: list.element, refresh };
}

// The permissions of a user, or in a vhost.

import { removePermission, removeTopicPermission, setPermission, setTopicPermission }
  from "../actions/access.js";
import { visible } from "../lib/format.js";
import { action } from "../ui/dialog.js";
import { listingCard } from "../ui/listing.js";
import { actionColumn } from "../ui/table.js";
import { code, link } from "../ui/widgets.js";

/** @typedef {import("../lib/types.js").Permission} Permission */
/** @typedef {import("../lib/types.js").TopicPermission} TopicPermission */

/**
 * @param {"user" | "vhost"} owner
 * @param {string} name
 */
export function permissionCards(owner, name) {
  const other = owner === "user" ? "vhost" : "user";
  /** @type {import("../ui/table.js").Column<Permission | TopicPermission>[]} */
  const [first, ...patterns] = [
    { heading: other === "user" ? "User" : "Vhost",
      cell: (row) => link(row[other], [`${other}s`, row[other]]) },
    { heading: "Write", minor: true, cell: (row) => code(row.write) },
    { heading: "Read", minor: true, cell: (row) => code(row.read) },
  ];
  const plain = listingCard("Permissions", {
    noun: "permission", path: [`${owner}s`, name, "permissions"],
    key: (/** @type {Permission} */ row) => row[other],
    none: owner === "user" ? "This user may use no vhost yet." : "No user may use this vhost yet.",
    columns: [first, { heading: "Configure", cell: (row) => code(row.configure) }, ...patterns,
      actionColumn((row) => [action("Edit", () => setPermission(row), "small", row[other]),
        action("Remove", () => removePermission(row), "small danger", row[other])])],
    buttons: () => [action("Set permission", () => setPermission({ [owner]: name }), "small")],
  });
  const topics = listingCard("Topic permissions", {
    noun: "topic permission", path: [`${owner}s`, name, "topic-permissions"],
    key: (/** @type {TopicPermission} */ row) => [row[other], row.exchange],
    none: "There are none, so any routing key is allowed.",
    columns: [first, { heading: "Exchange", cell: (row) => visible(row.exchange) }, ...patterns,
      actionColumn((row) => [action("Edit", () => setTopicPermission(row), "small", row.exchange),
        action("Remove", () => removeTopicPermission(row), "small danger", row.exchange)])],
    buttons: () =>
      [action("Set topic permission", () => setTopicPermission({ [owner]: name }), "small")],
  });
  return {
    elements: [plain.element, topics.element],
    refresh: () => Promise.all([plain.refresh(), topics.refresh()]),
  };
}

// The lists of policies and of operator policies.

import { deletePolicy, editPolicy, governedVhosts, SUBJECTS } from "../actions/policies.js";
import { h } from "../lib/dom.js";
import { visible } from "../lib/format.js";
import { action } from "../ui/dialog.js";
import { listingView } from "../ui/listing.js";
import { describeSettings } from "../ui/settings.js";
import { actionColumn, vhostColumn } from "../ui/table.js";
import { code, soft } from "../ui/widgets.js";

/** @typedef {import("../lib/types.js").Policy} Policy */

/**
 * @param {string} title
 * @param {import("../actions/policies.js").PolicyKind} kind
 * @param {string} none
 */
function viewOf(title, kind, none) {
  const mayAdd = () => governedVhosts(kind).length > 0;
  /** @type {import("../ui/table.js").Column<Policy>[]} */
  const columns = [
    { heading: "Policy", sort: "name", cell: (row) => visible(row.name) },
    vhostColumn((row) => row.vhost),
    { heading: "Pattern", sort: "pattern", cell: (row) => code(row.pattern) },
    { heading: "Applies to", sort: "apply-to", minor: true,
      cell: (row) => new Map(SUBJECTS).get(row["apply-to"]) ?? visible(row["apply-to"]) },
    { heading: "Settings", minor: true,
      cell: (row) => h("div", {}, ...describeSettings("policy", row.definition)
        .map(([label, value]) => h("p", {}, soft(`${visible(label)} `), value))) },
    { heading: "Priority", sort: "priority", number: true, minor: true,
      cell: (row) => String(row.priority) },
    actionColumn((row) => governedVhosts(kind).includes(row.vhost) ? [
      action("Edit", () => editPolicy(kind, row), "small", row.name),
      action("Delete", () => deletePolicy(kind, row), "small danger", row.name)] : [], mayAdd),
  ];
  return listingView(title, {
    noun: kind.noun, path: [kind.route], columns, none, byVhost: true,
    key: ({ vhost, name }) => [vhost, name],
    buttons: () => [mayAdd() && action(`Add ${kind.noun}`, () => editPolicy(kind), "solid")],
  });
}

export function policiesView() {
  return viewOf("Policies", { noun: "policy", route: "policies", use: "policy" },
    "There are no policies. A policy gives settings, such as retries, to queues by their names.");
}

export function operatorPoliciesView() {
  return viewOf("Operator policies",
    { noun: "operator policy", route: "operator-policies", use: "operator" },
    "There are no operator policies. One sets limits that no argument or policy can raise.");
}

// The limits of vhosts and of users.

import { ownerFields } from "../actions/access.js";
import { request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, visible } from "../lib/format.js";
import { hasTag } from "../lib/identity.js";
import { action, ask, notify } from "../ui/dialog.js";
import { field, input, sideBySide } from "../ui/form.js";
import { listingCard } from "../ui/listing.js";
import { actionColumn } from "../ui/table.js";
import { soft } from "../ui/widgets.js";

/** @typedef {"vhost" | "user"} Owner */
/** @typedef {Record<Owner, string> & {value: Record<string, number | undefined>}} Limits */

/** @type {Record<Owner, [key: string, label: string][]>} */
const LIMITS = {
  vhost: [["max-connections", "Most connections"], ["max-queues", "Most queues"]],
  user: [["max-connections", "Most connections"], ["max-channels", "Most channels"]],
};

/**
 * @param {Owner} owner
 * @param {Limits} [old]
 */
function setLimits(owner, old) {
  const { users, vhosts, elements } =
    ownerFields(owner === "user" ? { vhost: "/" } : { user: "-" });
  const limits = LIMITS[owner].map(([key, label]) =>
    ({ key, label, control: input(old?.value[key], { type: "number", min: -1 }) }));
  return ask({
    title: old ? `Set the limits of the ${owner} ${visible(old[owner])}` : `Limit a ${owner}`,
    content: [...old ? [] : elements, sideBySide(...limits.map(({ label, control }) =>
      field(label, control, old ? "Empty removes the limit." : "Empty leaves it as it is.")))],
    verb: "Save",
    async submit() {
      const name = old?.[owner] ?? (owner === "user" ? users : vhosts).value;
      if (!old && limits.every(({ control }) => !control.value)) throw new Error("Give a limit.");
      for (const { key, control } of limits) {
        const path = [`${owner}-limits`, name, key];
        if (control.value) await request("PUT", path, { body: { value: control.valueAsNumber } });
        else if (old?.value[key] !== undefined) await request("DELETE", path);
      }
      notify(`Saved the limits of the ${owner} ${visible(name)}.`);
    },
  });
}

/**
 * @param {Owner} owner
 * @param {string} heading
 */
function limitsCard(owner, heading) {
  const mayEdit = () => hasTag("administrator");
  /** @type {import("../ui/table.js").Column<Limits>[]} */
  const columns = [
    { heading, cell: (row) => visible(row[owner]) },
    ...LIMITS[owner].map(([key, label]) => ({ heading: label, number: true,
      cell: (/** @type {Limits} */ { value }) =>
        (value[key] ?? -1) < 0 ? soft("no limit") : count(value[key]) })),
    actionColumn((row) => [action("Edit", () => setLimits(owner, row), "small", row[owner])],
      mayEdit),
  ];
  return listingCard(`${heading} limits`, {
    noun: owner, path: [`${owner}-limits`], columns, key: (row) => row[owner],
    none: `No ${owner} has a limit.`,
    buttons: () => [mayEdit() && action(`Limit a ${owner}`, () => setLimits(owner), "small")],
  });
}

/** @returns {import("../lib/live.js").View} */
export function limitsView() {
  const cards = [limitsCard("vhost", "Vhost"), limitsCard("user", "User")];
  return {
    title: "Limits",
    content: [h("div", { class: "head" }, h("h1", {}, "Limits")),
      ...cards.map(({ element }) => element)],
    refresh: async () => void await Promise.all(cards.map(({ refresh }) => refresh())),
  };
}

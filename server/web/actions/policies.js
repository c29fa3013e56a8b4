// Policies and operator policies.

import { create, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, counted, visible } from "../lib/format.js";
import { fullName, hasTag, vhostNames } from "../lib/identity.js";
import { ask, confirm, notify } from "../ui/dialog.js";
import { field, input, select, sideBySide, vhostField } from "../ui/form.js";
import { settingsEditor } from "../ui/settings.js";
import { table } from "../ui/table.js";
import { soft } from "../ui/widgets.js";

/** @typedef {import("../lib/types.js").Policy} Policy */
/** @typedef {{kind: string, name: string, before: string | null, after: string | null}} Change */
/** @typedef {{noun: string, route: string, use: "policy" | "operator"}} PolicyKind */

const CHANGES_SHOWN = 8;

/** @type {[string, string][]} */
export const SUBJECTS = [["queues", "Queues"], ["classic_queues", "Classic queues"],
  ["quorum_queues", "Quorum queues"], ["exchanges", "Exchanges"], ["all", "Queues and exchanges"]];

/**
 * The vhosts in which the user may set them.
 * @param {PolicyKind} kind
 */
export function governedVhosts({ use }) {
  if (hasTag("administrator")) return vhostNames();
  return use === "policy" && hasTag("policymaker") ? vhostNames("member") : [];
}

/** @param {import("../lib/types.js").Page<Change>} changes */
function describeChanges({ items, filtered_count: total }) {
  if (total === 0) return [h("p", {}, "It changes no queue or exchange that exists now.")];
  const what = items.every(({ kind }) => kind === "queue") && total === items.length
    ? counted(total, "queue") : `${count(total)} of the queues and exchanges`;
  /** @param {string | null} name */
  const policyName = (name) => name === null ? soft("none") : visible(name);
  return [h("p", {}, `It changes ${what}.`), table([
    { heading: "Name", cell: ({ kind, name }) => h("span", {}, visible(name), soft(` ${kind}`)) },
    { heading: "Policy now", cell: ({ before }) => policyName(before) },
    { heading: "Afterwards", cell: ({ after }) => policyName(after) },
  ], items), total > items.length && soft(`and ${count(total - items.length)} more`)];
}

/**
 * @param {PolicyKind} kind
 * @param {Policy} [old]
 */
export function editPolicy(kind, old) {
  const name = input(old?.name, { required: true });
  const vhost = vhostField(old ? [old.vhost] : governedVhosts(kind));
  const pattern = input(old?.pattern, { placeholder: "^jobs\\." });
  const subjects = kind.use === "policy" ? SUBJECTS : SUBJECTS.slice(0, 3);
  const isUsual = !old || subjects.some(([value]) => value === old["apply-to"]);
  const subject = select(isUsual ? subjects : [...subjects, old["apply-to"]], old?.["apply-to"]);
  const priority = input(old?.priority ?? 0, { type: "number", required: true });
  const settings = settingsEditor(kind.use, old?.definition);
  const named = () => old ?? { vhost: vhost.control.value, name: name.value.trim() };
  const path = () => [kind.route, named().vhost, named().name];
  const body = () => ({ pattern: pattern.value, "apply-to": subject.value,
    priority: priority.valueAsNumber, definition: settings.read() });
  return ask({
    title: old ? `Edit the ${kind.noun} ${fullName(old)}` : `New ${kind.noun}`,
    content: [!old && sideBySide(field("Name", name), vhost.element),
      field("Pattern", pattern, "A regular expression for names. Empty matches all."),
      sideBySide(field("Applies to", subject),
        field("Priority", priority, "Of those that match, the highest applies alone.")),
      settings.element],
    verb: "Save",
    async preview() {
      if (Object.keys(settings.read()).length === 0) throw new Error("Add at least one setting.");
      const query = { page: 1, page_size: CHANGES_SHOWN };
      return describeChanges(await request("POST", [...path(), "preview"],
        { query, body: body() }));
    },
    async submit() {
      if (old) await request("PUT", path(), { body: body() });
      else await create(path(), body(), "A policy of that name");
      notify(`Saved the ${kind.noun} ${fullName(named())}.`);
    },
  });
}

/**
 * @param {PolicyKind} kind
 * @param {Policy} policy
 */
export function deletePolicy({ noun, route }, policy) {
  return confirm("Delete", `the ${noun} ${fullName(policy)}`,
    "What it applied to loses its settings, or takes those of the next policy that matches.",
    () => request("DELETE", [route, policy.vhost, policy.name]));
}

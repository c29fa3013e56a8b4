// Which view belongs to which address, and who is offered it.

import { h } from "./lib/dom.js";
import { hasTag } from "./lib/identity.js";
import { empty } from "./ui/widgets.js";
import { channelsView, connectionsView, connectionView, consumersView } from "./views/clients.js";
import { definitionsView } from "./views/definitions.js";
import { exchangesView, exchangeView } from "./views/exchanges.js";
import { limitsView } from "./views/limits.js";
import { searchView } from "./views/messages.js";
import { nodesView } from "./views/nodes.js";
import { overviewView } from "./views/overview.js";
import { operatorPoliciesView, policiesView } from "./views/policies.js";
import { queueView } from "./views/queue.js";
import { queuesView } from "./views/queues.js";
import { usersView, userView } from "./views/users.js";
import { vhostsView, vhostView } from "./views/vhosts.js";

/** @typedef {import("./lib/live.js").View} View */

/**
 * @typedef {object} Page
 * @property {string} name The first part of its address.
 * @property {string} label
 * @property {((...names: string[]) => View)[]} views Each takes the rest of the address, so their
 *   numbers of parameters tell them apart.
 * @property {import("./lib/identity.js").Tag} [tag]
 */

/** @type {{label: string, pages: Page[]}[]} */
const SECTIONS = [
  { label: "Overview", pages: [{ name: "", label: "Overview", views: [overviewView] }] },
  { label: "Queues", pages: [{ name: "queues", label: "Queues", views: [queuesView, queueView] }] },
  { label: "Exchanges", pages: [
    { name: "exchanges", label: "Exchanges", views: [exchangesView, exchangeView] }] },
  { label: "Messages", pages: [{ name: "messages", label: "Messages", views: [searchView] }] },
  { label: "Clients", pages: [
    { name: "connections", label: "Connections", views: [connectionsView, connectionView] },
    { name: "channels", label: "Channels", views: [channelsView] },
    { name: "consumers", label: "Consumers", views: [consumersView] }] },
  { label: "Policies", pages: [
    { name: "policies", label: "Policies", views: [policiesView] },
    { name: "operator-policies", label: "Operator policies", views: [operatorPoliciesView] },
    { name: "limits", label: "Limits", views: [limitsView] }] },
  { label: "Access", pages: [
    { name: "users", label: "Users", views: [usersView, userView], tag: "administrator" },
    { name: "vhosts", label: "Vhosts", views: [vhostsView, vhostView], tag: "administrator" }] },
  { label: "Broker", pages: [
    { name: "nodes", label: "Nodes", views: [nodesView], tag: "monitoring" },
    { name: "definitions", label: "Definitions", views: [definitionsView],
      tag: "administrator" }] },
];

export function allowedSections() {
  return SECTIONS
    .map(({ label, pages }) => ({ label, pages: pages.filter(({ tag }) => !tag || hasTag(tag)) }))
    .filter(({ pages }) => pages.length > 0);
}

/**
 * @param {string} title
 * @param {string} text
 * @returns {View}
 */
function deadEnd(title, text) {
  const content = [h("div", { class: "head" }, h("h1", {}, title)),
    h("section", { class: "card" }, empty(text))];
  return { title, content, refresh: async () => {} };
}

/** @param {string[]} path */
export function viewFor([first, ...names]) {
  const page = SECTIONS.flatMap(({ pages }) => pages).find(({ name }) => name === first);
  const view = page?.views.find(({ length }) => length === names.length);
  if (!page || !view) return deadEnd("Not found", "There is no page at this address.");
  if (page.tag && !hasTag(page.tag)) {
    return deadEnd(page.label, `Only a user with the tag "${page.tag}" may see this.`);
  }
  return view(...names);
}

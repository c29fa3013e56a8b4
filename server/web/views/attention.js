// What needs attention, which the broker finds among all queues.

import { poll } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { count, counted, duration } from "../lib/format.js";
import { hindrances } from "../lib/live.js";
import { liveTable } from "../ui/table.js";
import { badge, card, fullLink, inline, soft } from "../ui/widgets.js";
import { nodeWarnings } from "./nodes.js";

/** @typedef {import("../lib/types.js").Place & {amount: number}} Finding */
/** @typedef {Record<string, {count: number, items: Finding[]}>} Findings */
/** @typedef {import("../lib/types.js").Place & {badges: [string, string][], state?: string}} Row */

/**
 * The gravest come first. `state` is the messages that the link shows.
 * @type {{kind: string, tone: string, state?: string, say: (amount: number) => string,
 *   others: string}[]}
 */
const CONCERNS = [
  { kind: "dropping", tone: "red", say: (amount) => `dropped ${counted(amount, "message")}`,
    others: "dropping messages" },
  { kind: "parked", tone: "red", state: "parked", say: (amount) => `${count(amount)} parked`,
    others: "with parked messages" },
  { kind: "long_unacked", tone: "amber", state: "unacked",
    say: (amount) => `a message unacked for ${duration(amount)}`, others: "with a stuck message" },
  { kind: "growing", tone: "amber", say: (amount) => `growing: +${count(amount)} lately`,
    others: "growing" },
  { kind: "no_consumer", tone: "amber", say: (amount) => `no consumer for ${count(amount)} ready`,
    others: "with no consumer" },
  { kind: "paused", tone: "", say: (amount) => `paused with ${count(amount)} ready`,
    others: "paused" },
];

/** @param {Findings} findings */
function rowsOf(findings) {
  /** @type {Map<string, Row>} */
  const rows = new Map();
  for (const { kind, tone, state, say } of CONCERNS) {
    for (const { vhost, name, amount } of findings[kind]?.items ?? []) {
      const key = JSON.stringify([vhost, name]);
      const row = rows.get(key) ?? { vhost, name, state, badges: [] };
      row.badges.push([say(amount), tone]);
      rows.set(key, row);
    }
  }
  return [...rows.values()];
}

/** @param {Findings} findings */
function describeTheRest(findings) {
  return CONCERNS.flatMap(({ kind, others }) => {
    const more = findings[kind] ? findings[kind].count - findings[kind].items.length : 0;
    return more > 0 ? `${count(more)} more ${others}` : [];
  }).join(", ");
}

export function attentionCard() {
  /** @type {import("../ui/table.js").Column<Row>[]} */
  const columns = [
    { heading: "Queue", cell: (row) => fullLink(row, { state: row.state ?? "" }) },
    { heading: "Why", cell: (row) => inline(...row.badges.map((parts) => badge(...parts))) },
  ];
  const queues = liveTable(columns, ({ vhost, name }) => [vhost, name]);
  const [calm, warnings, rest] = [h("span"), h("ul", { class: "warnings" }), h("div")];
  const element = card(["Needs attention", calm], warnings, queues.element, rest);
  element.classList.add("attention");

  async function refresh() {
    const [findings, ofNodes] = await Promise.all([poll(["attention"]), nodeWarnings()]);
    const [rows, general] = [rowsOf(findings), [...hindrances(), ...ofNodes]];
    queues.show(rows, "");
    update(warnings, ...general.map((text) => h("li", {}, text)));
    update(calm, rows.length + general.length === 0 && badge("All is well", "green"));
    const others = describeTheRest(findings);
    update(rest, others && h("footer", {}, soft(`Queues not shown: ${others}.`)));
  }
  return { element, refresh };
}

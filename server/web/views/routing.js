// Draws where an exchange's messages go, and says where a given key would.

import { pathOf, poll, request } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { explain } from "../lib/errors.js";
import { count, duration, visible } from "../lib/format.js";
import { field, input, parsePairs, textarea } from "../ui/form.js";
import { card, placeLink, soft } from "../ui/widgets.js";
import { conditionOf } from "./bindings.js";

/** @typedef {import("../lib/types.js").Place} Place */

/**
 * @typedef {object} Path
 * @property {"binding" | "alternate" | "dead_letter"} kind
 * @property {string} source A queue for a dead-letter path, and otherwise an exchange.
 * @property {string} destination
 * @property {"queue" | "exchange"} destination_type
 * @property {boolean} missing
 * @property {string | null} routing_key
 * @property {import("../lib/types.js").Table} arguments
 *
 * @typedef {{queues: string[], count: number, delay_ms: number}} Trial
 */

/** @param {Path} path */
function labelOf({ kind, routing_key: key, arguments: headers }) {
  if (kind === "alternate") return soft("no match");
  if (kind === "dead_letter") return soft(`dead letters${key ? ` as ${visible(key)}` : ""}`);
  const condition = conditionOf({ routing_key: key ?? "", arguments: headers });
  return condition ? h("code", {}, visible(condition)) : soft("no key");
}

/**
 * A tree from left to right. What is reached a second time is named again, without its branches.
 * @param {Place} start
 * @param {Path[]} paths Nearest first.
 * @param {string[]} reached The queues to mark.
 */
function draw(start, paths, reached) {
  /** @param {Path} path */
  const endOf = (path) => `${path.destination_type} ${path.destination}`;

  /**
   * @param {Place} place
   * @param {{missing?: boolean, first?: boolean}} how
   * @returns {import("../lib/dom.js").Child[]}
   */
  function subtree(place, { missing, first }) {
    const onward = first ? paths.filter(({ kind, source }) =>
      source === place.name && (kind !== "dead_letter") === Boolean(place.isExchange)) : [];
    const branches = [...Map.groupBy(onward, (path) => `${path.kind} ${endOf(path)}`).values()];
    const isReached = !place.isExchange && reached.includes(place.name);
    const tone = place.isExchange ? "violet" : "blue";
    const look = missing ? "red" : isReached ? "green reached" : tone;
    return [
      h("div", { class: `node ${look} ${place.isExchange ? "exchange" : ""}` },
        h("small", {}, missing && "missing ", place.isExchange ? "exchange" : "queue"),
        missing ? visible(place.name) : placeLink(place)),
      branches.length > 0 && h("ul", {}, ...branches.map(branch)),
    ];
  }

  /** @param {Path[]} parallel They differ only in their keys. */
  function branch(parallel) {
    const [path] = parallel;
    const end = { ...start, name: path.destination, isExchange: path.destination_type !== "queue" };
    const first = paths.find((other) => endOf(other) === endOf(path)) === path &&
      endOf(path) !== `exchange ${start.name}`;
    return h("li", { class: path.kind }, h("div", { class: "edge" }, ...parallel.map(labelOf)),
      ...subtree(end, { missing: path.missing, first }));
  }
  return subtree(start, { first: true });
}

/**
 * @param {Place} exchange
 * @param {Trial} trial
 */
function describeTrial({ vhost }, { queues, count: total, delay_ms: delay }) {
  const when = delay > 0 ? `After ${duration(delay)} it` : "It";
  if (total === 0) return [`${when} would reach no queue.`];
  return [`${when} would reach `,
    ...queues.flatMap((name, at) => [at > 0 && ", ", placeLink({ vhost, name })]),
    total > queues.length && ` and ${count(total - queues.length)} more`, "."];
}

/** @param {Place} exchange */
export function routingCard(exchange) {
  /** @type {Path[]} */
  let paths = [];
  /** @type {string[]} */
  let reached = [];
  const [key, headers] = [input(), textarea(1, "name=value")];
  const answer = h("p", { class: "answer", role: "status" });
  const drawing = h("div", { class: "flow" });
  const note = h("span", { class: "soft" });
  const redraw = () => update(drawing, ...draw(exchange, paths, reached));

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    try {
      const body = { routing_key: key.value, headers: parsePairs(headers.value) };
      /** @type {Trial} */
      const trial = await request("POST", pathOf(exchange, "route"), { body });
      reached = trial.queues;
      update(answer, ...describeTrial(exchange, trial));
    } catch (error) {
      reached = [];
      update(answer, explain(error));
    }
    redraw();
  }

  async function refresh() {
    const { items, more } = await poll(pathOf(exchange, "paths"));
    paths = items;
    const ifNone = exchange.name ? "Nothing is bound yet." : "A key is the name of a queue here.";
    update(note, more ? "Only the first paths are drawn." : paths.length === 0 && ifNone);
    redraw();
  }

  const form = h("form", { class: "filters trial", submit }, field("Try a routing key", key),
    field("With headers", headers), h("button", {}, "Where would it go?"));
  const element = card(["Routing", note], h("div", { class: "scroller" }, drawing), form, answer);
  return { element, refresh };
}

// One message: a line that opens to show its holder, history, headers and body.

import { STATES } from "./activity.js";
import { queuePath, request, send } from "./api.js";
import { reporting } from "./dialog.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { prettyJson } from "./json.js";
import { repair } from "./repairs.js";
import { badge, button, facts, queueLink, table } from "./widgets.js";

/** @typedef {import("./api.js").Message} Message */
/** @typedef {import("./api.js").QueueName} QueueName */
/** @typedef {{reason?: unknown, queue?: unknown, count?: unknown, time?: unknown}} Death */

const PREVIEW_LENGTH = 200;
const SHOWN_BYTES_MAX = 256 * 1024;
const DOWNLOAD_KEPT_MS = 60_000;

/** @type {Record<string, string>} */
const REASONS = {
  backoff: "backing off after a return",
  delay: "published with a delay",
  delivery_limit: "over its delivery limit",
  expired: "expired, and no dead-letter queue took it",
  maxlen: "over the length limit, and no dead-letter queue took it",
  queue_full: "waiting for room in the queue",
  rejected: "rejected, and no dead-letter queue took it",
  unknown: "parked before wqd recorded why",
};

/**
 * Newest first. A publisher can put anything in this header.
 * @param {Message} message
 * @returns {Death[]}
 */
function deathsOf(message) {
  const entries = message.properties.headers?.["x-death"];
  return Array.isArray(entries) ? entries.filter((entry) => entry?.reason !== undefined) : [];
}

/** @param {Message} message */
function reasonOf({ reason }) {
  return reason && (REASONS[reason] ?? reason);
}

/**
 * Why the message is where it is, in a few words.
 * @param {Message} message
 */
function storyOf(message) {
  const { holder, due_at: due } = message;
  const [death] = deathsOf(message);
  if (holder) return `held by ${format.visible(holder.consumer_tag || holder.peer)}`;
  if (message.state === "delayed" && due) return `due ${format.relative(due)}, ${message.reason}`;
  if (message.reason) return reasonOf(message);
  if (death) return `${format.plain(death.reason)} in ${format.plain(death.queue ?? "?")}`;
  return message.redelivered ? "returned before" : "";
}

/** @param {Message} message */
function deliveryFacts(message) {
  const { holder } = message;
  return facts([
    ["Enqueued", format.moment(message.enqueued_at)],
    ["Held by", holder && format.visible(holder.consumer_tag || "basic.get")],
    ["Peer", holder && format.visible(`${holder.user} at ${holder.peer}`)],
    ["Held since", holder && format.moment(holder.since)],
    ["Reason", reasonOf(message)],
    ["Due", message.due_at ? format.moment(message.due_at) : null],
    ["Deliveries", format.count(message.delivery_count)],
    ["Exchange", format.visible(message.exchange) || "(default)"],
    ["Routing key", format.visible(message.routing_key)],
  ]);
}

/**
 * @param {string} title
 * @param {[string, unknown][]} entries
 */
function valuesSection(title, entries) {
  return entries.length > 0 && h("section", {}, h("h3", {}, title),
    facts(entries.map(([name, value]) => [name, format.plain(value) || '""'])));
}

/**
 * @param {QueueName} queue
 * @param {Death[]} deaths
 */
function deathSection({ vhost }, deaths) {
  return deaths.length > 0 && h("section", {}, h("h3", {}, "Death history"), table([
    { heading: "Queue", cell: ({ queue }) => queueLink({ vhost, name: String(queue) }) },
    { heading: "Reason", cell: ({ reason }) => format.plain(reason) },
    { heading: "Times", number: true, cell: ({ count = 1 }) => format.plain(count) },
    { heading: "First", number: true,
      cell: ({ time }) => typeof time === "number" && format.relative(time * 1000) },
  ], deaths));
}

/** @param {Message} message */
function bodyOf({ payload, payload_encoding: encoding }) {
  return encoding === "base64"
    ? h("pre", { class: "hex", tabindex: 0 }, format.hexDump(payload))
    : h("pre", { tabindex: 0 }, prettyJson(payload) ?? format.visibleLines(payload));
}

/**
 * @param {QueueName} queue
 * @param {Message} message
 */
function bodySection(queue, message) {
  const title = h("h3", {}, `Body, ${format.size(message.payload_bytes)}`);
  const body = bodyOf(message);
  const cut = message.truncated && h("p", { class: "soft" }, "This is only its start.");
  if (cut && message.payload_bytes <= SHOWN_BYTES_MAX) {
    reporting(async () => {
      body.replaceWith(bodyOf(await request("GET", queuePath(queue, "messages", message.id))));
      cut.remove();
    })();
  }
  return h("section", {}, title, body, cut);
}

/**
 * @param {QueueName} queue
 * @param {string} id
 */
async function download(queue, id) {
  const reply = await send("GET", queuePath(queue, "messages", id, "body"));
  const bytes = new Blob([await reply.arrayBuffer()], { type: "application/octet-stream" });
  const href = URL.createObjectURL(bytes);
  h("a", { href, download: `message-${id}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_KEPT_MS);
}

/**
 * @param {QueueName} queue
 * @param {Message} message
 * @param {() => Promise<void>} changed
 */
function detailOf(queue, message, changed) {
  const { headers = {}, ...properties } = message.properties;
  const deaths = deathsOf(message);
  const others = Object.entries(headers).filter(([name]) =>
    deaths.length === 0 || !/^x-(death$|(first|last)-death-)/.test(name));
  const diedElsewhere = deaths.length > 0 && deaths[0].queue !== queue.name;
  const revivable = message.state === "parked" || (diedElsewhere && !message.holder);
  /** @param {Parameters<typeof repair>[0]} kind */
  const doing = (kind) => reporting(() => repair(kind, queue, { id: message.id }).then(changed));

  return h("div", { class: "detail" },
    h("div", {},
      h("section", {}, h("h3", {}, "Delivery"), deliveryFacts(message)),
      deathSection(queue, deaths),
      valuesSection("Headers", others),
      valuesSection("Properties", Object.entries(properties))),
    h("div", {}, bodySection(queue, message), h("div", { class: "actions" },
      button("Download", reporting(() => download(queue, message.id))),
      revivable && button("Redrive", doing("redrive")),
      !message.holder && button("Move", doing("move")),
      button("Remove", doing("remove"), "danger"))));
}

/**
 * @param {QueueName} queue
 * @param {Message} message
 * @param {() => Promise<void>} changed Called after an action on it.
 */
export function messageRow(queue, message, changed) {
  const tone = STATES.find(({ state }) => state === message.state)?.tone;
  const preview = message.payload_encoding === "base64"
    ? `binary, ${format.size(message.payload_bytes)}`
    : format.visible(message.payload.slice(0, PREVIEW_LENGTH).replace(/\s+/g, " "));
  const row = h("details", { class: "message", "data-id": message.id }, h("summary", {},
    h("code", { class: "id" }, message.id),
    h("span", {}, badge(message.state, tone)),
    h("code", { class: "preview" }, preview || "(empty)"),
    h("span", { class: "story" }, storyOf(message)),
    h("span", { class: "age" }, format.relative(message.enqueued_at))));
  row.addEventListener("toggle", () => row.append(detailOf(queue, message, changed)),
    { once: true });
  return row;
}

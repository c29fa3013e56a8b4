// One message: a line that opens to show its holder, history, headers and body.

import { deathsOf, repairButtons } from "../actions/repairs.js";
import { pathOf, request, send } from "../lib/api.js";
import { download, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { fullName } from "../lib/identity.js";
import { prettyJson, unescaped } from "../lib/json.js";
import { STATES } from "../ui/activity.js";
import { reporting } from "../ui/dialog.js";
import { table } from "../ui/table.js";
import { actions, badge, button, facts, factsOf, fullLink, placeLink } from "../ui/widgets.js";

/** @typedef {import("../lib/types.js").Message} Message */
/** @typedef {import("../lib/types.js").Place} Place */

const PREVIEW_LENGTH = 200;
const SHOWN_BYTES_MAX = 256 * 1024;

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

/** @param {Message} message */
function reasonOf({ reason }) {
  return reason && (REASONS[reason] ?? reason);
}

/** @param {Message} message */
function outcomeOf({ outcome, went_to: onward = [] }) {
  const where = onward.length > 0 ? ` to ${format.visible(onward.join(", "))}` : "";
  return outcome && outcome.replace("delivery_limit", REASONS.delivery_limit) + where;
}

/**
 * Why the message is where it is, in a few words.
 * @param {Message} message
 */
function storyOf(message) {
  const { holder, due_at: due } = message;
  const [death] = deathsOf(message);
  if (message.finished_at) return `${outcomeOf(message)}, ${format.relative(message.finished_at)}`;
  if (holder) return `held by ${format.visible(holder.consumer_tag || holder.peer)}`;
  if (message.state === "delayed" && due) {
    return `due ${format.relative(due)}${message.reason === "backoff" ? ", a retry" : ""}`;
  }
  if (message.reason) return reasonOf(message);
  if (death) return `${format.plain(death.reason)} in ${format.plain(death.queue ?? "?")}`;
  return message.redelivered ? "returned before" : "";
}

/**
 * @param {Place} place
 * @param {Message} message
 */
function deliveryFacts(place, message) {
  const { holder, finished_at: finished } = message;
  return facts([
    [place.isExchange ? "Delayed by" : "Queue", message.vhost && fullLink(place)],
    ["Enqueued", format.moment(message.enqueued_at)],
    ["Finished", finished ? format.moment(finished) : null],
    ["Outcome", outcomeOf(message)],
    [finished ? "Last held by" : "Held by",
      holder && format.visible(holder.consumer_tag || "basic.get")],
    ["Peer", holder && format.visible(`${holder.user} at ${holder.peer}`)],
    ["Held since", holder?.since ? format.moment(holder.since) : null],
    ["Reason", reasonOf(message)],
    ["Due", message.due_at ? format.moment(message.due_at) : null],
    ["Group", message.group && format.visible(message.group)],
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
    facts(factsOf(Object.fromEntries(entries))));
}

/**
 * @param {Place} place
 * @param {ReturnType<typeof deathsOf>} deaths
 */
function deathSection({ vhost }, deaths) {
  return deaths.length > 0 && h("section", {}, h("h3", {}, "Death history"), table([
    { heading: "Queue", cell: ({ queue }) => placeLink({ vhost, name: String(queue) }) },
    { heading: "Reason", cell: ({ reason }) => format.plain(reason) },
    { heading: "Times", number: true, cell: ({ count = 1 }) => format.plain(count) },
    { heading: "First", number: true,
      cell: ({ time }) => typeof time === "number" && format.relative(time * 1000) },
  ], deaths));
}

/**
 * An id alone names only a message that has not finished.
 * @param {Message} message
 */
function whereabouts({ state }) {
  return state === "finished" ? { state } : {};
}

/** @param {Message} message */
function bodyOf({ payload, payload_encoding: encoding }) {
  return encoding === "base64"
    ? h("pre", { class: "hex", tabindex: 0 }, format.hexDump(payload))
    : h("pre", { tabindex: 0 }, prettyJson(payload) ?? format.visibleLines(payload));
}

/**
 * @param {Place} place
 * @param {Message} message
 */
function bodySection(place, message) {
  const title = h("h3", {}, `Body, ${format.size(message.payload_bytes)}`);
  const body = bodyOf(message);
  const cut = message.truncated && h("p", { class: "soft" }, "This is only its start.");
  if (cut && message.payload_bytes <= SHOWN_BYTES_MAX) {
    reporting(async () => {
      const path = pathOf(place, "messages", message.id);
      body.replaceWith(bodyOf(await request("GET", path, { query: whereabouts(message) })));
      cut.remove();
    })();
  }
  return h("section", {}, title, body, cut);
}

/**
 * @param {Place} place
 * @param {Message} message
 */
function buttonsOf(place, message) {
  const [id, query] = [message.id, whereabouts(message)];
  const buttons = actions(button("Download", reporting(async () => {
    const reply = await send("GET", pathOf(place, "messages", id, "body"), { query });
    download(`message-${id}`, await reply.arrayBuffer());
  }), "small"));
  reporting(async () => {
    const chosen = { place, filter: { id }, bound: query };
    const may = await request("GET", pathOf(place, "access"));
    buttons.append(...repairButtons(chosen, [message], may, "").filter((each) => each !== false));
  })();
  return buttons;
}

/**
 * @param {Place} place
 * @param {Message} message
 */
function detailOf(place, message) {
  const { headers = {}, ...properties } = message.properties;
  const deaths = deathsOf(message);
  const others = Object.entries(headers).filter(([name]) =>
    deaths.length === 0 || !/^x-(death$|(first|last)-death-)/.test(name));
  return h("div", { class: "detail" },
    h("div", {},
      h("section", {}, h("h3", {}, "Delivery"), deliveryFacts(place, message)),
      deathSection(place, deaths),
      valuesSection("Headers", others),
      valuesSection("Properties", Object.entries(properties))),
    h("div", {}, bodySection(place, message), buttonsOf(place, message)));
}

/** @param {Message} message */
function previewOf({ payload, payload_encoding: encoding, payload_bytes: bytes }) {
  if (encoding === "base64") return `binary, ${format.size(bytes)}`;
  const start = payload.slice(0, PREVIEW_LENGTH).replace(/\s+/g, " ");
  return format.visible(/^ ?[{["]/.test(start) ? unescaped(start) : start) || "(empty)";
}

/**
 * @param {Message} message
 * @param {Place} [known] Without it, the message says where it is, and so does its line.
 */
export function messageRow(message, known) {
  const { vhost = "", queue, delaying_exchange: exchange } = message;
  const place = known ?? { vhost, name: queue ?? exchange ?? "", isExchange: queue === undefined };
  const tone = STATES.find(({ state }) => state === message.state)?.tone ?? "green";
  const row = h("details", { class: "message", "data-id": message.id }, h("summary", {},
    known ? h("code", { class: "id" }, message.id) : h("span", { class: "id" }, fullName(place)),
    h("span", {}, badge(message.state, tone)),
    h("code", { class: "preview" }, previewOf(message)),
    h("span", { class: "story" }, storyOf(message)),
    h("span", { class: "age" }, format.relative(message.enqueued_at))));
  row.addEventListener("toggle", () => row.append(detailOf(place, message)), { once: true });
  return row;
}

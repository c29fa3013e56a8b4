// Purging a queue and publishing to it. Each asks first, and settles when it is over.

import { queuePath, request } from "./api.js";
import { ask, notify } from "./dialog.js";
import { h } from "./dom.js";
import { counted, visible } from "./format.js";
import { describeScope, sentence } from "./repairs.js";
import { field } from "./widgets.js";

/** @typedef {import("./api.js").QueueName} QueueName */

/** @param {QueueName} queue */
export async function purge(queue) {
  /** @type {import("./api.js").Queue & {as_of: string}} */
  const now = await request("GET", queuePath(queue));
  const doomed = now.messages_ready + now.messages_delayed + now.messages_parked;
  await ask({
    title: `Purge ${counted(doomed, "message")}?`,
    content: [describeScope(queue, {}), h("p", { class: "soft" },
      "The ready, delayed and parked messages are gone for good. Unacked ones stay, and so does " +
      "whatever arrives from now on.")],
    verb: "Purge",
    destroys: true,
    async action() {
      const { done } = await request("DELETE", queuePath(queue, "contents"), { as_of: now.as_of });
      notify(`Purged ${counted(done, "message")}.`);
    },
  });
}

/**
 * @param {string} text A NAME=VALUE on each line.
 * @returns {Record<string, unknown>}
 */
function parseHeaders(text) {
  return Object.fromEntries(text.split("\n").filter((line) => line.trim()).map((line) => {
    const [, name, value] = /^\s*([^=]*[^=\s])\s*=\s*(.*?)\s*$/.exec(line) ?? [];
    if (name === undefined) throw new Error(`The header "${line}" is not NAME=VALUE.`);
    const typed = /^(true|false|0|-?[1-9]\d{0,14}|"[^"\\]*")$/.test(value);
    return [name, typed ? JSON.parse(value) : value];
  }));
}

/** @param {QueueName} queue */
export function publish(queue) {
  const body = h("textarea", { rows: 7, spellcheck: "false" });
  const headers = h("textarea", { rows: 2, spellcheck: "false", placeholder: "attempt=1" });
  const type = h("input", { placeholder: "application/json" });
  return ask({
    title: `Publish to ${visible(queue.name)}`,
    content: [field("Body", body), field("Headers, one NAME=VALUE a line", headers),
      field("Content type", type)],
    verb: "Publish",
    async action() {
      const properties = {
        delivery_mode: 2,
        ...(headers.value.trim() && { headers: parseHeaders(headers.value) }),
        ...(type.value && { content_type: type.value }),
      };
      const message =
        { routing_key: queue.name, properties, payload: body.value, payload_encoding: "string" };
      const path = ["exchanges", queue.vhost, "amq.default", "publish"];
      const reply = await request("POST", path, {}, message);
      if (!reply.routed) throw new Error("The queue did not take the message.");
      if (reply.queued === 0) throw new Error(reply.warnings.map(sentence).join(" "));
      const risk = reply.not_stored ? " The queue is not durable, so a restart will lose it." : "";
      notify(`Published 1 message.${risk}`, risk ? "warning" : "done");
    },
  });
}

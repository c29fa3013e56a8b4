// Publishing one message, to a queue or through an exchange.

import { pathOf, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { sentence } from "../lib/errors.js";
import { fullName } from "../lib/identity.js";
import { ask, draft, notify } from "../ui/dialog.js";
import { choice, field, input, parsePairs, textarea } from "../ui/form.js";

const NUMERIC_PROPERTIES = ["priority", "timestamp", "delivery_mode"];
const TEXT_PROPERTIES = ["content_type", "content_encoding", "correlation_id", "reply_to",
  "expiration", "message_id", "type", "user_id", "app_id", "cluster_id"];

/** @param {string} text A NAME=VALUE on each line. */
function parseProperties(text) {
  return Object.fromEntries(Object.entries(parsePairs(text)).map(([name, value]) => {
    if (NUMERIC_PROPERTIES.includes(name)) return [name, value];
    if (TEXT_PROPERTIES.includes(name)) return [name, String(value)];
    throw new Error(`A message has no property "${name}". Is it a header?`);
  }));
}

/** @param {import("../lib/types.js").Place} place */
export function publish(place) {
  const { key, body, headers, type, others, persistent, done } = draft(pathOf(place), () => ({
    key: input(),
    body: textarea(6),
    headers: textarea(2, "attempt=1"),
    type: input("", { placeholder: "application/json" }),
    others: textarea(2, "message_id=job-77"),
    persistent: choice("Persistent", { checked: true, help: "A durable queue stores it." }),
  }));
  return ask({
    title: `Publish to ${fullName(place)}`,
    content: [place.isExchange && field("Routing key", key), field("Body", body),
      field("Headers", headers, "One NAME=VALUE a line."), field("Content type", type),
      h("details", { open: others.value !== "" || !persistent.control.checked },
        h("summary", {}, "More properties"),
        field("Properties", others, "One a line, such as correlation_id, priority or expiration."),
        persistent.element)],
    verb: "Publish",
    async submit() {
      const properties = {
        delivery_mode: persistent.control.checked ? 2 : 1,
        ...(headers.value.trim() && { headers: parsePairs(headers.value) }),
        ...(type.value && { content_type: type.value }),
        ...parseProperties(others.value),
      };
      const exchange = place.isExchange ? place : { ...place, name: "", isExchange: true };
      const reply = await request("POST", pathOf(exchange, "publish"), { body: {
        routing_key: place.isExchange ? key.value : place.name,
        properties, payload: body.value, payload_encoding: "string",
      } });
      if (!reply.routed) throw new Error("No queue took the message.");
      if (reply.queued === 0) throw new Error(reply.warnings.map(sentence).join(" "));
      const risk = reply.not_stored ? " The queue is not durable, so a restart will lose it." : "";
      notify(`Published 1 message.${risk}`, risk ? "warning" : "done");
      done();
    },
  });
}

// Making, purging and deleting queues and exchanges.

import { goTo } from "../lib/address.js";
import { create, pathOf, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { fullName, vhostNames } from "../lib/identity.js";
import { ask, confirm, notify } from "../ui/dialog.js";
import { choice, field, input, select, sideBySide, vhostField } from "../ui/form.js";
import { settingsEditor } from "../ui/settings.js";
import { describeScope } from "./repairs.js";

/** @typedef {import("../lib/types.js").Place} Place */
/** @typedef {import("../lib/types.js").Queue} Queue */

export function addQueue() {
  const name = input("", { required: true });
  const vhost = vhostField(vhostNames("configure"));
  const type = select([["", "The vhost's default"], "classic", "quorum"]);
  const durable = choice("Durable", { checked: true, help: "It outlives a restart." });
  const autoDelete = choice("Auto-delete", { help: "It goes with its last consumer." });
  const settings = settingsEditor("queue");
  return ask({
    title: "Add a queue",
    content: [field("Name", name), sideBySide(vhost.element, field("Type", type)),
      sideBySide(durable.element, autoDelete.element), settings.element],
    verb: "Add queue",
    async submit() {
      const queue = { vhost: vhost.control.value, name: name.value.trim() };
      if (!queue.name) throw new Error("A queue needs a name.");
      await create(pathOf(queue), {
        durable: durable.control.checked,
        auto_delete: autoDelete.control.checked,
        arguments: { ...(type.value && { "x-queue-type": type.value }), ...settings.read() },
      }, "A queue of that name");
      notify(`Added the queue ${fullName(queue)}.`);
      goTo(...pathOf(queue));
    },
  });
}

/** @param {Queue} queue */
function waitingIn(queue) {
  return queue.messages_ready + queue.messages_delayed + queue.messages_parked;
}

export const PURGE_EFFECT = "The ready, delayed and parked messages are gone for good. Unacked " +
  "ones stay, and so does whatever arrives from now on.";

/** @param {{done: number}} outcome */
export function reportPurge({ done }) {
  if (done > 0) notify(`Purged ${counted(done, "message")}.`);
  else notify("Nothing was purged: the messages had gone meanwhile.", "warning");
}

/** @param {Place} queue */
export async function purge(queue) {
  /** @type {Queue} */
  const now = await request("GET", pathOf(queue));
  if (waitingIn(now) === 0) return notify("Nothing to purge: no message is waiting.", "warning");
  return ask({
    title: `Purge ${counted(waitingIn(now), "message")}?`,
    content: [describeScope(queue, {}), h("p", { class: "soft" }, PURGE_EFFECT)],
    verb: "Purge",
    destroys: true,
    submit: () => request("DELETE", pathOf(queue, "contents"), { query: { as_of: now.as_of } })
      .then(reportPurge),
  });
}

/** @param {Place} queue */
export async function deleteQueue(queue) {
  /** @type {Queue} */
  const now = await request("GET", pathOf(queue));
  const held = waitingIn(now) + now.messages_unacknowledged;
  const effect = `It has ${counted(held, "message")} and ${counted(now.consumers, "consumer")}. ` +
    "Its messages and bindings are gone for good.";
  return confirm("Delete", `the queue ${fullName(queue)}`, effect, async () => {
    await request("DELETE", pathOf(queue), { query: { "if-empty": held === 0 } });
    goTo("queues");
  });
}

export function addExchange() {
  const name = input("", { required: true });
  const vhost = vhostField(vhostNames("configure"));
  const type =
    select(["direct", "topic", "fanout", "headers", "x-consistent-hash", "x-delayed-message",
      "x-message-deduplication"]);
  const durable = choice("Durable", { checked: true, help: "It outlives a restart." });
  const autoDelete = choice("Auto-delete", { help: "It goes with its last binding." });
  const internal = choice("Internal", { help: "Only other exchanges feed it." });
  const settings = settingsEditor("exchange");
  type.addEventListener("change", () => {
    if (type.value === "x-delayed-message") settings.require("x-delayed-type");
    if (type.value === "x-message-deduplication") settings.require("x-cache-size");
  });
  return ask({
    title: "Add an exchange",
    content: [field("Name", name), sideBySide(vhost.element, field("Type", type)),
      sideBySide(durable.element, autoDelete.element, internal.element), settings.element],
    verb: "Add exchange",
    async submit() {
      const exchange = { vhost: vhost.control.value, name: name.value.trim(), isExchange: true };
      if (!exchange.name) throw new Error("An exchange needs a name.");
      await create(pathOf(exchange), {
        type: type.value,
        durable: durable.control.checked,
        auto_delete: autoDelete.control.checked,
        internal: internal.control.checked,
        arguments: settings.read(),
      }, "An exchange of that name");
      notify(`Added the exchange ${fullName(exchange)}.`);
      goTo(...pathOf(exchange));
    },
  });
}

/** @param {Place} exchange */
export async function deleteExchange(exchange) {
  const { messages_delayed: held } = await request("GET", pathOf(exchange));
  const loss = held > 0 ? `, and so do the ${counted(held, "message")} that it delays` : "";
  return confirm("Delete", `the exchange ${fullName(exchange)}`, `Its bindings go too${loss}.`,
    () => request("DELETE", pathOf(exchange)).then(() => goTo("exchanges")));
}

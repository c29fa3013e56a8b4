// What can be done to a queue and its messages. Each asks first, and settles when it is over.

import { queuePath, request } from "./api.js";
import { ask, notify } from "./dialog.js";
import { h } from "./dom.js";
import { count, counted, visible } from "./format.js";
import { field } from "./widgets.js";

/** @typedef {import("./api.js").QueueName} QueueName */
/** @typedef {Record<string, string>} Filter */
/** @typedef {{matched: number, done: number, skipped: number}} Outcome */

const REPAIRS = {
  remove: {
    verb: "Remove", done: "Removed",
    effect: "A removed message is gone for good, even if a worker holds it.",
    whyLeft: "changed meanwhile",
    whyNone: "no message matches any more",
  },
  redrive: {
    verb: "Redrive", done: "Redrove",
    effect: "Dead letters go to the tail of the queue that they died in, and parked messages " +
      "become ready.",
    whyLeft: "unacked, or its queue is full or gone",
    whyNone: "no message is parked or has died in another queue",
  },
  move: {
    verb: "Move", done: "Moved",
    effect: "Each goes to the tail of the other queue, unless a worker holds it.",
    whyLeft: "unacked, or the other queue is full",
    whyNone: "no message matches any more",
  },
};

/**
 * @param {QueueName} queue
 * @param {Filter} filter
 */
function describeScope(queue, filter) {
  const parts = Object.entries(filter).flatMap(([name, value], index) =>
    [index > 0 ? " and " : ", with ", `${name} `, h("code", {}, visible(value))]);
  return h("p", {}, "In ", h("b", {}, visible(queue.name)), ...parts, ".");
}

/**
 * @param {keyof typeof REPAIRS} kind
 * @param {QueueName} queue
 * @param {Filter} filter
 */
export async function repair(kind, queue, filter) {
  const { verb, done, effect, whyLeft, whyNone } = REPAIRS[kind];
  const path = queuePath(queue, kind);
  const target = kind === "move" && h("input", { required: true, autocomplete: "off" });
  let what = Object.keys(filter).length > 0 ? "the matching messages" : "every message";
  /** @type {import("./api.js").Query} */
  let bound = {};
  if (!target) {
    /** @type {Outcome} */
    const trial = await request("POST", path, { ...filter, dry_run: true });
    if (trial.done === 0) {
      const why = trial.matched > 0 ? `each is ${whyLeft}` : whyNone;
      notify(`Nothing to ${kind}: ${why}.`, "warning");
      return;
    }
    what = counted(trial.done, "message");
    // What arrives while the question is open was not agreed to.
    if (kind === "remove") bound = { limit: trial.done };
  }
  await ask({
    title: `${verb} ${what}?`,
    content: [describeScope(queue, filter), h("p", { class: "soft" }, effect),
      target && field("To queue", target)],
    verb,
    destroys: kind === "remove",
    async action() {
      /** @type {Outcome} */
      const outcome = await request("POST", path,
        { ...filter, ...bound, ...(target && { target: target.value }) });
      const left = outcome.skipped > 0 ? ` ${count(outcome.skipped)} stayed: ${whyLeft}.` : "";
      notify(`${done} ${counted(outcome.done, "message")}.${left}`, left ? "warning" : "done");
    },
  });
}

/** @param {QueueName} queue */
export async function purge(queue) {
  /** @type {import("./api.js").Queue} */
  const now = await request("GET", queuePath(queue));
  const doomed = now.messages_ready + now.messages_delayed + now.messages_parked;
  await ask({
    title: `Purge ${counted(doomed, "message")}?`,
    content: [describeScope(queue, {}), h("p", { class: "soft" },
      "Every ready, delayed and parked message is gone for good. Unacked ones stay.")],
    verb: "Purge",
    destroys: true,
    async action() {
      await request("DELETE", queuePath(queue, "contents"));
      notify("Purged the queue.");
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
      const { routed } = await request("POST", path, {}, message);
      if (!routed) throw new Error("The queue did not take the message.");
      notify("Published 1 message.");
    },
  });
}

// Removing, moving and redriving chosen messages. Each asks first, says what would happen, and then
// takes only what it asked about.

import { queuePath, request } from "./api.js";
import { ask, explain, notify } from "./dialog.js";
import { h } from "./dom.js";
import { count, counted, visible } from "./format.js";
import { field } from "./widgets.js";

/** @typedef {import("./api.js").QueueName} QueueName */
/** @typedef {import("./api.js").Query} Query */
/** @typedef {Record<string, string>} Filter */

/**
 * @typedef {object} Outcome
 * @property {number} matched
 * @property {number} done
 * @property {Record<string, number>} skipped_by_reason
 * @property {{queue: string, messages: number}[]} destinations
 * @property {{consumer_tag: string, peer: string, user: string}[]} holders
 * @property {string[]} warnings
 * @property {string} as_of
 */

/**
 * @typedef {object} Repair
 * @property {keyof typeof WORDS} kind
 * @property {QueueName} queue
 * @property {Filter} filter
 * @property {Query} listed Narrows the filter to what the person was shown.
 */

const WORDS = {
  remove: {
    verb: "Remove", done: "Removed",
    effect: "A removed message is gone for good, even if a worker holds it.",
    whyNone: "no message matches any more",
  },
  redrive: {
    verb: "Redrive", done: "Redrove",
    effect: "Dead letters go to the tail of the queue that they died in, and parked messages " +
      "become ready.",
    whyNone: "no message is parked or has died in another queue",
  },
  move: {
    verb: "Move", done: "Moved",
    effect: "Each goes to the tail of the other queue, unless a worker holds it.",
    whyNone: "no message matches any more",
  },
};

/** @type {Record<string, string>} */
const SKIPS = {
  unacked: "held by a worker",
  target_full: "with no room in the queue to go to",
  target_gone: "with no queue to go back to",
  duplicate: "with a duplicate in the queue to go to",
};

/**
 * @param {QueueName} queue
 * @param {Filter} filter
 */
export function describeScope(queue, filter) {
  const parts = Object.entries(filter).flatMap(([name, value], index) =>
    [index > 0 ? " and " : ", with ", `${name} `, h("code", {}, visible(value))]);
  return h("p", {}, "In ", h("b", {}, visible(queue.name)), ...parts, ".");
}

/** @param {string} text The broker's, which begins in lower case and has no full stop. */
export function sentence(text) {
  return `${text.charAt(0).toUpperCase()}${visible(text.slice(1))}.`;
}

/** @param {Outcome} outcome */
function skipsOf(outcome) {
  return Object.entries(outcome.skipped_by_reason)
    .map(([reason, number]) => `${count(number)} ${SKIPS[reason] ?? reason}`).join(", ");
}

/** @param {Outcome} outcome */
function destinationsOf(outcome) {
  return outcome.destinations
    .map(({ queue, messages }) => `${count(messages)} to ${visible(queue)}`).join(", ");
}

/** @param {Outcome} trial */
function forecast(trial) {
  const [going, staying] = [destinationsOf(trial), skipsOf(trial)];
  return [going && h("p", {}, `Going: ${going}.`), staying && h("p", {}, `Staying: ${staying}.`),
    ...trial.warnings.map((warning) => h("p", { class: "banner" }, sentence(warning)))];
}

/**
 * @param {Repair} order
 * @param {Query} more
 * @returns {Promise<Outcome>}
 */
function send({ kind, queue, filter, listed }, more) {
  return request("POST", queuePath(queue, kind), { ...filter, ...listed, ...more });
}

/**
 * Does what a dry run foresaw. What has come since was not agreed to.
 * @param {Repair} order
 * @param {Outcome} trial
 * @param {Query} more
 */
async function carryOut(order, trial, more = {}) {
  const outcome = await send(order,
    { as_of: order.listed.as_of ?? trial.as_of, limit: trial.matched, ...more });
  const stayed = skipsOf(outcome) && ` Left in place: ${skipsOf(outcome)}.`;
  const gone = outcome.matched < trial.matched
    ? ` ${count(trial.matched - outcome.matched)} had gone or changed meanwhile.` : "";
  const warnings = outcome.warnings.filter((warning) => !trial.warnings.includes(warning))
    .map((warning) => ` ${sentence(warning)}`).join("");
  const remarks = stayed + gone + warnings;
  notify(`${WORDS[order.kind].done} ${counted(outcome.done, "message")}.${remarks}`,
    remarks ? "warning" : "done");
  return outcome;
}

/**
 * @param {Repair} order
 * @param {Outcome} trial
 */
function whyNothing({ kind }, trial) {
  return `Nothing to ${kind}: ${skipsOf(trial) || WORDS[kind].whyNone}.`;
}

/**
 * @param {Repair} order
 * @param {Outcome} trial
 * @param {import("./dom.js").Child[]} details
 * @param {() => Promise<unknown>} action
 */
function confirm({ kind, queue, filter }, trial, details, action) {
  const { verb, effect } = WORDS[kind];
  return ask({
    title: `${verb} ${counted(trial.done, "message")}?`,
    content: [describeScope(queue, filter), h("p", { class: "soft" }, effect), ...details],
    verb,
    destroys: kind === "remove" || trial.warnings.length > 0,
    action: async () => void await action(),
  });
}

/** @param {string} label @param {HTMLInputElement} control */
function choice(label, control) {
  return h("label", { class: "choice" }, control, h("span", {}, label));
}

/**
 * @param {Repair} order
 * @param {Outcome} trial
 */
function remove(order, trial) {
  const workers = trial.holders.map(({ consumer_tag: tag, peer }) =>
    visible(`${tag || "basic.get"} at ${peer}`));
  const closing = h("input", { type: "checkbox" });
  const offer = workers.length > 0 && choice(
    `Also close the connection of ${workers.join(", ")}, which requeues all else that it holds`,
    closing);
  return confirm(order, trial, [...forecast(trial), offer], async () => {
    const { holders } = await carryOut(order, trial);
    const named = new Set(trial.holders.map(({ peer }) => closing.checked && peer));
    for (const peer of new Set(holders.map((holder) => holder.peer))) {
      if (!named.has(peer)) continue;
      await request("DELETE", ["connections", peer]).then(
        () => notify(`Closed the connection of ${visible(peer)}.`),
        (error) => notify(`Could not close ${visible(peer)}: ${explain(error)}`, "warning"));
    }
  });
}

/**
 * A healthy task that came here as a dead letter looks like any other dead letter, so the parked
 * ones alone are offered first.
 * @param {Repair} order
 * @param {Outcome} all
 */
async function redrive(order, all) {
  const onlyParked = { state: "parked", as_of: order.listed.as_of ?? all.as_of };
  const parked = order.filter.state ? all : await send(order, { ...onlyParked, dry_run: true });
  if (parked.matched === 0 || parked.matched === all.matched) {
    return confirm(order, all, forecast(all), () => carryOut(order, all));
  }
  const [first, second] = [true, false].map((checked) =>
    h("input", { type: "radio", name: "which", checked }));
  const details = h("div", { class: "stack" }, ...forecast(parked));
  const options = h("div", { class: "stack" },
    choice(`Only the ${counted(parked.matched, "parked message")}`, first),
    choice(`All ${count(all.matched)}, dead letters too: ${destinationsOf(all)}`, second));
  options.addEventListener("change", () =>
    details.replaceChildren(h("div", {}, ...forecast(first.checked ? parked : all))));
  return ask({
    title: "Redrive which messages?",
    content: [describeScope(order.queue, order.filter),
      h("p", { class: "soft" }, WORDS.redrive.effect), options, details],
    verb: "Redrive",
    async action() {
      await (first.checked ? carryOut(order, parked, onlyParked) : carryOut(order, all));
    },
  });
}

/**
 * Asks a second time only if there is something to warn of.
 * @param {Repair} order
 */
async function move(order) {
  const target = h("input", { required: true, autocomplete: "off" });
  const what = Object.keys(order.filter).length > 0 ? "the matching messages" : "every message";
  /** @type {(() => Promise<void>) | undefined} */
  let askAgain;
  await ask({
    title: `Move ${what}?`,
    content: [describeScope(order.queue, order.filter),
      h("p", { class: "soft" }, WORDS.move.effect), field("To queue", target)],
    verb: "Move",
    async action() {
      const to = { target: target.value };
      const trial = await send(order, { ...to, dry_run: true });
      const go = () => carryOut(order, trial, to);
      if (trial.done === 0) throw new Error(whyNothing(order, trial));
      if (trial.warnings.length === 0 && trial.done === trial.matched) await go();
      else askAgain = () => confirm(order, trial, forecast(trial), go);
    },
  });
  await askAgain?.();
}

/**
 * @param {Repair["kind"]} kind
 * @param {QueueName} queue
 * @param {Filter} filter
 * @param {Query} listed
 */
export async function repair(kind, queue, filter, listed = {}) {
  const order = { kind, queue, filter, listed };
  if (kind === "move") return move(order);
  const trial = await send(order, { dry_run: true });
  if (trial.done === 0) return notify(whyNothing(order, trial), "warning");
  return kind === "remove" ? remove(order, trial) : redrive(order, trial);
}

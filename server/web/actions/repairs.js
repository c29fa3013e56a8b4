// What can be done to chosen messages. Each asks first, says what would happen, and then takes only
// what it asked about.

import { pathOf, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { explain, sentence } from "../lib/errors.js";
import { count, counted, visible } from "../lib/format.js";
import { fullName, hasTag, userName } from "../lib/identity.js";
import { amountControl, TIME_UNITS } from "../ui/amount.js";
import { action, ask, notify } from "../ui/dialog.js";
import { choice, field, input, suggestions } from "../ui/form.js";

/** @typedef {import("../lib/api.js").Query} Query */
/** @typedef {import("../lib/types.js").Message} Message */
/** @typedef {import("../lib/types.js").Place} Place */
/** @typedef {import("../lib/types.js").Access & {publish?: boolean}} Permitted */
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
 * @typedef {object} Chosen
 * @property {Place} place
 * @property {Filter} filter
 * @property {Query} bound Narrows the filter to what the person was shown.
 *
 * @typedef {Chosen & {kind: keyof typeof WORDS}} Repair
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
  cancel: {
    verb: "Cancel", done: "Cancelled", route: "remove",
    effect: "A cancelled message is gone for good, and is never delivered.",
    whyNone: "no message matches any more; it may have fallen due",
  },
  erase: {
    verb: "Erase", done: "Erased", route: "remove",
    effect: "An erased message leaves the history for good, and cannot be replayed.",
    whyNone: "no finished message matches any more",
  },
  reschedule: {
    verb: "Reschedule", done: "Rescheduled",
    effect: "Each falls due at the new time, counted from when you confirm.",
    whyNone: "no message is still delayed",
  },
  replay: {
    verb: "Replay", done: "Replayed",
    effect:
      "A fresh copy of each goes to the tail of the queue, and the history keeps the original.",
    whyNone: "no finished message matches any more",
  },
};

/** @type {Record<string, string>} */
const SKIPS = {
  unacked: "held by a worker",
  target_full: "with no room in the queue to go to",
  target_gone: "with no queue to go back to",
  duplicate: "with a duplicate in the queue to go to",
};

/** @type {Record<string, string>} */
const FILTER_NAMES = { grep: "the text", field: "the JSON field", since: "a time since",
  until: "a time until" };

/** @param {Repair["kind"]} kind */
function destroys(kind) {
  return kind === "remove" || "route" in WORDS[kind];
}

/**
 * @param {Place} place
 * @param {Filter} filter
 */
export function describeScope(place, filter) {
  const parts = Object.entries(filter).flatMap(([name, value], index) =>
    [index > 0 ? " and " : ", with ", `${FILTER_NAMES[name] ?? `the ${name}`} `,
      h("code", {}, visible(value))]);
  return h("p", {}, "In ", h("b", {}, fullName(place)), ...parts, ".");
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
 * @param {Repair} repair
 * @param {Query} more
 * @returns {Promise<Outcome>}
 */
function send({ kind, place, filter, bound }, more) {
  const words = WORDS[kind];
  return request("POST", pathOf(place, "route" in words ? words.route : kind),
    { query: { ...filter, ...bound, ...more } });
}

/**
 * Does what a dry run foresaw. What has come since was not agreed to.
 * @param {Repair} repair
 * @param {Outcome} trial
 * @param {Query} more
 */
async function carryOut(repair, trial, more = {}) {
  const outcome = await send(repair,
    { as_of: repair.bound.as_of ?? trial.as_of, limit: trial.matched, ...more });
  const stayed = skipsOf(outcome) && ` Left in place: ${skipsOf(outcome)}.`;
  const gone = outcome.matched < trial.matched
    ? ` ${count(trial.matched - outcome.matched)} had gone or changed meanwhile.` : "";
  const warnings = outcome.warnings.filter((warning) => !trial.warnings.includes(warning))
    .map((warning) => ` ${sentence(warning)}`).join("");
  const remarks = stayed + gone + warnings;
  const { done } = WORDS[repair.kind];
  const result = outcome.done > 0
    ? `${done} ${counted(outcome.done, "message")}` : `Nothing was ${done.toLowerCase()}`;
  notify(`${result}.${remarks}`, remarks || outcome.done === 0 ? "warning" : "done");
  return outcome;
}

/**
 * @param {Repair} repair
 * @param {Outcome} trial
 */
function whyNothing({ kind }, trial) {
  return `Nothing to ${kind}: ${skipsOf(trial) || WORDS[kind].whyNone}.`;
}

/**
 * @param {Repair} repair
 * @param {Outcome} trial
 * @param {import("../lib/dom.js").Child[]} details
 * @param {() => Promise<unknown>} submit
 */
function confirm({ kind, place, filter }, trial, details, submit) {
  const { verb, effect } = WORDS[kind];
  return ask({
    title: `${verb} ${counted(trial.done, "message")}?`,
    content: [describeScope(place, filter), h("p", { class: "soft" }, effect), ...details],
    ...kind === "cancel" ? { verb: "Cancel for good", refusal: "Keep" } : { verb },
    destroys: destroys(kind) || trial.warnings.length > 0,
    submit,
  });
}

/**
 * @param {Repair} repair
 * @param {Outcome} trial
 */
function remove(repair, trial) {
  const closable =
    trial.holders.filter(({ user }) => hasTag("administrator") || user === userName());
  const workers = closable.map(({ consumer_tag: tag, peer }) =>
    visible(`${tag || "basic.get"} at ${peer}`));
  const closing = choice(
    `Also close the connection of ${workers.join(", ")}, which requeues all else that it holds`);
  const details = [...forecast(trial), workers.length > 0 && closing.element];
  return confirm(repair, trial, details, async () => {
    const { holders } = await carryOut(repair, trial);
    const named = new Set(closable.map(({ peer }) => closing.control.checked && peer));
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
 * @param {Repair} repair
 * @param {Outcome} all
 */
async function redrive(repair, all) {
  const onlyParked = { state: "parked", as_of: repair.bound.as_of ?? all.as_of };
  const parked = repair.filter.state ? all : await send(repair, { ...onlyParked, dry_run: true });
  if (parked.matched === 0 || parked.matched === all.matched) {
    return confirm(repair, all, forecast(all), () => carryOut(repair, all));
  }
  const [first, second] = [`Only the ${counted(parked.matched, "parked message")}`,
    `All ${count(all.matched)}, dead letters too: ${destinationsOf(all)}`]
    .map((label, at) => choice(label, { group: "which", checked: at === 0 }));
  const details = h("div", { class: "stack" }, ...forecast(parked));
  const options = h("div", { class: "stack" }, first.element, second.element);
  options.addEventListener("change", () =>
    details.replaceChildren(h("div", {}, ...forecast(first.control.checked ? parked : all))));
  return ask({
    title: "Redrive which messages?",
    content: [describeScope(repair.place, repair.filter),
      h("p", { class: "soft" }, WORDS.redrive.effect), options, details],
    verb: "Redrive",
    async submit() {
      await (first.control.checked ? carryOut(repair, parked, onlyParked) : carryOut(repair, all));
    },
  });
}

/**
 * Asks a second time only if there is something to warn of.
 * @param {Repair} repair
 */
async function move(repair) {
  const target = input("", { required: true });
  const what = Object.keys(repair.filter).length > 0 ? "the matching messages" : "every message";
  /** @type {(() => Promise<void>) | undefined} */
  let askAgain;
  await ask({
    title: `Move ${what}?`,
    content: [describeScope(repair.place, repair.filter),
      h("p", { class: "soft" }, WORDS.move.effect), field("To queue", target),
      suggestions(target, () => ["queues", repair.place.vhost])],
    verb: "Move",
    async submit() {
      const to = { target: target.value };
      const trial = await send(repair, { ...to, dry_run: true });
      const go = () => carryOut(repair, trial, to);
      if (trial.done === 0) throw new Error(whyNothing(repair, trial));
      if (trial.warnings.length === 0 && trial.done === trial.matched) await go();
      else askAgain = () => confirm(repair, trial, forecast(trial), go);
    },
  });
  await askAgain?.();
}

/**
 * @param {Repair} repair
 * @param {Outcome} trial
 */
function reschedule(repair, trial) {
  const wait = amountControl("Due in", TIME_UNITS, 0);
  return confirm(repair, trial, [field("Due in", wait.element, "0 makes it due now.")],
    () => carryOut(repair, trial, { in: wait.read() }));
}

/** @param {Repair} repair */
async function begin(repair) {
  if (repair.kind === "move") return move(repair);
  const trial =
    await send(repair, { dry_run: true, in: repair.kind === "reschedule" ? 0 : undefined });
  if (trial.done === 0) return notify(whyNothing(repair, trial), "warning");
  if (repair.kind === "remove") return remove(repair, trial);
  if (repair.kind === "redrive") return redrive(repair, trial);
  if (repair.kind === "reschedule") return reschedule(repair, trial);
  return confirm(repair, trial, forecast(trial), () => carryOut(repair, trial));
}

/**
 * Newest first. A publisher can put anything in this header.
 * @param {Message} message
 * @returns {{reason?: unknown, queue?: unknown, count?: unknown, time?: unknown}[]}
 */
export function deathsOf(message) {
  const entries = message.properties.headers?.["x-death"];
  return Array.isArray(entries) ? entries.filter((entry) => entry?.reason !== undefined) : [];
}

/**
 * What the user may do to these messages.
 * @param {Chosen} chosen
 * @param {Message[]} shown Those of them that are on the page.
 * @param {Permitted} may
 * @param {"" | "all" | "matching"} scope Empty for one message.
 */
export function repairButtons(chosen, shown, may, scope) {
  const { isExchange, name } = chosen.place;
  const finished = shown.some(({ state }) => state === "finished");
  const waiting = !isExchange && !finished;
  /** @param {Message} message */
  const isDead = (message) => message.state === "parked" ||
    (!message.holder && deathsOf(message).length > 0 && deathsOf(message)[0].queue !== name);
  /** @type {[Repair["kind"], unknown][]} */
  const offers = [
    ["replay", finished && may.write],
    ["reschedule", shown.every(({ state, due_at: due }) => state === "delayed" && due)],
    ["redrive", waiting && may.publish && (scope || shown.some(isDead))],
    ["move", waiting && (scope || !shown[0].holder)],
    [isExchange ? "cancel" : finished ? "erase" : "remove", scope !== "all"],
  ];
  return offers.map(([kind, offered]) => Boolean(offered) &&
    action(`${WORDS[kind].verb} ${scope}`.trim(), () => begin({ ...chosen, kind }),
      destroys(kind) ? "small danger" : "small"));
}

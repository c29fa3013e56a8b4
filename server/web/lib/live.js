// Keeps the view up to date, and says so when it cannot. A light request watches the broker apart
// from the view's own, which may be slow without anything being wrong.

import { abandonPolls, request } from "./api.js";
import { byId, h, update } from "./dom.js";
import { ApiError, explain } from "./errors.js";
import { duration, setClock } from "./format.js";
import { loadIdentity } from "./identity.js";

/**
 * @typedef {object} View
 * @property {string} title
 * @property {Node[]} content
 * @property {() => Promise<void>} refresh Called regularly.
 * @property {() => Promise<void>} [changed] Called after the user has changed something.
 *
 * @typedef {object} Status
 * @property {number} now
 * @property {string} node
 * @property {number} boot
 * @property {boolean} clustered
 * @property {string[]} alarms
 * @property {boolean} draining
 * @property {string} access_version
 */

const PERIOD_MS = 2000;
const PERIOD_MAX_MS = 10_000;
const PATIENCE_MS = 3000;
/** A view waits this many times as long as its refresh took, to spare a broker with many queues. */
const REST_FACTOR = 20;

/** @type {Record<string, string>} */
const ALARMS = {
  disk: "the disk is nearly full",
  memory: "memory is short",
  test: "a test control says so",
};

/** @type {View | undefined} */
let shown;
/** @type {Status | undefined} */
let status;
let [silence, viewTrouble] = ["", ""];
let [viewTurn, watchTurn, freshAt, changes] = [0, 0, 0, 0];

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export function isClustered() {
  return Boolean(status?.clustered);
}

/** What keeps the whole broker from working, in sentences. */
export function hindrances() {
  const causes = (status?.alarms ?? []).map((alarm) => ALARMS[alarm] ?? alarm).join(", and ");
  return [causes && `Publishers are blocked: ${causes}.`,
    status?.draining ? "The broker is draining, and delivers nothing." : ""].filter(Boolean);
}

function showTrouble() {
  const failure = silence || viewTrouble;
  const old = Boolean(failure) && freshAt > 0;
  // The age changes all the time, and a screen reader should not repeat the alert for that.
  update(byId("trouble"), failure || hindrances().join(" "), old &&
    h("span", { "aria-live": "off" }, ` These figures are ${duration(Date.now() - freshAt)} old.`));
  byId("view").classList.toggle("stale", old);
}

async function keepFresh() {
  const turn = ++viewTurn;
  abandonPolls();
  for (let before = 0; shown && turn === viewTurn;) {
    const began = Date.now();
    if (!document.hidden) {
      const trouble = await shown.refresh().then(() => "", explain);
      if (turn !== viewTurn) return;
      viewTrouble = trouble;
      if (!trouble) freshAt = Date.now();
      byId("view").ariaBusy = String(freshAt === 0);
      showTrouble();
    }
    const took = Date.now() - began;
    const rest = Math.min(REST_FACTOR * Math.min(took, before), PERIOD_MAX_MS);
    before = took;
    await sleep(Math.max(rest, PERIOD_MS));
  }
}

/** @param {View | undefined} view */
export function keepShowing(view) {
  [shown, viewTrouble, freshAt] = [view, "", 0];
  byId("view").ariaBusy = String(Boolean(view));
  showTrouble();
  void keepFresh();
}

/** Grows whenever the user has asked for something else, or changed something. */
export function changeCount() {
  return changes;
}

export function refreshNow() {
  changes++;
  void keepFresh();
}

export async function refreshAfterChange() {
  refreshNow();
  await shown?.changed?.();
}

/**
 * @typedef {object} Watcher
 * @property {() => void} identified The user's tags and vhosts are known, or have changed.
 * @property {(text: string) => void} restarted
 */

/**
 * @param {Watcher} watcher
 * @param {number} turn
 */
async function checkOn(watcher, turn) {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  /** @type {Status} */
  const next = await request("GET", ["status"], { signal });
  const before = status;
  const isNew = next.access_version !== before?.access_version;
  if (isNew) await loadIdentity(AbortSignal.timeout(5 * PATIENCE_MS));
  if (turn !== watchTurn) return;
  status = next;
  setClock(next.now);
  if (isNew) watcher.identified();
  if (before && next.node !== before.node) watcher.restarted(`${next.node} has taken over.`);
  else if (before && next.boot !== before.boot) watcher.restarted("The broker has restarted.");
}

/** @param {Watcher | undefined} watcher Nothing ends the watch. */
export async function watchBroker(watcher) {
  const turn = ++watchTurn;
  [status, silence] = [undefined, ""];
  while (watcher && turn === watchTurn) {
    const trouble = await checkOn(watcher, turn).then(() => "", (error) =>
      error instanceof ApiError && error.status === 0 ? error.message : explain(error));
    if (turn !== watchTurn) return;
    const recovered = silence && !trouble;
    silence = trouble;
    if (recovered) void keepFresh();
    showTrouble();
    await sleep(trouble ? PERIOD_MS / 2 : PERIOD_MS);
  }
}

document.addEventListener("visibilitychange", () => void keepFresh());

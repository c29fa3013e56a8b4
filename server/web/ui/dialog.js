// Questions, and notices of what came of an action.

import { byId, h, update } from "../lib/dom.js";
import { explain } from "../lib/errors.js";
import { refreshAfterChange } from "../lib/live.js";
import { actions, button } from "./widgets.js";

/** @typedef {import("../lib/dom.js").Child} Child */

const NOTICE_MS = { done: 6000, news: 60_000 };
const NOTICES_MAX = 3;

/** @type {Map<string, unknown>} */
const drafts = new Map();
/** @type {object | undefined} */
let running;

/**
 * A warning stays until it is dismissed. News comes unasked, so it waits a while to be seen.
 * @param {string} text
 * @param {"done" | "news" | "warning"} kind
 */
export function notify(text, kind = "done") {
  const dismiss = () => notice.remove();
  const notice = h("div", { class: `notice ${kind}` }, h("p", {}, text),
    h("button", { type: "button", class: "quiet", "aria-label": "Dismiss", click: dismiss }, "×"));
  const others = [...byId("notices").children];
  for (const [at, other] of others.entries()) {
    const isSame = other.textContent === notice.textContent;
    if (isSame || at <= others.length - NOTICES_MAX) other.remove();
  }
  byId("notices").append(notice);
  if (kind !== "warning") setTimeout(dismiss, NOTICE_MS[kind]);
}

/**
 * A listener that runs `task` and shows its failure.
 * @param {() => Promise<unknown>} task
 */
export function reporting(task) {
  return () => void task().catch((error) => notify(explain(error), "warning"));
}

/**
 * A button that changes something. Only one such change is under way at a time, so a double click
 * asks once. The view is refreshed afterwards.
 * @param {string} label
 * @param {() => Promise<unknown>} change
 * @param {string} [look]
 * @param {string} [subject]
 */
export function action(label, change, look, subject) {
  const run = reporting(async () => {
    const mine = running = {};
    try {
      await change();
    } finally {
      if (running === mine) running = undefined;
    }
    await refreshAfterChange();
  });
  const click = (/** @type {Event | void} */ event) => running || isRepeat(event) || run();
  return button(label, click, look, subject);
}

/** @param {Event | void} event */
function isRepeat(event) {
  return event instanceof MouseEvent && event.detail > 1;
}

/** Ends the questions of a view that is being left. */
export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  running = undefined;
}

/**
 * The controls of a form, which keep what was typed until `done` or the end of the login.
 * @template Controls
 * @param {unknown[]} subject
 * @param {() => Controls} make
 */
export function draft(subject, make) {
  const key = JSON.stringify(subject);
  if (!drafts.has(key)) drafts.set(key, make());
  return { .../** @type {Controls} */ (drafts.get(key)), done: () => void drafts.delete(key) };
}

export function forgetDrafts() {
  drafts.clear();
}

/**
 * Opens a modal form, which stays open with the error if `submit` fails.
 * @param {object} question
 * @param {string} question.title
 * @param {Child[]} question.content
 * @param {string} question.verb
 * @param {string} [question.refusal] Stands in for "Cancel".
 * @param {boolean} [question.destroys] Puts the focus on Cancel, so that a stray Enter is safe.
 * @param {() => Promise<Child[]>} [question.preview] Says what the form would do. It is shown
 *   before the verb is offered, and again after any edit.
 * @param {() => Promise<unknown>} question.submit
 * @returns {Promise<void>} Settles when the dialog closes.
 */
export function ask({ title, content, verb, refusal, destroys = false, preview, submit }) {
  let [edits, previewed, waiting] = [0, -1, false];
  const forecast = h("div", { class: "forecast", "aria-live": "polite" });
  const problem = h("p", { class: "banner", role: "alert" });
  // The second click of a double click may land on what the first one opened.
  const once = (/** @type {Event} */ event) => isRepeat(event) && event.preventDefault();
  const proceed = h("button", { class: destroys ? "danger solid" : "solid", click: once });
  const cancel = h("button",
    { type: "button", autofocus: destroys, click: (event) => isRepeat(event) || dialog.close() },
    refusal ?? "Cancel");
  const form = h("form", {}, h("h2", { id: "question" }, title), ...content, forecast, problem,
    actions(cancel, proceed));
  const dialog = h("dialog", { "aria-labelledby": "question" }, form);
  const needsPreview = () => preview && previewed !== edits;

  function showState() {
    update(proceed, needsPreview() ? "Preview" : verb);
    proceed.ariaDisabled = String(waiting);
    forecast.hidden = previewed !== edits;
  }

  async function advance() {
    if (preview && needsPreview()) {
      const basis = edits;
      forecast.replaceChildren(h("div", {}, ...await preview()));
      previewed = basis;
    } else {
      await submit();
      waiting = false;
      dialog.close();
    }
  }

  form.addEventListener("input", () => {
    edits++;
    showState();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (waiting) return;
    waiting = true;
    problem.textContent = "";
    showState();
    await advance().catch((error) => {
      if (dialog.open) problem.textContent = explain(error);
      else notify(explain(error), "warning");
    });
    waiting = false;
    showState();
    proceed.scrollIntoView({ block: "nearest" });
  });
  showState();
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    if (waiting && !needsPreview()) {
      notify("The broker has not answered yet. It may still make the change.", "warning");
    }
    resolve(dialog.remove());
  }));
}

/**
 * Asks before something is taken away.
 * @param {string} verb Such as "Delete".
 * @param {string} what Such as "the user ann".
 * @param {string} effect
 * @param {() => Promise<unknown>} submit
 */
export function confirm(verb, what, effect, submit) {
  return ask({
    title: `${verb} ${what}?`, content: [h("p", { class: "soft" }, effect)], verb, destroys: true,
    submit: () => submit().then(() => notify(`${verb.replace(/e?$/, "ed")} ${what}.`)),
  });
}

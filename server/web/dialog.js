// Questions, and notices of what came of an action.

import { byId, h } from "./dom.js";
import { visible } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */

const NOTICE_MS = 8000;

/** @param {unknown} error */
export function explain(error) {
  return visible(error instanceof Error ? error.message : String(error));
}

/**
 * A warning stays until it is dismissed.
 * @param {string} text
 * @param {"done" | "warning"} kind
 */
export function notify(text, kind = "done") {
  const dismiss = () => notice.remove();
  const notice = h("div", { class: `notice ${kind}` }, h("p", {}, text),
    h("button", { type: "button", class: "quiet", "aria-label": "Dismiss", click: dismiss }, "×"));
  byId("notices").append(notice);
  if (kind === "done") setTimeout(dismiss, NOTICE_MS);
}

/**
 * A listener that runs `action` and shows its failure.
 * @param {() => Promise<unknown>} action
 */
export function reporting(action) {
  return () => void action().catch((error) => notify(explain(error), "warning"));
}

/**
 * Opens a modal form, which stays open with the error if `action` fails.
 * @param {object} question
 * @param {string} question.title
 * @param {Child[]} question.content
 * @param {string} question.verb
 * @param {boolean} [question.destroys] Puts the focus on Cancel, so that a stray Enter is safe.
 * @param {() => Promise<void>} question.action
 * @returns {Promise<void>} Settles when the dialog closes.
 */
export function ask({ title, content, verb, destroys = false, action }) {
  const problem = h("p", { class: "banner", role: "alert" });
  const proceed = h("button", { class: destroys ? "danger solid" : "solid" }, verb);
  const cancel = h("button", { type: "button", autofocus: destroys }, "Cancel");
  const form = h("form", {}, h("h2", { id: "question" }, title), ...content, problem,
    h("div", { class: "actions" }, cancel, proceed));
  const dialog = h("dialog", { "aria-labelledby": "question" }, form);

  cancel.addEventListener("click", () => dialog.close());
  dialog.addEventListener("cancel", (event) => proceed.disabled && event.preventDefault());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    proceed.disabled = cancel.disabled = true;
    try {
      await action();
      dialog.close();
    } catch (error) {
      problem.textContent = explain(error);
      proceed.disabled = cancel.disabled = false;
      if (dialog.open) (form.querySelector("input") ?? cancel).focus();
      else notify(explain(error), "warning");
    }
  });
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.remove())));
}

// The export and the import of definitions.

import { request, send } from "../lib/api.js";
import { download, h } from "../lib/dom.js";
import { sentence } from "../lib/errors.js";
import { counted, visible } from "../lib/format.js";
import { vhostNames } from "../lib/identity.js";
import { action, ask, notify } from "../ui/dialog.js";
import { choice, field, select } from "../ui/form.js";
import { actions, card } from "../ui/widgets.js";

/** @typedef {{warnings?: string[], skipped?: {text: string}[]} | null} Report */

const LISTS = ["vhosts", "users", "permissions", "policies", "queues", "exchanges", "bindings"];

function scopeControl() {
  const control = select([["", "All vhosts, with users"], ...vhostNames()]);
  return { control, path: () => ["definitions", ...control.value ? [control.value] : []] };
}

/**
 * @param {string} title
 * @param {string[]} texts
 */
function remarks(title, texts) {
  return texts.length > 0 && h("section", {}, h("h3", {}, title),
    h("ul", { class: "remarks", tabindex: 0 },
      ...texts.map((text) => h("li", {}, sentence(text)))));
}

function exportDefinitions() {
  const scope = scopeControl();
  const forRabbit = choice("For RabbitMQ",
    { help: "Leaves out what RabbitMQ cannot load, such as wqd's own password hashes." });
  return ask({
    title: "Export definitions",
    content: [field("From", scope.control), forRabbit.element],
    verb: "Download",
    async submit() {
      const query = { "for-rabbitmq": forRabbit.control.checked };
      const text = await (await send("GET", scope.path(), { query })).text();
      download(`wqd-definitions-${new Date().toISOString().slice(0, 10)}.json`, text);
      const left = JSON.parse(text).left_out?.length ?? 0;
      if (left > 0) notify(`Left out ${counted(left, "entry")}: see "left_out".`, "warning");
    },
  });
}

/** @param {File} file One that the broker has accepted. */
async function summaryOf(file) {
  const content = await file.text().then(JSON.parse).catch(() => ({}));
  const parts = LISTS.flatMap((list) =>
    content[list]?.length > 0 ? `${list}: ${content[list].length}` : []);
  return `${visible(file.name)} can be loaded${parts.length > 0 ? ` (${parts.join(", ")})` : ""}.`;
}

function importDefinitions() {
  const picker = h("input", { type: "file", accept: ".json,application/json", required: true });
  const scope = scopeControl();
  const skip = choice("Skip what wqd does not have",
    { help: "Streams, shovels and federation. Otherwise they refuse the whole file." });
  const file = () => /** @type {FileList} */ (picker.files)[0];
  /** @type {(dryRun: boolean) => Promise<Report>} */
  const upload = (dryRun) => request("POST", scope.path(),
    { body: file(), query: { "dry-run": dryRun, "skip-unsupported": skip.control.checked } });
  return ask({
    title: "Import definitions",
    content: [field("File", picker), field("Into", scope.control), skip.element],
    verb: "Import",
    async preview() {
      const report = await upload(true);
      return [h("p", {}, await summaryOf(file())),
        remarks("To be skipped", report?.skipped?.map(({ text }) => text) ?? []),
        remarks("Warnings", report?.warnings ?? [])];
    },
    async submit() {
      const skipped = (await upload(false))?.skipped?.length ?? 0;
      const but = skipped > 0 ? `, but for ${counted(skipped, "entry")}` : "";
      notify(`Imported ${visible(file().name)}${but}.`);
    },
  });
}

/** @returns {import("../lib/live.js").View} */
export function definitionsView() {
  /** @type {(title: string, text: string, start: () => Promise<void>) => HTMLElement} */
  const offer = (title, text, start) => card(title,
    h("div", { class: "prose" }, h("p", {}, text), actions(action(`${title} definitions`, start))));
  const head = h("div", { class: "head" }, h("h1", {}, "Definitions"));
  const content = [head, h("div", { class: "pair" },
    offer("Export", "One file with the vhosts, users, permissions, policies, queues, exchanges " +
      "and bindings, but no messages. It holds password hashes, so keep it private.",
    exportDefinitions),
    offer("Import", "Loads a file from wqd or RabbitMQ, all of it or nothing. Users, permissions " +
      "and policies take the file's values, and nothing is deleted.", importDefinitions))];
  return { title: "Definitions", content, refresh: async () => {} };
}

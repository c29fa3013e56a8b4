// The frame of a view of one object, which may not exist.

import { h, update } from "../lib/dom.js";
import { isMissing } from "../lib/errors.js";
import { visible } from "../lib/format.js";
import { fullName, isWorthNaming } from "../lib/identity.js";
import { actions, empty, inline, soft } from "./widgets.js";

/** @typedef {import("../lib/dom.js").Child} Child */

/**
 * @param {object} parts
 * @param {string} parts.noun
 * @param {string} parts.name
 * @param {string} [parts.vhost]
 * @param {Node[]} parts.sections
 * @param {() => Promise<{badges?: Child[], buttons?: Child[]}>} parts.load Fills the sections.
 * @param {() => Promise<void>} [parts.changed]
 * @returns {import("../lib/live.js").View}
 */
export function detailView({ noun, name, vhost, sections, load, changed }) {
  const [badges, buttons] = [inline(), actions()];
  const gone = h("section", { class: "card", hidden: true }, empty(`There is no such ${noun}.`));
  const body = h("div", { class: "stack" }, ...sections);
  const heading = h("h1", {}, visible(name) || "(default)",
    vhost !== undefined && isWorthNaming(vhost) && soft(` in vhost ${visible(vhost)}`));

  async function refresh() {
    const found = await load().catch((error) => {
      if (!isMissing(error)) throw error;
    });
    if (found && body.hidden) void changed?.();
    gone.hidden = Boolean(found);
    body.hidden = !found;
    update(badges, ...found?.badges ?? []);
    update(buttons, ...found?.buttons ?? []);
  }
  const head = h("div", { class: "head" }, h("div", { class: "inline" }, heading, badges), buttons);
  const title = vhost === undefined ? visible(name) : fullName({ name, vhost });
  return { title, content: [head, gone, body], refresh, changed };
}

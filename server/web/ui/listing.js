// Lists of one kind of object, which the broker searches, sorts and cuts into pages.

import { currentAddress, rememberQuery } from "../lib/address.js";
import { poll } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { ApiError } from "../lib/errors.js";
import { count, counted, plural } from "../lib/format.js";
import { vhostNames } from "../lib/identity.js";
import { refreshNow } from "../lib/live.js";
import { input, options } from "./form.js";
import { liveTable } from "./table.js";
import { actions, button, pager } from "./widgets.js";

/** @typedef {import("../lib/dom.js").Child} Child */

/**
 * @template Row
 * @typedef {object} Kind
 * @property {string} noun
 * @property {string[]} path
 * @property {import("./table.js").Column<Row>[]} columns
 * @property {(row: Row) => unknown} key
 * @property {string} [none] What to say if there are none.
 * @property {() => Child[]} [buttons] They stand above the list.
 */

/** @typedef {{name: string, vhost: string, sort: string, page: number}} Wanted */

/**
 * @template Row
 * @param {Kind<Row>} kind
 * @param {Wanted} wanted
 * @param {number} pageSize
 * @param {() => void} changed Called when the user has changed `wanted`.
 */
function pagedTable({ noun, path, columns, key, none }, wanted, pageSize, changed) {
  const rows = liveTable(columns, key, makeSortable);
  const footer = h("div");
  const element = h("div", {}, rows.element, footer);

  /**
   * @param {import("./table.js").Column<Row>} column
   * @param {HTMLElement} cell
   */
  function makeSortable({ heading, sort: by, number }, cell) {
    if (!by) return;
    const [first, second] = number ? [`-${by}`, by] : [by, `-${by}`];
    if (wanted.sort === by) cell.ariaSort = "ascending";
    if (wanted.sort === `-${by}`) cell.ariaSort = "descending";
    cell.replaceChildren(button(heading, () => {
      Object.assign(wanted, { sort: wanted.sort === first ? second : first, page: 1 });
      changed();
    }));
  }

  /** @param {number} page */
  const turningTo = (page) => () => {
    wanted.page = page;
    changed();
    if (element.getBoundingClientRect().top < 0) element.closest(".card, .stack")?.scrollIntoView();
  };

  /** @returns {Promise<import("../lib/types.js").Page<Row>>} */
  async function load() {
    const { name, vhost, sort, page } = wanted;
    try {
      return await poll(path, { page, page_size: pageSize, name, in_vhost: vhost,
        sort: sort.replace(/^-/, ""), sort_reverse: sort.startsWith("-") });
    } catch (error) {
      if (page === 1 || !(error instanceof ApiError && error.kind === "page_out_of_range")) {
        throw error;
      }
      wanted.page = 1;
      return load();
    }
  }

  async function refresh() {
    const { items, page_count: pages, filtered_count: total } = await load();
    const { name, vhost, page } = wanted;
    rows.show(items,
      name || vhost ? `No ${noun} matches.` : none ?? `There are no ${plural(noun)}.`);
    const place = counted(total, noun) + (pages > 1 ? `, page ${page} of ${count(pages)}` : "");
    update(footer, (pages > 1 || total > 10) &&
      pager(place, page > 1 && turningTo(page - 1), page < pages && turningTo(page + 1)));
  }
  return { element, refresh };
}

/**
 * A short list within a view.
 * @template Row
 * @param {string} title
 * @param {Kind<Row>} kind
 */
export function listingCard(title, kind) {
  const list = pagedTable(kind, { name: "", vhost: "", sort: "", page: 1 }, 20, refreshNow);
  const buttons = actions();
  const element = h("section", { class: "card" },
    h("header", {}, h("h2", {}, title), buttons), list.element);
  async function refresh() {
    await list.refresh();
    update(buttons, ...kind.buttons?.() ?? []);
  }
  return { element, refresh };
}

/**
 * A view of its own, which keeps its search, order and page in the address.
 * @template Row
 * @param {string} title
 * @param {Kind<Row> & {byVhost?: boolean}} kind
 * @returns {import("../lib/live.js").View}
 */
export function listingView(title, kind) {
  const { query } = currentAddress();
  const [name, vhost, sort] = ["name", "vhost", "sort"].map((key) => query.get(key) ?? "");
  const wanted = { name, vhost, sort, page: Math.max(parseInt(query.get("page") ?? "") || 1, 1) };
  function changed() {
    rememberQuery({ ...wanted, page: wanted.page > 1 ? String(wanted.page) : "" });
    refreshNow();
  }
  function narrow() {
    Object.assign(wanted, { name: search.value.trim(), vhost: vhosts.value, page: 1 });
    changed();
  }

  const list = pagedTable(kind, wanted, 50, changed);
  const label = `Search ${plural(kind.noun)}`;
  const search =
    input(name, { type: "search", placeholder: label, "aria-label": label, input: narrow });
  const names = [...new Set([...vhostNames(), vhost])].filter(Boolean);
  const vhosts = h("select",
    { "aria-label": "Vhost", hidden: !kind.byVhost || names.length < 2, change: narrow },
    ...options([["", "All vhosts"], ...names], vhost));
  const buttons = actions();
  const head = h("div", { class: "head" }, h("h1", {}, title),
    h("div", { class: "actions tools" }, vhosts, search, buttons));
  function refresh() {
    update(buttons, ...kind.buttons?.() ?? []);
    return list.refresh();
  }
  return { title, content: [head, h("section", { class: "card" }, list.element)], refresh };
}

// A view that lists one kind of object, which the broker searches, sorts and cuts into pages.

import { currentAddress, rememberQuery } from "./address.js";
import { ApiError, request } from "./api.js";
import { reporting } from "./dialog.js";
import { h, update } from "./dom.js";
import { count, counted } from "./format.js";
import { button, empty, pager, table } from "./widgets.js";

const PAGE_SIZE = 50;

/**
 * @template Row
 * @param {object} kind
 * @param {string} kind.title
 * @param {string} kind.noun With an "s", the API's route.
 * @param {import("./widgets.js").Column<Row>[]} kind.columns
 * @param {boolean} [kind.searchable]
 * @returns {import("./widgets.js").View}
 */
export function listingView({ title, noun, columns, searchable = true }) {
  const { query } = currentAddress();
  let sort = query.get("sort") ?? "";
  let page = 1;
  let latest = 0;
  const results = h("section", { class: "card" });
  const label = `Search ${noun}s`;
  const search = h("input", { type: "search", placeholder: label, "aria-label": label });
  search.value = query.get("name") ?? "";

  /** @param {() => void} change */
  const changing = (change) => reporting(() => {
    change();
    rememberQuery({ name: search.value, sort });
    return refresh();
  });
  search.addEventListener("input", changing(() => (page = 1)));

  /**
   * @param {import("./widgets.js").Column<Row>} column
   * @param {HTMLElement} cell
   */
  function makeSortable({ heading, sort: by, number }, cell) {
    if (!by) return;
    const [first, second] = number ? [`-${by}`, by] : [by, `-${by}`];
    const control = button(heading, changing(() => {
      sort = sort === first ? second : first;
      page = 1;
    }));
    if (sort === by || sort === `-${by}`) cell.ariaSort = sort === by ? "ascending" : "descending";
    cell.replaceChildren(control);
  }

  /** @returns {Promise<import("./api.js").Page<Row>>} */
  async function load() {
    const order = { sort: sort.replace(/^-/, ""), sort_reverse: sort.startsWith("-") };
    try {
      return await request("GET", [`${noun}s`], {
        page, page_size: PAGE_SIZE, ...(search.value && { name: search.value }), ...(sort && order),
      });
    } catch (error) {
      // The list may have shrunk to end before this page.
      if (page === 1 || !(error instanceof ApiError && error.status === 400)) throw error;
      page = 1;
      return load();
    }
  }

  async function refresh() {
    const turn = ++latest;
    const { items, page_count: pages, filtered_count: total } = await load();
    if (turn !== latest) return;
    if (total === 0) {
      update(results, empty(search.value ? `No ${noun} matches.` : `There are no ${noun}s.`));
      return;
    }
    const place = pages > 1 ? `, page ${page} of ${count(pages)}` : "";
    update(results, table(columns, items, makeSortable), pager(counted(total, noun) + place,
      page > 1 && changing(() => page--), page < pages && changing(() => page++)));
  }

  const head = h("div", { class: "head" }, h("h1", {}, title), searchable && search);
  return { title, content: [head, results], refresh };
}

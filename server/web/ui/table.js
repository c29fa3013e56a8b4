// Tables, and those that follow the broker without moving under the user's hand.

import { h, update } from "../lib/dom.js";
import { visible } from "../lib/format.js";
import { isWorthNaming, vhostNames } from "../lib/identity.js";
import { changeCount } from "../lib/live.js";
import { actions, empty } from "./widgets.js";

/** @typedef {import("../lib/dom.js").Child} Child */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} heading
 * @property {(row: Row) => Child} cell
 * @property {string} [sort] The API's field to order by.
 * @property {boolean} [number]
 * @property {boolean} [minor] Left out of a narrow window.
 * @property {() => boolean} [when] Left out unless this holds.
 */

/**
 * @template Row
 * @typedef {object} Look
 * @property {(row: Row) => unknown} [key] Tells the rows apart.
 * @property {(row: Row) => boolean} [isGone]
 * @property {(column: Column<Row>, cell: HTMLElement) => void} [adorn] Is shown each heading.
 */

/**
 * @template Row
 * @param {(row: Row) => string} vhostOf
 * @param {string} sort
 * @returns {Column<Row>}
 */
export function vhostColumn(vhostOf, sort = "vhost") {
  return { heading: "Vhost", sort, minor: true, cell: (row) => visible(vhostOf(row)),
    when: () => vhostNames().some(isWorthNaming) };
}

/**
 * @template Row
 * @param {(row: Row) => Child[]} buttonsOf
 * @param {() => boolean} [when]
 * @returns {Column<Row>}
 */
export function actionColumn(buttonsOf, when) {
  return { heading: "", number: true, when, cell: (row) => actions(...buttonsOf(row)) };
}

/**
 * @template Row
 * @param {Column<Row>[]} all
 * @param {Row[]} rows
 * @param {Look<Row>} look
 */
export function table(all, rows, { key, isGone, adorn } = {}) {
  const columns = all.filter(({ when }) => when?.() ?? true);
  /** @param {Column<Row>} column */
  const classOf = ({ number, minor }) => `${number ? "number" : ""} ${minor ? "minor" : ""}`;
  const headings = columns.map((column) => {
    const cell = h("th", { scope: "col", class: classOf(column) },
      column.heading || h("span", { class: "unseen" }, "Actions"));
    adorn?.(column, cell);
    return cell;
  });
  return h("div", { class: "scroller" }, h("table", {},
    h("thead", {}, h("tr", {}, ...headings)),
    h("tbody", {}, ...rows.map((row) =>
      h("tr", { "data-key": key && JSON.stringify(key(row)), class: isGone?.(row) && "gone" },
        ...columns.map((column) => h("td", { class: classOf(column) }, column.cell(row))))))));
}

/**
 * While the pointer or the keyboard's focus is on a row, the rows keep their places: one that has
 * left the list is struck out, and new ones join at the end.
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {(row: Row) => unknown} key
 * @param {Look<Row>["adorn"]} [adorn]
 */
export function liveTable(columns, key, adorn) {
  let pointedAt = false;
  let shownAfter = changeCount();
  /** @type {Map<string, Row>} */
  let shown = new Map();
  const element = h("div",
    { pointerenter: () => (pointedAt = true), pointerleave: () => (pointedAt = false) });
  /** @param {Row} row */
  const idOf = (row) => JSON.stringify(key(row));

  /**
   * @param {Row[]} rows
   * @param {string} ifNone
   */
  function show(rows, ifNone) {
    const fresh = new Map(rows.map((row) => [idOf(row), row]));
    const inUse = pointedAt || element.querySelector("tbody :focus-visible");
    const most = Math.max(shown.size, 2 * fresh.size);
    shown = inUse && shownAfter === changeCount()
      ? new Map([...new Map([...shown, ...fresh])].slice(0, most)) : fresh;
    shownAfter = changeCount();
    const look = { key, adorn, isGone: (/** @type {Row} */ row) => !fresh.has(idOf(row)) };
    update(element, shown.size === 0 ? empty(ifNone) : table(columns, [...shown.values()], look));
  }
  return { element, show };
}

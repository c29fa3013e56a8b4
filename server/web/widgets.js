// The small parts that views are made of.

import { h } from "./dom.js";
import { count, visible } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * @typedef {object} View
 * @property {string} title
 * @property {Node[]} content
 * @property {(overview: import("./api.js").Overview) => Promise<void>} refresh Called regularly.
 */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} heading
 * @property {(row: Row) => Child} cell
 * @property {string} [sort] The API's field to order by.
 * @property {boolean} [number]
 * @property {boolean} [minor] Left out of a narrow window.
 */

/**
 * @param {string} text
 * @param {string} tone
 */
export function badge(text, tone = "") {
  return h("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {string} label
 * @param {() => void} click
 * @param {string} look
 */
export function button(label, click, look = "") {
  return h("button", { type: "button", class: look, click }, label);
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  return h("label", { class: "field" }, h("span", {}, label), control);
}

/**
 * @param {string} title
 * @param {Child[]} content
 */
export function card(title, ...content) {
  return h("section", { class: "card" }, h("header", {}, h("h2", {}, title)), ...content);
}

/**
 * @param {string} label
 * @param {string} value
 * @param {string} tone
 */
export function tile(label, value, tone = "") {
  return h("div", { class: `card tile ${tone}` }, h("dt", {}, label), h("dd", {}, value));
}

/** @param {[string, Child][]} pairs Those with no value are left out. */
export function facts(pairs) {
  return h("dl", { class: "facts" }, ...pairs.flatMap(([name, value]) =>
    value ? [h("dt", {}, visible(name)), h("dd", {}, value)] : []));
}

/** @param {string} text */
export function empty(text) {
  return h("p", { class: "empty" }, text);
}

/**
 * A zero recedes, so that the figures that matter stand out.
 * @param {number | undefined} number
 * @param {(number: number) => string} format
 */
export function figure(number = 0, format = count) {
  return h("span", { class: number === 0 && "soft" }, format(number));
}

/** @param {import("./api.js").QueueName} queue */
export function queueLink({ vhost, name }) {
  const href = `#/queues/${encodeURIComponent(vhost)}/${encodeURIComponent(name)}`;
  return h("span", {}, h("a", { href }, visible(name)),
    vhost !== "/" && h("span", { class: "soft" }, ` in ${visible(vhost)}`));
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(column: Column<Row>, cell: HTMLElement) => void} [adorn] Is shown each heading.
 */
export function table(columns, rows, adorn) {
  /** @param {Column<Row>} column */
  const look = ({ number, minor }) => `${number ? "number" : ""} ${minor ? "minor" : ""}`;
  const headings = columns.map((column) => {
    const cell = h("th", { scope: "col", class: look(column) }, column.heading);
    adorn?.(column, cell);
    return cell;
  });
  return h("div", { class: "scroller" }, h("table", {},
    h("thead", {}, h("tr", {}, ...headings)),
    h("tbody", {}, ...rows.map((row) => h("tr", {}, ...columns.map((column) =>
      h("td", { class: look(column) }, column.cell(row))))))));
}

/**
 * @param {string} place Such as "Page 2 of 7".
 * @param {(() => void) | false} previous
 * @param {(() => void) | false} next
 */
export function pager(place, previous, next) {
  return h("footer", {}, h("span", { class: "soft" }, place),
    (previous || next) && h("div", { class: "actions" },
      h("button", { type: "button", disabled: !previous, click: previous }, "Previous"),
      h("button", { type: "button", disabled: !next, click: next }, "Next")));
}

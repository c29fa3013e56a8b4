// The small parts that views are made of.

import { addressOf } from "../lib/address.js";
import { pathOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plain, visible } from "../lib/format.js";
import { isWorthNaming } from "../lib/identity.js";

/** @typedef {import("../lib/dom.js").Child} Child */

/**
 * @param {string} text
 * @param {string} tone
 */
export function badge(text, tone = "") {
  return h("span", { class: `badge ${tone}` }, text);
}

/** @param {Child[]} parts */
export function inline(...parts) {
  return h("span", { class: "inline" }, ...parts);
}

/** @param {string} text */
export function soft(text) {
  return h("span", { class: "soft" }, text);
}

/** @param {string} text A pattern or a key, which may be empty. */
export function code(text) {
  return text ? h("code", {}, visible(text)) : soft("(empty)");
}

/**
 * @param {string} label
 * @param {() => void} click
 * @param {string} look
 * @param {string} [subject] What it acts on, for those who do not see its row.
 */
export function button(label, click, look = "", subject) {
  const name = subject === undefined ? undefined : `${label} ${visible(subject)}`;
  return h("button", { type: "button", class: look, "aria-label": name, click }, label);
}

/** @param {Child[]} buttons */
export function actions(...buttons) {
  return h("div", { class: "actions" }, ...buttons);
}

/**
 * @param {string | [string, Child]} heading A title, and perhaps what stands opposite it.
 * @param {Child[]} content
 */
export function card(heading, ...content) {
  const [title, opposite] = typeof heading === "string" ? [heading] : heading;
  return h("section", { class: "card" }, h("header", {}, h("h2", {}, title), opposite), ...content);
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

/**
 * @param {import("../lib/types.js").Table} table
 * @returns {[string, Child][]}
 */
export function factsOf(table) {
  return Object.entries(table).map(([name, value]) => [name, plain(value) || '""']);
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

/**
 * @param {string} text
 * @param {Parameters<typeof addressOf>} address
 */
export function link(text, ...address) {
  return h("a", { href: addressOf(...address) }, visible(text));
}

/**
 * @param {import("../lib/types.js").Place} place
 * @param {Record<string, string>} [query]
 */
export function placeLink(place, query) {
  return link(place.name || "(default)", pathOf(place), query);
}

/**
 * The same where the vhost does not go without saying.
 * @param {Parameters<typeof placeLink>} parts
 */
export function fullLink(...parts) {
  const [{ vhost }] = parts;
  return h("span", {}, placeLink(...parts), isWorthNaming(vhost) && soft(` in ${visible(vhost)}`));
}

/**
 * @param {string} place Such as "Page 2 of 7".
 * @param {(() => void) | false} previous
 * @param {(() => void) | false} next
 */
export function pager(place, previous, next) {
  return h("footer", {}, soft(place), (previous || next) && actions(
    h("button", { type: "button", class: "small", disabled: !previous, click: previous },
      "Previous"),
    h("button", { type: "button", class: "small", disabled: !next, click: next }, "Next")));
}

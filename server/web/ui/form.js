// The controls of forms.

import { currentAddress } from "../lib/address.js";
import { request } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { visible } from "../lib/format.js";
import { isWorthNaming } from "../lib/identity.js";

/** @typedef {import("../lib/dom.js").Attributes} Attributes */

let serial = 0;

/**
 * @param {HTMLElement} control
 * @param {string} [help]
 */
export function helpFor(control, help) {
  if (!help) return undefined;
  control.setAttribute("aria-describedby", `help-${++serial}`);
  return h("p", { id: `help-${serial}`, class: "help" }, help);
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [help]
 */
export function field(label, control, help) {
  return h("div", { class: "field" }, h("label", {}, h("span", {}, label), control),
    helpFor(control, help));
}

/** @param {import("../lib/dom.js").Child[]} fields */
export function sideBySide(...fields) {
  return h("div", { class: "fields" }, ...fields);
}

/**
 * @param {string | number} value
 * @param {Attributes} attributes
 */
export function input(value = "", attributes = {}) {
  return h("input",
    { autocomplete: "off", autocapitalize: "none", spellcheck: "false", value, ...attributes });
}

/**
 * @param {number} rows
 * @param {string} [placeholder]
 */
export function textarea(rows, placeholder) {
  return h("textarea", { rows, placeholder, spellcheck: "false" });
}

/**
 * @param {(string | [value: string, label: string])[]} choices
 * @param {string} [chosen]
 */
export function options(choices, chosen) {
  return choices.map((each) => {
    const [value, label] = typeof each === "string" ? [each, visible(each)] : each;
    return h("option", { value, selected: value === chosen }, label);
  });
}

/** @param {Parameters<typeof options>} parts */
export function select(...parts) {
  return h("select", {}, ...options(...parts));
}

/**
 * @param {string} label
 * @param {{checked?: boolean, help?: string, group?: string}} more With a group, a radio button.
 */
export function choice(label, { checked, help, group } = {}) {
  const control = h("input", { type: group ? "radio" : "checkbox", name: group, checked });
  const element = h("div", { class: "choice" }, h("label", {}, control, h("span", {}, label)),
    helpFor(control, help));
  return { control, element };
}

/**
 * Starts at the vhost that the list is narrowed to. It is hidden if there is nothing to choose.
 * @param {string[]} names
 */
export function vhostField(names) {
  const control = select(names, currentAddress().query.get("vhost") ?? "/");
  const element = field("Vhost", control);
  element.hidden = !names.some(isWorthNaming);
  return { control, element };
}

/**
 * Offers the names of a listing that contain what is typed. Put the result beside the control.
 * @param {HTMLInputElement} control
 * @param {() => string[]} pathOfListing
 */
export function suggestions(control, pathOfListing) {
  const list = h("datalist", { id: `suggestions-${++serial}` });
  let asking = new AbortController();
  async function suggest() {
    asking.abort();
    asking = new AbortController();
    const query = { name: control.value, page: 1, page_size: 20, columns: "name" };
    /** @type {{items: {name: string}[]}} */
    const { items } = await request("GET", pathOfListing(), { query, signal: asking.signal })
      .catch(() => ({ items: [] }));
    update(list, ...items.map(({ name }) => name && h("option", { value: name })));
  }
  control.setAttribute("list", list.id);
  control.addEventListener("focus", suggest);
  control.addEventListener("input", suggest);
  return list;
}

/**
 * Whole numbers, true, false, quoted text and lists of quoted text keep their types.
 * @param {string} text A NAME=VALUE on each line.
 * @returns {Record<string, unknown>}
 */
export function parsePairs(text) {
  const quoted = /"[^"\\\p{Cc}]*"/u.source;
  const typed = new RegExp(
    `^(true|false|0|-?[1-9]\\d{0,14}|${quoted}|\\[ *${quoted}( *, *${quoted})* *\\])$`, "u");
  return Object.fromEntries(text.split("\n").filter((line) => line.trim()).map((line) => {
    const [, name, value] = /^\s*([^=]*[^=\s])\s*=\s*(.*?)\s*$/.exec(line) ?? [];
    if (name === undefined) throw new Error(`The line "${line}" is not NAME=VALUE.`);
    return [name, typed.test(value) ? JSON.parse(value) : value];
  }));
}

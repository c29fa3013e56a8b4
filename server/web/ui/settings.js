// Shows and edits the arguments of a queue or an exchange, or the definition of a policy.

import { h } from "../lib/dom.js";
import { count, plain } from "../lib/format.js";
import { settingsFor } from "../lib/settings.js";
import { amountControl, exactly, SIZE_UNITS, TIME_UNITS } from "./amount.js";
import { helpFor, input, parsePairs, select } from "./form.js";
import { button } from "./widgets.js";

/** @typedef {import("../lib/settings.js").Setting} Setting */
/** @typedef {import("../lib/settings.js").Use} Use */
/** @typedef {import("../lib/types.js").Table} Table */

/** @type {Setting} */
const OTHER = { key: "", label: "Another setting", kind: "text", topic: "Other", uses: [],
  help: "As NAME=VALUE. Whole numbers, true and false keep their types." };

/** @param {Setting["kind"] | undefined} kind */
function unitsOf(kind) {
  return kind === "time" ? TIME_UNITS : kind === "size" ? SIZE_UNITS : undefined;
}

/**
 * @param {Use} use
 * @param {Table} table
 * @returns {[label: string, value: string][]}
 */
export function describeSettings(use, table) {
  return Object.entries(table).map(([key, value]) => {
    const setting = settingsFor(use).find((each) => each.key === key);
    const units = unitsOf(setting?.kind);
    const label = setting?.label ?? key;
    if (typeof value === "boolean") return [label, value ? "yes" : "no"];
    if (value === "" && key.endsWith("-exchange")) return [label, "(default)"];
    if (!Number.isInteger(value)) return [label, plain(value) || "(empty)"];
    return [label, units ? exactly(Number(value), units) : count(Number(value))];
  });
}

/**
 * @param {Setting} setting
 * @param {unknown} value
 * @returns {{control: HTMLElement, element?: HTMLElement, read: () => unknown}}
 */
function controlFor({ label, kind }, value) {
  const units = unitsOf(kind);
  if (units) return amountControl(label, units, value === undefined ? undefined : Number(value));
  const text = value === undefined ? "" : String(value);
  if (kind === "flag") {
    const control = select([["true", "Yes"], ["false", "No"]], text);
    return { control, read: () => control.value === "true" };
  }
  if (kind === "count" || kind === "factor") {
    const control =
      input(text, { type: "number", required: true, step: kind === "count" ? 1 : "any" });
    return { control, read: () => control.valueAsNumber };
  }
  const control = Array.isArray(kind) ? select(kind, text) : input(text);
  return { control, read: () => control.value };
}

/**
 * @param {Use} use
 * @param {Table} initial
 */
export function settingsEditor(use, initial = {}) {
  const known = settingsFor(use);
  /** @type {Map<HTMLElement, {key: string, read: () => Table}>} */
  const rows = new Map();
  const list = h("div", { class: "settings" });
  const topics = [...new Set([...known, OTHER].map(({ topic }) => topic))];
  const adder = h("select", { "aria-label": "Add a setting" },
    h("option", { value: "-" }, "Add a setting…"),
    ...topics.map((topic) => h("optgroup", { label: topic }, ...[...known, OTHER]
      .filter((each) => each.topic === topic)
      .map(({ key, label }) => h("option", { value: key }, label)))));

  function offerTheRest() {
    const taken = [...rows.values()].map(({ key }) => key);
    for (const option of adder.options) option.disabled = taken.includes(option.value || "-");
    adder.value = "-";
  }

  /**
   * @param {Setting} setting
   * @param {Table} given What it stands for until it is edited, so that no value changes its type.
   */
  function add(setting, given = {}) {
    const [[name, value] = []] = Object.entries(given);
    const shown = setting === OTHER && name ? `${name}=${JSON.stringify(value)}` : value;
    const { control, element = control, read } = controlFor(setting, shown);
    control.ariaLabel = setting.label;
    let edited = name === undefined;
    const remove = () => {
      rows.delete(row);
      row.remove();
      offerTheRest();
      adder.focus();
      list.dispatchEvent(new Event("input", { bubbles: true }));
    };
    const row = h("div", { class: "setting", input: () => (edited = true) },
      h("div", {}, setting.label, h("code", { class: "soft" }, setting.key)), element,
      button("Remove", remove, "quiet small", setting.label), helpFor(control, setting.help));
    const current = () =>
      setting === OTHER ? parsePairs(String(read())) : { [setting.key]: read() };
    rows.set(row, { key: setting.key, read: () => edited ? current() : given });
    list.append(row);
    offerTheRest();
    return control;
  }

  /** @param {string} key */
  const settingOf = (key) => known.find((each) => each.key === key) ?? OTHER;
  // Arrow keys change a closed list at every press, so the keyboard chooses with Enter.
  let browsing = false;
  function addChosen() {
    if (browsing || adder.value === "-") return;
    add(settingOf(adder.value)).focus();
    list.dispatchEvent(new Event("input", { bubbles: true }));
  }
  adder.addEventListener("change", addChosen);
  adder.addEventListener("pointerdown", () => (browsing = false));
  adder.addEventListener("keyup", () => (browsing = false));
  adder.addEventListener("keydown", (event) => {
    browsing = event.key !== "Enter";
    if (browsing || adder.value === "-") return;
    event.preventDefault();
    addChosen();
  });
  for (const [key, value] of Object.entries(initial)) add(settingOf(key), { [key]: value });
  return {
    element: h("fieldset", {}, h("legend", {}, "Settings"), list, adder),
    /** @returns {Table} */
    read: () => Object.assign({}, ...[...rows.values()].map((row) => row.read())),
    /** @param {string} key */
    require(key) {
      if (![...rows.values()].some((row) => row.key === key)) add(settingOf(key));
    },
  };
}

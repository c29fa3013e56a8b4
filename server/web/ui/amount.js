// A number with a choice of units, for times and sizes.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { input, select } from "./form.js";

/** @typedef {[name: string, size: number][]} Units */

/** @type {Units} */
export const TIME_UNITS =
  [["ms", 1], ["seconds", 1000], ["minutes", 60_000], ["hours", 3_600_000], ["days", 86_400_000]];
/** @type {Units} */
export const SIZE_UNITS = [["bytes", 1], ["KiB", 2 ** 10], ["MiB", 2 ** 20], ["GiB", 2 ** 30]];

/**
 * The largest unit in which the amount is whole.
 * @param {number} amount
 * @param {Units} units
 */
function unitOf(amount, units) {
  return units.findLast(([, size]) => amount !== 0 && amount % size === 0) ?? units[0];
}

/**
 * @param {number} amount
 * @param {Units} units
 */
export function exactly(amount, units) {
  const [name, size] = unitOf(amount, units);
  return `${count(amount / size)} ${amount === size ? name.replace(/(?<!^m)s$/, "") : name}`;
}

/**
 * @param {string} label
 * @param {Units} units
 * @param {number} [amount] In the smallest unit.
 */
export function amountControl(label, units, amount) {
  const [name, size] = amount === undefined ? units[1] : unitOf(amount, units);
  const control = input(amount === undefined ? "" : amount / size,
    { type: "number", min: 0, step: "any", required: true, "aria-label": label });
  const unit = select(units.map(([each]) => each), name);
  unit.ariaLabel = `Unit of ${label}`;
  return {
    control,
    element: h("span", { class: "amount" }, control, unit),
    read: () => Math.round(control.valueAsNumber * units[unit.selectedIndex][1]),
  };
}

// The form that chooses messages. What it holds is also in the address.

import { currentAddress } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { STATES } from "../ui/activity.js";
import { field, input, select } from "../ui/form.js";

/** @typedef {import("../actions/repairs.js").Filter} Filter */

const OUTCOMES =
  ["acked", "rejected", "expired", "dropped", "delivery_limit", "purged", "removed", "moved"];

/**
 * @param {(filter: Filter) => void} search
 * @param {import("../lib/types.js").Place} [place] Without one, the history is searched too.
 */
export function filterForm(search, place) {
  const onlyDelayed = place?.isExchange;
  /** @param {string} placeholder */
  const hinted = (placeholder) => input("", { placeholder });
  /** @type {[string, string][]} */
  const states = STATES.map(({ state, label }) => [state, label]);
  const controls = {
    state: select([["", place ? "Any but finished" : "Any"], ...states,
      ["finished", "Finished"]]),
    grep: input(),
    header: hinted("name=value"),
    property: hinted("message_id=job-77"),
    field: hinted("order.id=4711"),
    id: input(),
    group: input(),
    since: hinted("2h, or a date"),
    until: hinted("10m, or a date"),
    outcome: select([["", "Any"], ...OUTCOMES]),
  };
  const { query } = currentAddress();
  for (const [name, control] of Object.entries(controls)) control.value = query.get(name) ?? "";

  /** @returns {Filter} */
  function read() {
    if (controls.outcome.value) controls.state.value = "finished";
    const typed = Object.entries(controls).map(([name, { value }]) => [name, value.trim()]);
    return Object.fromEntries(typed.filter(([, value]) => value));
  }

  const rest = h("div", { class: "filters" },
    field("JSON field", controls.field), field("Id", controls.id),
    !onlyDelayed && field("Group", controls.group), field("Since", controls.since),
    field("Until", controls.until), !onlyDelayed && field("Outcome", controls.outcome));
  rest.hidden =
    !["field", "id", "group", "since", "until", "outcome"].some((key) => query.get(key));
  const more = h("button", { type: "button", class: "quiet", "aria-expanded": `${!rest.hidden}` },
    "More filters");
  more.addEventListener("click", () => {
    rest.hidden = !rest.hidden;
    more.ariaExpanded = String(!rest.hidden);
  });
  const element = h("form", { role: "search" }, h("div", { class: "filters" },
    !onlyDelayed && field("State", controls.state), field("Body contains", controls.grep),
    field("Header", controls.header), field("Property", controls.property),
    h("div", { class: "actions" }, h("button", {}, "Search"), more)), rest);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    search(read());
  });
  controls.state.addEventListener("change", () => {
    controls.outcome.value = "";
    search(read());
  });
  controls.outcome.addEventListener("change", () => search(read()));
  return { element, read };
}

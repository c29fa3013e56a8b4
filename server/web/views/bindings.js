// The bindings that start or end at a queue or an exchange.

import { bind, unbind } from "../actions/bindings.js";
import { pathOf } from "../lib/api.js";
import { plain } from "../lib/format.js";
import { action } from "../ui/dialog.js";
import { listingCard } from "../ui/listing.js";
import { actionColumn } from "../ui/table.js";
import { badge, code, inline, placeLink } from "../ui/widgets.js";

/** @typedef {import("../lib/types.js").Binding} Binding */

/**
 * A key or, for a headers exchange, what the headers must be.
 * @param {{routing_key: string, arguments?: import("../lib/types.js").Table}} binding
 */
export function conditionOf({ routing_key: key, arguments: headers = {} }) {
  const pairs = Object.entries(headers).map(([name, value]) => `${name}=${plain(value)}`);
  return [key, ...pairs].filter(Boolean).join(" ");
}

/**
 * @param {import("../lib/types.js").Place} place
 * @param {"source" | "destination"} end Which end of each binding the place is.
 */
export function bindingsCard(place, end) {
  let mayBind = false;
  /** @param {Binding} binding */
  function otherEnd({ vhost, source, destination, destination_type: type }) {
    if (end === "destination") return placeLink({ vhost, name: source, isExchange: true });
    const isExchange = type === "exchange";
    return inline(placeLink({ vhost, name: destination, isExchange }), isExchange && badge(type));
  }
  /** @param {Binding} binding */
  const buttonsOf = (binding) => [binding.source !== "" && action("Unbind", () => unbind(binding),
    "small", `${binding.destination} from ${binding.source}`)];

  const list = listingCard(end === "source" ? "Bindings from here" : "Bindings to here", {
    noun: "binding",
    path: place.isExchange ? pathOf(place, "bindings", end) : pathOf(place, "bindings"),
    columns: [
      { heading: end === "source" ? "To" : "From exchange", cell: otherEnd },
      { heading: "Key", cell: (binding) => code(conditionOf(binding)) },
      actionColumn(buttonsOf, () => mayBind),
    ],
    key: (row) => [row.source, row.destination_type, row.destination, row.properties_key],
    buttons: () => [mayBind && action("Add binding", () => bind(place, end), "small")],
  });

  /** @param {import("../lib/types.js").Access} may */
  function refresh(may) {
    mayBind = place.name !== "" && (end === "source" ? may.read : may.write);
    return list.refresh();
  }
  return { element: list.element, refresh };
}

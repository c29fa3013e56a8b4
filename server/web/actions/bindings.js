// Binding and unbinding.

import { request } from "../lib/api.js";
import { visible } from "../lib/format.js";
import { fullName } from "../lib/identity.js";
import { ask, confirm, notify } from "../ui/dialog.js";
import { field, input, parsePairs, select, sideBySide, suggestions, textarea } from "../ui/form.js";

/** @typedef {import("../lib/types.js").Binding} Binding */
/** @typedef {import("../lib/types.js").Place} Place */

/** @param {Pick<Binding, "vhost" | "source" | "destination"> & {destination_type: string}} ends */
function pathBetween({ vhost, source, destination, destination_type: type }) {
  return ["bindings", vhost, "e", source, type === "queue" ? "q" : "e", destination];
}

/**
 * @param {Place} place
 * @param {"source" | "destination"} end Which end of the binding the place is.
 */
export function bind(place, end) {
  const { vhost, name } = place;
  const other = input("", { required: true });
  const kind = select(["queue", "exchange"], end === "source" ? "queue" : "exchange");
  const key = input();
  const headers = textarea(2, "x-match=all");
  return ask({
    title: `Add a binding ${end === "source" ? "from" : "to"} ${fullName(place)}`,
    content: [
      end === "source" ? sideBySide(field("Destination", other), field("Which is a", kind))
        : field("From exchange", other),
      suggestions(other, () => [`${kind.value}s`, vhost]),
      field("Routing key", key, "For a topic exchange, * is one word and # is any number of them."),
      field("Arguments", headers, "For a headers exchange. One NAME=VALUE a line.")],
    verb: "Bind",
    async submit() {
      const ends = end === "source"
        ? { source: name, destination: other.value, destination_type: kind.value }
        : { source: other.value, destination: name,
          destination_type: place.isExchange ? "exchange" : "queue" };
      await request("POST", pathBetween({ vhost, ...ends }),
        { body: { routing_key: key.value, arguments: parsePairs(headers.value) } });
      notify(`Bound ${visible(ends.destination)} to ${visible(ends.source)}.`);
    },
  });
}

/** @param {Binding} binding */
export function unbind(binding) {
  const { vhost, source, destination, routing_key: key } = binding;
  return confirm("Remove",
    `the binding from ${visible(source)} to ${fullName({ vhost, name: destination })}`,
    `Messages with the key "${visible(key)}" no longer go that way.`,
    () => request("DELETE", [...pathBetween(binding), binding.properties_key]));
}

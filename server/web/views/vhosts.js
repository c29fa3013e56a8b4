// The list of vhosts, and one vhost.

import { deleteVhost, editVhost } from "../actions/access.js";
import { poll, request } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { visible } from "../lib/format.js";
import { activityCharts, depthTiles, rateColumn, samplesQuery, STATES } from "../ui/activity.js";
import { detailView } from "../ui/detail.js";
import { action } from "../ui/dialog.js";
import { listingView } from "../ui/listing.js";
import { badge, figure, inline, link, soft, tile } from "../ui/widgets.js";
import { permissionCards } from "./permissions.js";
import { tagBadges } from "./users.js";

/** @typedef {import("../lib/types.js").Vhost} Vhost */
/** @typedef {import("../ui/table.js").Column<Vhost>} Column */

/** @type {Column[]} */
const columns = [
  { heading: "Vhost", sort: "name",
    cell: (vhost) => inline(link(vhost.name, ["vhosts", vhost.name]), ...tagBadges(vhost)) },
  { heading: "Description", minor: true, cell: (vhost) => visible(vhost.description) },
  ...STATES.map(({ state, label, key }) => /** @type {Column} */ ({
    heading: label, number: true, minor: state !== "ready", sort: key,
    cell: (vhost) => figure(vhost[key]),
  })),
  rateColumn("In", "publish"),
  rateColumn("Out", "deliver_get"),
];

export function vhostsView() {
  return listingView("Vhosts", {
    noun: "vhost", path: ["vhosts"], columns, key: ({ name }) => name,
    buttons: () => [action("Add vhost", () => editVhost(), "solid")],
  });
}

/** @param {string} name */
export function vhostView(name) {
  const tiles = h("dl", { class: "tiles" });
  const charts = activityCharts();
  const permissions = permissionCards("vhost", name);
  async function load() {
    /** @type {[Vhost, unknown]} */
    const [vhost] =
      await Promise.all([poll(["vhosts", name], samplesQuery()), permissions.refresh()]);
    update(tiles, ...depthTiles(vhost), tile("Default queue type", vhost.default_queue_type));
    charts.show(vhost, vhost.message_stats);
    const guarded = vhost.protected_from_deletion;
    const toggle = () =>
      request(guarded ? "DELETE" : "POST", ["vhosts", name, "deletion", "protection"]);
    return {
      badges: [...tagBadges(vhost), guarded && badge("protected", "green"),
        soft(visible(vhost.description))],
      buttons: [link("Its queues", ["queues"], { vhost: name }),
        action("Edit vhost", () => editVhost(vhost)),
        action(guarded ? "Allow deletion" : "Protect", toggle),
        !guarded && action("Delete vhost", () => deleteVhost(name), "danger")],
    };
  }
  const sections = [tiles, charts.element, ...permissions.elements];
  return detailView({ noun: "vhost", name, sections, load });
}

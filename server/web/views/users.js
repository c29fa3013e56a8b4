// The list of users, and one user.

import { deleteUser, editUser } from "../actions/access.js";
import { poll } from "../lib/api.js";
import { visible } from "../lib/format.js";
import { detailView } from "../ui/detail.js";
import { action } from "../ui/dialog.js";
import { listingView } from "../ui/listing.js";
import { badge, inline, link, soft } from "../ui/widgets.js";
import { permissionCards } from "./permissions.js";

/** @typedef {import("../lib/types.js").User} User */

/** @param {{tags: string[]}} tagged */
export function tagBadges({ tags }) {
  return tags.map((tag) => badge(visible(tag), "blue"));
}

/** @type {import("../ui/table.js").Column<User>[]} */
const columns = [
  { heading: "User", sort: "name", cell: ({ name }) => link(name, ["users", name]) },
  { heading: "Tags",
    cell: (user) => user.tags.length > 0 ? inline(...tagBadges(user)) : soft("none") },
  { heading: "Password", minor: true, cell: (user) => user.password_hash ? "set" : soft("none") },
];

export function usersView() {
  return listingView("Users", {
    noun: "user", path: ["users"], columns, key: ({ name }) => name,
    buttons: () => [action("Add user", () => editUser(), "solid")],
  });
}

/** @param {string} name */
export function userView(name) {
  const permissions = permissionCards("user", name);
  async function load() {
    const [user] = await Promise.all([poll(["users", name]), permissions.refresh()]);
    return {
      badges: [...tagBadges(user), !user.password_hash && badge("no password")],
      buttons: [link("Its connections", ["connections"], { name }),
        action("Edit user", () => editUser(user)),
        action("Delete user", () => deleteUser(name), "danger")],
    };
  }
  return detailView({ noun: "user", name, sections: permissions.elements, load });
}

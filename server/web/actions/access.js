// Users, vhosts and permissions.

import { goTo } from "../lib/address.js";
import { create, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, visible } from "../lib/format.js";
import { userName, vhostNames } from "../lib/identity.js";
import { ask, confirm, notify } from "../ui/dialog.js";
import { choice, field, input, select, sideBySide, suggestions } from "../ui/form.js";

/** @typedef {import("../lib/types.js").Permission} Permission */
/** @typedef {import("../lib/types.js").TopicPermission} TopicPermission */
/** @typedef {import("../lib/types.js").User} User */
/** @typedef {import("../lib/types.js").Vhost} Vhost */

const TAGS = {
  management: "Uses this page and the API in its vhosts.",
  policymaker: "The same, and sets policies there.",
  monitoring: "Sees every vhost, client and node.",
  administrator: "Does everything, and manages users.",
  impersonator: "Publishes in any user's name.",
};

/** @param {User} [old] */
export function editUser(old) {
  const name = input("", { required: true });
  const [password, again] =
    [0, 1].map(() => input("", { type: "password", autocomplete: "new-password" }));
  const none = choice("No password", { checked: old?.password_hash === "",
    help: "It logs in only by a client certificate." });
  const tags = [...new Set([...Object.keys(TAGS), ...old?.tags ?? []])].map((tag) => ({ tag,
    ...choice(visible(tag), { checked: old?.tags.includes(tag), help: Reflect.get(TAGS, tag) }) }));

  function passwordFields() {
    if (password.value !== again.value) throw new Error("The two passwords differ.");
    if (password.value && none.control.checked) throw new Error("Give a password, or none.");
    if (password.value || none.control.checked) return { password: password.value };
    if (!old?.password_hash) throw new Error("Give a password, or choose to have none.");
    return {};
  }
  return ask({
    title: old ? `Edit the user ${visible(old.name)}` : "Add a user",
    content: [!old && field("Name", name),
      sideBySide(field("Password", password, old && "Empty keeps the present one."),
        field("The same again", again)),
      none.element,
      h("fieldset", {}, h("legend", {}, "Tags"),
        sideBySide(...tags.map(({ element }) => element)))],
    verb: old ? "Save" : "Add user",
    async submit() {
      const path = ["users", old?.name ?? name.value.trim()];
      const chosen = tags.filter(({ control }) => control.checked).map(({ tag }) => tag);
      const body = { tags: chosen, ...passwordFields() };
      if (old) await request("PUT", path, { body });
      else await create(path, body, "A user of that name");
      notify(`Saved the user ${visible(path[1])}.`);
      goTo(...path);
    },
  });
}

/** @param {string} name */
export function deleteUser(name) {
  const own = name === userName() ? " You are logged in as this user." : "";
  return confirm("Delete", `the user ${visible(name)}`,
    `Its permissions go too, and its connections are closed.${own}`,
    () => request("DELETE", ["users", name]).then(() => goTo("users")));
}

/** @param {Vhost} [old] */
export function editVhost(old) {
  const name = input("", { required: true });
  const description = input(old?.description);
  const tags = input(old?.tags.join(", "));
  const type = select(["classic", "quorum"], old?.default_queue_type);
  return ask({
    title: old ? `Edit the vhost ${visible(old.name)}` : "Add a vhost",
    content: [!old && field("Name", name), field("Description", description),
      sideBySide(field("Tags", tags, "Separated by commas."), field("Default queue type", type))],
    verb: old ? "Save" : "Add vhost",
    async submit() {
      const path = ["vhosts", old?.name ?? name.value.trim()];
      const body =
        { description: description.value, tags: tags.value, default_queue_type: type.value };
      if (old) await request("PUT", path, { body });
      else await create(path, body, "A vhost of that name");
      notify(`Saved the vhost ${visible(path[1])}.`);
      goTo(...path);
    },
  });
}

/** @param {string} name */
export async function deleteVhost(name) {
  /** @type {Vhost} */
  const now = await request("GET", ["vhosts", name]);
  const held =
    now.messages_ready + now.messages_unacknowledged + now.messages_delayed + now.messages_parked;
  return confirm("Delete", `the vhost ${visible(name)}`,
    `Its queues, with ${counted(held, "message")}, and its exchanges, policies and permissions ` +
    "are gone for good. Its connections are closed.",
    () => request("DELETE", ["vhosts", name]).then(() => goTo("vhosts")));
}

/**
 * Asks for whichever of the two is not known yet.
 * @param {{user?: string, vhost?: string}} known
 */
export function ownerFields({ user, vhost }) {
  const users = input(user, { required: true });
  const vhosts = select(vhost === undefined ? vhostNames() : [vhost]);
  return {
    users, vhosts,
    title: [user && `of ${visible(user)}`, vhost && `in vhost ${visible(vhost)}`]
      .filter(Boolean).join(" "),
    elements: [!user && field("User", users), !user && suggestions(users, () => ["users"]),
      !vhost && field("Vhost", vhosts)],
  };
}

/** @param {Partial<Permission>} known */
export function setPermission(known) {
  const { users, vhosts, title, elements } = ownerFields(known);
  const [configure, write, read] =
    [known.configure, known.write, known.read].map((pattern) => input(pattern ?? ".*"));
  return ask({
    title: `Set the permission ${title}`,
    content: [...elements,
      h("p", { class: "soft" }, "Each is a regular expression for names. Empty allows nothing."),
      field("Configure", configure, "Declare and delete queues and exchanges."),
      field("Write", write, "Publish to exchanges, and bind queues."),
      field("Read", read, "Consume from and purge queues, and bind from exchanges.")],
    verb: "Save",
    async submit() {
      await request("PUT", ["permissions", vhosts.value, users.value],
        { body: { configure: configure.value, write: write.value, read: read.value } });
      notify(`Saved the permission of ${visible(users.value)} in vhost ${visible(vhosts.value)}.`);
    },
  });
}

/** @param {Permission} permission */
export function removePermission({ user, vhost }) {
  return confirm("Remove", `the permission of ${visible(user)} in vhost ${visible(vhost)}`,
    "The user can no longer use that vhost.",
    () => request("DELETE", ["permissions", vhost, user]));
}

/** @param {Partial<TopicPermission>} known */
export function setTopicPermission(known) {
  const { users, vhosts, title, elements } = ownerFields(known);
  const exchange =
    input(known.exchange ?? "amq.topic", { required: true, readonly: Boolean(known.exchange) });
  const [write, read] = [known.write, known.read].map((pattern) => input(pattern ?? ".*"));
  return ask({
    title: `Set a topic permission ${title}`,
    content: [...elements, field("Exchange", exchange),
      suggestions(exchange, () => ["exchanges", vhosts.value]),
      field("Write", write, "A regular expression for the keys that it may publish with."),
      field("Read", read, "The same for the keys that it may bind with.")],
    verb: "Save",
    async submit() {
      await request("PUT", ["topic-permissions", vhosts.value, users.value],
        { body: { exchange: exchange.value, write: write.value, read: read.value } });
      notify(`Saved the topic permission of ${visible(users.value)}.`);
    },
  });
}

/** @param {TopicPermission} permission */
export function removeTopicPermission({ user, vhost, exchange }) {
  return confirm("Remove",
    `the topic permission of ${visible(user)} for ${visible(exchange)} in vhost ${visible(vhost)}`,
    "The user may then use any key there.",
    () => request("DELETE", ["topic-permissions", vhost, user, exchange]));
}

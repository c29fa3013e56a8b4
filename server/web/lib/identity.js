// Who is logged in and what they may do, so that the page offers nothing that would be refused.

import { request } from "./api.js";
import { visible } from "./format.js";

/** @typedef {import("./types.js").Access} Access */
/** @typedef {"monitoring" | "policymaker" | "administrator"} Tag */

/**
 * `member` is whether the user has a permission there at all. The others are whether that allows
 * any name.
 * @typedef {Access & {name: string, member: boolean}} VhostAccess
 */

/** @type {{name: string, tags: string[], vhosts: VhostAccess[]}} */
let identity = { name: "", tags: [], vhosts: [] };

/** @param {AbortSignal} signal */
export async function loadIdentity(signal) {
  const [user, vhosts] = await Promise.all([
    request("GET", ["whoami"], { signal }), request("GET", ["whoami", "vhosts"], { signal })]);
  identity = { ...user, vhosts };
}

export function userName() {
  return identity.name;
}

/** @param {Tag} tag */
export function hasTag(tag) {
  return identity.tags.includes(tag) || identity.tags.includes("administrator");
}

/** @param {keyof Access | "member"} [need] Without it, all that the user can see. */
export function vhostNames(need) {
  return identity.vhosts.filter((vhost) => !need || vhost[need]).map(({ name }) => name);
}

/**
 * A vhost goes without saying only if it is "/" and there is no other.
 * @param {string} vhost
 */
export function isWorthNaming(vhost) {
  return vhost !== "/" || identity.vhosts.length > 1;
}

/**
 * Such as "orders in vhost prod".
 * @param {{name: string, vhost: string}} place
 */
export function fullName({ name, vhost }) {
  const where = isWorthNaming(vhost) ? ` in vhost ${visible(vhost)}` : "";
  return `${visible(name) || "(default)"}${where}`;
}

// The broker words many errors as RabbitMQ does, for programs' sake. People get plain sentences.

import { visible } from "./format.js";

export class ApiError extends Error {
  /**
   * @param {number} status 0 if no answer came.
   * @param {string} reason
   * @param {string} kind The reply's `error`.
   */
  constructor(status, reason, kind = "") {
    super(reason);
    this.status = status;
    this.kind = kind;
  }
}

/** @type {[RegExp, string][]} */
const REWORDINGS = [
  [/^[A-Z_]+ - /, ""],
  [/^Login failed$/, "the user or the password is wrong"],
  [/^Not management user$/, "this user may not use the page: it needs the tag \"management\""],
  [/^Not monitor user$/, "only a user with the tag \"monitoring\" may see this"],
  [/^Not (policymaker|administrator) user$/, "only a user with the tag \"$1\" may do this"],
  [/^User not authorised to access virtual host$/, "you have no permission in this vhost"],
  [/^User not authorised to access object$/, "this belongs to another user"],
  [/^Not Found$/, "it does not exist any more"],
  [/^(\w+ )?access to (.*) refused for user .*$/s, "you have no $1permission for $2"],
  [/^invalid message: \{unacceptable_type_in_header,"(.*)",\w+\}$/s,
    "the header $1 must be a list of routing keys, such as [\"a\", \"b\"]"],
  [/^invalid expiration '(.*?)': .*$/s,
    "the expiration must be a whole number of milliseconds, and \"$1\" is not"],
  [/^inequivalent arg '(.*?)' for (.*?): received (.*) but current is (.*)$/s,
    "the $2 exists already, and its $1 is $4"],
  [/^invalid arg '(.*?)' for .*?': (.*)$/s, "$1 is not valid: $2"],
  [/\{value_negative,(-?\d+)\}/g, "$1 is below zero"],
  [/\{value_zero,0\}/g, "it must be more than zero"],
  [/\{(?:value_too_large|max_value_exceeded),(\d+)\}/g, "$1 is too large"],
  [/\{unacceptable_type,\w+\}/g, "its value is of the wrong type"],
  [/: routing_key_but_no_dlx_defined$/, ": it needs a dead-letter exchange too"],
  [/: invalid_\w+$/, ": that is not one of its choices"],
];

/** @param {string} text The broker's, which mostly begins in lower case and has no full stop. */
export function sentence(text) {
  const start = /^x-/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1);
  return start.split("\n").map(visible).join("\n") + (/[.?]$/.test(text) ? "" : ".");
}

/** @param {unknown} error */
export function explain(error) {
  const text = error instanceof Error ? error.message : String(error);
  return sentence(REWORDINGS.reduce((result, [from, to]) => result.replace(from, to), text));
}

/** @param {unknown} error */
export function isMissing(error) {
  return error instanceof ApiError && error.status === 404;
}

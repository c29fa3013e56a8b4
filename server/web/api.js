// The broker's HTTP API. The login is a token in this tab's storage and not a cookie, so another
// site has nothing that the browser would send for it.

import { parseExactly } from "./json.js";

/**
 * @typedef {Record<string, {rate: number} | undefined>} Rates
 *
 * @typedef {object} Depths
 * @property {number} messages_ready
 * @property {number} messages_unacknowledged
 * @property {number} messages_delayed
 * @property {number} messages_parked
 *
 * @typedef {object} Status
 * @property {number} now
 * @property {number} uptime_ms
 * @property {string} data_dir
 * @property {string[]} alarms
 * @property {number} memory_used
 * @property {number} memory_limit
 * @property {number} disk_file_bytes
 * @property {number} disk_live_bytes
 * @property {number} disk_free_bytes
 * @property {number} commits
 * @property {number} commit_mean_us
 * @property {number} damaged_messages
 *
 * @typedef {object} Overview
 * @property {string} product_version
 * @property {Depths} queue_totals
 * @property {Record<string, number>} object_totals
 * @property {Rates} [message_stats]
 * @property {Status} [status] Only for the monitoring tag.
 *
 * @typedef {{vhost: string, name: string}} QueueName
 *
 * @typedef {object} QueueDetails
 * @property {boolean} durable
 * @property {boolean} exclusive
 * @property {boolean} auto_delete
 * @property {boolean} paused
 * @property {string} type
 * @property {number} consumers
 * @property {number} message_bytes
 * @property {number | null} oldest_age_ms
 * @property {string | null} [policy]
 * @property {Consumer[]} [consumer_details]
 * @property {Record<string, unknown>} arguments
 * @property {Record<string, unknown>} [effective_policy_definition]
 * @property {Rates} [message_stats]
 *
 * @typedef {QueueName & Depths & QueueDetails} Queue
 *
 * @typedef {object} Message
 * @property {string} id
 * @property {"ready" | "unacked" | "delayed" | "parked"} state
 * @property {string | null} reason
 * @property {number} enqueued_at
 * @property {number | null} due_at
 * @property {boolean} redelivered
 * @property {number} delivery_count
 * @property {{consumer_tag: string, peer: string, user: string, since: number} | null} holder
 * @property {string} exchange
 * @property {string} routing_key
 * @property {{headers?: Record<string, unknown>}} properties
 * @property {string} payload
 * @property {"string" | "base64"} payload_encoding
 * @property {number} payload_bytes
 * @property {boolean} truncated
 *
 * @typedef {object} Connection
 * @property {string} name
 * @property {string} user
 * @property {string} vhost
 * @property {string} state
 * @property {number} channels
 * @property {boolean} ssl
 * @property {number} connected_at
 * @property {Record<string, unknown>} [client_properties]
 *
 * @typedef {object} Consumer
 * @property {string} consumer_tag
 * @property {QueueName} queue
 * @property {{connection_name: string, user: string}} channel_details
 * @property {boolean} ack_required
 * @property {boolean} active
 * @property {number} prefetch_count
 * @property {number} messages_unacknowledged
 */

/**
 * @template Item
 * @typedef {{items: Item[], page_count: number, filtered_count: number}} Page
 */

/** @typedef {Record<string, string | number | boolean>} Query */

const SESSION_KEY = "wqd-session";

export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} reason
   */
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

/** @returns {{token: string, name: string} | null} */
export function session() {
  return JSON.parse(sessionStorage.getItem(SESSION_KEY) ?? "null");
}

/** Sends "wqd-session" to the window. */
function forgetSession() {
  sessionStorage.removeItem(SESSION_KEY);
  dispatchEvent(new Event(SESSION_KEY));
}

/** The tab forgets the token at once, whether or not the broker answers. */
export async function logOut() {
  const ending = send("POST", ["logout"]);
  forgetSession();
  await ending.catch((error) => {
    if (error.status === 401) return;
    throw new Error("This tab is logged out, but the broker could not be told to end the login.");
  });
}

/**
 * @param {string} username
 * @param {string} password
 */
export async function logIn(username, password) {
  const granted = await request("POST", ["login"], {}, { username, password });
  sessionStorage.setItem(SESSION_KEY, JSON.stringify(granted));
  dispatchEvent(new Event(SESSION_KEY));
}

/**
 * @param {string} method
 * @param {string[]} path What follows /api/, not yet encoded.
 * @param {Query} query
 * @param {unknown} [body]
 */
export async function send(method, path, query = {}, body = undefined) {
  // A browser would resolve such a name away, and the request would reach something else.
  if (path.some((name) => name === "." || name === "..")) {
    throw new Error("A browser cannot ask for a name that is only dots; use wqctl.");
  }
  const parameters = Object.entries(query).map(([name, value]) =>
    `${name}=${encodeURIComponent(value)}`);
  const headers = new Headers({ "Content-Type": "application/json", "X-Requested-With": "wqd" });
  const token = session()?.token;
  if (token) headers.set("Authorization", `Bearer ${token}`);

  const reply = await fetch(
    `api/${path.map(encodeURIComponent).join("/")}?${parameters.join("&")}`,
    { method, headers, body: JSON.stringify(body), credentials: "omit", cache: "no-store" },
  ).catch(() => {
    const doubt = method === "GET" ? "" : " The change may or may not have been made.";
    throw new ApiError(0, `The broker does not answer.${doubt}`);
  });
  if (reply.ok) return reply;
  const { error, reason } = await reply.json().catch(() => ({}));
  if (error === "not_authorized" && token && token === session()?.token) forgetSession();
  throw new ApiError(reply.status, reason ?? `${reply.status} ${reply.statusText}`);
}

/**
 * The same, for a reply that is JSON or empty.
 * @param {Parameters<typeof send>} parts
 * @returns {Promise<any>}
 */
export async function request(...parts) {
  return parseExactly((await (await send(...parts)).text()) || "null");
}

/**
 * @param {QueueName} queue
 * @param {string[]} rest
 */
export function queuePath({ vhost, name }, ...rest) {
  return ["queues", vhost, name, ...rest];
}

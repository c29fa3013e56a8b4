// The broker's HTTP API. The login is a token in this tab's storage and not a cookie, so another
// site has nothing that the browser would send for it. A token ends with the broker that gave it,
// and is then replaced by way of the renewal key that came with it.

import { ApiError, isMissing } from "./errors.js";
import { parseExactly } from "./json.js";

/** @typedef {Record<string, string | string[] | number | boolean | undefined>} Query */
/** @typedef {{name: string, token: string, renewal?: string}} Session */
/** @typedef {{query?: Query, body?: unknown, signal?: AbortSignal, headers?: object}} Options */

const SESSION_KEY = "wqd-session";

/** @type {Promise<void> | undefined} */
let renewing;
let polls = new AbortController();

/** @returns {Session | null} */
export function session() {
  return JSON.parse(sessionStorage.getItem(SESSION_KEY) ?? "null");
}

/**
 * Sends "wqd-session" to the window.
 * @param {Session | null} next
 * @param {string} reason Why the login has ended, unless the user ended it.
 */
function changeSession(next, reason = "") {
  sessionStorage.setItem(SESSION_KEY, JSON.stringify(next));
  dispatchEvent(new CustomEvent(SESSION_KEY, { detail: reason }));
}

/**
 * @param {string} method
 * @param {string[]} path What follows /api/, not yet encoded.
 * @param {Options} options
 * @param {string} [token]
 */
async function sendOnce(method, path, { query = {}, body, signal, headers }, token) {
  // A browser would resolve such a name away, and the request would reach something else.
  if (path.some((name) => name === "." || name === "..")) {
    throw new Error("A browser cannot ask for a name that is only dots; use wqctl.");
  }
  const parameters = Object.entries(query).flatMap(([name, value]) =>
    [value ?? []].flat().map((each) => `${name}=${encodeURIComponent(each)}`));
  const address = `api/${path.map(encodeURIComponent).join("/")}?${parameters.join("&")}`;
  const reply = await fetch(address, {
    method, signal, credentials: "omit", cache: "no-store",
    body: body instanceof Blob ? body : JSON.stringify(body),
    headers: {
      "Content-Type": "application/json", "X-Requested-With": "wqd", ...headers,
      ...(token && { Authorization: `Bearer ${token}` }),
    },
  }).catch(() => {
    const doubt = method !== "GET" && token ? " The change may or may not have been made." : "";
    throw new ApiError(0, `The broker does not answer.${doubt}`);
  });
  if (reply.ok) return reply;
  const { error, reason } = await reply.json().catch(() => ({}));
  throw new ApiError(reply.status, reason ?? `${reply.status} ${reply.statusText}`, error);
}

/** @param {unknown} error */
function isLoginRefused(error) {
  return error instanceof ApiError && error.kind === "not_authorized";
}

/** @param {Session} old */
async function renew(old) {
  const isCurrent = () => session()?.token === old.token;
  try {
    const body = { username: old.name, renewal: old.renewal ?? "" };
    const reply = await sendOnce("POST", ["login"], { body, signal: AbortSignal.timeout(10_000) });
    const { token } = await reply.json();
    if (isCurrent()) sessionStorage.setItem(SESSION_KEY, JSON.stringify({ ...old, token }));
  } catch (error) {
    if (error instanceof ApiError && error.status === 401 && isCurrent()) {
      changeSession(null, "Your login has ended. The user or its password may have been changed.");
    }
    throw error;
  }
}

/**
 * @param {string} method
 * @param {string[]} path
 * @param {Options} options
 */
export async function send(method, path, options = {}) {
  const used = session();
  try {
    return await sendOnce(method, path, options, used?.token);
  } catch (error) {
    if (!used || !isLoginRefused(error) || session()?.name !== used.name) throw error;
    if (session()?.token === used.token) {
      await (renewing ??= renew(used).finally(() => (renewing = undefined)));
    }
    return sendOnce(method, path, options, session()?.token);
  }
}

/**
 * The same, for a reply that is JSON or empty.
 * @param {Parameters<typeof send>} parts
 * @returns {Promise<any>}
 */
export async function request(...parts) {
  const text = await (await send(...parts)).text().catch(() => {
    throw new ApiError(0, "The broker stopped answering.");
  });
  return parseExactly(text || "null");
}

/**
 * A GET for a view's refresh. It fails if a newer refresh begins, so no old reply is shown last.
 * @param {string[]} path
 * @param {Query} query
 */
export function poll(path, query = {}) {
  return request("GET", path, { query, signal: polls.signal });
}

export function abandonPolls() {
  polls.abort();
  polls = new AbortController();
}

/**
 * A PUT that must not replace what is there.
 * @param {string[]} path
 * @param {unknown} body
 * @param {string} what Such as "A user of that name".
 */
export async function create(path, body, what) {
  const exists = await send("GET", path).then(() => true, (error) => {
    if (!isMissing(error)) throw error;
    return false;
  });
  if (exists) throw new Error(`${what} exists already.`);
  await send("PUT", path, { body });
}

/**
 * @param {string} username
 * @param {string} password
 */
export async function logIn(username, password) {
  const body = { username, password, remember: true };
  changeSession(await (await sendOnce("POST", ["login"], { body })).json());
}

/** The tab forgets the login at once, whether or not the broker answers. */
export async function logOut() {
  const ended = session();
  changeSession(null);
  if (!ended) return;
  const headers = ended.renewal ? { "X-Renewal": ended.renewal } : {};
  try {
    await sendOnce("POST", ["logout"], { headers }, ended.token).catch(async (error) => {
      if (!isLoginRefused(error)) throw error;
      const body = { username: ended.name, renewal: ended.renewal ?? "" };
      const { token } = await (await sendOnce("POST", ["login"], { body })).json();
      await sendOnce("POST", ["logout"], { headers }, token);
    });
  } catch (error) {
    if (isLoginRefused(error)) return;
    throw new Error("This tab is logged out, but the broker could not be told to end the login.");
  }
}

/**
 * @param {import("./types.js").Place} place
 * @param {string[]} rest
 */
export function pathOf({ vhost, name, isExchange }, ...rest) {
  return [isExchange ? "exchanges" : "queues", vhost, name || "amq.default", ...rest];
}

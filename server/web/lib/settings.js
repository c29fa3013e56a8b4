// The settings of queues and exchanges, by their policy keys. A queue's argument has "x-" before
// its key.

/**
 * @typedef {object} Setting
 * @property {string} key
 * @property {string} label
 * @property {"time" | "size" | "count" | "factor" | "text" | "flag" | string[]} kind A list is a
 *   choice.
 * @property {string} help
 * @property {string} topic
 * @property {Use[]} uses
 *
 * @typedef {"queue" | "exchange" | "policy" | "operator"} Use
 * @typedef {[string, string, Setting["kind"], string, Use[]?]} Row
 */

/** @type {Use[]} */
const USUAL = ["queue", "policy"];
/** @type {Use[]} */
const LIMITING = [...USUAL, "operator"];

/** @type {Record<string, Row[]>} */
const TOPICS = {
  "Retries": [
    ["delayed-retry-min", "Retry after", "time",
      "How long a returned message waits before its first retry."],
    ["delayed-retry-max", "Longest retry wait", "time", "The wait grows no further than this."],
    ["delayed-retry-multiplier", "Retry multiplier", "factor",
      "Each wait is this many times the last: 2 doubles it."],
    ["delayed-retry-type", "Returns that wait", ["all", "failed", "returned", "disabled"],
      "Which returns wait before they are delivered again."],
    ["delivery-limit", "Delivery limit", "count",
      "A message that is returned more often than this is dead-lettered or parked. -1 is no limit.",
      LIMITING],
    ["poison-detection", "Poison detection", ["isolate", "count"],
      "With isolate, a message's last delivery goes to a worker that holds nothing else."],
    ["consumer-timeout", "Consumer timeout", "time",
      "How long a worker may hold a message without settling it."],
  ],
  "Dead letters": [
    ["dead-letter-exchange", "Dead-letter exchange", "text",
      "Takes rejected, expired and dropped messages. Empty is the default exchange."],
    ["dead-letter-routing-key", "Dead-letter routing key", "text",
      "Replaces a dead letter's key. With the default exchange, it names a queue."],
    ["dead-letter-strategy", "Dead-letter strategy", ["at-least-once", "at-most-once"],
      "With at-least-once, a dead letter that no queue takes is parked."],
  ],
  "Limits": [
    ["max-length", "Most messages", "count", "How many ready messages it holds.", LIMITING],
    ["max-length-bytes", "Most bytes", "size", "How large its ready bodies may be in all.",
      LIMITING],
    ["overflow", "When full", ["reject-publish", "drop-head", "reject-publish-dlx"],
      "Whether a full queue refuses new messages or drops its oldest.", LIMITING],
    ["message-ttl", "Message lifetime", "time", "A message expires after waiting so long.",
      LIMITING],
    ["expires", "Queue lifetime", "time", "The queue is deleted once unused for so long.",
      LIMITING],
  ],
  "Groups and rates": [
    ["group-header", "Group header", "text",
      "Messages with the same value of this header form a group, and groups take turns."],
    ["group-concurrency", "Group concurrency", "count",
      "How many of a group's messages may be unacked. 1 keeps each group in order."],
    ["rate-limit", "Rate limit", "count", "Deliveries in each period, over all consumers."],
    ["group-rate-limit", "Group rate limit", "count", "Deliveries in each period, for each group."],
    ["rate-period", "Rate period", "time", "The period of both rate limits; a second unless set."],
  ],
  "History and duplicates": [
    ["history-ttl", "Keep history for", "time",
      "Finished messages can be found and replayed for so long."],
    ["history-max-bytes", "Most history", "size", "The oldest history goes beyond this size."],
    ["message-deduplication", "Deduplicate", "flag",
      "Drops a message whose x-deduplication-header is that of one in the queue."],
    ["deduplication-window", "Deduplication window", "time",
      "How long a key is remembered, even after its message has gone."],
  ],
  "Order": [
    ["max-priority", "Highest priority", "count", "Priorities run from 0 to this.", ["queue"]],
    ["single-active-consumer", "Single active consumer", "flag",
      "One consumer gets all messages, and the others stand by.", ["queue"]],
  ],
  "Exchanges": [
    ["alternate-exchange", "Alternate exchange", "text", "Takes what matches no binding.",
      ["exchange", "policy"]],
    ["x-cache-size", "Keys remembered", "count",
      "How many keys an x-message-deduplication exchange remembers.", ["exchange"]],
    ["x-delayed-type", "Routes as", ["direct", "topic", "fanout", "headers", "x-consistent-hash"],
      "How an x-delayed-message exchange routes a message once it is due.", ["exchange"]],
    ["hash-header", "Hashed header", "text",
      "An x-consistent-hash exchange hashes this header and not the key.", ["exchange"]],
    ["hash-property", "Hashed property", ["message_id", "correlation_id", "timestamp"],
      "An x-consistent-hash exchange hashes this property and not the key.", ["exchange"]],
  ],
};

/**
 * @param {Use} use
 * @returns {Setting[]} With the keys that they have in that use.
 */
export function settingsFor(use) {
  return Object.entries(TOPICS).flatMap(([topic, rows]) =>
    rows.map(([key, label, kind, help, uses = USUAL]) =>
      ({ key: use === "queue" ? `x-${key}` : key, label, kind, help, topic, uses })))
    .filter(({ uses }) => uses.includes(use));
}

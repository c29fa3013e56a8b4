/* What an x-message-deduplication exchange remembers. A cache is a queue that nobody sees.
 *
 * A key with a TTL is a deduplication window of that queue. A key without one belongs to an empty
 * message in it, so that the queue's length limit forgets the oldest. Either way the key joins the
 * batch of the message that brought it. */
#pragma once

#include "server/broker/queue/enqueue.h"

/* It has the exchange's identity. `ttl_ms` is 0 for none. */
struct queue *key_cache_new(struct queues *queues, const struct queue_identity *identity,
                            struct exchange *exchange, uint64_t size, uint64_t ttl_ms);
bool key_cache_has(struct queue *cache, struct key_hash key);

/* Before the enqueueing: counts the duplicates, and returns whether the targets get the message. */
bool key_caches_admit(const struct targets *targets, struct arrival *arrival,
                      struct enqueue_result *result);
/* After it. A message that no queue took or that one refused may come again, so it leaves no key.
 */
void key_caches_remember(const struct targets *targets, const struct message *message,
                         const struct enqueue_result *result);

/* A queue's messages and consumers. What it is called, bound to and declared with is the
 * topology's. */
#pragma once

#include "protocol/error.h"
#include "server/broker/shared/counters.h"
#include "server/broker/shared/outcome.h"
#include "server/broker/shared/rate.h"
#include "storage/message.h"

struct exchange;
struct queue;
struct queues;
struct vhost;

enum overflow { OVERFLOW_DROP_HEAD, OVERFLOW_REJECT_PUBLISH, OVERFLOW_REJECT_PUBLISH_DLX };

/* Which returns wait out a backoff. */
enum retry_type { RETRY_DISABLED = 0, RETRY_FAILED = 1, RETRY_RETURNED = 2, RETRY_ALL = 3 };

#define QUEUE_UNSET UINT64_MAX

/* A queue's arguments and policy, taken together. */
struct queue_settings {
    /* Each may be QUEUE_UNSET. */
    uint64_t message_ttl_ms, expires_ms, max_length, max_length_bytes, delivery_limit,
        consumer_timeout_ms, retry_max_ms;
    enum overflow overflow;
    uint8_t max_priority; /* fixed when the queue is made */
    bool quorum;          /* stores every message; has two priorities, up to 4 and above */
    bool single_active_consumer;
    bool has_dead_letter_exchange, has_dead_letter_key;
    struct amqp_bytes dead_letter_exchange, dead_letter_key;
    bool parks_dead_letters;    /* that no queue takes */
    enum retry_type retry_type; /* RETRY_DISABLED without a minimum */
    uint64_t retry_min_ms;
    double retry_multiplier; /* 0 for waits that grow by `retry_min_ms` */
    bool deduplicate;
    uint64_t deduplication_window_ms;
    uint64_t history_ttl_ms, history_max_bytes; /* may be QUEUE_UNSET; no bytes, no history */
    struct amqp_bytes group_header;             /* empty for a queue without groups */
    uint64_t group_concurrency;                 /* or QUEUE_UNSET */
    struct rate rate, group_rate;
    bool isolates_poison;
    bool paused;
    struct amqp_bytes paused_groups; /* an array of keys; the queue's own copy leaves it out */
};

/* Lent by the queue's declaration until queue_delete or queue_unload. */
struct queue_identity {
    uint64_t id;
    struct vhost *vhost;
    struct amqp_bytes vhost_name;
    struct amqp_bytes name;
    bool stored;      /* outlives a restart: durable and not exclusive */
    bool auto_delete; /* goes with its last consumer */
};

/* How messages name a queue. The argument is its identity. */
#define QUEUE_FORMAT "queue '%.*s' in vhost '%.*s'"
#define QUEUE_ARGS(identity) BYTES_ARGS((identity)->name), BYTES_ARGS((identity)->vhost_name)

/* Copies `settings`. While the broker opens, a stored queue gets its messages back by its id. */
struct queue *queue_new(struct queues *queues, const struct queue_identity *identity,
                        const struct queue_settings *settings);
/* Holds the messages of an x-delayed-message exchange, whose identity it has, until they are due.
 */
struct queue *delay_queue_new(struct queues *queues, const struct queue_identity *identity,
                              struct exchange *exchange);
void queue_configure(struct queue *queue, const struct queue_settings *settings);
/* Cancels its consumers, drops its messages here and in the store, and frees it. */
void queue_delete(struct queue *queue);
/* Frees it and leaves the store alone, for when the broker closes. */
void queue_unload(struct queue *queue);

/* A retained queue can still be deleted, but is not freed. */
struct queue *queue_retain(struct queue *queue);
void queue_release(struct queue *queue);
bool queue_is_deleted(const struct queue *queue);

/* NULL once it is deleted. */
const struct queue_identity *queue_identity(const struct queue *queue);
const struct queue_settings *queue_settings(const struct queue *queue);
struct backlog *queue_backlog(const struct queue *queue);
/* Restarts the `x-expires` clock, as a declare does. */
void queue_touch(struct queue *queue);
/* Drops all but the unacked messages. Returns how many of them were ready. */
uint64_t queue_purge(struct queue *queue);

struct purged {
    uint64_t ready, all;
};

/* The same in bounded steps, each of which adds to `purged`. Returns whether it is done; if not,
 * call it again after a broker_wait. */
bool queue_purge_in_steps(struct queue *queue, struct purged *purged);

struct queue_counts {
    uint64_t ready, unacked, delayed, parked;
    uint64_t ready_bytes, unacked_bytes;
    uint64_t set_aside_bytes;              /* of the delayed and the parked */
    uint64_t persistent, persistent_bytes; /* among the ready and unacked */
    uint64_t finished, finished_bytes;     /* in its history, as of the last commit */
    uint64_t memory;
    uint64_t consumers;
    uint64_t oldest_enqueued_at; /* of the next ready messages; 0 if there are none */
};

struct queue_counts queue_counts(struct queue *queue);
/* Whether its own rate limit holds the next delivery back. */
bool queue_is_throttled(const struct queue *queue);
/* The channels add their deliveries and acks to these. */
struct message_counters *queue_counters(struct queue *queue);

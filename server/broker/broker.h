/* The broker: all queues and their store. It has no sockets and reads no clock. Everything in this
 * folder belongs to the event thread.
 *
 * The event loop calls broker_set_time when it wakes and after each read, and broker_turn before it
 * sleeps. It wakes for broker_wake_fd and at the time that broker_turn returns. */
#pragma once

#include <sys/queue.h>

#include "protocol/error.h"
#include "storage/message.h"
#include "storage/types.h"

struct broker;
struct store_hooks;

struct broker_options {
    const char *data_directory;
    bool persist_all;
    uint64_t memory_limit;
    uint64_t disk_reserve;
    uint64_t max_queues, max_exchanges, max_bindings;
    uint64_t max_consumers;        /* on a channel */
    uint64_t max_unacked;          /* on a channel; past it, deliveries wait */
    uint64_t max_transaction_size; /* bytes */
    uint64_t wall_ms, monotonic_us;
    uint64_t clock_offset_ms; /* added to every wall time, as if by broker_advance_clock */
    /* Gets the stored users and permissions while the broker opens. */
    void (*restore_access)(void *context, const struct definition *definition);
    void *context;
    const struct store_hooks *hooks; /* NULL outside simulations */
};

/* Opens or creates the store and recovers from it. */
struct broker *broker_open(const struct broker_options *options, struct store_error *error);
/* Whether nothing was ever defined in the store, so that it needs its first vhost and user. */
bool broker_is_new(const struct broker *broker);
/* Begins a shutdown: deliveries stop, and the channels that close from here on count no returns
 * against their messages and take no auto-delete queues with them. */
void broker_stop(struct broker *broker);
/* Commits what is left, waiting for the disk, and frees everything. Close all channels first.
 * Returns false, having logged why, if that commit failed. */
bool broker_close(struct broker *broker);

void broker_set_time(struct broker *broker, uint64_t wall_ms, uint64_t monotonic_us);
/* Milliseconds since 1970, as messages and timers see it. */
uint64_t broker_now(const struct broker *broker);
/* Readable when the store has finished something. Call broker_collect then. */
int broker_wake_fd(const struct broker *broker);
void broker_collect(struct broker *broker);
/* Fires timers, does a bounded share of waiting work, wakes waiters and starts a commit. Returns
 * the monotonic time by which it wants the next turn: 0 for at once, UINT64_MAX for never. */
uint64_t broker_turn(struct broker *broker);
/* Why the store can go on no longer, or NULL. Log it and exit with 1, sending nothing more. */
const char *broker_fatal_error(const struct broker *broker);

/* What an operation that may need the disk came to. */
enum outcome {
    OUTCOME_DONE,
    OUTCOME_FAILED, /* the error says why */
    OUTCOME_LATER,  /* nothing happened yet: broker_wait, then make the same call again */
};

/* Embed one, zeroed but for `wake`. */
struct waiter {
    void (*wake)(struct waiter *waiter);
    TAILQ_ENTRY(waiter) link;
    uint64_t round; /* the broker's; 0 when it is not waiting */
};

/* Wakes `waiter` once, from broker_turn, after the next commit, read or change of alarms. It then
 * looks whether it can go on, and waits again if not. Waiting twice is waiting once. */
void broker_wait(struct broker *broker, struct waiter *waiter);
/* Harmless if it is not waiting. */
void broker_cancel_wait(struct broker *broker, struct waiter *waiter);

/* Asks for a prompt commit of every change so far, and returns a ticket for it. A reply that
 * promises a stored change goes out only when broker_is_synced. */
uint64_t broker_sync(struct broker *broker);
bool broker_is_synced(const struct broker *broker, uint64_t ticket);

/* An id that this store has never used and never will again. */
uint64_t broker_new_id(struct broker *broker);
/* Ask before storing something new. Fails when the disk has only room for acks and deletes. */
bool broker_may_define(const struct broker *broker, struct amqp_error *error);
/* Ask before a change whose commit nobody waits for. If not, broker_wait and ask again. */
bool broker_has_room(struct broker *broker);
/* Both join the open batch, so changes made in one turn commit together. Copies the fields. */
void broker_put_definition(struct broker *broker, const struct definition *definition);
void broker_delete_definition(struct broker *broker, uint64_t id);

enum broker_alarm { ALARM_DISK = 1, ALARM_MEMORY = 2, ALARM_TEST = 4 };

/* While any is set, publishes come to OUTCOME_LATER and their connections count as blocked. */
unsigned broker_alarms(const struct broker *broker);
/* Counts memory held outside the broker (half-sent messages, unsent output) against its limit.
 * ALARM_MEMORY follows at once, and waiters hear of it in the next turn. */
void broker_charge_memory(struct broker *broker, int64_t bytes);

struct message_counters {
    uint64_t published, confirmed, returned, dropped_unroutable, routed;
    uint64_t delivered, delivered_no_ack, got, got_no_ack, got_empty, redelivered, acked;
};

enum death_reason {
    DEATH_REJECTED,
    DEATH_EXPIRED,
    DEATH_MAXLEN,
    DEATH_DELIVERY_LIMIT,
    DEATH_COUNT
};

enum { HISTOGRAM_BUCKETS = 16 };

/* Bucket i counts the values of at most `first_bound << i` that no lower bucket took. */
struct histogram {
    uint64_t first_bound, count, sum;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

struct broker_stats {
    struct message_counters messages;
    uint64_t dead_lettered[DEATH_COUNT];
    uint64_t duplicates, damaged, compactions;
    uint64_t acked_before_written;
    uint64_t consumers;
    uint64_t memory_used, memory_limit;
    uint64_t disk_file_bytes, disk_live_bytes, disk_free_bytes, disk_reserve;
    uint64_t started_at;
    uint32_t boot;
    struct histogram commit_us, batch_bytes;
};

/* Valid until the next call into the broker. */
const struct broker_stats *broker_stats(struct broker *broker);

/* Test controls. */
void broker_block_publishers(struct broker *broker, bool blocked);
/* The next `count` publishes in confirm mode are nacked and dropped. */
void broker_nack_next(struct broker *broker, uint64_t count);
/* Moves the clock ahead, stopping at each timer until its work is done. */
void broker_advance_clock(struct broker *broker, uint64_t milliseconds);
/* True while the clock is still advancing or work that is due waits for a turn or for the disk. */
bool broker_is_busy(const struct broker *broker);

/* How a queue and the channels, which lie above it, work together. */
#pragma once

#include "server/broker/backlog/entry.h"
#include "server/broker/queue/queue.h"
#include "storage/finish.h"

/* A queue's consumers. The channels' to define. */
struct consumer_set;

/* How long a message's last delivery waits for a consumer that holds nothing, and how long that one
 * then gets nothing else. */
enum { ISOLATION_MS = 30 * 1000 };

struct consumer_hooks {
    /* Whether a consumer has room. */
    bool (*has_demand)(struct consumer_set *consumers);
    /* Follows a true answer to that: queue_take the entry, and give it to that consumer. */
    void (*deliver)(struct consumer_set *consumers, struct entry *entry);
    /* The same, to one that holds nothing. If there is none it returns false, and the queue is
     * woken when there may be. */
    bool (*deliver_alone)(struct consumer_set *consumers, struct entry *entry);
    void (*timeout_shortened)(struct consumer_set *consumers, uint64_t timeout_ms);
    /* The queue is deleted: cancel each consumer, and free the set. */
    void (*close)(struct consumer_set *consumers);
};

void queue_attach_consumers(struct queue *queue, struct consumer_set *consumers,
                            const struct consumer_hooks *hooks);
/* NULL before that, and once the queue is deleted. */
struct consumer_set *queue_consumers(const struct queue *queue);
void queue_add_consumer(struct queue *queue, bool has_timeout);
/* May delete the queue. */
void queue_remove_consumer(struct queue *queue);
/* A consumer may have room again. */
void queue_note_demand(struct queue *queue);

/* For basic.get: OUTCOME_DONE with the next entry, which is still ready, or with NULL. */
enum outcome queue_peek(struct queue *queue, struct entry **entry);
/* Makes the next entry neither ready nor held, for its delivery. */
void queue_take(struct queue *queue, struct entry *entry);
/* Follows a basic.get, and returns how many ready messages are left. Delivers nothing. */
uint64_t queue_finish_get(struct queue *queue);
/* Drops what is past its limits and in memory, unless a consumer has room. Delivers nothing. */
void queue_trim_unless_wanted(struct queue *queue);

/* Each takes a delivered entry that is not held, and frees it or finds it a place. */
void queue_ack(struct entry *entry, struct last_holder holder);
/* The entry needs its message if the queue has a dead-letter exchange. */
void queue_reject(struct entry *entry, struct last_holder holder);
/* A delivery is about to be requeued, or no longer. No new message overtakes it meanwhile. */
void queue_expect_return(struct queue *queue, bool is_expected);
/* `kind` is RETRY_FAILED or RETRY_RETURNED. */
void queue_requeue(struct entry *entry, enum retry_type kind, struct last_holder holder);
/* For one whose client has closed its channel in good order. */
void queue_hand_back(struct entry *entry, struct last_holder holder);

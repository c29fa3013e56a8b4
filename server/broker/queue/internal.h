/* The state of queues, for this folder alone. */
#pragma once

#include "server/broker/queue/delivery.h"
#include "server/broker/queue/drops.h"
#include "server/broker/queue/enqueue.h"
#include "server/broker/queue/order.h"
#include "server/broker/queue/queues.h"

TAILQ_HEAD(run_queue, queue);

/* A queue is congested while it has ready messages and consumers, but none with room. */
struct congestion {
    uint64_t since; /* its last change, on the steady clock */
    float share;    /* of the time before that */
    bool is_congested;
};

struct queue {
    struct queues *all;
    const struct queue_identity *identity; /* NULL once it is deleted */
    struct queue_settings settings;
    struct backlog *backlog;
    struct exchange *exchange; /* if this is its delay queue or its key cache */
    uint32_t references;       /* its declaration, unacked deliveries, jobs and routes */
    bool has_warned;
    bool had_timed_consumer; /* one with a timeout of its own */
    bool is_catching_up;     /* a consumer has room, and its next message waits only for the disk */
    bool is_held_back;       /* a consumer has room, but limits let no ready message go */
    struct drops *drops;     /* NULL before the first */
    struct pacing *pacing;   /* NULL until a limit or a suspect has needed it */

    const struct order *order;
    struct order_state order_state;
    struct tally planned; /* while a transaction is checked */

    struct consumer_set *consumers;
    const struct consumer_hooks *hooks;
    size_t consumer_count;
    uint64_t expected_returns;
    uint64_t catching_up_since; /* the batch that was open when `is_catching_up` was set */

    uint64_t used_at, active_at;
    struct congestion congestion;
    struct timer timer;
    struct run_queue *run_queue; /* the one that it is in, or NULL */
    TAILQ_ENTRY(queue) run_link;
    struct message_counters counters;
};

struct queues {
    struct committer *committer;
    struct backlogs *backlogs;
    const struct broker_options *options;
    struct broker_clock *clock;
    const struct router *router;
    struct commit_participant participant;
    bool is_stopping, is_draining;

    /* Queues with something to do: now, in the next turn, and after the next commit. */
    struct run_queue runnable, yielded, throttled;
    uint64_t paced_batch; /* a delivery that a rate limit allows waits for it */
    uint64_t work_budget; /* the steps of background work left in this turn */

    unsigned dead_letter_depth;
    struct targets due_targets; /* reused */
    uint64_t dead_lettered[DEATH_COUNT], throttled_deliveries;
    struct drop_counts drops;
    uint64_t log_second, log_lines;
};

/* Each file calls only those above it here, but a full queue can dead-letter what it refuses. */

/* run_queue.c */

void queue_wake(struct queue *queue);
/* Takes it out of its run queue. */
void queue_unschedule(struct queue *queue);
/* Whether background work may take another step. If not, the queue is woken when it may. */
bool queue_may_step(struct queue *queue);
/* The same for a step that routes a message, which can then take more disk than before. */
bool queue_may_route(struct queue *queue);

/* drops.c */

void queue_count_parked(struct queue *queue, enum death_reason reason);
/* Logs what is left to say, while the queue still has its name. */
void queue_close_drops(struct queue *queue);

/* pacing.c: rate limits, and the last deliveries of suspects */

/* No ready message may go now, though a consumer has room. The queue is woken when its rate allows.
 */
void queue_note_held_back(struct queue *queue);
void queue_pace_delivery(struct queue *queue);
/* Whether the next delivery is the last that its limit allows, and is to be isolated. */
bool queue_suspects(const struct queue *queue, uint16_t returns);
void queue_note_suspect(struct queue *queue);
/* For a suspect that is next. Returns false if it waits for a consumer that holds nothing. */
bool queue_deliver_suspect(struct queue *queue, struct entry *entry);
void queue_close_pacing(struct queue *queue);

/* grouping.c */

void queue_configure_groups(struct queue *queue, const struct queue_settings *settings);
/* That of no group if the message has no key, or the queue no groups. */
struct group_id queue_group_of(const struct queue *queue, const struct message *message);
/* As an order's, which they call for a queue without groups. */
enum outcome queue_next(struct queue *queue, struct entry **entry);
enum outcome queue_next_to_drop(struct queue *queue, struct entry **entry);

/* enqueue.c */

struct route route_of(const struct message *message);
/* Appends one that is back from a backoff, ahead of the new ones of its priority. */
void queue_append_retry(struct queue *queue, const struct arrival *arrival);
/* Whether it is full, and neither a consumer nor a dead-letter exchange would take the excess. */
bool queue_turns_away(struct queue *queue, struct message *message);

/* cold_keys.c */

/* The backlog's event. */
void queue_list_due_keys(void *context, struct message *message, struct key_list *keys);

/* dead_letter.c */

enum letter_fate {
    LETTER_TAKEN,
    LETTER_DROPPED, /* by each queue that it was routed to, and counted there */
    LETTER_UNSENT,  /* it is still the caller's to keep or to count */
};

/* One that it `must_keep` is never dropped. `went_to` gets the names that a finish has, unless it
 * is NULL. */
enum letter_fate dead_letter(struct queue *queue, const struct arrival *arrival,
                             enum death_reason reason, struct buffer *went_to);
/* Takes an entry that is neither ready nor held, and dead-letters, parks or drops it. */
void entry_die(struct entry *entry, enum death_reason reason, struct last_holder holder);

/* retry.c */

bool entry_is_poison(const struct entry *entry);
/* Moves on the entries that were given back when that could not be done at once. */
void queue_move_deferred(struct queue *queue);

/* waiting.c */

/* `is_wanted` says that a client would take a message now. */
void queue_admit_waiting(struct queue *queue, bool is_wanted);

/* due.c */

/* The backlog's event. */
bool queue_take_due(void *context, const struct arrival *arrival);
/* Releases what is due, and returns when more will be. */
uint64_t queue_release_due(struct queue *queue);

static inline bool queue_has_length_limit(const struct queue_settings *settings) {
    return (settings->max_length & settings->max_length_bytes) != QUEUE_UNSET;
}

static inline bool queue_delivers(const struct queue *queue) {
    return !queue->settings.paused && !queue->all->is_stopping && !queue->all->is_draining;
}

static inline bool queue_has_consumer_with_room(const struct queue *queue) {
    return queue->consumer_count > 0 && queue_delivers(queue) &&
           queue->hooks->has_demand(queue->consumers);
}

/* Whether a message that came now could go at once. */
static inline bool queue_has_demand(const struct queue *queue) {
    return queue_has_consumer_with_room(queue) &&
           !(queue->pacing != NULL && queue_is_throttled(queue));
}

/* Whether its consumers will make room in it as fast as the disk lets them. */
static inline bool queue_is_making_room(const struct queue *queue) {
    return !queue->is_held_back && queue_has_demand(queue);
}

/* activity.c */

void queue_set_congested(struct queue *queue, bool is_congested);

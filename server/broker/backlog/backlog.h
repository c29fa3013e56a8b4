/* A backlog is one queue's messages, in memory and in the store. It keeps them in subqueues: two
 * for each priority, and one each for those that are delayed, are parked or wait for room. It
 * records each change in the open batch, and decides nothing about where a message goes. Event
 * thread only. */
#pragma once

#include "server/broker/backlog/entry.h"
#include "server/broker/commit/commit.h"

/* backlogs.c: what all of them share, which is a memory budget and a part in each commit */

struct backlogs;

struct backlogs *backlogs_new(struct committer *committer, const struct broker_options *options,
                              struct broker_clock *clock);
/* Follows committer_stop and the closing of every backlog. */
void backlogs_free(struct backlogs *backlogs);
/* Sizes their budgets by it. */
void backlogs_set_memory_limit(struct backlogs *backlogs, uint64_t limit);
/* Until it is called with NULL, a new backlog gets its stored messages back from `view`. */
void backlogs_recover_from(struct backlogs *backlogs, struct view *view);
/* Takes back what idle subqueues hold. Returns the monotonic time at which to call it again. */
uint64_t backlogs_sweep(struct backlogs *backlogs);
/* For a clean stop, after which nothing is to be flagged as redelivered in error. */
void backlogs_lower_watermarks(struct backlogs *backlogs);
/* Whether a message that is on its way between subqueues still waits for its commit. */
bool backlogs_have_moves(const struct backlogs *backlogs);
/* The first time at which one of those expires or is due. Its timer is set only after the commit,
 * so a test's clock must not get there before that. */
uint64_t backlogs_moves_matter_at(const struct backlogs *backlogs);
/* Keeps a test's clock where it is until the moves so far are committed. */
void backlogs_make_moves_matter(struct backlogs *backlogs);
/* Whether unacked messages keep more bodies in memory than they should. */
bool backlogs_hold_too_much(const struct backlogs *backlogs);
uint64_t backlogs_memory(const struct backlogs *backlogs);
void backlogs_report(const struct backlogs *backlogs, struct broker_stats *stats);

/* backlog.c */

struct backlog;
struct key_list;
struct subqueue;

/* What a backlog tells and asks its queue, until backlog_close. */
struct backlog_events {
    /* Something has changed that the queue may have waited for. It must not act at once. */
    void (*wake)(void *queue);
    /* Whether a consumer has room. */
    bool (*has_demand)(void *queue);
    /* A delayed message has left the backlog, and is the queue's to put somewhere in the same
     * batch. Returns whether there is room for another. */
    bool (*due)(void *queue, const struct arrival *arrival);
    /* Comes before that, to list the deduplication keys that it will look up. */
    void (*list_due_keys)(void *queue, struct message *message, struct key_list *keys);
    /* A damaged message was set aside. `claimed_id` is 0 if it is not known. */
    void (*damaged)(void *queue, uint16_t subqueue, uint64_t sequence, uint64_t claimed_id);
};

struct backlog_settings {
    bool is_busy;            /* something takes its messages, so more are worth having in memory */
    uint64_t message_ttl_ms; /* for what format 1 stored without a deadline */
    uint64_t deduplication_window_ms;
    uint64_t history_ttl_ms, history_max_bytes; /* no bytes, no history */
};

/* `id` names it in the store, where it outlives a restart if `stored`. */
struct backlog *backlog_new(struct backlogs *backlogs, uint64_t id, bool stored,
                            const struct backlog_settings *settings,
                            const struct backlog_events *events, void *queue);
void backlog_configure(struct backlog *backlog, const struct backlog_settings *settings);
/* Lets go of all its entries but the held ones. With `drop`, its messages leave the store too. */
void backlog_close(struct backlog *backlog, bool drop);
/* Follows the closing, and the freeing of the last held entry. */
void backlog_free(struct backlog *backlog);

/* `number` is that of any subqueue but the delayed one. */
void backlog_append(struct backlog *backlog, uint16_t number, const struct arrival *arrival);
/* A purge pays for each message that was given back. This drops those first, in bulk steps, and
 * returns whether few are left. */
bool backlog_prepare_purge(struct backlog *backlog);
/* Drops all but the held messages. */
void backlog_purge(struct backlog *backlog);

struct backlog_counts {
    struct tally ready, unacked;
    struct tally durable; /* among those two */
    uint64_t delayed;     /* those that wait for room included */
    uint64_t parked;
    uint64_t set_aside_bytes; /* of the delayed and the parked */
    uint64_t memory;
    uint64_t oldest_enqueued_at; /* of the next ready messages; 0 if there are none */
};

struct backlog_counts backlog_counts(struct backlog *backlog);
struct tally backlog_ready(const struct backlog *backlog);
/* Those that wait for room. */
struct tally backlog_excess(const struct backlog *backlog);
/* Of the next ready messages of its subqueues, the oldest. NULL if there is none, or if it is not
 * in memory; that starts a read, but only once, so that a monitor cannot keep the reader busy. */
const struct message *backlog_oldest_ready(struct backlog *backlog);
/* Reads what it must for `oldest_enqueued_at` to be true. The queue is woken to call it again. */
void backlog_refresh_ages(struct backlog *backlog);

/* The subqueue of those that wait for room, or NULL if there are none. */
struct subqueue *backlog_waiting(const struct backlog *backlog);
/* The highest subqueue with a number under `below` that has a ready message, or NULL. Those of
 * groups lie above SUBQUEUE_PARKED. */
struct subqueue *backlog_highest(const struct backlog *backlog, uint16_t below);
/* An expired or damaged entry that is first in its subqueue. If there is none at hand, it returns
 * NULL and says in `next` when one will expire. */
struct entry *backlog_first_expired(struct backlog *backlog, uint64_t *next);

/* Keeps an entry that is neither ready nor held, until the queue can move it elsewhere. */
void backlog_defer_move(struct entry *entry);
/* The first of those, with its message or damaged. NULL if there is none, or it is being read. */
struct entry *backlog_first_deferred(struct backlog *backlog);
void backlog_pop_deferred(struct backlog *backlog);

/* subqueue.c */

uint16_t subqueue_number_of(const struct subqueue *subqueue);
/* The next entry, which has its message or is damaged. NULL while that is being read. */
struct entry *subqueue_first(struct subqueue *subqueue);
/* The id of its next message that was never delivered, or 0 if that is not in memory. */
uint64_t subqueue_next_new_id(const struct subqueue *subqueue);
/* Takes out the entry that subqueue_first gave, which is then neither ready nor held. */
void subqueue_pop(struct entry *first);
/* Makes such an entry ready again, in its old place. */
void subqueue_put_back(struct entry *entry);

/* delays.c */

void backlog_delay(struct backlog *backlog, const struct arrival *arrival, uint64_t wait_ms);
/* When the next delayed message is due, or UINT64_MAX. */
uint64_t backlog_next_due(const struct backlog *backlog);
/* Whether some are due and can be read now. If they cannot, the queue is woken when they can. */
bool backlog_can_release(const struct backlog *backlog);
/* Reads some of them, for the event `due`. */
void backlog_release_due(struct backlog *backlog);

/* dedup.c */

/* Whether a message with this deduplication key is in the backlog, or was acked within the window.
 */
bool backlog_has_key(struct backlog *backlog, struct key_hash key);
/* Opens a window for a key that no message holds. */
void backlog_keep_key(struct backlog *backlog, struct key_hash key, uint64_t window_ms);

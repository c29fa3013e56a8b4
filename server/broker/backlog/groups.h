/* A backlog's groups. Grouped messages lie in subqueues of their own, in the order of their coming,
 * and an index in the store says whose each is and whose turn comes next. Only the groups in use
 * are in memory. The messages of the other subqueues take their turn as one group with no limits.
 */
#pragma once

#include "server/broker/backlog/backlog.h"
#include "server/broker/shared/rate.h"
#include "storage/group_key.h"

struct group_settings {
    bool is_on;           /* new messages are given groups */
    uint64_t concurrency; /* or UINT64_MAX */
    struct rate rate;
    struct amqp_bytes paused; /* an array of keys */
};

void backlog_configure_groups(struct backlog *backlog, const struct group_settings *settings);
/* Whether the calls below, and not its plain subqueues, say which message is next. */
bool backlog_is_grouped(const struct backlog *backlog);

/* turns.c */

/* As an order's `next`. With OUTCOME_DONE and NULL, limits hold back whatever is ready, and the
 * queue is woken when one ends. */
enum outcome groups_next(struct backlog *backlog, struct entry **entry);
/* Follows that answer for a basic.get, which should see what was published before it. Returns
 * whether to ask again after the next commit. */
bool groups_await_arrivals(struct backlog *backlog);
/* The entry that groups_next gave is going to a client. */
void groups_pass_turn(struct backlog *backlog, const struct entry *entry);

/* longest.c */

/* The next entry of the longest group, or NULL if that is the one of the ungrouped messages. */
enum outcome groups_next_to_drop(struct backlog *backlog, bool lowest_priority,
                                 struct entry **entry);

/* survey.c */

/* Of those with ready or unacked messages. Among very many, it is a tenth of a second behind. */
uint64_t groups_count(const struct backlog *backlog);

/* listing.c */

enum group_hold { HOLD_NONE, HOLD_PAUSED, HOLD_BACKOFF, HOLD_CONCURRENCY, HOLD_RATE };

struct group_row {
    struct group_key key; /* empty for the ungrouped messages */
    uint64_t ready, unacked;
    uint64_t oldest_enqueued_at; /* of its next ready messages; 0 if there are none */
    enum group_hold hold;
};

struct group_page {
    const struct group_row *rows;
    size_t count;
    uint64_t total;
};

enum { GROUPS_LISTED_MAX = 10000 };

struct group_listing;

/* Finds the longest `end` groups, in steps, and calls `done` with those from `start` on. The page
 * is lent, and is NULL if the queue was deleted. */
struct group_listing *
group_listing_start(struct backlog *backlog, size_t start, size_t end,
                    void (*done)(void *context, const struct group_page *page), void *context);
/* Before `done` is called, which it then is not. */
void group_listing_cancel(struct group_listing *listing);

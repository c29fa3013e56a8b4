/* What the rest of a backlog tells its groups. None of it is called for a queue that has none. */
#pragma once

#include "server/broker/backlog/backlog.h"

struct fifo;
struct groups;

/* Follows an entry with ENTRY_GROUPED in its allocation. */
struct membership {
    struct fifo *fifo;
    struct entry *entry;
    LIST_ENTRY(membership) link; /* while it is taken: held, or on its way elsewhere */
    bool is_taken, is_reserved;
};

TAILQ_HEAD(group_list, group);

/* The groups in memory of all backlogs, least recently used first. One that has taken entries and
 * no reserved ones is in neither list. */
struct group_cache {
    struct group_list idle, reserving;
    size_t idle_count;
};

/* Groups are built on entries and subqueues, which therefore reach them only through this. Each
 * member is the function of that name below. */
struct group_hooks {
    void (*add_subqueue)(struct subqueue *subqueue);
    void (*free)(struct groups *groups);
    void (*committed)(struct groups *groups, uint64_t batch);
    bool (*allow)(struct entry *entry);
    void (*note_delivery)(const struct entry *entry);
    void (*append)(struct subqueue *subqueue, uint64_t sequence, const struct arrival *arrival);
    void (*pop)(struct entry *first);
    void (*put_back)(struct entry *entry);
    void (*note_end)(struct entry *entry, struct change *change);
    struct group_id (*entry_group)(const struct entry *entry);
    void (*note_backoff)(struct backlog *backlog, struct group_id id, struct change *change);
    void (*note_cold_end)(struct subqueue *subqueue, struct group_id id, struct change *change);
    void (*shed)(struct subqueue *subqueue, bool is_in_use);
};

/* groups.c */

/* Reads the summary of its index, if it has one. */
void groups_recover(struct backlog *backlog, struct view *view);
void groups_add_subqueue(struct subqueue *subqueue);
/* Frees the entries that are not taken. */
void groups_close(struct groups *groups);
void groups_free(struct groups *groups);
void groups_committed(struct groups *groups, uint64_t batch);

/* reserve.c */

/* Whether a crash would leave the entry flagged as redelivered. If not, a commit will see to it. */
bool groups_allow(struct entry *entry);
void groups_note_delivery(const struct entry *entry);

/* members.c */

/* Records the append too. */
void groups_append(struct subqueue *subqueue, uint64_t sequence, const struct arrival *arrival);
void groups_pop(struct entry *first);
void groups_put_back(struct entry *entry);
/* `change` settles the entry, and is not valid afterwards. */
void groups_note_end(struct entry *entry, struct change *change);
struct group_id entry_group(const struct entry *entry);
/* `change` adds a delayed message that its group waits for, or settles one. */
void groups_note_backoff(struct backlog *backlog, struct group_id id, struct change *change);
/* `change` settles a cold message of that group. */
void groups_note_cold_end(struct subqueue *subqueue, struct group_id id, struct change *change);

/* removal.c */

/* As backlog_prepare_purge. */
bool groups_prepare_purge(struct groups *groups);
void groups_purge(struct groups *groups);
/* Visits the subqueue's entries that are ready. */
void groups_each_ready(struct subqueue *subqueue, void (*visit)(void *context, struct entry *entry),
                       void *context);
/* Whether a message that the read which is ending has found is still there, and only in the store.
 */
bool groups_is_cold(const struct subqueue *subqueue, const struct stored_message *found);
/* A job is about to end this ready entry. */
void groups_note_taken(const struct entry *entry);
/* Frees those. */
void groups_drop_ended(struct subqueue *subqueue);

/* survey.c */

/* Keeps the oldest age and the number of groups up to date. */
void groups_refresh(struct groups *groups);
/* As backlog_first_expired, for one subqueue. Lowers `next`. */
struct entry *groups_first_expired(struct subqueue *subqueue, uint64_t *next);

/* evict.c */

/* Gives back the memory of the subqueue's messages, but with `is_in_use` not of each group's next.
 */
void groups_shed(struct subqueue *subqueue, bool is_in_use);
/* Forgets the groups that are too many, and ends the reservations that are not used, or all.
 * Returns whether any are left to end. */
bool groups_sweep(struct backlogs *backlogs, bool all);

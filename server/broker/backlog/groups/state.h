/* The state of groups, for this folder alone.
 *
 * A group's stamp is its place among the turns: the lowest goes next, and then gets a new one above
 * all. Stamps are nanoseconds, and only those up to the horizon may go. A rate limit is a horizon
 * that trails the clock by one interval. */
#pragma once

#include "base/name_index.h"
#include "server/broker/backlog/groups.h"
#include "server/broker/backlog/internal.h"
#include "storage/group_view.h"

/* One group's part of one subqueue. In delivery order its messages are `returned`, then `head`, and
 * then the cold ones. */
struct fifo {
    struct group *group;
    struct subqueue *subqueue;
    struct fifo *next; /* of the next lower subqueue */
    struct heap returned;
    uint32_t ended; /* by a job, and still among those in memory */
    struct entry_ring head;
    size_t reserved;              /* the first so many of `head`; see reserve.c */
    uint64_t cold_from, cold_end; /* its cold messages are among these numbers */
    bool may_be_empty; /* a job has taken cold ones, and only a read tells what is left */
    size_t wanted;     /* from the next read; it is in the list of those if not 0 */
    TAILQ_ENTRY(fifo) wanted_link;
};

/* One that is not loaded stands for changes to a group of which the store alone knows the rest. */
struct group {
    struct name_entry by_id;
    struct group_id id;
    struct groups *all;
    struct fifo *fifos;
    LIST_HEAD(, membership) taken;
    uint64_t taken_count;
    uint64_t length; /* ready messages; may be off by what came while it was being loaded */
    uint64_t stamp;
    uint32_t backoffs;
    bool is_loaded, is_paused;

    uint32_t slot; /* its place in `slot_batch`, from 1 */
    uint64_t slot_batch;
    uint64_t first_batch, last_batch; /* with its changes */
    uint64_t readable_after;          /* a batch that a read must see */
    uint64_t awaited_batch;           /* has its last settlement; 0 once that is committed */
    uint64_t used_us;

    struct level *level;                /* where it waits for its turn, or NULL */
    size_t turn_index, length_position; /* in the heaps; the second from 1 */
    struct group_list *list;            /* of the cache, or NULL */
    TAILQ_ENTRY(group) cache_link, awaiting_link;
};

/* The turns of one priority. */
struct level {
    struct level *next; /* lower */
    uint8_t priority;
    struct heap turns;         /* the loaded groups that only their stamps hold back */
    struct group_turn cold;    /* every other such group's turn comes after this */
    uint64_t cold_since_read;  /* the lowest stamp that has become cold during a read */
    uint64_t cold_in_batch[2]; /* and that will with a commit, by the parity of its batch */
    bool is_wanted;
};

/* The memory for the messages of a backlog's groups. New ones may take half, which leaves the rest
 * for reading ahead. */
enum { GROUP_HEADS_SIZE = 8 << 20 };

struct due_message {
    struct group_id group;
    uint64_t sequence;
};

/* One for each grouped subqueue; see survey.c. */
struct survey {
    struct survey *next;
    struct subqueue *subqueue;
    uint64_t expires_at; /* of its oldest ready message */
    struct due_message *expired;
    size_t expired_count, expired_done;
};

struct groups {
    struct backlog *backlog;
    struct group_index index;
    struct name_index by_id;
    bool is_complete; /* every group with a record is loaded */
    struct level *levels;
    TAILQ_HEAD(, group) awaiting;
    uint64_t last_batch; /* with a change to a group that is not loaded */
    uint64_t get_batch;  /* that a basic.get waits for */
    uint64_t purge_batch;

    bool is_on, is_plain_paused;
    uint64_t concurrency;
    struct rate rate;
    struct group_id *paused; /* in order */
    size_t paused_count;
    struct buffer paused_keys;

    uint64_t clock_offset, horizon;
    uint64_t stamp_min;   /* for a delivery under the present rate */
    uint64_t plain_stamp; /* of the ungrouped messages */
    struct timer timer;

    /* See reserve.c. */
    uint64_t pace, deliveries, pace_batch, delivered_us, deliveries_to_plan, shed_us;

    /* See refill.c. */
    TAILQ_HEAD(, fifo) wanted;
    size_t wanted_count;
    uint64_t turns_readable_after;
    bool is_reading;

    /* See longest.c. */
    struct heap lengths;
    bool tracks_lengths, is_finding_longest, has_found_longest;
    uint64_t longest_until, longest_min;

    /* See survey.c. */
    struct survey *surveys;
    uint64_t survey_at, stored_count;
    bool is_surveying, needs_survey;
};

static inline struct membership *membership_of(const struct entry *entry) {
    return (struct membership *)(void *)&entry->key[entry_is(entry, ENTRY_KEYED)];
}

static inline struct committer *groups_committer(const struct groups *groups) {
    return groups->backlog->all->committer;
}

static inline struct broker_clock *groups_clock(const struct groups *groups) {
    return groups->backlog->all->clock;
}

static inline bool fifo_has_cold(const struct fifo *fifo) {
    return fifo->cold_from < fifo->cold_end;
}

static inline bool fifo_has_ready(const struct fifo *fifo) {
    return fifo->head.count + fifo->returned.count > 0 || fifo_has_cold(fifo);
}

/* Of its next message, or a little less. */
static inline uint64_t fifo_first_sequence(const struct fifo *fifo) {
    if (fifo->returned.count > 0)
        return entry_heap_at(&fifo->returned, 0)->sequence;
    return fifo->head.count > 0 ? ring_at(&fifo->head, 0)->sequence : fifo->cold_from;
}

/* The highest with a ready message, or NULL. */
static inline struct fifo *group_first_fifo(const struct group *group) {
    struct fifo *fifo = group->fifos;
    while (fifo != NULL && !fifo_has_ready(fifo))
        fifo = fifo->next;
    return fifo;
}

#define EACH_GROUP(group, groups)                                                                  \
    for (struct group * (group) = name_index_first(&(groups)->by_id); (group) != NULL;             \
         (group) = name_index_next(&(group)->by_id))

static inline struct survey *survey_of(const struct subqueue *subqueue) {
    struct survey *survey = subqueue->backlog->groups->surveys;
    while (survey->subqueue != subqueue)
        survey = survey->next;
    return survey;
}

/* The ready messages of all groups. */
static inline uint64_t groups_ready(const struct groups *groups) {
    uint64_t count = 0;
    for (const struct survey *survey = groups->surveys; survey != NULL; survey = survey->next)
        count += survey->subqueue->queued.count;
    return count;
}

/* How many idle groups all backlogs together keep in memory. */
static inline size_t groups_cached_max(const struct backlogs *backlogs) {
    return max_u64(backlogs->memory.head_budget / 4096, 4);
}

/* How many one read loads. */
static inline size_t groups_loaded_max(const struct groups *groups) {
    return groups_cached_max(groups->backlog->all) / 4;
}

/* Each file calls only those above it here. */

/* stamps.c */

uint64_t groups_now(const struct groups *groups);
/* Moves the horizon on to the present. */
uint64_t groups_horizon(struct groups *groups);
/* Behind all that may go now, and not held back by a rate. */
uint64_t groups_new_stamp(struct groups *groups);
/* For a group that has just had a delivery. */
uint64_t groups_stamp_after(struct groups *groups, uint64_t stamp);
void groups_set_rate(struct groups *groups, struct rate rate);
void groups_wake_at(struct groups *groups, uint64_t stamp);

/* group.c */

struct level *level_get(struct groups *groups, uint8_t priority);
/* A group that is not loaded may have its turn at `stamp`. */
void level_note_cold(struct level *level, uint64_t stamp);
/* Finds up to `*count` groups in the order of their turns, and sets it to how many. */
void level_list_first(struct level *level, uint64_t stamp_max, struct group **first, size_t *count);
/* Every group that has a record is now loaded. */
void groups_set_complete(struct groups *groups);
/* NULL if it is not in memory. */
struct group *group_find(const struct groups *groups, struct group_id id);
struct group *group_get(struct groups *groups, struct group_id id);
/* Frees its ready entries too, and records nothing. */
void group_free(struct group *group);
bool groups_have_paused(const struct groups *groups, struct group_id id);
void groups_sort_paused(struct groups *groups);
/* Has it wait for that batch, or with 0 no longer. */
void group_await(struct group *group, uint64_t batch);
/* NULL if it has none. */
struct fifo *fifo_find(const struct group *group, const struct subqueue *subqueue);
struct fifo *fifo_get(struct group *group, struct subqueue *subqueue);
void fifo_push(struct fifo *fifo, struct entry *entry);
void fifo_unwant(struct fifo *fifo);
/* Gives it a part in the open batch with its present stamp, and returns the number of that part. */
uint32_t group_record(struct group *group);
/* Follows every change: puts it into the heaps and the list where it now belongs. */
void group_update(struct group *group);

/* load.c: reading groups and their messages */

struct load;

/* Where a subqueue's committed messages ended when the read was asked for. */
struct load_end {
    uint16_t number;
    uint64_t sequence;
};

struct load_kind {
    /* On the reader thread: says what to load, with the two calls below. */
    void (*find)(struct load *load, struct view *view);
    /* On the event thread, afterwards. Nothing was loaded if `is_void`. */
    void (*done)(struct load *load, struct groups *groups, bool is_void);
};

/* Begins an allocation, which load_start takes over. */
struct load {
    struct backlog_read base;
    const struct load_kind *kind;
    struct group_index index;
    size_t size;     /* of the messages to read, after the first */
    size_t per_fifo; /* and about how many of them make a fair share of that */
    struct load_end *ends;
    size_t end_count;
    struct loaded_group *groups;
    size_t group_count, group_capacity;
    struct loaded_fifo *fifos;
    size_t fifo_count, fifo_capacity;
    struct pick *picks;
    size_t pick_count, pick_capacity;
    const struct stored_message **damaged; /* among those */
    size_t damaged_count;
    uint64_t missed_until; /* a group was left out, as this batch changes it; or 0 */
};

/* `shares` is about the number of fifos that it will read. */
void load_start(struct groups *groups, struct load *load, const struct load_kind *kind,
                size_t shares);
/* Reader thread: a group, with up to `count` messages of each of its subqueues. */
void load_group(struct load *load, struct view *view, struct group_id id, size_t count);
/* Reader thread: more messages of a group that is loaded. */
void load_fifo(struct load *load, struct view *view, struct group_id id, uint16_t number,
               uint64_t from, size_t count);
/* `record` is from a read that saw `seen_batch`. */
void group_set_loaded(struct group *group, const struct group_record *record, uint64_t seen_batch);
/* Whether there is memory for messages that nobody waits for yet. */
bool groups_may_read_ahead(const struct groups *groups);

/* refill.c */

/* Whether a read would find its next cold message. */
bool fifo_can_read(const struct fifo *fifo);
/* Asks for `count` of its cold messages, in the next read. */
void fifo_want(struct fifo *fifo, size_t count);
/* Starts a read for the fifos and levels that are wanted, unless one is running. */
void groups_refill(struct groups *groups);
/* Its next entry, with its message or damaged. NULL while that is read, with up to `count` in all.
 */
struct entry *fifo_first(struct fifo *fifo, size_t count);

/* reserve.c */

/* Does nothing for those that are not in memory. */
void fifo_reserve(struct fifo *fifo, size_t count);
/* Reserves the one that has just come, if consumers are about to reach it. */
void fifo_reserve_arrival(struct fifo *fifo);
void group_unreserve(struct group *group);
/* How many deliveries to be ready for. */
size_t groups_lead(const struct groups *groups);
/* Reads and reserves the messages of the level's next turns. */
void groups_plan(struct groups *groups, struct level *level);
/* Whether the fifo's group would be among those, if no limit held it back. */
bool fifo_is_near_turn(const struct fifo *fifo);

/* groups.c */

/* Makes them if need be. */
struct groups *groups_of(struct backlog *backlog);

/* The state of backlogs, for this folder alone. */
#pragma once

#include "base/heap.h"
#include "server/broker/backlog/backlog.h"
#include "server/broker/backlog/groups/hooks.h"
#include "server/broker/commit/read.h"

/* A subqueue that has delivered nothing for this long gives up its watermark's lead and its head.
 */
enum { IDLE_US = 500 * 1000 };

struct entry {
    struct message *message;
    struct subqueue *subqueue;
    uint64_t sequence;
    uint64_t change; /* the number of its latest change; 0 for none */
    uint64_t enqueued_at;
    uint32_t size; /* of the body */
    uint16_t deliveries, returns;
    uint64_t flags : 16, deadline : 48;
    struct key_hash key[]; /* with ENTRY_KEYED; a struct membership may follow */
};

/* Entries in the order of their coming. A zeroed one is empty. */
struct entry_ring {
    struct entry **items;
    size_t first, count;
    size_t capacity; /* a power of two */
};

/* See watermark.c. */
struct watermark {
    uint64_t position; /* past the furthest delivery */
    uint64_t sealed;   /* in the batch that is being committed */
    uint64_t safe;     /* the lower of that and the committed one */
    uint64_t redelivered_below;
    uint32_t pace, deliveries; /* in recent batches, and in the open one */
    uint64_t delivered_us;
    uint64_t awaited_batch; /* raises it for a delivery that waits */
    bool is_active;
};

/* See head_cache.c. */
struct head_cache {
    uint64_t memory;
    uint64_t used_us;
    uint64_t readable_after; /* a batch that a read must see */
    uint64_t version;        /* a read that began under another is out of date */
    size_t load_size;
    bool is_loading, is_resident;
};

/* See delays.c. */
struct delays {
    uint64_t schedule;
    uint64_t next_due;             /* the earliest among the committed messages */
    uint64_t open_due, sealed_due; /* and in each batch that is not committed */
    uint64_t horizon;              /* what is due by then has left, or is leaving */
    uint64_t last_due;             /* of the message that was added last */
    size_t scattered, indexed;     /* of those in the open batch */
    /* Where the next read begins, as it may still find those that were released. */
    uint64_t resume_due, resume_sequence;
};

/* In delivery order its messages are `returned`, then `head`, and then the cold ones, which are
 * only in the store or a batch. */
struct subqueue {
    struct backlog *backlog;
    uint16_t number;
    uint64_t next_sequence;
    struct heap returned;
    struct entry_ring head;
    uint64_t cold_from; /* the cold messages are numbered from here to `next_sequence` */

    uint64_t ordered_from, ordered_end; /* ids rise along these sequence numbers */
    uint64_t last_id;                   /* at least that of the last of them */

    struct tally queued; /* returned, head and cold together */
    struct tally cold, cold_durable;
    struct tally durable; /* held ones included */
    uint64_t held, durable_held;
    uint64_t oldest_at;       /* of the first message, when that was last in memory */
    uint64_t unexpired_until; /* likewise; 0 when it is not known */
    bool may_expire, oldest_is_stale;
    uint64_t undated_end, undated_ttl_ms; /* as in its record */

    /* Its part in batches. Sequence numbers below `committed_next` were appended by batches that
     * are committed, and those below `sealed_next` by them or the one being committed. */
    uint64_t batch;
    uint32_t batch_slot;
    uint64_t sealed_next, committed_next;
    bool needs_record; /* even with no durable message left */

    struct watermark watermark;
    struct head_cache cache;
    struct delays *delays; /* in the delayed subqueue */
    LIST_ENTRY(subqueue) active_link, resident_link;
};

struct backlog {
    struct backlogs *all;
    const struct backlog_events *events;
    void *queue;
    struct backlog_settings settings;
    uint64_t id;
    uint32_t references; /* its queue, batches and reads */
    bool stored, has_written, may_expire, has_stale_age, is_closed;
    bool has_read_oldest; /* for backlog_oldest_ready */

    struct subqueue **subqueues; /* the ready ones, highest first */
    size_t subqueue_count;
    struct subqueue *delayed, *parked, *waiting;
    struct groups *groups; /* NULL if it never had any */
    struct heap deferred;  /* see backlog_defer_move */
    struct tally ready, unacked;
    uint64_t purge_batch;
    struct backlog_history *history; /* NULL unless it has had one */
    LIST_HEAD(, hold) holds;
    struct entry_index *index; /* NULL unless a job needs it */
};

/* The subqueues that take part in a batch, beside the batch's own. Each retains its backlog. */
struct enlisted {
    struct subqueue **items;
    size_t count, capacity;
};

struct backlogs {
    struct committer *committer;
    struct broker_clock *clock;
    struct commit_participant participant;
    struct view *recovery;
    struct enlisted enlisted[2]; /* by the parity of the batch's number */
    uint64_t move_batch;         /* the last one with a message on its way between subqueues */
    uint64_t moves_matter_at;    /* see backlogs_moves_matter_at */
    struct recent_key *recent_keys;
    struct histories *histories;
    uint64_t warm_probes, probes_to_skip; /* see key_probe.c */

    struct {
        uint64_t heads, held, reading; /* bytes */
        uint64_t entries;
        uint64_t head_budget, held_budget;
    } memory;
    LIST_HEAD(, subqueue) resident; /* those with a head in memory */
    LIST_HEAD(, subqueue) active;   /* those whose watermark has a lead */
    struct group_cache groups;
    const struct group_hooks *group_hooks;
    uint64_t sweep_us;
    uint64_t unacked; /* in the backlogs that are not closed */
    uint64_t damaged, acked_before_written;
};

/* A read that keeps its backlog from being freed, and wakes it afterwards. */
struct backlog_read {
    struct read read;
    struct backlog *backlog;
    void (*done)(struct backlog_read *read);
};

static inline struct committer *committer_of(const struct subqueue *subqueue) {
    return subqueue->backlog->all->committer;
}

static inline const struct group_hooks *group_hooks_of(const struct subqueue *subqueue) {
    return subqueue->backlog->all->group_hooks;
}

static inline struct subqueue_id subqueue_id(const struct subqueue *subqueue) {
    return (struct subqueue_id){subqueue->backlog->id, subqueue->number};
}

static inline bool subqueue_delivers(const struct subqueue *subqueue) {
    return subqueue_is_ready(subqueue->number);
}

static inline void entry_set(struct entry *entry, enum entry_flag flag, bool on) {
    entry->flags = (uint16_t)(on ? entry->flags | flag : entry->flags & ~(unsigned)flag);
}

/* Each file calls only those above it here, and reaches groups/ through its hooks. */

/* references.c */

void backlog_release(struct backlog *backlog);
void backlog_each_subqueue(struct backlog *backlog, void (*visit)(struct subqueue *subqueue));
void backlog_wake(struct backlog *backlog);
/* The batch has a move, after which something happens by itself at that time, or at UINT64_MAX. */
void backlog_note_move(struct backlog *backlog, uint64_t batch, uint64_t matters_at);
void backlog_start_read(struct backlog_read *read);
/* Whether what a read has found is of no use any more. */
bool backlog_read_is_void(const struct backlog_read *read);

/* changes.c: a subqueue's part in the open batch */

/* Gives it a part, so that its record is written. */
void subqueue_enlist(struct subqueue *subqueue);
/* Valid until the next is added. */
struct change *subqueue_add_change(struct subqueue *subqueue, uint64_t sequence);
void subqueue_record_append(struct subqueue *subqueue, struct change *change,
                            const struct arrival *arrival);
void subqueue_report_damage(struct subqueue *subqueue, uint64_t sequence, uint64_t claimed_id);

/* dedup.c */

void dedup_claim(struct subqueue *subqueue, struct key_hash key, uint64_t sequence);
void dedup_release(struct backlog *backlog, struct key_hash key, bool acked);
void dedup_committed(struct backlogs *backlogs, uint64_t batch);

/* history.c */

struct histories *histories_new(struct backlogs *backlogs);
void histories_free(struct histories *histories);
void history_restore(struct backlog *backlog);
/* The backlog is being closed. */
void history_forget(struct backlog *backlog);
/* Returns the `purged_at` for a command that drops cold messages. */
uint64_t history_note_purge(struct backlog *backlog);

/* watermark.c */

/* If not, a commit will raise the watermark. */
bool watermark_allows(const struct entry *entry);
void watermark_note_delivery(const struct entry *entry);
uint64_t watermark_seal(struct subqueue *subqueue);
void watermark_committed(struct subqueue *subqueue, uint64_t batch);
void watermark_deactivate(struct subqueue *subqueue);
/* Lowers the watermarks of the subqueues that are idle, or of all. */
void watermarks_lower(struct backlogs *backlogs, bool all);

/* entry_index.c */

struct entry_index *entry_index_new(void);
/* The entries stay. */
void entry_index_free(struct entry_index *index);
void entry_index_add(struct entry_index *index, struct entry *entry);
/* Harmless if it is not there. */
void entry_index_remove(struct entry_index *index, const struct entry *entry);
/* NULL if there is none. */
struct entry *entry_index_find(struct entry_index *index, const struct subqueue *subqueue,
                               uint64_t sequence);

/* entry.c */

/* Retains the message. Counts and records nothing. */
struct entry *entry_new(struct subqueue *subqueue, uint64_t sequence,
                        const struct arrival *arrival);
/* The same for one that has just come, and is not written yet. */
struct entry *entry_arrive(struct subqueue *subqueue, uint64_t sequence,
                           const struct arrival *arrival);
/* An entry has one change in a batch, however much happens to it meanwhile. Each returns that. */
struct change *entry_open_change(struct entry *entry);
struct change *entry_record_state(struct entry *entry, unsigned state);
/* Takes over the reference to `message`, and drops the one before. Either may be NULL. */
void entry_keep_message(struct entry *entry, struct message *message);
/* Writes an entry that is not held, and so far is only in memory. */
void entry_write(struct entry *entry);
/* Keeps a new entry from consumers until the open batch is committed. */
void entry_await_commit(struct entry *entry);

/* entries.c: rings, and heaps by sequence number. Freeing one frees its entries too. */

static inline struct entry *ring_at(const struct entry_ring *ring, size_t index) {
    return ring->items[(ring->first + index) & (ring->capacity - 1)];
}

void ring_push(struct entry_ring *ring, struct entry *entry);
struct entry *ring_pop_first(struct entry_ring *ring);
struct entry *ring_pop_last(struct entry_ring *ring);
void ring_free(struct entry_ring *ring);

static inline struct entry *entry_heap_at(const struct heap *heap, size_t index) {
    return heap->items[index].value;
}

/* An entry that a job has ended may stay in its heap for a while, but is never the first. */
void entry_heap_push(struct heap *heap, struct entry *entry);
struct entry *entry_heap_pop(struct heap *heap);
/* Each takes out and frees those that have ended: the ones that come first, or all. */
void entry_heap_trim(struct heap *heap);
void entry_heap_sweep(struct heap *heap);
void entry_heap_free(struct heap *heap);

/* counts.c */

void subqueue_count_queued(struct subqueue *subqueue, struct tally tally, bool add);
/* The next entry if it is in memory, with or without its message. */
struct entry *subqueue_peek(const struct subqueue *subqueue);
uint64_t subqueue_oldest_at(struct subqueue *subqueue);
/* Only a read can now tell when its next message was enqueued. */
void subqueue_forget_oldest(struct subqueue *subqueue);
/* Those of a message that a read has found. */
struct copy_terms subqueue_terms_of(const struct subqueue *subqueue,
                                    const struct stored_message *found);
/* Counts a message out of the cold ones. */
void subqueue_count_out(struct subqueue *subqueue, const struct stored_message *found);
/* Counts an entry among them, before it is freed. */
void subqueue_count_in(const struct entry *entry);
/* Call it when no cold message is left. */
void subqueue_close_cold(struct subqueue *subqueue);
/* Ends a cold message. The message stays the caller's. */
struct arrival subqueue_take_cold(struct subqueue *subqueue, const struct stored_message *found);

/* head_cache.c */

bool head_has_room(const struct subqueue *subqueue, uint64_t size);
/* An entry for a cold message that a read has found. */
struct entry *entry_load(struct subqueue *subqueue, const struct stored_message *found);
/* The same for a cold message that is still in its batch. */
struct entry *entry_load_change(struct subqueue *subqueue, const struct pending_batch *pending,
                                const struct change *change);
typedef void append_visitor(struct subqueue *subqueue, const struct pending_batch *pending,
                            const struct change *change);
/* Visits its appends that are not committed, in order. The visitor adds nothing to a batch. */
void subqueue_each_append(struct subqueue *subqueue, append_visitor *visit);
bool head_admits(const struct subqueue *subqueue, const struct arrival *arrival);
/* Brings cold messages in: because the head is empty, or ahead of that. */
void head_fill(struct subqueue *subqueue);
void head_read_ahead(struct subqueue *subqueue);
/* Makes the last entry of the head cold. */
void head_evict_last(struct subqueue *subqueue);
void heads_shed(struct backlogs *backlogs);
bool heads_are_over_budget(const struct backlogs *backlogs);

/* fetch.c */

/* The heap's first entry, with its message or damaged. NULL while it is being read. */
struct entry *fetch_first_of(struct heap *heap);

/* subqueue.c */

/* Each returns the backlog's subqueue of that number, and makes it if need be. */
struct subqueue *subqueue_restore(struct backlog *backlog, uint16_t number,
                                  const struct subqueue_record *record);
struct subqueue *subqueue_get(struct backlog *backlog, uint16_t number);
/* `due_at` is for the delayed subqueue. */
void subqueue_append(struct subqueue *subqueue, const struct arrival *arrival, uint64_t due_at);
/* A step of that, for a message that does not join the head. */
struct change *subqueue_append_cold(struct subqueue *subqueue, uint64_t sequence,
                                    const struct arrival *arrival);
bool subqueue_prepare_purge(struct subqueue *subqueue);
void subqueue_purge(struct subqueue *subqueue);
/* The steps of that: an entry that was taken out, cold messages, and the end after any of those. */
void subqueue_purge_entry(struct entry *entry);
void subqueue_purge_range(struct subqueue *subqueue, uint64_t from, uint64_t to);
void subqueue_end_purge(struct subqueue *subqueue);
/* Frees its entries, but not the held ones, and records nothing. */
void subqueue_clear(struct subqueue *subqueue);
void subqueue_seal(struct subqueue *subqueue, struct batch_subqueue *part);
void subqueue_committed(struct subqueue *subqueue, uint64_t batch);

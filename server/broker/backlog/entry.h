/* An entry is a message's place in a backlog, while it is near the head or unacked. What changes an
 * entry also records that in the open batch. */
#pragma once

#include "base/memory.h"
#include "storage/message.h"
#include "storage/types.h"

struct entry;

enum entry_flag {
    ENTRY_DURABLE = 1 << 0,     /* outlives a restart */
    ENTRY_WRITTEN = 1 << 1,     /* is in the store or a batch: durable, or spilled */
    ENTRY_UNCOMMITTED = 1 << 2, /* not to be delivered until its change is committed */
    ENTRY_AWAITED = 1 << 3,     /* has no time to live, but a consumer was waiting when it came */
    ENTRY_REDELIVERED = 1 << 4,
    ENTRY_KEYED = 1 << 5,
    ENTRY_HELD = 1 << 6,
    ENTRY_ENDED = 1 << 7, /* has left its backlog, though a channel may still hold it */
    ENTRY_FETCHING = 1 << 8,
    ENTRY_ABANDONED = 1 << 9, /* freed while fetching, so the fetch frees it */
    ENTRY_DAMAGED = 1 << 10,
    ENTRY_GROUPED = 1 << 11,
    ENTRY_DEFERRED = 1 << 12, /* see backlog_defer_move */
    ENTRY_PROBED = 1 << 13,   /* see key_probe_start_for */
};

/* About the memory that an unacked delivery takes without its body. */
enum { UNACKED_SIZE = 88 };

/* A message on its way into a backlog. */
struct arrival {
    struct message *message; /* lent */
    bool durable;            /* is stored whatever its delivery mode, where the queue is */
    bool after_commit;       /* is delivered only then, as a crash could undo its arrival */
    bool must_keep;          /* nobody can send it again, so a full queue lets it wait for room */
    bool has_key;
    struct key_hash key;
    struct copy_terms terms;
    uint16_t deliveries, returns;
};

/* The deadline of a message that was enqueued then with this TTL: 0 for none, and 1 for "unless a
 * consumer takes it at once". The clock leaves out the part of a millisecond that has passed. */
static inline uint64_t deadline_of(uint64_t enqueued_at, uint64_t ttl_ms) {
    return ttl_ms == MESSAGE_NEVER_EXPIRES ? 0 : ttl_ms == 0 ? 1 : enqueued_at + 1 + ttl_ms;
}

/* The first time at which a message has expired, by its `expiration` or its copy's deadline. */
static inline uint64_t expiry_of(uint64_t enqueued_at, uint64_t expiration_ms, uint64_t deadline) {
    uint64_t own = deadline_of(enqueued_at, expiration_ms);
    return min_u64(own != 0 ? own : UINT64_MAX, deadline != 0 ? deadline : UINT64_MAX);
}

/* A consumer, as the store records it. The consumer keeps one, zeroed but for `encoded`. */
struct holder_record {
    struct amqp_bytes encoded; /* by holder_encode */
    uint64_t batch;            /* the last that has it, at `index` */
    uint32_t index;
};

/* How an entry leaves its backlog. */
enum ending { ENDING_ACKED, ENDING_DROPPED, ENDING_DAMAGED };

/* Whether it has any of `flags`. */
bool entry_is(const struct entry *entry, enum entry_flag flags);
/* As given to backlog_new. */
void *entry_queue(const struct entry *entry);
uint16_t entry_subqueue_number(const struct entry *entry);
/* Lent. NULL while it is only in the store. */
struct message *entry_message(const struct entry *entry);
uint32_t entry_size(const struct entry *entry);
uint16_t entry_returns(const struct entry *entry);
/* The first time at which it has expired, by its deadline or its own `expiration`. It must have its
 * message. */
uint64_t entry_expires_at(const struct entry *entry);

/* Whether the first entry of a subqueue may go out now. If not, a commit is on its way. */
bool entry_is_deliverable(struct entry *entry);
/* Follows subqueue_pop, for one that goes to a client. */
void entry_note_delivery(const struct entry *entry);
/* For one that is delivered without being held. */
void entry_count_delivery(struct entry *entry);
void entry_hold(struct entry *entry, struct holder_record *holder);
/* Writes a held entry that so far is only in memory. */
void entry_write_held(struct entry *entry, struct holder_record *holder, uint64_t since);
/* Leaves the body of a written or void entry to the store. */
void entry_drop_body(struct entry *entry);
/* Ends the hold, leaving the entry neither ready nor held. */
void entry_unhold(struct entry *entry);
/* Follows entry_unhold, for one that was given back. */
void entry_record_return(struct entry *entry, bool counts);

/* For one that is neither ready nor held. It is still to be freed. */
void entry_end(struct entry *entry, enum ending ending);
/* Ends an entry that has its message, to move that elsewhere. The caller releases the message. */
struct arrival entry_depart(struct entry *entry);
void entry_free(struct entry *entry);

/* fetch.c: reading the bodies of entries that have dropped theirs */

struct fetch;

enum { FETCH_COUNT_MAX = 512 };

/* For `first`, which has no body, and others of its backlog. NULL if it is being read already. */
struct fetch *fetch_new(const struct entry *first);
/* Passes over an entry that needs no read. Returns whether the fetch has room for more. */
bool fetch_add(struct fetch *fetch, struct entry *entry);
/* Takes over the fetch. Its entries get their messages, or ENTRY_DAMAGED. */
void fetch_start(struct fetch *fetch);

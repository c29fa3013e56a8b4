/* An entry is a message's place in a queue, while it is near the head or unacked. */
#pragma once

#include "storage/message.h"
#include "storage/types.h"

enum entry_flag {
    ENTRY_DURABLE = 1 << 0, /* outlives a restart */
    ENTRY_WRITTEN = 1 << 1, /* is in the store or a batch: durable, or spilled */
    ENTRY_GATED = 1 << 2,   /* not to be delivered until its change is committed */
    ENTRY_AWAITED = 1 << 3, /* a consumer was waiting when it came */
    ENTRY_REDELIVERED = 1 << 4,
    ENTRY_KEYED = 1 << 5,
    ENTRY_HELD = 1 << 6,
    ENTRY_ENDED = 1 << 7,          /* has left its queue, though a channel may still hold it */
    ENTRY_IN_TRANSACTION = 1 << 8, /* held, with a verdict that is not committed */
    ENTRY_FETCHING = 1 << 9,
    ENTRY_ABANDONED = 1 << 10, /* freed while fetching, so the fetch frees it */
    ENTRY_DAMAGED = 1 << 11,
};

struct entry {
    struct message *message; /* NULL while it is only in the store */
    struct subqueue *subqueue;
    uint64_t sequence;
    uint64_t operation; /* numbers its latest change among those of all batches; 0 for none */
    uint64_t enqueued_at;
    uint32_t size; /* of the body */
    uint16_t deliveries, returns;
    uint16_t flags;
    struct key_hash key[]; /* with ENTRY_KEYED */
};

/* A message on its way into a subqueue. */
struct arrival {
    struct message *message; /* lent */
    bool durable;            /* is stored whatever its delivery mode, where the queue is */
    bool gated;
    bool has_key;
    struct key_hash key;
    uint16_t deliveries, returns;
};

/* How an entry leaves its subqueue. */
enum ending { ENDING_ACKED, ENDING_DROPPED, ENDING_DAMAGED };

static inline bool entry_is(const struct entry *entry, enum entry_flag flag) {
    return (entry->flags & flag) != 0;
}

static inline void entry_set(struct entry *entry, enum entry_flag flag, bool on) {
    entry->flags = (uint16_t)(on ? entry->flags | flag : entry->flags & ~(unsigned)flag);
}

/* Retains the message. Counts and records nothing. */
struct entry *entry_new(struct subqueue *subqueue, uint64_t sequence,
                        const struct arrival *arrival);
void entry_free(struct entry *entry);
/* Takes over the reference to `message`, and drops the one before. Either may be NULL. */
void entry_keep_message(struct entry *entry, struct message *message);

struct consumer;

/* Each of these records what it does in the open batch. */

/* Writes an entry that so far is only in memory. If it is held, entry_record_holder follows. */
void entry_write(struct entry *entry);
/* Keeps a new entry from consumers until the open batch is committed. */
void entry_gate(struct entry *entry);
void entry_hold(struct entry *entry, struct consumer *consumer);
void entry_record_holder(struct entry *entry, struct consumer *consumer, uint64_t since);
/* Ends the hold, leaving the entry in no list. */
void entry_unhold(struct entry *entry);
void entry_record_return(struct entry *entry);
/* For one that is neither ready nor held any more. It is still to be freed. */
void entry_end(struct entry *entry, enum ending ending);
/* Ends an entry that has its message, to move that elsewhere. The caller releases the message. */
struct arrival entry_depart(struct entry *entry);

/* The changes that one commit makes. The event thread fills a batch, then lends it to the writer,
 * which only reads it; so a batch that failed can be committed again. */
#pragma once

#include "storage/finish.h"
#include "storage/message.h"
#include "storage/types.h"

enum change_flag {
    CHANGE_APPEND = 1 << 0,    /* store `message` */
    CHANGE_HELD = 1 << 1,      /* delivered to `holder` at `time` */
    CHANGE_RETURNED = 1 << 2,  /* ready again */
    CHANGE_SETTLED = 1 << 3,   /* gone */
    CHANGE_SET_ASIDE = 1 << 4, /* with CHANGE_SETTLED: keep its damaged bytes */
    CHANGE_SPILLED = 1 << 5,   /* it lies in the key space that the next boot discards */
    CHANGE_KEYED = 1 << 6,     /* with CHANGE_APPEND: `key` is set */
    CHANGE_RESERVED = 1 << 7,  /* about to be delivered, so a later boot takes it as returned */
    CHANGE_UNRESERVED = 1 << 8,
    CHANGE_REJOINS = 1 << 9, /* it outlives a purge, and so enters the new index of groups */
    CHANGE_STATE =
        CHANGE_HELD | CHANGE_RETURNED | CHANGE_SETTLED | CHANGE_RESERVED | CHANGE_UNRESERVED,
};

/* All that happens to one message in one batch. It is amended while the batch is open, and clearing
 * its flags cancels it. */
struct change {
    struct message *message; /* the batch's reference, with CHANGE_APPEND */
    uint64_t sequence;
    uint64_t time; /* held since or, in the delayed subqueue, due at */
    struct key_hash key;
    struct copy_terms terms; /* with CHANGE_APPEND */
    uint32_t subqueue;       /* from batch_add_subqueue */
    uint32_t holder;         /* from batch_add_holder */
    uint32_t group;          /* from batch_add_group, if it joins or leaves one; or 0 */
    uint16_t deliveries, returns;
    uint16_t flags;
};

struct batch_subqueue {
    struct subqueue_id id;
    uint64_t schedule;
    bool has_record;
    struct subqueue_record record;
};

#define BATCH_NO_FINISH UINT32_MAX

/* A message on its way into a history. */
struct batch_finish {
    struct message *message; /* the batch's reference; if NULL, the next three say where it lies */
    uint64_t sequence;
    uint16_t subqueue;
    bool spilled;
    uint16_t deliveries, returns;
    struct group_id group;
    uint32_t from, to; /* its encoded finish, in the arena */
    uint32_t next;     /* of the same history */
};

/* A history that is to be added to, or only trimmed. */
struct batch_history {
    uint64_t owner;
    bool spilled;
    uint32_t first, last;       /* among the finishes */
    uint64_t size;              /* about what they add */
    uint64_t ttl_ms, max_bytes; /* set when the batch is sealed */
};

struct batch_group {
    struct group_index index;
    struct group_id id;
    uint64_t stamp;   /* unless `is_loaded`, only for a group that has no turn yet */
    uint64_t horizon; /* no rate limit holds back a stamp up to this */
    bool is_loaded;
    bool must_write; /* even if no message joins or leaves it */
};

enum command_kind {
    COMMAND_PUT_DEFINITION,    /* id, definition_kind, bytes at `from` to `to` of the arena */
    COMMAND_DELETE_DEFINITION, /* id */
    COMMAND_DROP_RANGE,        /* subqueue, spilled, sequence numbers `from` to `to` */
    COMMAND_DROP_SCHEDULE,     /* subqueue.owner, id */
    COMMAND_DROP_OWNER,        /* subqueue.owner */
    COMMAND_DROP_GROUPS,       /* subqueue.owner, spilled */
    COMMAND_STAGE,             /* message: bytes `from` to `to` of its body, ahead of its append */
    COMMAND_UNSTAGE,           /* id: a staged body now lives only if a message has it */
    COMMAND_PUT_KEY,           /* subqueue.owner, spilled, hash, key */
    COMMAND_DELETE_KEY,        /* subqueue.owner, spilled, hash */
    COMMAND_SET_CLOCK_OFFSET,  /* to */
    COMMAND_ERASE_FINISHED,    /* subqueue.owner, spilled, the sequence number `from` */
};

/* Commands take effect in order. */
struct command {
    enum command_kind kind;
    enum definition_kind definition_kind;
    bool spilled;
    struct subqueue_id subqueue;
    uint64_t id, from, to;
    uint64_t purged_at;      /* unless 0, a dropped range or schedule enters its owner's history */
    struct message *message; /* the batch's reference */
    struct key_hash hash;
    struct key_record key;
};

struct batch {
    struct change *changes;
    size_t change_count, change_capacity, cancelled_count;
    struct batch_subqueue *subqueues;
    size_t subqueue_count, subqueue_capacity;
    struct batch_group *groups;
    size_t group_count, group_capacity;
    struct command *commands;
    size_t command_count, command_capacity;
    struct batch_history *histories;
    size_t history_count, history_capacity;
    struct batch_finish *finishes;
    size_t finish_count, finish_capacity;
    struct buffer arena; /* holders, definitions and finishes */
    size_t weight;       /* about the bytes that it holds in memory, and will write */

    /* Set when it is sealed. */
    uint64_t now;
    uint64_t last_id;
    uint64_t room_wanted; /* hold this much disk beyond the reserve, if possible */
    bool omits_history;   /* the disk has no room for its finishes */
};

/* What a change weighs that lands on a page of its own. */
enum { BATCH_PAGE_WEIGHT = 4096 };
/* From this many on, delayed messages with scattered due times share pages; see runs.h. */
enum { RUN_SIZE_MIN = 256 };

uint32_t batch_add_subqueue(struct batch *batch, struct subqueue_id id, uint64_t schedule);
/* Returns its place in `groups`, from 1. */
uint32_t batch_add_group(struct batch *batch, const struct group_index *index, struct group_id id);
/* Copies an encoded holder. */
uint32_t batch_add_holder(struct batch *batch, struct amqp_bytes holder);
struct amqp_bytes batch_holder(const struct batch *batch, uint32_t holder);
/* A change with no flags yet, valid until the next is added. */
struct change *batch_add_change(struct batch *batch, uint32_t subqueue, uint64_t sequence);
/* Makes `change` an append, and retains the message. `is_staged` if its body is stored already. */
void batch_append(struct batch *batch, struct change *change, struct message *message,
                  bool is_staged);
/* Takes back a change, append and all. */
void batch_cancel(struct batch *batch, struct change *change, bool is_staged);
/* Retains the command's message, if it has one. */
/* Whether it is left with nothing to write but, perhaps, the subqueues' records. */
bool batch_is_all_cancelled(const struct batch *batch);
void batch_add_command(struct batch *batch, const struct command *command);
void batch_put_definition(struct batch *batch, const struct definition *definition);

uint32_t batch_add_history(struct batch *batch, uint64_t owner, bool spilled);
/* Retains the item's message, if it has one, and copies `finish`. */
void batch_add_finish(struct batch *batch, uint32_t history, struct batch_finish item,
                      size_t body_size, const struct finish *finish);
struct amqp_bytes batch_finish_bytes(const struct batch *batch, const struct batch_finish *item);

/* Whether committing it would change nothing. */
bool batch_is_void(const struct batch *batch);
/* Empties it for reuse. */
void batch_reset(struct batch *batch);
void batch_free(struct batch *batch);

/* A queue's history is its subqueue of finished messages. The writer numbers, counts and trims it,
 * as only the writer can copy a message that is not in memory. Writer thread only. Internal to
 * storage/. */
#pragma once

#include "storage/edit.h"

/* history.c: one history, from history_open to history_close */

struct history {
    struct edit *edit;
    struct subqueue_id id;
    struct key blocks, record_key;
    struct subqueue_record record;
    bool exists, has_changed;

    /* The records of its next block. */
    struct buffer packed;
    size_t ends[BLOCK_COUNT_MAX + 1], count;
};

void history_open(struct history *history, struct edit *edit, uint64_t owner, bool spilled);
/* The bytes of `record` must not be the store's own, which a write can move. */
void history_append(struct history *history, struct record record, struct amqp_bytes finish);
void history_close(struct history *history);

/* Comes before the batch's changes, which delete the messages that it copies. */
void history_add_finishes(struct edit *edit, const struct batch *batch);

/* history_trim.c */

/* Takes out what is past the limits of the batch's histories. */
void history_trim(struct edit *edit, const struct batch *batch, struct allowance allowance);
void history_erase(struct edit *edit, uint64_t owner, bool spilled, uint64_t sequence);

/* history_purge.c: a purge only leaves a marker, so its messages enter the history as they are
 * reclaimed. A note beside the marker says that they should. */

struct purge {
    struct key note_key;
    uint64_t owner, at;
    bool is_noted, is_kept;
    bool spilled; /* of the history */
};

void purge_note(struct edit *edit, const struct key *marker, const struct command *command);
struct purge purge_find(struct edit *edit, const struct key *marker);
/* Keeps the live messages of `edit->block` from `from` up to `to`, and finds that block again. */
void purge_keep_block(struct edit *edit, const struct purge *purge, uint64_t from, uint64_t to);
/* The same for a delayed message, whose item is not valid afterwards. */
void purge_keep_delayed(struct edit *edit, const struct purge *purge, struct amqp_bytes bytes,
                        uint64_t sequence);
/* Its marker is gone. */
void purge_end(struct edit *edit, const struct purge *purge);

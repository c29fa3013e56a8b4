/* One write transaction, and the two things that are done in it: applying a batch and reclaiming
 * what is dead. Writer thread only. Internal to storage/. */
#pragma once

#include "storage/batch.h"
#include "storage/block.h"

/* Reused from one transaction to the next, for its buffers. */
struct edit {
    struct db db;
    struct meta meta;
    bool has_garbage;
    bool omits_history;       /* as the batch says */
    uint64_t next_window_end; /* no deduplication window closes before this */

    struct buffer released; /* ids of bodies to release when the edit finishes */
    struct buffer doomed_keys;
    struct buffer scratch;
    struct block block;
    struct buffer detached;
    struct record records[BLOCK_COUNT_MAX];
};

struct allowance {
    size_t keys;
    uint64_t until_us;
};

/* Takes one key from it. Returns whether any is left. */
bool allowance_spend(struct allowance *allowance);

static inline uint32_t edit_key_space(const struct edit *edit, bool spilled) {
    return spilled ? edit->meta.boot : KEY_SPACE_DURABLE;
}

void edit_apply(struct edit *edit, const struct batch *batch);
/* Deletes dead keys until either part of the allowance is spent, and updates `has_garbage`. */
void edit_reclaim(struct edit *edit, uint64_t now, struct allowance allowance);
void edit_free(struct edit *edit);

/* Copies the messages of `edit->block` out of the store, so that writes cannot move them. */
void edit_detach_block(struct edit *edit);

/* Follows the batch's changes to its messages. */
void edit_apply_groups(struct edit *edit, const struct batch *batch);
/* Begins the next generation of the owner's index of groups. Returns the prefix of the last. */
struct key edit_renew_groups(struct edit *edit, uint64_t owner, bool spilled);

/* Releases are put off so that a message moved within one batch keeps its chunks. */
void edit_release_later(struct edit *edit, uint64_t body_id);
void edit_release_now(struct edit *edit);
/* Releases the body of a stored record, if it has chunks. */
void edit_release_record(struct edit *edit, struct amqp_bytes bytes, struct subqueue_id subqueue,
                         uint64_t sequence);

/* Describes an appended message, having stored its chunks if it needs any. */
struct record edit_prepare_record(struct edit *edit, const struct change *change);
/* Keeps the bytes of a damaged message, and with them its claim on any chunks. */
void edit_set_aside(struct edit *edit, struct subqueue_id subqueue, uint64_t sequence,
                    struct amqp_bytes bytes);
/* delay_apply.c. The changes are all appends, or none is. */
void edit_apply_delayed(struct edit *edit, const struct batch_subqueue *subqueue,
                        uint32_t key_space, const struct change **changes, size_t count);

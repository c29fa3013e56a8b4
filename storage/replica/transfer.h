/* Cuts a live store, or some of its keys, into slices of effects. No snapshot is held between
 * slices. A target that gets the slices, in order with the effects of the commits between them, is
 * equal to the source after the last. Internal to storage/. */
#pragma once

#include "storage/db.h"

/* A zeroed one copies everything but the journal. */
struct transfer {
    bool only_listed;
    struct buffer keys; /* a sorted key list, the caller's to free */
    size_t keys_done;   /* in bytes */
    struct key last;    /* the last key that was copied */
    bool finished;
    bool met_damage; /* in the last slice */
};

/* Adds a slice to `effects`, until they have at least `size` bytes or the transfer is finished. */
void transfer_cut(struct transfer *transfer, struct db *db, size_t size, struct buffer *effects);

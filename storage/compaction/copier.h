/* Copies a store that is being written into an empty one, in slices and on a thread of its own.
 * It walks the keys in order, and copies again those that commits have changed behind it. The calls
 * are the writer thread's. Internal to storage/. */
#pragma once

#include "storage/db.h"

struct copier;

struct copier_progress {
    uint64_t copied; /* bytes that the copy has */
    size_t backlog;  /* bytes of changed keys that it has yet to look at */
    bool has_walked; /* to the last key; with no backlog the two stores are now equal */
    int status;      /* as in struct db; any but 0 is the end */
};

/* Borrows both stores. It does nothing until it is started or stepped. */
struct copier *copier_new(MDB_env *from, MDB_env *to, size_t slice_size);
void copier_start(struct copier *copier);
/* For one that was not started: copies one slice. */
void copier_step(struct copier *copier);
/* Waits for the slice under way. */
void copier_free(struct copier *copier);

/* After each commit: the key list of what it has written or deleted. */
void copier_note(struct copier *copier, struct amqp_bytes keys);
/* Waits up to `patience_us` for the backlog to be no more than `backlog`. */
struct copier_progress copier_await(struct copier *copier, size_t backlog, uint64_t patience_us);

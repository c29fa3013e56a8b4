/* What a replica needs of its store. Internal to storage/. */
#pragma once

#include "storage/store.h"

/* Use it only before the first task, and within tasks. */
struct writer *store_writer(struct store *store);
/* Has the writer thread call `task`. One at a time, and never beside store_commit. */
void store_run_on_writer(struct store *store, void (*task)(void *context), void *context);
/* After a task has begun a new boot: makes store_boot and store_was_defined tell of it. */
void store_note_boot(struct store *store);
/* Runs `read` on the calling thread. */
void store_read_now(struct store *store, void (*read)(void *context, struct view *view),
                    void *context);

/* Removes generations. A file system that frees gigabytes at once holds up every sync meanwhile, so
 * a large file is cut down in steps, on a thread. The calls are the writer thread's. Internal to
 * storage/. */
#pragma once

#include <sys/queue.h>

#include "storage/directory.h"

/* Starts as all zeros. */
struct remover {
    SLIST_HEAD(, removal) removals;
    bool threadless;
};

/* Its names are gone on return, and its space soon after the last reader has left. Takes over
 * `env`, which is the generation if it is open, or else NULL. */
void remover_remove(struct remover *remover, const struct directory *directory, uint64_t generation,
                    MDB_env *env);
/* Lets go of all that is left, at once. */
void remover_finish(struct remover *remover);

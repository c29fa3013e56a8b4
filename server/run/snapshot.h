/* The store as it was before the first broker opened it, which the `reset` control brings back.
 * Only the store's own files are touched, whatever else the directory holds. */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct snapshot {
    const char *data_dir; /* Borrowed. */
    char format[64];
    char generation[NAME_MAX + 1]; /* Empty if there was no store. */
    int copy;    /* Of its data file; nameless, so that it is never left behind. */
    int failure; /* Why there is no copy, as an errno. */
};

/* A failure, such as a full disk, does not stop the broker; snapshot_restore reports it. */
void snapshot_take(struct snapshot *snapshot, const char *data_dir);

/* No broker may be running. Logs a failure. */
bool snapshot_restore(const struct snapshot *snapshot);

/* One snapshot of a data file, found and held without trusting the file. Internal to
 * storage/check/. */
#pragma once

#include "storage/page_layout.h"
#include "storage/view_internal.h"

struct snapshot {
    struct view *view; /* has no `env` until it is needed */
    int fd;
    size_t page_size;
    uint64_t file_size;
    size_t damaged_headers; /* of the file's two */
    struct meta_page meta;  /* the newest sound one; it has empty trees if there is none */
};

/* Until the close, a running broker leaves the snapshot's pages alone and a stopped one waits to
 * start. Call snapshot_close whether or not it succeeds. */
bool snapshot_open(struct snapshot *snapshot, const char *directory, struct store_error *error);
void snapshot_close(struct snapshot *snapshot);
/* Lets LMDB read it too, which is safe once its pages are known to be sound. */
struct view *snapshot_view(struct snapshot *snapshot, struct store_error *error);

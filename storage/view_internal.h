/* What a view is made of. Internal to storage/. */
#pragma once

#include "storage/directory.h"
#include "storage/record.h"
#include "storage/view.h"

struct view {
    struct db db;
    struct meta meta;
    struct store_error fault; /* empty if there is none */
    /* Only a view from view_open has these; the broker's own share its store's. */
    MDB_env *env;
    struct directory *directory;
    enum generation_mode mode;
    uint64_t generation;
};

/* The steps of view_open before view_begin: the first reads CURRENT, the second opens LMDB. */
struct view *view_locate(const char *path, struct store_error *error);
bool view_map(struct view *view, struct store_error *error);
/* Begins a view on an open store. End it with db_abort. A failure shows as its fault. */
void view_begin(struct view *view, MDB_env *env);
/* The part of view_begin that follows its transaction. */
void view_read_meta(struct view *view);
/* Moves `scan` up to the first message for which `passes` is false, and reads only ids. That of a
 * damaged message is 0. */
void view_scan_ids(struct view *view, struct scan *scan,
                   bool (*passes)(void *context, uint64_t sequence, uint64_t id), void *context);
/* Whether a purge that is not yet reclaimed covers `sequence`. The same holds up to `*end`. */
bool view_is_purged(struct view *view, const struct key *blocks, uint64_t sequence, uint64_t *end);

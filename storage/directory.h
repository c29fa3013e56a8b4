/* The data directory: its lock, the CURRENT file, and the generations that hold LMDB's files.
 * Internal to storage/. */
#pragma once

#include <limits.h>
#include <lmdb.h>

#include "storage/types.h"

struct directory {
    char path[PATH_MAX - 64];
    int fd; /* carries the lock */
    bool unsynced;
};

enum generation_mode {
    GENERATION_WRITE,
    GENERATION_CREATE,
    GENERATION_READ_LIVE,   /* beside a running broker, which must know of the reader */
    GENERATION_READ_LOCKED, /* no broker can start meanwhile, so the lock file is left alone */
};

/* For the one writer: creates the directory if need be, and locks it. */
bool directory_claim(struct directory *directory, const char *path, struct store_error *error);
/* The same for a copy, whose directory must be new or empty. A copy that is cut short has no
 * CURRENT, and so is never taken for a store. */
bool directory_claim_empty(struct directory *directory, const char *path,
                           struct store_error *error);
/* For a reader. `*mode` tells whether a broker is running; if not, none starts before the close. */
bool directory_visit(struct directory *directory, const char *path, enum generation_mode *mode,
                     struct store_error *error);
void directory_close(struct directory *directory);

/* Reads CURRENT. `*generation` is 0 if there is no store yet. Refuses a newer format. */
bool directory_current(const struct directory *directory, uint64_t *generation,
                       struct store_error *error);
/* Notes that a new store is being made, so that a start after a crash may make it again. */
bool directory_begin_creation(const struct directory *directory, struct store_error *error);
/* Makes an empty directory for a generation, in place of any that a crash left. */
bool directory_prepare(const struct directory *directory, uint64_t generation,
                       struct store_error *error);
/* Syncs a prepared generation's directory and points CURRENT at it. */
bool directory_switch(const struct directory *directory, uint64_t generation,
                      struct store_error *error);
/* Has CURRENT name today's format, before anything is written in it. No record is rewritten. */
bool directory_upgrade(const struct directory *directory, struct store_error *error);
void directory_remove_generation(const struct directory *directory, uint64_t generation);

bool directory_has_file(const struct directory *directory, const char *name);
/* Each is atomic, and synced. */
bool directory_replace_file(const struct directory *directory, const char *name, const char *line,
                            struct store_error *error);
bool directory_remove_file(const struct directory *directory, const char *name,
                           struct store_error *error);

void generation_data_path(const char *directory, uint64_t generation, char path[PATH_MAX]);
/* False if its data file is missing or empty, which LMDB would take for a new store. */
bool generation_exists(const struct directory *directory, uint64_t generation,
                       struct store_error *error);
MDB_env *generation_open(const struct directory *directory, uint64_t generation,
                         enum generation_mode mode, struct store_error *error);
/* Prepares a generation and fills it with a compact, synced snapshot of `source`. */
bool generation_copy(const struct directory *directory, uint64_t generation, MDB_env *source,
                     struct store_error *error);

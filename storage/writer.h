/* Commits batches, holds disk space and changes generations. After writer_open it belongs to the
 * writer thread. Internal to storage/. */
#pragma once

#include <pthread.h>

#include "storage/compaction/copier.h"
#include "storage/compaction/remover.h"
#include "storage/edit.h"
#include "storage/space.h"
#include "storage/store.h"

#define BEING_FILLED "this node is being filled from its leader"

struct writer {
    struct directory directory;
    const struct store_hooks *hooks;
    uint64_t generation;
    MDB_env *env;
    pthread_rwlock_t env_lock; /* other threads hold it shared while they use `env` */
    struct space space;
    struct disk_usage disk; /* as last measured */
    struct edit edit;
    uint64_t readers_checked_us;
    bool wants_reopening;

    /* Of the transaction under way. */
    struct meta meta_before;
    uint64_t live_before, began_us;

    MDB_env *next_env;       /* the generation that is being filled, or NULL */
    struct copier *copier;   /* which fills it in a compaction, or NULL */
    struct buffer touched;   /* for the copier */
    bool is_current_unknown; /* a restart may open either generation, so neither may change */
    struct remover remover;
};

/* Call writer_close whether or not it succeeds. `options->hooks` is not NULL. */
bool writer_open(struct writer *writer, const struct store_options *options,
                 struct store_error *error);
void writer_commit(struct writer *writer, const struct batch *batch, struct commit_result *result);
void writer_close(struct writer *writer);

/* The steps of a commit, for a replica, which writes to `edit.db` between them. */
void writer_begin(struct writer *writer);
void writer_apply(struct writer *writer, const struct batch *batch);
/* Begins a new boot, on a store that another node may have written last. */
void writer_boot(struct writer *writer);
void writer_finish(struct writer *writer, uint64_t room_wanted, struct commit_result *result);
void writer_report_failure(const struct writer *writer, int status, struct commit_result *result);
/* Sets `result->disk`, outside a transaction. */
void writer_measure(struct writer *writer, struct commit_result *result);

/* Closes the store and opens it again, if nothing else is using it. Returns whether it has. */
bool writer_reopen(struct writer *writer);

/* An empty generation to follow the current one. Either adopt it or drop it. It takes the place of
 * a copy that is under way. */
MDB_env *writer_new_generation(struct writer *writer, struct store_error *error);
/* Makes it the store. After a failure it is gone. */
bool writer_adopt_generation(struct writer *writer, MDB_env *env, struct commit_result *result);
/* Accepts NULL. */
void writer_drop_generation(struct writer *writer, MDB_env *env);

/* Has `copier` fill the next generation from this one. */
bool writer_begin_copy(struct writer *writer, size_t slice_size, struct store_error *error);
/* Makes the copy the store, once the copier has nothing left to do. After a failure it is gone. */
bool writer_adopt_copy(struct writer *writer, struct store_error *error);
/* Harmless if there is none. */
void writer_abandon_copy(struct writer *writer);

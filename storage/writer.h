/* Commits batches, holds disk space and compacts. After writer_open it belongs to the writer
 * thread. Internal to storage/. */
#pragma once

#include <pthread.h>

#include "storage/directory.h"
#include "storage/edit.h"
#include "storage/space.h"
#include "storage/store.h"

struct writer {
    struct directory directory;
    const struct store_hooks *hooks;
    uint64_t generation;
    MDB_env *env;
    pthread_rwlock_t env_lock; /* other threads hold it shared while they use `env` */
    struct space space;
    struct edit edit;
    uint64_t readers_checked_us;

    /* Of the transaction under way. */
    struct meta meta_before;
    uint64_t live_before, began_us;

    /* Closes and removes the generation before this one, which can take long. */
    pthread_t remover;
    bool has_remover;
    MDB_env *retired_env;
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
void writer_compact(struct writer *writer, struct commit_result *result);
void writer_report_failure(const struct writer *writer, int status, struct commit_result *result);
/* Sets `result->disk`, outside a transaction. */
void writer_measure(struct writer *writer, struct commit_result *result);

/* An empty generation to follow the current one. Either adopt it or drop it. */
MDB_env *writer_new_generation(struct writer *writer, struct store_error *error);
/* Makes it the store. After a failure it is gone. */
bool writer_adopt_generation(struct writer *writer, MDB_env *env, struct commit_result *result);
/* Accepts NULL. */
void writer_drop_generation(struct writer *writer, MDB_env *env);

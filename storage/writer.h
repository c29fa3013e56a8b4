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

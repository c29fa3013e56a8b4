/* The writer's move from one generation to the next. */
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "storage/damage.h"
#include "storage/writer.h"

static MDB_env *open_next(struct writer *writer, struct store_error *error) {
    if (directory_prepare(&writer->directory, writer->generation + 1, error))
        writer->next_env =
            generation_open(&writer->directory, writer->generation + 1, GENERATION_CREATE, error);
    return writer->next_env;
}

/* After a failure the other threads would have no store to read. All is committed, so end here. */
bool writer_reopen(struct writer *writer) {
    if (writer->next_env != NULL || pthread_rwlock_trywrlock(&writer->env_lock) != 0)
        return false;
    struct store_error error;
    mdb_env_close(writer->env);
    writer->env = generation_open(&writer->directory, writer->generation, GENERATION_WRITE, &error);
    if (writer->env == NULL) {
        log_error("%s", error.text);
        _exit(EXIT_FAILURE);
    }
    pthread_rwlock_unlock(&writer->env_lock);
    space_init(&writer->space, writer->env, writer->space.reserve);
    return true;
}

/* The room that older generations take may be needed. */
MDB_env *writer_new_generation(struct writer *writer, struct store_error *error) {
    writer_abandon_copy(writer);
    remover_finish(&writer->remover);
    return open_next(writer, error);
}

void writer_drop_generation(struct writer *writer, MDB_env *env) {
    writer->next_env = NULL;
    remover_remove(&writer->remover, &writer->directory, writer->generation + 1, env);
}

/* Until CURRENT is replaced a failure leaves the old generation in use. A failure to replace it
 * leaves unknown which one a restart would open. */
bool writer_adopt_generation(struct writer *writer, MDB_env *env, struct commit_result *result) {
    struct directory *directory = &writer->directory;
    writer->next_env = NULL;
    if (!directory_switch(directory, writer->generation + 1, &result->error)) {
        uint64_t current = 0;
        struct store_error ignored;
        if (directory_current(directory, &current, &ignored) && current == writer->generation) {
            writer_drop_generation(writer, env);
        } else {
            mdb_env_close(env);
            writer->is_current_unknown = true;
            result->status = COMMIT_FATAL;
        }
        return false;
    }
    MDB_env *retired = writer->env;
    pthread_rwlock_wrlock(&writer->env_lock);
    writer->env = env;
    pthread_rwlock_unlock(&writer->env_lock);
    remover_remove(&writer->remover, directory, writer->generation++, retired);
    space_init(&writer->space, env, writer->space.reserve);
    return true;
}

bool writer_begin_copy(struct writer *writer, size_t slice_size, struct store_error *error) {
    if (writer->next_env != NULL)
        return store_fail(error, BEING_FILLED);
    if (writer->is_current_unknown)
        return store_fail(error, "%s/CURRENT could not be replaced", writer->directory.path);
    if (open_next(writer, error) == NULL) {
        writer_drop_generation(writer, NULL);
        return false;
    }
    writer->copier = copier_new(writer->env, writer->next_env, slice_size);
    if (!writer->hooks->threadless)
        copier_start(writer->copier);
    return true;
}

/* A damaged page may hide keys from a walk. The old file is then all that a salvage has. */
bool writer_adopt_copy(struct writer *writer, struct store_error *error) {
    if (db_key_count(writer->next_env) != db_key_count(writer->env)) {
        writer_abandon_copy(writer);
        return store_fail(error, "not all of its records can be found; " DAMAGE_ADVICE);
    }
    struct commit_result result = {0};
    copier_free(writer->copier);
    writer->copier = NULL;
    bool adopted = writer_adopt_generation(writer, writer->next_env, &result);
    *error = result.error;
    return adopted;
}

void writer_abandon_copy(struct writer *writer) {
    if (writer->copier == NULL)
        return;
    copier_free(writer->copier);
    writer->copier = NULL;
    writer_drop_generation(writer, writer->next_env);
}

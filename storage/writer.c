#include "storage/writer.h"

#include "base/clock.h"
#include "storage/damage.h"
#include "storage/file_names.h"
#include "storage/history.h"
#include "storage/replica/journal.h"

enum { RECLAIM_BUDGET = 2000, RECLAIM_TIME_US = 3000 };
enum { READER_CHECK_INTERVAL_US = 1000000 };

/* LMDB keeps the memory of its largest transaction until it is closed. */
enum { REOPEN_AFTER_BYTES = 32 << 20 };

/* The lock file can be stale if a reader died while opening it. A transaction numbered from there
 * would start from the wrong snapshot. */
static bool follows_last_commit(struct writer *writer) {
    MDB_envinfo info;
    mdb_env_info(writer->env, &info);
    return mdb_txn_id(writer->edit.db.txn) == info.me_last_txnid + 1;
}

/* A node that ran alone would confirm what the others never see. */
static bool check_use(struct writer *writer, enum store_use use, struct store_error *error) {
    const struct directory *directory = &writer->directory;
    if (use == STORE_AS_REPLICA || !directory_has_file(directory, MEMBER_FILE))
        return true;
    if (use == STORE_ALONE)
        return store_fail(error,
                          "%s belongs to a node of a cluster: start it with --cluster, or with "
                          "--leave-cluster to run it alone from now on",
                          directory->path);
    if (journal_marks_partial(&writer->edit.db))
        return store_fail(error, PARTIAL_STORE, directory->path);
    return directory_remove_file(directory, MEMBER_FILE, error);
}

/* This commit also syncs the last one before a crash, which may have been only in the cache. In a
 * cluster the boots are the leader's to begin. */
static bool begin_boot(struct writer *writer, bool is_new, const struct store_options *options,
                       struct store_error *error) {
    struct db *db = &writer->edit.db;
    struct meta *meta = &writer->edit.meta;
    const char *path = writer->directory.path;
    if (db_begin(db, writer->env, true) && !follows_last_commit(writer))
        return store_fail(error, "the lock file in %s is stale: end any wqdump on it, and retry",
                          path);
    if (meta_get(db, meta) != LOOKUP_FOUND && !is_new && db->status == 0)
        return store_fail(error, "the store in %s is damaged: " DAMAGE_ADVICE, path);
    if (!check_use(writer, options->use, error))
        return false;
    if (!directory_has_file(&writer->directory, MEMBER_FILE)) {
        meta->boot = ++meta->last_epoch;
        meta->clock_offset_ms = options->clock_offset_ms;
        journal_clear(&(struct journal){0}, db);
    }
    meta_put(db, meta);
    return db_commit(db) || store_fail(error, "cannot write to the store in %s: %s%s", path,
                                       mdb_strerror(db->status), damage_advice(db->status));
}

bool writer_open(struct writer *writer, const struct store_options *options,
                 struct store_error *error) {
    struct directory *directory = &writer->directory;
    writer->hooks = options->hooks;
    writer->remover.threadless = writer->hooks->threadless;
    pthread_rwlock_init(&writer->env_lock, NULL);
    if (!directory_claim(directory, options->directory, error) ||
        !directory_current(directory, &writer->generation, error))
        return false;
    directory->unsynced = writer->hooks->unsynced;
    bool is_new = writer->generation == 0;
    if (is_new && (!directory_begin_creation(directory, error) ||
                   !directory_prepare(directory, ++writer->generation, error)))
        return false;
    writer->env = generation_open(directory, writer->generation,
                                  is_new ? GENERATION_CREATE : GENERATION_WRITE, error);
    if (writer->env == NULL || !directory_upgrade(directory, error) ||
        !begin_boot(writer, is_new, options, error) ||
        (is_new && !directory_switch(directory, writer->generation, error)))
        return false;
    space_init(&writer->space, writer->env, options->reserve);
    writer->edit.has_garbage = true;
    /* A crash during a compaction leaves the generation before or the one after. */
    remover_remove(&writer->remover, directory, writer->generation + 1, NULL);
    remover_remove(&writer->remover, directory, writer->generation - 1, NULL);
    writer_measure(writer, &(struct commit_result){0});
    return true;
}

/* A reader that was killed pins its pages until someone looks. */
static void clear_dead_readers(struct writer *writer, uint64_t now_us) {
    if (now_us - writer->readers_checked_us < READER_CHECK_INTERVAL_US)
        return;
    writer->readers_checked_us = now_us;
    mdb_reader_check(writer->env, NULL);
}

/* Deleting a block reads its page, so a cold purge is as slow as the disk. Commits must not be. */
static struct allowance reclaim_allowance(const struct store_hooks *hooks) {
    if (hooks->reclaim_budget != 0)
        return (struct allowance){hooks->reclaim_budget, UINT64_MAX};
    return (struct allowance){RECLAIM_BUDGET, clock_monotonic_us() + RECLAIM_TIME_US};
}

void writer_begin(struct writer *writer) {
    writer->began_us = clock_monotonic_us();
    clear_dead_readers(writer, writer->began_us);
    db_begin(&writer->edit.db, writer->env, true);
    if (writer->is_current_unknown)
        writer->edit.db.status = MDB_PANIC;
    if (writer->copier != NULL)
        writer->edit.db.touched_for_copier = &writer->touched;
    writer->meta_before = writer->edit.meta;
    writer->live_before = db_live_bytes(&writer->edit.db);
}

void writer_apply(struct writer *writer, const struct batch *batch) {
    edit_apply(&writer->edit, batch);
    edit_reclaim(&writer->edit, batch->now, reclaim_allowance(writer->hooks));
    if (batch->history_count > 0)
        history_trim(&writer->edit, batch, reclaim_allowance(writer->hooks));
}

/* Has the next batch look for garbage and for windows that have closed. */
static void forget_reclaiming(struct edit *edit) {
    edit->has_garbage = true;
    edit->next_window_end = 0;
}

void writer_boot(struct writer *writer) {
    struct edit *edit = &writer->edit;
    if (meta_get(&edit->db, &edit->meta) != LOOKUP_FOUND && edit->db.status == 0)
        edit->db.status = MDB_CORRUPTED;
    edit->meta.boot = ++edit->meta.last_epoch;
    meta_put(&edit->db, &edit->meta);
    forget_reclaiming(edit);
}

void writer_report_failure(const struct writer *writer, int status, struct commit_result *result) {
    result->status = space_ran_out(&writer->space, status) ? COMMIT_NO_SPACE : COMMIT_FATAL;
    store_fail(&result->error, "cannot write to the store in %s: %s%s", writer->directory.path,
               mdb_strerror(status), damage_advice(status));
}

/* After a failure the edit is as it was before. */
void writer_finish(struct writer *writer, uint64_t room_wanted, struct commit_result *result) {
    struct edit *edit = &writer->edit;
    const struct store_hooks *hooks = writer->hooks;
    uint64_t live = db_live_bytes(&edit->db);
    if (edit->db.status == 0 && hooks->before_commit != NULL)
        edit->db.status = hooks->before_commit(hooks->context);
    if (!db_commit(&edit->db)) {
        live = writer->live_before;
        edit->meta = writer->meta_before;
        forget_reclaiming(edit);
    }
    if (writer->copier != NULL)
        copier_note(writer->copier, buffer_bytes(&writer->touched));
    buffer_free(&writer->touched);
    *result = (struct commit_result){
        .has_garbage = edit->has_garbage,
        .next_window_end = edit->next_window_end,
        .duration_us = clock_monotonic_us() - writer->began_us,
    };
    if (edit->db.status != 0)
        writer_report_failure(writer, edit->db.status, result);
    writer->wants_reopening |= live > writer->live_before + REOPEN_AFTER_BYTES;
    if (writer->wants_reopening && edit->db.status == 0)
        writer->wants_reopening = !writer_reopen(writer);
    result->disk = writer->disk = space_hold(&writer->space, live, room_wanted);
}

void writer_commit(struct writer *writer, const struct batch *batch, struct commit_result *result) {
    writer_begin(writer);
    writer_apply(writer, batch);
    writer_finish(writer, batch->room_wanted, result);
}

void writer_measure(struct writer *writer, struct commit_result *result) {
    struct db db;
    db_begin(&db, writer->env, false);
    uint64_t live = db_live_bytes(&db);
    db_abort(&db);
    result->disk = writer->disk = space_hold(&writer->space, live, 0);
}

void writer_close(struct writer *writer) {
    writer_abandon_copy(writer);
    remover_finish(&writer->remover);
    db_abort(&writer->edit.db);
    mdb_env_close(writer->env);
    directory_close(&writer->directory);
    pthread_rwlock_destroy(&writer->env_lock);
    edit_free(&writer->edit);
}

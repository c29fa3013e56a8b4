/* The leader's tasks: commits that yield their effects, and what a standby lacks. */
#include <stdlib.h>

#include "base/memory.h"
#include "storage/damage.h"
#include "storage/replica/effects.h"
#include "storage/replica/tasks.h"

void task_prepare(struct workspace *work, const struct batch *batch) {
    struct db *db = &work->writer->edit.db;
    struct update *update = &work->result.update;
    task_abandon_transfer(work);
    writer_begin(work->writer);
    db->touched = &work->keys;
    if (batch != NULL)
        writer_apply(work->writer, batch);
    else
        writer_boot(work->writer);
    db->touched = NULL;
    keys_sort(&work->keys);
    struct item item;
    for (struct cursor keys = cursor_over(buffer_bytes(&work->keys)); keys.left > 0;)
        effects_put_current(&work->effects, db, take_short_string(&keys), &item);
    update->effects = buffer_bytes(&work->effects);
    journal_add(&work->journal, db, update->position, update->committed, buffer_bytes(&work->keys));
}

struct catch_up *catch_up_new(const struct baseline *baseline, bool must_stay_whole) {
    struct catch_up *catch_up = must_malloc(sizeof *catch_up);
    *catch_up = (struct catch_up){.position = baseline->position,
                                  .committed = baseline->committed,
                                  .must_stay_whole = must_stay_whole};
    put_bytes(&catch_up->transfer.keys, baseline->keys);
    return catch_up;
}

void catch_up_free(struct catch_up *catch_up) {
    if (catch_up != NULL)
        buffer_free(&catch_up->transfer.keys);
    free(catch_up);
}

/* A standby at a position that this store has passed only lags. Any other may have changes that
 * were never committed, and both go back to what it knows was. */
static bool list_differences(struct catch_up *catch_up, struct db *db) {
    struct buffer *keys = &catch_up->transfer.keys;
    bool only_lags = journal_has(db, catch_up->position);
    if (only_lags)
        keys->size = 0;
    if (!journal_keys_since(db, only_lags ? catch_up->position : catch_up->committed, keys))
        return false;
    keys_sort(keys);
    return true;
}

static enum update_kind cut_first(struct workspace *work, struct catch_up *catch_up,
                                  struct db *db) {
    struct transfer *transfer = &catch_up->transfer;
    catch_up->has_begun = true;
    transfer->only_listed = list_differences(catch_up, db);
    bool at_once = transfer->only_listed && catch_up->must_stay_whole;
    transfer_cut(transfer, db, at_once ? SIZE_MAX : work->slice_size, &work->effects);
    if (transfer->only_listed)
        return transfer->finished ? UPDATE_STEP : UPDATE_BEGIN_REPAIR;
    return catch_up->must_stay_whole ? UPDATE_BEGIN_COPY : UPDATE_BEGIN_AFRESH;
}

void task_cut(struct workspace *work, struct catch_up *catch_up) {
    struct replica_result *result = &work->result;
    struct db db;
    db_begin(&db, work->writer->env, false);
    if (catch_up->has_begun) {
        transfer_cut(&catch_up->transfer, &db, work->slice_size, &work->effects);
        result->update.kind = catch_up->transfer.finished ? UPDATE_END : UPDATE_SLICE;
    } else {
        result->update.kind = cut_first(work, catch_up, &db);
    }
    db_abort(&db);
    result->update.position = work->journal.position;
    result->update.effects = buffer_bytes(&work->effects);
    result->met_damage = catch_up->transfer.met_damage;
    if (db.status != 0) {
        result->commit.status = COMMIT_FATAL;
        store_fail(&result->commit.error, "cannot read the store in %s: %s%s",
                   work->writer->directory.path, mdb_strerror(db.status), damage_advice(db.status));
    }
}

/* The standby's tasks: telling what it has, and writing what the leader sends. */
#include "storage/replica/effects.h"
#include "storage/replica/tasks.h"

void task_abandon_transfer(struct workspace *work) {
    if (work->copy != NULL)
        writer_drop_generation(work->writer, work->copy);
    work->copy = NULL;
    work->in_transfer = false;
}

void task_describe(struct workspace *work) {
    struct baseline *baseline = &work->result.baseline;
    struct db db;
    task_abandon_transfer(work);
    db_begin(&db, work->writer->env, false);
    baseline->position = work->journal.position;
    if (journal_keys_since(&db, work->journal.committed, &work->keys)) {
        keys_sort(&work->keys);
        baseline->committed = work->journal.committed;
        baseline->keys = buffer_bytes(&work->keys);
    }
    db_abort(&db);
}

/* The mark keeps the epoch, below which the node must never go back. */
static void mark_partial(struct journal *journal, struct db *db, uint32_t epoch) {
    journal_clear(journal, db);
    journal_add(journal, db, (struct position){epoch, 0}, (struct position){0},
                (struct amqp_bytes){0});
}

static void apply_update(struct workspace *work, struct db *db, struct journal *journal,
                         const struct update *update) {
    if (update->kind == UPDATE_BEGIN_REPAIR) {
        mark_partial(journal, db, update->position.epoch);
        work->in_transfer = true;
    }
    work->keys.size = 0;
    db->touched = work->in_transfer ? NULL : &work->keys;
    effects_apply(db, update->effects);
    db->touched = NULL;
    if (update->kind == UPDATE_END) {
        journal_clear(journal, db);
        work->in_transfer = false;
    }
    if (!work->in_transfer && position_compare(update->position, journal->position) > 0)
        journal_add(journal, db, update->position, update->committed, buffer_bytes(&work->keys));
}

static void write_in_place(struct workspace *work, const struct update *updates, size_t count) {
    struct journal journal = work->journal;
    writer_begin(work->writer);
    for (size_t i = 0; i < count; i++)
        apply_update(work, &work->writer->edit.db, &journal, &updates[i]);
    writer_finish(work->writer, updates[count - 1].room_wanted, &work->result.commit);
    if (work->result.commit.status == COMMIT_DONE)
        work->journal = journal;
}

static void finish_copy(struct workspace *work, struct db *db, const struct journal *journal) {
    struct commit_result *result = &work->result.commit;
    if (!db_commit(db)) {
        writer_report_failure(work->writer, db->status, result);
    } else if (!work->in_transfer) {
        if (writer_adopt_generation(work->writer, work->copy, result))
            work->journal = *journal;
        else
            result->status = COMMIT_FATAL;
        work->copy = NULL;
        writer_measure(work->writer, result);
    }
}

static void write_to_copy(struct workspace *work, const struct update *updates, size_t count) {
    struct journal journal = {.size_max = work->journal.size_max};
    struct db db;
    db_begin(&db, work->copy, true);
    for (size_t i = 0; i < count; i++)
        apply_update(work, &db, &journal, &updates[i]);
    finish_copy(work, &db, &journal);
}

static bool open_copy(struct workspace *work) {
    struct commit_result *result = &work->result.commit;
    work->copy = writer_new_generation(work->writer, &result->error);
    if (work->copy == NULL)
        result->status = COMMIT_NO_SPACE;
    return work->copy != NULL;
}

static void empty_store(struct workspace *work, uint32_t epoch) {
    struct journal journal = {.size_max = work->journal.size_max};
    struct db db;
    if (!open_copy(work))
        return;
    db_begin(&db, work->copy, true);
    meta_put(&db, &(struct meta){0});
    mark_partial(&journal, &db, epoch);
    finish_copy(work, &db, &journal);
}

static void begin_copy(struct workspace *work, const struct update *update) {
    const struct commit_result *result = &work->result.commit;
    if (update->kind == UPDATE_BEGIN_AFRESH && result->disk.free < 2 * result->disk.live)
        empty_store(work, update->position.epoch);
    work->in_transfer = result->status == COMMIT_DONE && open_copy(work);
}

static bool begins_copy(const struct update *update) {
    return update->kind == UPDATE_BEGIN_COPY || update->kind == UPDATE_BEGIN_AFRESH;
}

/* Updates share a transaction as long as they go to the same generation. */
void task_apply(struct workspace *work, const struct update *updates, size_t count) {
    const struct commit_result *result = &work->result.commit;
    for (size_t from = 0, to = 1; from < count && result->status == COMMIT_DONE; from = to++) {
        while (to < count && updates[to - 1].kind != UPDATE_END && !begins_copy(&updates[to]))
            to++;
        if (begins_copy(&updates[from]))
            begin_copy(work, &updates[from]);
        if (result->status != COMMIT_DONE)
            break;
        if (work->copy != NULL)
            write_to_copy(work, updates + from, to - from);
        else
            write_in_place(work, updates + from, to - from);
    }
    if (result->status != COMMIT_DONE)
        task_abandon_transfer(work);
}

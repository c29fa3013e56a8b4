/* Opening a replica, and passing its tasks to the writer thread and back. */
#include "storage/replica/replica.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/memory.h"
#include "storage/damage.h"
#include "storage/replica/tasks.h"
#include "storage/store_internal.h"

enum { JOURNAL_SIZE = 16 << 20, SLICE_SIZE = 1 << 20, BUFFER_KEPT_MAX = 8 << 20 };

enum task { TASK_COMMIT, TASK_CUT, TASK_DESCRIBE, TASK_APPLY, TASK_TEND };

struct replica {
    struct store *store;
    struct member member;
    struct replica_state state;
    int wake_fd;

    /* The task under way. */
    enum task task;
    const struct batch *batch;
    bool refuses_damage;
    struct catch_up *catch_up;
    const struct update *updates;
    size_t update_count;
    struct workspace work;
    atomic_bool is_prepared, is_done;
};

static void announce(struct replica *replica, atomic_bool *news) {
    atomic_store(news, true);
    eventfd_write(replica->wake_fd, 1);
}

static void commit(struct replica *replica) {
    struct workspace *work = &replica->work;
    struct commit_result *result = &work->result.commit;
    struct journal before = work->journal;
    uint64_t failures = db_checksum_failures();
    task_prepare(work, replica->batch);
    work->result.met_damage = replica->refuses_damage && db_checksum_failures() != failures;
    if (work->result.met_damage)
        work->writer->edit.db.status = ECANCELED;
    if (work->writer->edit.db.status == 0)
        announce(replica, &replica->is_prepared);
    writer_finish(work->writer, work->result.update.room_wanted, result);
    if (result->status != COMMIT_DONE)
        work->journal = before;
}

static void run_task(void *context) {
    struct replica *replica = context;
    switch (replica->task) {
    case TASK_COMMIT:
        commit(replica);
        break;
    case TASK_CUT:
        task_cut(&replica->work, replica->catch_up);
        break;
    case TASK_DESCRIBE:
        task_describe(&replica->work);
        break;
    case TASK_APPLY:
        task_apply(&replica->work, replica->updates, replica->update_count);
        break;
    case TASK_TEND:
        writer_measure(replica->work.writer, &replica->work.result.commit);
        break;
    }
    announce(replica, &replica->is_done);
}

static void empty(struct buffer *buffer) {
    buffer->size = 0;
    if (buffer->capacity > BUFFER_KEPT_MAX)
        buffer_free(buffer);
}

static void start(struct replica *replica, enum task task, struct update update) {
    struct workspace *work = &replica->work;
    empty(&work->keys);
    empty(&work->effects);
    work->result = (struct replica_result){.commit.disk = replica->state.disk, .update = update};
    replica->task = task;
    store_run_on_writer(replica->store, run_task, replica);
}

void replica_commit(struct replica *replica, const struct batch *batch, struct position position,
                    struct position committed, bool refuses_damage) {
    replica->batch = batch;
    replica->refuses_damage = refuses_damage && batch != NULL;
    start(replica, TASK_COMMIT,
          (struct update){.position = position,
                          .committed = committed,
                          .room_wanted = batch != NULL ? batch->room_wanted : 0});
}

void replica_cut(struct replica *replica, struct catch_up *catch_up, struct position committed) {
    replica->catch_up = catch_up;
    start(replica, TASK_CUT, (struct update){.committed = committed});
}

void replica_describe(struct replica *replica) {
    start(replica, TASK_DESCRIBE, (struct update){0});
}

void replica_apply(struct replica *replica, const struct update *updates, size_t count) {
    replica->updates = updates;
    replica->update_count = count;
    start(replica, TASK_APPLY, (struct update){0});
}

void replica_tend(struct replica *replica) {
    start(replica, TASK_TEND, (struct update){0});
}

static void note_state(struct replica *replica) {
    const struct workspace *work = &replica->work;
    replica->state = (struct replica_state){
        .position = work->journal.position,
        .committed = work->journal.committed,
        .disk = work->result.commit.disk,
        .has_data = work->writer->edit.meta.defined,
    };
    replica->state.disk.exhausted |= work->result.commit.status == COMMIT_NO_SPACE;
}

/* The writer sets `is_prepared` first, so looking at it last cannot miss it. */
enum replica_progress replica_take(struct replica *replica, const struct replica_result **result) {
    *result = &replica->work.result;
    bool is_done = atomic_load(&replica->is_done);
    if (atomic_exchange(&replica->is_prepared, false))
        return REPLICA_PREPARED;
    if (!is_done)
        return REPLICA_NO_NEWS;
    atomic_store(&replica->is_done, false);
    note_state(replica);
    if (replica->task == TASK_COMMIT && replica->batch == NULL)
        store_note_boot(replica->store);
    return REPLICA_DONE;
}

int replica_wake_fd(const struct replica *replica) {
    return replica->wake_fd;
}

void replica_clear_wake_fd(struct replica *replica) {
    eventfd_t count = 0;
    eventfd_read(replica->wake_fd, &count);
}

static bool load_journal(struct replica *replica, struct store_error *error) {
    struct workspace *work = &replica->work;
    struct db db;
    db_begin(&db, work->writer->env, false);
    journal_load(&work->journal, &db);
    db_abort(&db);
    if (db.status != 0)
        return store_fail(error, "cannot read the store in %s: %s%s", work->writer->directory.path,
                          mdb_strerror(db.status), damage_advice(db.status));
    writer_measure(work->writer, &work->result.commit);
    note_state(replica);
    return true;
}

static bool claim(struct replica *replica, const struct replica_options *options,
                  struct store_error *error) {
    struct member member = {.replica = options->new_id};
    snprintf(member.node, sizeof member.node, "%s", options->node);
    if (replica->member.replica == 0)
        return replica_set_member(replica, &member, error);
    return strcmp(replica->member.node, member.node) == 0 ||
           store_fail(error, "%s belongs to node %s, not to %s", options->store.directory,
                      replica->member.node, member.node);
}

struct replica *replica_open(const struct replica_options *options, struct store_error *error) {
    struct store_options store_options = options->store;
    store_options.use = STORE_AS_REPLICA;
    struct store *store = store_open(&store_options, error);
    if (store == NULL)
        return NULL;
    struct replica *replica = must_calloc(1, sizeof *replica);
    replica->store = store;
    replica->work = (struct workspace){
        .writer = store_writer(store),
        .journal.size_max = options->journal_size != 0 ? options->journal_size : JOURNAL_SIZE,
        .slice_size = options->slice_size != 0 ? options->slice_size : SLICE_SIZE,
    };
    replica->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (replica->wake_fd < 0)
        store_fail(error, "cannot open the store: %s", strerror(errno));
    else if (member_read(&replica->work.writer->directory, &replica->member, error) &&
             load_journal(replica, error) && claim(replica, options, error))
        return replica;
    replica_close(replica);
    return NULL;
}

void replica_close(struct replica *replica) {
    if (replica == NULL)
        return;
    store_stop(replica->store);
    task_abandon_transfer(&replica->work);
    store_close(replica->store);
    buffer_free(&replica->work.keys);
    buffer_free(&replica->work.effects);
    if (replica->wake_fd >= 0)
        close(replica->wake_fd);
    free(replica);
}

struct store *replica_store(struct replica *replica) {
    return replica->store;
}

const struct member *replica_member(const struct replica *replica) {
    return &replica->member;
}

bool replica_set_member(struct replica *replica, const struct member *member,
                        struct store_error *error) {
    if (!member_write(&replica->work.writer->directory, member, error))
        return false;
    replica->member = *member;
    return true;
}

void replica_read(struct replica *replica, void (*read)(void *context, struct view *view),
                  void *context) {
    store_read_now(replica->store, read, context);
}

const struct replica_state *replica_state(const struct replica *replica) {
    return &replica->state;
}

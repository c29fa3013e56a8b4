/* The store's two threads, and the hand-over of work between them and the event thread. */
#include "storage/store.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "storage/compaction/compactor.h"
#include "storage/store_internal.h"
#include "storage/view_internal.h"
#include "storage/writer.h"

STAILQ_HEAD(read_list, store_read);

struct store {
    struct writer writer;
    struct compactor compactor;
    atomic_bool has_switched;
    struct meta meta_at_boot;
    struct view event_view;
    int wake_fd;
    pthread_t threads[2];
    size_t thread_count;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t task_waits, read_waits, commit_finished, read_finished;
    bool stopping, is_reading, wants_compaction;
    struct compaction_report compaction;
    void (*task)(void *context);
    void *task_context;
    const struct batch *batch;
    bool has_result;
    struct commit_result result;
    struct read_list waiting_reads, finished_reads;
};

static const struct store_hooks no_hooks;

static void begin_view(struct store *store, struct view *view) {
    pthread_rwlock_rdlock(&store->writer.env_lock);
    view_begin(view, store->writer.env);
}

static void end_view(struct store *store, struct view *view) {
    db_abort(&view->db);
    pthread_rwlock_unlock(&store->writer.env_lock);
}

/* Returns false if there is no task. */
static bool run_next_task(struct store *store) {
    pthread_mutex_lock(&store->lock);
    void (*task)(void *) = store->task;
    void *context = store->task_context;
    store->task = NULL;
    pthread_mutex_unlock(&store->lock);
    if (task != NULL)
        task(context);
    return task != NULL;
}

static void commit_batch(void *context) {
    struct store *store = context;
    struct commit_result result;
    writer_commit(&store->writer, store->batch, &result);

    pthread_mutex_lock(&store->lock);
    store->result = result;
    store->has_result = true;
    pthread_cond_signal(&store->commit_finished);
    pthread_mutex_unlock(&store->lock);
    eventfd_write(store->wake_fd, 1);
}

static bool read_next(struct store *store, bool wait) {
    pthread_mutex_lock(&store->lock);
    while (wait && STAILQ_EMPTY(&store->waiting_reads) && !store->stopping)
        pthread_cond_wait(&store->read_waits, &store->lock);
    struct store_read *read = store->stopping ? NULL : STAILQ_FIRST(&store->waiting_reads);
    if (read != NULL)
        STAILQ_REMOVE_HEAD(&store->waiting_reads, link);
    store->is_reading = read != NULL;
    pthread_mutex_unlock(&store->lock);
    if (read == NULL)
        return false;

    struct view view;
    begin_view(store, &view);
    uint64_t failures = db_checksum_failures();
    read->run(read, &view);
    read->met_damage = db_checksum_failures() != failures;
    if (view_fault(&view) != NULL)
        store_fail(&read->fault, "%s", view_fault(&view));
    end_view(store, &view);

    pthread_mutex_lock(&store->lock);
    STAILQ_INSERT_TAIL(&store->finished_reads, read, link);
    store->is_reading = false;
    pthread_cond_signal(&store->read_finished);
    pthread_mutex_unlock(&store->lock);
    eventfd_write(store->wake_fd, 1);
    return true;
}

/* Returns when it wants its next turn. */
static uint64_t turn_compactor(struct store *store) {
    const struct compaction_report *report = &store->compactor.report;
    uint64_t count = report->count;
    pthread_mutex_lock(&store->lock);
    bool was_wanted = store->wants_compaction;
    pthread_mutex_unlock(&store->lock);
    if (was_wanted)
        compactor_begin(&store->compactor, &store->writer);
    uint64_t next_us = compactor_turn(&store->compactor, &store->writer);

    pthread_mutex_lock(&store->lock);
    store->wants_compaction &= !was_wanted;
    store->compaction = *report;
    pthread_mutex_unlock(&store->lock);
    if (report->count != count) {
        store->has_switched = true;
        eventfd_write(store->wake_fd, 1);
    }
    return next_us;
}

/* Returns false when the store stops and no task is left. */
static bool await_work(struct store *store, uint64_t until_us) {
    struct timespec until = timespec_of_us(until_us);
    pthread_mutex_lock(&store->lock);
    for (int status = 0;
         status == 0 && store->task == NULL && !store->wants_compaction && !store->stopping;)
        status = until_us == UINT64_MAX ? pthread_cond_wait(&store->task_waits, &store->lock)
                                        : pthread_cond_clockwait(&store->task_waits, &store->lock,
                                                                 CLOCK_MONOTONIC, &until);
    bool goes_on = store->task != NULL || !store->stopping;
    pthread_mutex_unlock(&store->lock);
    return goes_on;
}

static void *run_writer(void *store) {
    pthread_setname_np(pthread_self(), "wqd-writer");
    for (uint64_t next_us = UINT64_MAX; await_work(store, next_us); next_us = turn_compactor(store))
        run_next_task(store);
    return NULL;
}

static void *run_reader(void *store) {
    pthread_setname_np(pthread_self(), "wqd-reader");
    while (read_next(store, true))
        continue;
    return NULL;
}

/* Signals are the event thread's, so these threads start with all of them blocked. */
static int start_threads(struct store *store) {
    void *(*const routines[])(void *) = {run_writer, run_reader};
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigdelset(&all, SIGBUS);
    sigdelset(&all, SIGFPE);
    sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int status = 0;
    for (size_t i = 0; i < ARRAY_COUNT(routines) && status == 0; i++) {
        status = pthread_create(&store->threads[i], NULL, routines[i], store);
        store->thread_count += status == 0;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

struct store *store_open(const struct store_options *options, struct store_error *error) {
    struct store_options complete = *options;
    if (complete.hooks == NULL)
        complete.hooks = &no_hooks;
    struct store *store = must_calloc(1, sizeof *store);
    pthread_mutex_init(&store->lock, NULL);
    pthread_cond_init(&store->task_waits, NULL);
    pthread_cond_init(&store->read_waits, NULL);
    pthread_cond_init(&store->commit_finished, NULL);
    pthread_cond_init(&store->read_finished, NULL);
    STAILQ_INIT(&store->waiting_reads);
    STAILQ_INIT(&store->finished_reads);
    store->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int status = store->wake_fd < 0 ? errno : 0;
    bool opened = writer_open(&store->writer, &complete, error);
    store_note_boot(store);
    if (opened && status == 0 && !complete.hooks->threadless)
        status = start_threads(store);
    if (opened && status != 0)
        opened = store_fail(error, "cannot start the store's threads: %s", strerror(status));
    if (!opened) {
        store_close(store);
        return NULL;
    }
    if (complete.hooks->opened != NULL)
        complete.hooks->opened(complete.hooks->context, store);
    return store;
}

void store_stop(struct store *store) {
    pthread_mutex_lock(&store->lock);
    store->stopping = true;
    pthread_cond_signal(&store->task_waits);
    pthread_cond_signal(&store->read_waits);
    pthread_mutex_unlock(&store->lock);
    for (; store->thread_count > 0; store->thread_count--)
        pthread_join(store->threads[store->thread_count - 1], NULL);
    STAILQ_CONCAT(&store->finished_reads, &store->waiting_reads);
}

void store_close(struct store *store) {
    store_stop(store);
    writer_close(&store->writer);
    if (store->wake_fd >= 0)
        close(store->wake_fd);
    pthread_cond_destroy(&store->task_waits);
    pthread_cond_destroy(&store->read_waits);
    pthread_cond_destroy(&store->commit_finished);
    pthread_cond_destroy(&store->read_finished);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

struct writer *store_writer(struct store *store) {
    return &store->writer;
}

void store_note_boot(struct store *store) {
    store->meta_at_boot = store->writer.edit.meta;
}

uint32_t store_boot(const struct store *store) {
    return store->meta_at_boot.boot;
}

bool store_was_defined(const struct store *store) {
    return store->meta_at_boot.defined;
}

int store_wake_fd(const struct store *store) {
    return store->wake_fd;
}

void store_clear_wake_fd(struct store *store) {
    eventfd_t count = 0;
    eventfd_read(store->wake_fd, &count);
}

static bool runs_at_once(const struct store *store) {
    return store->writer.hooks->threadless && !store->writer.hooks->stepped;
}

void store_run_on_writer(struct store *store, void (*task)(void *context), void *context) {
    pthread_mutex_lock(&store->lock);
    store->task = task;
    store->task_context = context;
    pthread_mutex_unlock(&store->lock);
    pthread_cond_signal(&store->task_waits);
    if (runs_at_once(store))
        store_step_writer(store);
}

void store_commit(struct store *store, const struct batch *batch) {
    store->batch = batch;
    store_run_on_writer(store, commit_batch, store);
}

bool store_take_commit(struct store *store, bool wait, struct commit_result *result) {
    if (wait && store->writer.hooks->threadless)
        store_step_writer(store);
    pthread_mutex_lock(&store->lock);
    while (wait && !store->has_result)
        pthread_cond_wait(&store->commit_finished, &store->lock);
    bool taken = store->has_result;
    if (taken)
        *result = store->result;
    store->has_result = false;
    pthread_mutex_unlock(&store->lock);
    return taken;
}

void store_compact(struct store *store) {
    pthread_mutex_lock(&store->lock);
    store->wants_compaction = true;
    pthread_mutex_unlock(&store->lock);
    pthread_cond_signal(&store->task_waits);
}

struct compaction_report store_compaction(struct store *store) {
    pthread_mutex_lock(&store->lock);
    struct compaction_report report = store->compaction;
    report.is_running |= store->wants_compaction;
    pthread_mutex_unlock(&store->lock);
    return report;
}

bool store_take_switch(struct store *store) {
    return atomic_exchange(&store->has_switched, false);
}

void store_start_read(struct store *store, struct store_read *read) {
    read->fault.text[0] = '\0';
    read->met_damage = false;
    pthread_mutex_lock(&store->lock);
    STAILQ_INSERT_TAIL(&store->waiting_reads, read, link);
    pthread_mutex_unlock(&store->lock);
    pthread_cond_signal(&store->read_waits);
    if (runs_at_once(store))
        store_step_reader(store);
}

struct store_read *store_take_read(struct store *store) {
    pthread_mutex_lock(&store->lock);
    struct store_read *read = STAILQ_FIRST(&store->finished_reads);
    if (read != NULL)
        STAILQ_REMOVE_HEAD(&store->finished_reads, link);
    pthread_mutex_unlock(&store->lock);
    return read;
}

void store_cancel_reads(struct store *store) {
    pthread_mutex_lock(&store->lock);
    STAILQ_CONCAT(&store->finished_reads, &store->waiting_reads);
    while (store->is_reading)
        pthread_cond_wait(&store->read_finished, &store->lock);
    pthread_mutex_unlock(&store->lock);
}

void store_read_now(struct store *store, void (*read)(void *context, struct view *view),
                    void *context) {
    struct view view;
    begin_view(store, &view);
    read(context, &view);
    end_view(store, &view);
}

struct view *store_begin_view(struct store *store) {
    begin_view(store, &store->event_view);
    return &store->event_view;
}

void store_end_view(struct store *store) {
    end_view(store, &store->event_view);
}

bool store_step_writer(struct store *store) {
    return run_next_task(store);
}

bool store_step_compaction(struct store *store) {
    if (!store_compaction(store).is_running)
        return false;
    if (store->writer.copier != NULL)
        copier_step(store->writer.copier);
    turn_compactor(store);
    return true;
}

bool store_step_reader(struct store *store) {
    return read_next(store, false);
}

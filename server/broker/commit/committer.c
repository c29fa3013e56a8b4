/* A batch's way: open, sealed, committed. */
#include <stdlib.h>

#include "server/broker/commit/internal.h"

enum {
    NO_SPACE_RETRY_US = 200 * 1000,
    COMMIT_US_FIRST_BOUND = 125,
    BATCH_BYTES_FIRST_BOUND = 4096,
};

struct committer *committer_new(struct store *store, const struct broker_options *options,
                                const struct broker_clock *clock) {
    struct committer *committer = must_malloc(sizeof *committer);
    *committer = (struct committer){
        .store = store,
        .replicas = options->replicas,
        .options = options,
        .clock = clock,
        .last_id = (uint64_t)store_boot(store) << 32,
        .batches[0] = {.number = 1, .first_change = 1},
        .open = &committer->batches[0],
        .first_uncommitted = 1,
        .due_us = UINT64_MAX,
        .retry_us = UINT64_MAX,
        .commit_us.first_bound = COMMIT_US_FIRST_BOUND,
        .batch_bytes.first_bound = BATCH_BYTES_FIRST_BOUND,
        .disk = {.probe_us = UINT64_MAX, .next_window_end = UINT64_MAX},
        .waiter_generation = 1,
    };
    STAILQ_INIT(&committer->participants);
    STAILQ_INIT(&committer->deferred_reads);
    STAILQ_INIT(&committer->running_reads);
    TAILQ_INIT(&committer->waiters);
    return committer;
}

/* A replica's store goes on, for a standby. */
static void stop_store(struct committer *committer) {
    if (committer->replicas != NULL)
        store_cancel_reads(committer->store);
    else
        store_stop(committer->store);
}

void committer_stop(struct committer *committer) {
    stop_store(committer);
    store_fail(&committer->fatal, "the broker is closed");
    reads_start_deferred(committer);
    stop_store(committer);
    reads_collect(committer);
}

void committer_free(struct committer *committer) {
    for (size_t i = 0; i < ARRAY_COUNT(committer->batches); i++) {
        batch_reset(&committer->batches[i].batch);
        batch_free(&committer->batches[i].batch);
    }
    if (committer->replicas == NULL)
        store_close(committer->store);
    free(committer);
}

void commit_register(struct committer *committer, struct commit_participant *participant) {
    STAILQ_INSERT_TAIL(&committer->participants, participant, link);
}

static void finish_batch(struct committer *committer) {
    struct pending_batch *done = committer->sealed;
    committer->sealed = NULL;
    committer->committed = done->number;
    committer->first_uncommitted = committer->open->first_change;
    struct commit_participant *participant;
    STAILQ_FOREACH (participant, &committer->participants, link)
        if (participant->committed != NULL)
            participant->committed(participant, done);
    reads_start_deferred(committer);
    batch_reset(&done->batch);
    commit_note_progress(committer);
}

static void write_sealed(struct committer *committer) {
    const struct replicas *replicas = committer->replicas;
    if (replicas != NULL)
        replicas->commit(replicas->context, &committer->sealed->batch);
    else
        store_commit(committer->store, &committer->sealed->batch);
}

static bool take_commit(struct committer *committer, bool wait, struct commit_result *result) {
    const struct replicas *replicas = committer->replicas;
    return replicas != NULL ? replicas->take_commit(replicas->context, result)
                            : store_take_commit(committer->store, wait, result);
}

static void finish_void_batch(struct committer *committer) {
    if (!commit_is_proven(committer, committer->void_proof))
        return;
    committer->void_proof = 0;
    finish_batch(committer);
}

static void seal(struct committer *committer) {
    struct pending_batch *sealed = committer->sealed = committer->open;
    struct batch *batch = &sealed->batch;
    struct commit_participant *participant;
    STAILQ_FOREACH (participant, &committer->participants, link)
        if (participant->seal != NULL)
            participant->seal(participant, sealed);
    batch->now = committer->clock->now;
    batch->last_id = committer->last_id;

    committer->open = &committer->batches[sealed == &committer->batches[0]];
    committer->open->number = sealed->number + 1;
    committer->open->first_change = sealed->first_change + batch->change_count;
    committer->due_us = UINT64_MAX;
    /* Waiters that found the batch full may go on. */
    committer->has_progressed |= batch->weight >= BATCH_LIMIT;
    if (!committer->must_write && batch_is_void(batch)) {
        committer->void_proof = commit_next_proof(committer);
        commit_hurry_proof(committer, committer->void_proof);
        finish_void_batch(committer);
        return;
    }
    committer->must_write = false;
    disk_prepare(committer, batch);
    write_sealed(committer);
}

static void collect_commit(struct committer *committer, bool wait) {
    struct commit_result result;
    if (committer->sealed == NULL || !take_commit(committer, wait, &result))
        return;
    if (result.status == COMMIT_FATAL) {
        committer->fatal = result.error;
        return;
    }
    disk_review(committer, &result);
    if (result.status == COMMIT_NO_SPACE) {
        committer->retry_us = committer->clock->now_us + NO_SPACE_RETRY_US;
        return;
    }
    histogram_add(&committer->commit_us, result.duration_us);
    histogram_add(&committer->batch_bytes, committer->sealed->batch.weight);
    finish_batch(committer);
}

void commit_collect(struct committer *committer) {
    store_clear_wake_fd(committer->store);
    if (committer->replicas == NULL)
        collect_commit(committer, false);
    reads_collect(committer);
    if (store_take_switch(committer->store))
        commit_call_writer(committer);
}

void commit_hear_replicas(struct committer *committer) {
    if (committer->replicas == NULL)
        return;
    proofs_collect(committer);
    if (committer->void_proof != 0)
        finish_void_batch(committer);
    else
        collect_commit(committer, false);
}

uint64_t commit_due_us(const struct committer *committer) {
    return committer->sealed != NULL ? committer->retry_us : committer->due_us;
}

static void start_commit(struct committer *committer) {
    if (committer->sealed == NULL) {
        seal(committer);
        return;
    }
    committer->retry_us = UINT64_MAX;
    disk_prepare_retry(committer, &committer->sealed->batch);
    write_sealed(committer);
}

uint64_t commit_turn(struct committer *committer) {
    uint64_t next_us = disk_turn(committer);
    if (commit_due_us(committer) <= committer->clock->now_us)
        start_commit(committer);
    if (committer->due_us == UINT64_MAX) {
        committer->has_progressed |= !commit_has_bulk_steps(committer);
        committer->bulk_steps = 0;
    }
    return next_us;
}

bool commit_flush(struct committer *committer) {
    uint64_t last = commit_covering_batch(committer);
    while (!commit_has_batch(committer, last) && commit_fatal_error(committer) == NULL) {
        if (commit_due_us(committer) != UINT64_MAX)
            start_commit(committer);
        collect_commit(committer, true);
        if (committer->retry_us != UINT64_MAX)
            store_fail(&committer->fatal, "cannot commit the last changes: the disk is full");
    }
    return commit_fatal_error(committer) == NULL;
}

void commit_report(const struct committer *committer, struct broker_stats *stats) {
    stats->memory_used += committer->batches[0].batch.weight + committer->batches[1].batch.weight;
    stats->disk_file_bytes = committer->disk.usage.file;
    stats->disk_live_bytes = committer->disk.usage.live;
    stats->disk_free_bytes = committer->disk.usage.free;
    stats->disk_reserve = committer->options->disk_reserve;
    stats->compactions = store_compaction(committer->store).count;
    stats->boot = store_boot(committer->store);
    stats->commit_us = committer->commit_us;
    stats->batch_bytes = committer->batch_bytes;
}

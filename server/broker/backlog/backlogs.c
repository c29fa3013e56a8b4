#include <stdlib.h>

#include "server/broker/backlog/internal.h"

enum {
    HEAD_BUDGET = 24 << 20,
    HELD_BUDGET = 16 << 20,
    BUDGET_SHARE = 8, /* of the memory limit, for each of the two */
    SWEEP_INTERVAL_US = 200 * 1000,
};

static void on_seal(struct commit_participant *participant, struct pending_batch *sealed) {
    struct backlogs *backlogs = CONTAINER_OF(participant, struct backlogs, participant);
    const struct enlisted *enlisted = &backlogs->enlisted[sealed->number % 2];
    for (size_t i = 0; i < enlisted->count; i++) {
        struct subqueue *subqueue = enlisted->items[i];
        if (!subqueue->backlog->is_closed && subqueue->batch_slot == i)
            subqueue_seal(subqueue, &sealed->batch.subqueues[i]);
    }
}

static void release_all(struct enlisted *enlisted) {
    while (enlisted->count > 0)
        backlog_release(enlisted->items[--enlisted->count]->backlog);
}

static void on_committed(struct commit_participant *participant, const struct pending_batch *done) {
    struct backlogs *backlogs = CONTAINER_OF(participant, struct backlogs, participant);
    struct enlisted *enlisted = &backlogs->enlisted[done->number % 2];
    for (size_t i = 0; i < enlisted->count; i++)
        if (!enlisted->items[i]->backlog->is_closed)
            subqueue_committed(enlisted->items[i], done->number);
    dedup_committed(backlogs, done->number);
    release_all(enlisted);
}

void backlogs_set_memory_limit(struct backlogs *backlogs, uint64_t limit) {
    backlogs->memory.head_budget = min_u64(HEAD_BUDGET, limit / BUDGET_SHARE);
    backlogs->memory.held_budget = min_u64(HELD_BUDGET, limit / BUDGET_SHARE);
}

static const struct group_hooks group_hooks = {
    .add_subqueue = groups_add_subqueue,
    .free = groups_free,
    .committed = groups_committed,
    .allow = groups_allow,
    .note_delivery = groups_note_delivery,
    .append = groups_append,
    .pop = groups_pop,
    .put_back = groups_put_back,
    .note_end = groups_note_end,
    .note_backoff = groups_note_backoff,
    .note_cold_end = groups_note_cold_end,
    .shed = groups_shed,
    .entry_group = entry_group,
};

struct backlogs *backlogs_new(struct committer *committer, const struct broker_options *options,
                              struct broker_clock *clock) {
    struct backlogs *backlogs = must_malloc(sizeof *backlogs);
    *backlogs = (struct backlogs){
        .committer = committer,
        .clock = clock,
        .group_hooks = &group_hooks,
        .participant = {.seal = on_seal, .committed = on_committed},
    };
    TAILQ_INIT(&backlogs->groups.idle);
    TAILQ_INIT(&backlogs->groups.reserving);
    backlogs_set_memory_limit(backlogs, options->memory_limit);
    commit_register(committer, &backlogs->participant);
    backlogs->histories = histories_new(backlogs);
    return backlogs;
}

void backlogs_free(struct backlogs *backlogs) {
    dedup_committed(backlogs, UINT64_MAX);
    histories_free(backlogs->histories);
    for (size_t i = 0; i < ARRAY_COUNT(backlogs->enlisted); i++) {
        release_all(&backlogs->enlisted[i]);
        free((void *)backlogs->enlisted[i].items);
    }
    free(backlogs);
}

void backlogs_recover_from(struct backlogs *backlogs, struct view *view) {
    backlogs->recovery = view;
}

uint64_t backlogs_sweep(struct backlogs *backlogs) {
    if (backlogs->sweep_us <= backlogs->clock->now_us) {
        watermarks_lower(backlogs, false);
        heads_shed(backlogs);
        backlogs->sweep_us = backlogs->clock->now_us + SWEEP_INTERVAL_US;
    }
    bool is_needed = groups_sweep(backlogs, false) || !LIST_EMPTY(&backlogs->active) ||
                     heads_are_over_budget(backlogs);
    return is_needed ? backlogs->sweep_us : UINT64_MAX;
}

void backlogs_lower_watermarks(struct backlogs *backlogs) {
    watermarks_lower(backlogs, true);
    groups_sweep(backlogs, true);
}

bool backlogs_have_moves(const struct backlogs *backlogs) {
    return !commit_has_batch(backlogs->committer, backlogs->move_batch);
}

uint64_t backlogs_moves_matter_at(const struct backlogs *backlogs) {
    return backlogs_have_moves(backlogs) ? backlogs->moves_matter_at : UINT64_MAX;
}

void backlogs_make_moves_matter(struct backlogs *backlogs) {
    backlogs->moves_matter_at = 0;
}

bool backlogs_hold_too_much(const struct backlogs *backlogs) {
    return backlogs->memory.held > backlogs->memory.held_budget;
}

uint64_t backlogs_memory(const struct backlogs *backlogs) {
    return backlogs->memory.heads + backlogs->memory.held + backlogs->memory.entries * UNACKED_SIZE;
}

void backlogs_report(const struct backlogs *backlogs, struct broker_stats *stats) {
    stats->memory_used += backlogs_memory(backlogs);
    stats->unacked = backlogs->unacked;
    stats->damaged = backlogs->damaged;
    stats->acked_before_written = backlogs->acked_before_written;
}

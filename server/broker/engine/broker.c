/* Opening and closing the broker, and the order of things in a turn. */
#include <inttypes.h>
#include <stdlib.h>

#include "server/broker/engine/engine.h"

enum {
    WINDOW_BUDGET = 24 << 20,
    HELD_BUDGET = 16 << 20,
    BUDGET_SHARE = 8, /* of the memory limit, for each of the two */
    EFFORT_PER_TURN = 1000,
    SWEEP_INTERVAL_US = 200 * 1000,
    SLEEP_MAX_MS = 60 * 60 * 1000,
    COMMIT_US_FIRST_BOUND = 125,
    BATCH_BYTES_FIRST_BOUND = 4096,
};

struct restoring {
    struct broker *broker;
    struct store_error *error;
    bool failed;
};

static bool restore_definition(void *context, const struct definition *definition) {
    struct restoring *restoring = context;
    const struct broker_options *options = &restoring->broker->options;
    if (definition->kind != DEFINITION_USER && definition->kind != DEFINITION_PERMISSION)
        restoring->failed =
            !topology_restore(restoring->broker->topology, definition, restoring->error);
    else if (options->restore_access != NULL)
        options->restore_access(options->context, definition);
    return !restoring->failed;
}

static bool recover(struct broker *broker, struct store_error *error) {
    struct restoring restoring = {broker, error, false};
    struct view *view = broker->recovery = store_begin_view(broker->store);
    view_definitions(view, 0, restore_definition, &restoring);
    if (!restoring.failed && view_fault(view) == NULL)
        topology_restored(broker->topology);
    if (view_fault(view) != NULL)
        restoring.failed =
            !store_fail(error, "the store in %s is damaged: %s; see wqdump --verify and --salvage",
                        broker->options.data_directory, view_fault(view));
    store_end_view(broker->store);
    broker->recovery = NULL;
    return !restoring.failed;
}

static struct broker *broker_new(const struct broker_options *options, struct store *store) {
    struct broker *broker = must_malloc(sizeof *broker);
    uint64_t share = options->memory_limit / BUDGET_SHARE;
    *broker = (struct broker){
        .options = *options,
        .store = store,
        .disk = {.probe_us = UINT64_MAX, .compact_us = UINT64_MAX, .next_window_end = UINT64_MAX},
        .memory = {.window_budget = min_u64(WINDOW_BUDGET, share),
                   .held_budget = min_u64(HELD_BUDGET, share)},
        .last_id = (uint64_t)store_boot(store) << 32,
        .clock_offset_ms = options->clock_offset_ms,
        .effort = EFFORT_PER_TURN,
        .waiter_round = 1,
        .stats = {.boot = store_boot(store),
                  .started_at = options->wall_ms,
                  .memory_limit = options->memory_limit,
                  .disk_reserve = options->disk_reserve,
                  .commit_us.first_bound = COMMIT_US_FIRST_BOUND,
                  .batch_bytes.first_bound = BATCH_BYTES_FIRST_BOUND},
    };
    journal_init(&broker->journal);
    TAILQ_INIT(&broker->awake);
    TAILQ_INIT(&broker->yielding);
    TAILQ_INIT(&broker->crowded_out);
    STAILQ_INIT(&broker->deferred_reads);
    STAILQ_INIT(&broker->repairs);
    TAILQ_INIT(&broker->confirms_waiting);
    TAILQ_INIT(&broker->confirms_sending);
    TAILQ_INIT(&broker->waiters);
    broker_set_time(broker, options->wall_ms, options->monotonic_us);
    broker->topology = topology_new(broker, &broker->options);
    return broker;
}

static void broker_free(struct broker *broker) {
    store_stop(broker->store);
    topology_free(broker->topology);
    store_fail(&broker->fatal, "the broker is closed");
    reads_start_deferred(broker);
    store_stop(broker->store);
    reads_collect(broker);
    repairs_free(broker);
    keys_committed(broker, UINT64_MAX);
    journal_free(&broker->journal);
    store_close(broker->store);
    timers_free(&broker->timers);
    buffer_free(&broker->sent_properties);
    free(broker);
}

struct broker *broker_open(const struct broker_options *options, struct store_error *error) {
    struct store_options store_options = {.directory = options->data_directory,
                                          .reserve = options->disk_reserve,
                                          .clock_offset_ms = options->clock_offset_ms,
                                          .hooks = options->hooks};
    struct store *store = store_open(&store_options, error);
    if (store == NULL)
        return NULL;
    struct broker *broker = broker_new(options, store);
    if (!recover(broker, error)) {
        broker_free(broker);
        return NULL;
    }
    /* To hold the disk's reserve, and reclaim what earlier boots have left. */
    journal_call_writer(broker);
    broker_sync(broker);
    return broker;
}

bool broker_is_new(const struct broker *broker) {
    return !store_was_defined(broker->store);
}

void broker_stop(struct broker *broker) {
    broker->is_stopping = true;
    marks_draw_back(broker, true);
}

bool broker_close(struct broker *broker) {
    bool had_failed = broker_fatal_error(broker) != NULL;
    broker_stop(broker);
    intake_reset(broker, &broker->import);
    broker->disk.compact_us = UINT64_MAX;
    bool committed = journal_flush(broker);
    if (!committed && !had_failed)
        log_error("%s", broker->fatal.text);
    broker_free(broker);
    return committed;
}

struct topology *broker_topology(struct broker *broker) {
    return broker->topology;
}

const char *broker_fatal_error(const struct broker *broker) {
    return broker->fatal.text[0] != '\0' ? broker->fatal.text : NULL;
}

uint64_t broker_new_id(struct broker *broker) {
    return ++broker->last_id;
}

void broker_set_time(struct broker *broker, uint64_t wall_ms, uint64_t monotonic_us) {
    broker->now = wall_ms + broker->clock_offset_ms;
    broker->now_us = monotonic_us;
}

uint64_t broker_now(const struct broker *broker) {
    return broker->now;
}

uint64_t broker_monotonic_at(const struct broker *broker, uint64_t time) {
    if (time == UINT64_MAX)
        return UINT64_MAX;
    return broker->now_us + min_u64(time - min_u64(time, broker->now), SLEEP_MAX_MS) * 1000;
}

int broker_wake_fd(const struct broker *broker) {
    return store_wake_fd(broker->store);
}

void broker_collect(struct broker *broker) {
    store_clear_wake_fd(broker->store);
    journal_collect(broker, false);
    reads_collect(broker);
}

void broker_wait(struct broker *broker, struct waiter *waiter) {
    if (waiter->round != 0)
        return;
    waiter->round = broker->waiter_round;
    TAILQ_INSERT_TAIL(&broker->waiters, waiter, link);
}

void broker_cancel_wait(struct broker *broker, struct waiter *waiter) {
    if (waiter->round != 0)
        TAILQ_REMOVE(&broker->waiters, waiter, link);
    waiter->round = 0;
}

static void wake_waiters(struct broker *broker) {
    if (!broker->has_progressed)
        return;
    broker->has_progressed = false;
    uint64_t round = broker->waiter_round++;
    for (struct waiter *waiter;
         (waiter = TAILQ_FIRST(&broker->waiters)) != NULL && waiter->round <= round;) {
        broker_cancel_wait(broker, waiter);
        waiter->wake(waiter);
    }
}

unsigned broker_alarms(const struct broker *broker) {
    return broker->alarms;
}

void broker_set_alarm(struct broker *broker, enum broker_alarm alarm, bool on) {
    unsigned alarms = on ? broker->alarms | alarm : broker->alarms & ~(unsigned)alarm;
    broker->has_progressed |= alarms != broker->alarms;
    broker->alarms = alarms;
}

static uint64_t memory_used(const struct memory *memory) {
    return memory->windows + memory->held + memory->transactions + memory->outside +
           memory->entries * UNACKED_SIZE;
}

/* Open transactions count only up to half the limit: they end by publishing, which the alarm would
 * then prevent for ever. */
static void review_memory(struct broker *broker) {
    const struct memory *memory = &broker->memory;
    uint64_t limit = broker->options.memory_limit;
    uint64_t used =
        memory_used(memory) - memory->transactions + min_u64(memory->transactions, limit / 2);
    bool was_full = (broker->alarms & ALARM_MEMORY) != 0;
    bool is_full = used > (was_full ? limit - limit / 8 : limit);
    if (is_full == was_full)
        return;
    if (is_full)
        log_warning("%" PRIu64 " bytes of memory are in use, more than memory-limit: blocking "
                    "publishers",
                    used);
    else
        log_info("memory is under its limit again: unblocking publishers");
    broker_set_alarm(broker, ALARM_MEMORY, is_full);
}

/* The next turn's review would come only after more input was taken. */
void broker_charge_memory(struct broker *broker, int64_t bytes) {
    broker->memory.outside += (uint64_t)bytes;
    review_memory(broker);
}

/* Returns when it wants to sweep again. */
static uint64_t sweep(struct broker *broker) {
    if (broker->sweep_us <= broker->now_us) {
        marks_draw_back(broker, false);
        windows_shed(broker);
        broker->sweep_us = broker->now_us + SWEEP_INTERVAL_US;
    }
    bool is_needed = !LIST_EMPTY(&broker->lively_subqueues) || windows_are_crowded(broker);
    return is_needed ? broker->sweep_us : UINT64_MAX;
}

static bool has_due_work(const struct broker *broker) {
    return !TAILQ_EMPTY(&broker->awake) || !TAILQ_EMPTY(&broker->yielding) ||
           timers_next(&broker->timers) <= broker->now;
}

static bool is_settled(const struct broker *broker) {
    return !has_due_work(broker) && TAILQ_EMPTY(&broker->crowded_out) && broker->read_count == 0 &&
           broker_is_synced(broker, broker->move_batch);
}

static void advance_clock(struct broker *broker) {
    if (!is_settled(broker)) {
        broker_sync(broker);
        return;
    }
    uint64_t step = min_u64(broker->advance_left_ms, timers_next(&broker->timers) - broker->now);
    broker->advance_left_ms -= step;
    broker->clock_offset_ms += step;
    broker->now += step;
    if (broker->advance_left_ms > 0)
        return;
    journal_add_command(
        broker, &(struct command){.kind = COMMAND_SET_CLOCK_OFFSET, .to = broker->clock_offset_ms});
    broker->move_batch = broker_sync(broker);
}

static void do_due_work(struct broker *broker) {
    broker->effort = EFFORT_PER_TURN;
    broker->has_progressed |= !TAILQ_EMPTY(&broker->yielding);
    while (!TAILQ_EMPTY(&broker->yielding))
        queue_wake(TAILQ_FIRST(&broker->yielding));
    if (broker->advance_left_ms > 0)
        advance_clock(broker);
    /* Whoever waits for the broker to come to rest must hear that it may have. */
    broker->has_progressed |= has_due_work(broker);
    timers_fire(&broker->timers, broker->now);
    broker_work(broker);
    repairs_turn(broker);
    broker_work(broker);
}

uint64_t broker_turn(struct broker *broker) {
    if (broker_fatal_error(broker) != NULL)
        return UINT64_MAX;
    if (!broker->is_stopping)
        do_due_work(broker);
    uint64_t next_us = min_u64(sweep(broker), disk_turn(broker));
    journal_turn(broker);
    review_memory(broker);
    confirms_send(broker);
    wake_waiters(broker);
    bool has_more = broker->has_progressed || !TAILQ_EMPTY(&broker->confirms_sending);
    if (!broker->is_stopping) {
        has_more |= has_due_work(broker) || repairs_can_go_on(broker) ||
                    (broker->advance_left_ms > 0 && is_settled(broker));
        next_us = min_u64(next_us, broker_monotonic_at(broker, timers_next(&broker->timers)));
    }
    return has_more ? 0 : min_u64(next_us, journal_next_turn(broker));
}

const struct broker_stats *broker_stats(struct broker *broker) {
    struct broker_stats *stats = &broker->stats;
    const struct journal *journal = &broker->journal;
    stats->memory_used = memory_used(&broker->memory) + journal->rounds[0].batch.weight +
                         journal->rounds[1].batch.weight;
    stats->disk_file_bytes = broker->disk.usage.file;
    stats->disk_live_bytes = broker->disk.usage.live;
    stats->disk_free_bytes = broker->disk.usage.free;
    return stats;
}

void broker_block_publishers(struct broker *broker, bool blocked) {
    broker_set_alarm(broker, ALARM_TEST, blocked);
}

void broker_nack_next(struct broker *broker, uint64_t count) {
    broker->nacks_left = count;
}

void broker_advance_clock(struct broker *broker, uint64_t milliseconds) {
    broker->advance_left_ms += milliseconds;
}

bool broker_is_busy(const struct broker *broker) {
    return broker->advance_left_ms > 0 || !is_settled(broker);
}

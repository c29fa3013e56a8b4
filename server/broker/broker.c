/* Putting the broker's parts together, and the order of things in a turn. */
#include "server/broker/broker.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "server/broker/commit/read.h"
#include "server/broker/jobs/jobs.h"
#include "server/broker/shared/replicas.h"
#include "server/broker/topology/topology.h"
#include "storage/damage.h"

enum { MINUTE_US = 60 * 1000 * 1000 };

struct broker {
    struct broker_options options;
    struct broker_clock clock;
    uint64_t clock_offset_ms, advance_left_ms;
    uint64_t clock_batch; /* stores the offset */
    uint64_t outside_memory;
    bool is_stopping;
    struct broker_stats stats;
    uint64_t minute, longest_turn_us[2]; /* in that minute, and in the one before */

    /* Each part calls only those above it here. */
    struct committer *committer;
    struct backlogs *backlogs;
    struct queues *queues;
    struct topology *topology;
    struct channels *channels;
    struct jobs *jobs;
};

struct restoring {
    struct broker *broker;
    struct store_error *error;
    bool failed;
};

static bool restore_definition(void *context, const struct definition *definition) {
    struct restoring *restoring = context;
    const struct broker_options *options = &restoring->broker->options;
    if (definition->kind != DEFINITION_USER && definition->kind != DEFINITION_PERMISSION &&
        definition->kind != DEFINITION_TOPIC_PERMISSION)
        restoring->failed =
            !topology_restore(restoring->broker->topology, definition, restoring->error);
    else if (options->restore_access != NULL)
        options->restore_access(options->context, definition);
    return !restoring->failed;
}

static bool recover(struct broker *broker, struct store_error *error) {
    struct restoring restoring = {broker, error, false};
    struct store *store = commit_store(broker->committer);
    struct view *view = store_begin_view(store);
    backlogs_recover_from(broker->backlogs, view);
    view_definitions(view, 0, restore_definition, &restoring);
    if (!restoring.failed && view_fault(view) == NULL)
        topology_restored(broker->topology);
    if (view_fault(view) != NULL) {
        bool yields = commit_yields_for_damage(broker->committer);
        restoring.failed =
            !store_fail(error, "the store in %s is damaged: %s%s", broker->options.data_directory,
                        view_fault(view), yields ? "" : "; " DAMAGE_ADVICE);
    }
    backlogs_recover_from(broker->backlogs, NULL);
    store_end_view(store);
    return !restoring.failed;
}

static struct broker *broker_new(const struct broker_options *given, struct store *store) {
    struct broker *broker = must_malloc(sizeof *broker);
    *broker = (struct broker){.options = *given, .clock_offset_ms = given->clock_offset_ms};
    broker_set_time(broker, given->wall_ms, given->monotonic_us);
    const struct broker_options *options = &broker->options;
    struct broker_clock *clock = &broker->clock;
    struct committer *committer = broker->committer = committer_new(store, options, clock);
    broker->backlogs = backlogs_new(committer, options, clock);
    broker->queues = queues_new(committer, broker->backlogs, options, clock);
    broker->topology = topology_new(committer, broker->queues, options);
    broker->channels = channels_new(committer, broker->backlogs, broker->queues, options, clock);
    broker->jobs = jobs_new(committer, broker->channels, clock);
    return broker;
}

static void broker_free(struct broker *broker) {
    committer_stop(broker->committer);
    jobs_free(broker->jobs);
    topology_free(broker->topology);
    channels_free(broker->channels);
    queues_free(broker->queues);
    backlogs_free(broker->backlogs);
    committer_free(broker->committer);
    timers_free(&broker->clock.timers);
    timers_free(&broker->clock.steady_timers);
    free(broker);
}

static struct store *open_store(const struct broker_options *options, struct store_error *error) {
    if (options->replicas != NULL)
        return options->replicas->store;
    struct store_options store_options = {.directory = options->data_directory,
                                          .use = options->leaves_cluster ? STORE_LEAVING_CLUSTER
                                                                         : STORE_ALONE,
                                          .reserve = options->disk_reserve,
                                          .clock_offset_ms = options->clock_offset_ms,
                                          .hooks = options->hooks};
    return store_open(&store_options, error);
}

struct broker *broker_open(const struct broker_options *options, struct store_error *error) {
    struct store *store = open_store(options, error);
    if (store == NULL)
        return NULL;
    struct broker *broker = broker_new(options, store);
    if (!recover(broker, error)) {
        broker_free(broker);
        return NULL;
    }
    /* To hold the disk's reserve, and reclaim what earlier boots have left. */
    commit_call_writer(broker->committer);
    commit_sync(broker->committer);
    return broker;
}

void broker_stop(struct broker *broker) {
    broker->is_stopping = true;
    queues_stop(broker->queues);
    backlogs_lower_watermarks(broker->backlogs);
}

bool broker_close(struct broker *broker) {
    bool had_failed = broker_fatal_error(broker) != NULL;
    broker_stop(broker);
    channels_stop(broker->channels);
    bool committed = broker->options.replicas != NULL || commit_flush(broker->committer);
    if (!committed && !had_failed)
        log_error("%s", broker_fatal_error(broker));
    broker_free(broker);
    return committed;
}

void broker_set_draining(struct broker *broker, bool is_draining) {
    queues_set_draining(broker->queues, is_draining);
    channels_resume(broker->channels);
}

void broker_set_limits(struct broker *broker, const struct broker_options *options) {
    struct broker_options *own = &broker->options;
    own->memory_limit = options->memory_limit;
    own->max_queues = options->max_queues;
    own->max_exchanges = options->max_exchanges;
    own->max_bindings = options->max_bindings;
    own->max_consumers = options->max_consumers;
    own->max_unacked = options->max_unacked;
    own->max_transaction_size = options->max_transaction_size;
    backlogs_set_memory_limit(broker->backlogs, own->memory_limit);
    channels_resume(broker->channels);
    commit_note_progress(broker->committer);
    if (own->consumer_timeout_ms == options->consumer_timeout_ms)
        return;
    own->consumer_timeout_ms = options->consumer_timeout_ms;
    topology_apply_options(broker->topology);
}

const char *broker_fatal_error(const struct broker *broker) {
    return commit_fatal_error(broker->committer);
}

struct committer *broker_committer(const struct broker *broker) {
    return broker->committer;
}

struct queues *broker_queues(const struct broker *broker) {
    return broker->queues;
}

struct topology *broker_topology(const struct broker *broker) {
    return broker->topology;
}

struct channels *broker_channels(const struct broker *broker) {
    return broker->channels;
}

struct jobs *broker_jobs(const struct broker *broker) {
    return broker->jobs;
}

void broker_set_time(struct broker *broker, uint64_t wall_ms, uint64_t monotonic_us) {
    broker->clock.now = wall_ms + broker->clock_offset_ms;
    broker->clock.steady = monotonic_us / 1000 + broker->clock_offset_ms;
    broker->clock.now_us = monotonic_us;
}

uint64_t broker_now(const struct broker *broker) {
    return broker->clock.now;
}

/* Open transactions count only up to half the limit: they end by publishing, which the alarm would
 * then prevent for ever. */
static void review_memory(struct broker *broker) {
    uint64_t limit = broker->options.memory_limit;
    uint64_t used = backlogs_memory(broker->backlogs) + broker->outside_memory +
                    min_u64(channels_memory(broker->channels), limit / 2);
    bool was_full = (commit_alarms(broker->committer) & ALARM_MEMORY) != 0;
    bool is_full = used > (was_full ? limit - limit / 8 : limit);
    if (is_full == was_full)
        return;
    if (is_full)
        log_warning("%" PRIu64 " bytes of memory are in use, more than memory-limit: blocking "
                    "publishers",
                    used);
    else
        log_info("memory is under its limit again: unblocking publishers");
    commit_set_alarm(broker->committer, ALARM_MEMORY, is_full);
}

/* The next turn's review would come only after more input was taken. */
void broker_charge_memory(struct broker *broker, int64_t bytes) {
    broker->outside_memory += (uint64_t)bytes;
    review_memory(broker);
}

static bool has_due_work(const struct broker *broker) {
    return queues_have_work(broker->queues) || clock_until_timer(&broker->clock) == 0;
}

static bool has_only_moves_left(const struct broker *broker) {
    return !has_due_work(broker) && !channels_have_returns(broker->channels) &&
           !queues_are_throttled(broker->queues) && !reads_are_running(broker->committer) &&
           commit_has_batch(broker->committer, broker->clock_batch);
}

static bool is_at_rest(const struct broker *broker) {
    return has_only_moves_left(broker) && !backlogs_have_moves(broker->backlogs);
}

/* As far as the next timer. */
static uint64_t next_step_ms(const struct broker *broker) {
    return min_u64(broker->advance_left_ms, clock_until_timer(&broker->clock));
}

/* Many steps share a commit, as long as nothing that they have moved sets a timer on the way. */
static bool may_step_clock(const struct broker *broker) {
    return has_only_moves_left(broker) &&
           broker->clock.now + next_step_ms(broker) < backlogs_moves_matter_at(broker->backlogs);
}

static void advance_clock(struct broker *broker) {
    struct broker_clock *clock = &broker->clock;
    if (!may_step_clock(broker)) {
        commit_sync(broker->committer);
        return;
    }
    uint64_t step = next_step_ms(broker);
    broker->advance_left_ms -= step;
    broker->clock_offset_ms += step;
    clock->now += step;
    clock->steady += step;
    if (broker->advance_left_ms > 0)
        return;
    commit_add_command(broker->committer, &(struct command){.kind = COMMAND_SET_CLOCK_OFFSET,
                                                            .to = broker->clock_offset_ms});
    broker->clock_batch = commit_sync(broker->committer);
}

static void do_due_work(struct broker *broker) {
    queues_begin_turn(broker->queues);
    if (broker->advance_left_ms > 0)
        advance_clock(broker);
    /* Whoever waits for the broker to come to rest must hear that it may have. */
    if (has_due_work(broker))
        commit_note_progress(broker->committer);
    timers_fire(&broker->clock.timers, broker->clock.now);
    timers_fire(&broker->clock.steady_timers, broker->clock.steady);
    queues_work(broker->queues);
    jobs_turn(broker->jobs);
    queues_work(broker->queues);
}

uint64_t broker_turn(struct broker *broker) {
    struct committer *committer = broker->committer;
    if (commit_fatal_error(committer) != NULL)
        return UINT64_MAX;
    commit_hear_replicas(committer);
    channels_continue_returns(broker->channels, false);
    if (!broker->is_stopping)
        do_due_work(broker);
    uint64_t next_us = backlogs_sweep(broker->backlogs);
    next_us = min_u64(next_us, commit_turn(committer));
    review_memory(broker);
    channels_send_confirms(broker->channels);
    commit_wake_waiters(committer);
    bool has_more = commit_has_progressed(committer) || channels_have_confirms(broker->channels) ||
                    (channels_have_returns(broker->channels) && commit_has_bulk_steps(committer));
    if (!broker->is_stopping) {
        const struct broker_clock *clock = &broker->clock;
        has_more |= has_due_work(broker) || jobs_have_work(broker->jobs) ||
                    (broker->advance_left_ms > 0 && may_step_clock(broker));
        next_us = min_u64(next_us, clock_monotonic_after(clock, clock_until_timer(clock)));
    }
    return has_more ? 0 : min_u64(next_us, commit_due_us(committer));
}

void broker_note_turn(struct broker *broker, uint64_t cpu_us) {
    uint64_t *longest = broker->longest_turn_us;
    uint64_t minute = broker->clock.now_us / MINUTE_US;
    if (minute != broker->minute) {
        longest[1] = minute == broker->minute + 1 ? longest[0] : 0;
        longest[0] = 0;
        broker->minute = minute;
    }
    longest[0] = max_u64(longest[0], cpu_us);
}

const struct broker_stats *broker_stats(struct broker *broker) {
    struct broker_stats *stats = &broker->stats;
    broker_note_turn(broker, 0);
    *stats = (struct broker_stats){.started_at = broker->options.wall_ms,
                                   .memory_used = broker->outside_memory,
                                   .memory_limit = broker->options.memory_limit};
    stats->longest_turn_us = max_u64(broker->longest_turn_us[0], broker->longest_turn_us[1]);
    channels_report(broker->channels, stats);
    queues_report(broker->queues, stats);
    backlogs_report(broker->backlogs, stats);
    commit_report(broker->committer, stats);
    return stats;
}

void broker_block_publishers(struct broker *broker, bool blocked) {
    commit_set_alarm(broker->committer, ALARM_TEST, blocked);
}

void broker_nack_next(struct broker *broker, uint64_t count) {
    channels_nack_next(broker->channels, count);
}

void broker_advance_clock(struct broker *broker, uint64_t milliseconds) {
    broker->advance_left_ms += milliseconds;
}

bool broker_is_busy(const struct broker *broker) {
    return broker->advance_left_ms > 0 || !is_at_rest(broker);
}

/* The life of a queue. A delay queue is one that only ever has delayed messages. */
#include "server/broker/queue/queue.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "server/broker/backlog/history.h"
#include "server/broker/queue/internal.h"

static void on_timer(struct timer *timer) {
    queue_wake(CONTAINER_OF(timer, struct queue, timer));
}

static void on_wake(void *queue) {
    queue_wake(queue);
}

static bool has_demand(void *queue) {
    return queue_has_demand(queue);
}

static void on_damaged(void *context, uint16_t subqueue, uint64_t sequence, uint64_t claimed_id) {
    struct queue *queue = context;
    char id[MESSAGE_ID_TEXT_SIZE];
    queue_count_drops(queue, DROP_DAMAGED, 1);
    log_error("set aside a damaged message of %s '%.*s' in vhost '%.*s' (id %s, lane %u, sequence "
              "number %" PRIu64 "); see wqdump --verify",
              queue->exchange != NULL ? "exchange" : "queue", QUEUE_ARGS(queue->identity),
              claimed_id != 0 ? message_id_format(claimed_id, id) : "unknown", subqueue, sequence);
}

static const struct backlog_events backlog_events = {
    .wake = on_wake,
    .has_demand = has_demand,
    .due = queue_take_due,
    .list_due_keys = queue_list_due_keys,
    .damaged = on_damaged,
};

static struct backlog_settings backlog_settings_of(const struct queue_settings *settings,
                                                   size_t consumer_count) {
    return (struct backlog_settings){
        .is_busy = consumer_count > 0 || queue_has_length_limit(settings),
        .message_ttl_ms = settings->message_ttl_ms,
        .deduplication_window_ms = settings->deduplication_window_ms,
        .history_ttl_ms = settings->history_ttl_ms,
        .history_max_bytes = settings->history_max_bytes,
    };
}

static void configure_backlog(struct queue *queue) {
    struct backlog_settings settings = backlog_settings_of(&queue->settings, queue->consumer_count);
    backlog_configure(queue->backlog, &settings);
}

static void free_settings(struct queue_settings *settings) {
    bytes_free(settings->dead_letter_exchange);
    bytes_free(settings->dead_letter_key);
    bytes_free(settings->group_header);
}

static struct amqp_bytes copy_unless_empty(struct amqp_bytes bytes) {
    return bytes.size > 0 ? bytes_copy(bytes) : (struct amqp_bytes){0};
}

void queue_configure(struct queue *queue, const struct queue_settings *settings) {
    struct queue_settings before = queue->settings;
    queue->settings = *settings;
    queue->settings.dead_letter_exchange = copy_unless_empty(settings->dead_letter_exchange);
    queue->settings.dead_letter_key = copy_unless_empty(settings->dead_letter_key);
    queue->settings.group_header = copy_unless_empty(settings->group_header);
    queue->settings.paused_groups = (struct amqp_bytes){0};
    queue_configure_groups(queue, settings);
    free_settings(&before);
    queue->order = settings->quorum ? &quorum_order : &classic_order;
    configure_backlog(queue);
    if (queue->is_catching_up) /* Publishers may wait for a limit that has changed. */
        commit_note_progress(queue->all->committer);
    if (settings->expires_ms != before.expires_ms)
        queue_touch(queue);
    if (settings->consumer_timeout_ms < before.consumer_timeout_ms && queue->consumers != NULL)
        queue->hooks->timeout_shortened(queue->consumers, settings->consumer_timeout_ms);
    queue_wake(queue);
}

struct queue *queue_new(struct queues *queues, const struct queue_identity *identity,
                        const struct queue_settings *settings) {
    struct queue *queue = must_malloc(sizeof *queue);
    *queue = (struct queue){
        .all = queues, .identity = identity, .references = 1, .timer.fire = on_timer};
    struct backlog_settings first = backlog_settings_of(settings, 0);
    queue->backlog = backlog_new(queues->backlogs, identity->id, identity->stored, &first,
                                 &backlog_events, queue);
    queue->active_at = queues->clock->now;
    queue_touch(queue);
    queue_configure(queue, settings);
    return queue;
}

struct queue *delay_queue_new(struct queues *queues, const struct queue_identity *identity,
                              struct exchange *exchange) {
    static const struct queue_settings no_limits = {
        .message_ttl_ms = QUEUE_UNSET,
        .expires_ms = QUEUE_UNSET,
        .max_length = QUEUE_UNSET,
        .max_length_bytes = QUEUE_UNSET,
        .delivery_limit = QUEUE_UNSET,
        .consumer_timeout_ms = QUEUE_UNSET,
        .group_concurrency = QUEUE_UNSET,
    };
    struct queue *queue = queue_new(queues, identity, &no_limits);
    queue->exchange = exchange;
    return queue;
}

struct queue *queue_retain(struct queue *queue) {
    queue->references++;
    return queue;
}

void queue_release(struct queue *queue) {
    if (--queue->references > 0)
        return;
    backlog_free(queue->backlog);
    free_settings(&queue->settings);
    free(queue);
}

static void close_queue(struct queue *queue, bool drops_messages) {
    queue_close_drops(queue);
    queue->identity = NULL;
    if (queue->consumers != NULL)
        queue->hooks->close(queue->consumers);
    queue->consumers = NULL;
    backlog_close(queue->backlog, drops_messages);
    timer_cancel(&queue->all->clock->timers, &queue->timer);
    queue_close_pacing(queue);
    queue_unschedule(queue);
    commit_note_progress(queue->all->committer);
    queue_release(queue);
}

static uint64_t count_all_but_unacked(struct queue *queue) {
    struct backlog_counts counts = backlog_counts(queue->backlog);
    return counts.ready.count + counts.delayed + counts.parked;
}

void queue_delete(struct queue *queue) {
    queue_count_drops(queue, DROP_QUEUE_DELETED,
                      count_all_but_unacked(queue) + queue_counts(queue).unacked);
    close_queue(queue, true);
}

void queue_unload(struct queue *queue) {
    close_queue(queue, false);
}

bool queue_is_deleted(const struct queue *queue) {
    return queue->identity == NULL;
}

const struct queue_identity *queue_identity(const struct queue *queue) {
    return queue->identity;
}

const struct queue_settings *queue_settings(const struct queue *queue) {
    return &queue->settings;
}

struct backlog *queue_backlog(const struct queue *queue) {
    return queue->backlog;
}

struct message_counters *queue_counters(struct queue *queue) {
    return &queue->counters;
}

void queue_touch(struct queue *queue) {
    queue->used_at = queue->all->clock->now;
}

uint64_t queue_purge(struct queue *queue) {
    uint64_t ready = queue_counts(queue).ready;
    queue_count_drops(queue, DROP_PURGED, count_all_but_unacked(queue));
    backlog_purge(queue->backlog);
    queue_wake(queue);
    return ready;
}

bool queue_purge_in_steps(struct queue *queue, struct purged *purged) {
    uint64_t ready = queue_counts(queue).ready, all = count_all_but_unacked(queue);
    bool is_prepared = backlog_prepare_purge(queue->backlog);
    queue_count_drops(queue, DROP_PURGED, all - count_all_but_unacked(queue));
    if (is_prepared)
        queue_purge(queue);
    queue_wake(queue);
    purged->ready += ready - queue_counts(queue).ready;
    purged->all += all - count_all_but_unacked(queue);
    return is_prepared;
}

struct queue_counts queue_counts(struct queue *queue) {
    struct backlog_counts held = backlog_counts(queue->backlog);
    struct queue_counts counts = {
        .ready = held.ready.count,
        .ready_bytes = held.ready.bytes,
        .unacked = held.unacked.count,
        .unacked_bytes = held.unacked.bytes,
        .delayed = held.delayed,
        .parked = held.parked,
        .set_aside_bytes = held.set_aside_bytes,
        .persistent = held.durable.count,
        .persistent_bytes = held.durable.bytes,
        .finished = history_tally(queue->backlog).count,
        .finished_bytes = history_tally(queue->backlog).bytes,
        .memory = sizeof *queue + held.memory,
        .consumers = queue->consumer_count,
        .oldest_enqueued_at = held.oldest_enqueued_at,
    };
    /* What is past the limit is as good as dropped: it only waits to be read. */
    if (queue->settings.overflow == OVERFLOW_DROP_HEAD)
        counts.ready = min_u64(counts.ready, queue->settings.max_length);
    return counts;
}

void queue_attach_consumers(struct queue *queue, struct consumer_set *consumers,
                            const struct consumer_hooks *hooks) {
    queue->consumers = consumers;
    queue->hooks = hooks;
}

struct consumer_set *queue_consumers(const struct queue *queue) {
    return queue->consumers;
}

void queue_add_consumer(struct queue *queue, bool has_timeout) {
    queue->had_timed_consumer |= has_timeout;
    queue->consumer_count++;
    configure_backlog(queue);
}

void queue_remove_consumer(struct queue *queue) {
    queue->consumer_count--;
    configure_backlog(queue);
    queue_touch(queue);
    queue_wake(queue);
    if (queue->consumer_count == 0 && !queue_is_deleted(queue) && queue->identity->auto_delete &&
        !queue->all->is_stopping)
        queue->all->router->retire(queue->identity->vhost, queue);
}

void queue_note_demand(struct queue *queue) {
    if (backlog_ready(queue->backlog).count > 0 || backlog_waiting(queue->backlog) != NULL)
        queue_wake(queue);
}

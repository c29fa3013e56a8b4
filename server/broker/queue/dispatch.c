/* What a queue does when it is woken: it delivers, and drops what has expired or overflowed.
 *
 * Wherever it must wait, something is under way that wakes it again: a commit in which one of its
 * subqueues takes part, a read, its timer or the next turn. */
#include "server/broker/backlog/groups.h"
#include "server/broker/backlog/history.h"
#include "server/broker/queue/cold_keys.h"
#include "server/broker/queue/internal.h"

enum { CATCHING_UP_COMMITS_MAX = 16 };

/* Takes a ready entry that is not to be delivered. Returns false if that has to wait. */
static bool drop(struct queue *queue, struct entry *entry, enum death_reason reason) {
    if (!(queue->settings.has_dead_letter_exchange
              ? queue_may_route(queue) && entry_letter_is_probed(entry)
              : queue_may_step(queue)))
        return false;
    subqueue_pop(entry);
    entry_die(entry, reason, (struct last_holder){0});
    return true;
}

static bool must_drop_head(const struct queue *queue) {
    return queue->settings.overflow == OVERFLOW_DROP_HEAD &&
           queue_overflows(queue, (struct tally){0});
}

static bool has_expired(const struct queue *queue, const struct entry *entry, bool for_consumer) {
    return entry_is(entry, ENTRY_DAMAGED) || (entry_expires_at(entry) <= queue->all->clock->now &&
                                              !(for_consumer && entry_is(entry, ENTRY_AWAITED)));
}

static enum outcome find_deliverable(struct queue *queue, bool for_consumer, struct entry **found) {
    for (;;) {
        enum outcome outcome = queue_next(queue, found);
        if (*found == NULL)
            return outcome;
        if (queue->expected_returns > 0 && !entry_is(*found, ENTRY_REDELIVERED))
            return OUTCOME_LATER;
        bool is_expired = has_expired(queue, *found, for_consumer);
        if (!is_expired && !entry_is_poison(*found))
            return entry_is_deliverable(*found) ? OUTCOME_DONE : OUTCOME_LATER;
        /* RabbitMQ looks at the length before the time. */
        enum death_reason lapse = must_drop_head(queue) ? DEATH_MAXLEN : DEATH_EXPIRED;
        if (!drop(queue, *found, is_expired ? lapse : DEATH_DELIVERY_LIMIT))
            return OUTCOME_LATER;
    }
}

void queue_take(struct queue *queue, struct entry *entry) {
    if (backlog_is_grouped(queue->backlog))
        groups_pass_turn(queue->backlog, entry);
    else if (queue->order->delivered != NULL)
        queue->order->delivered(&queue->order_state, entry);
    if (queue->pacing != NULL || queue->is_held_back || queue->settings.rate.interval > 0)
        queue_pace_delivery(queue);
    subqueue_pop(entry);
    entry_note_delivery(entry);
}

/* Returns false if a consumer is left waiting for a message that is on its way. */
static bool deliver_all(struct queue *queue) {
    while (backlog_ready(queue->backlog).count > 0 && queue_has_consumer_with_room(queue)) {
        struct entry *entry = NULL;
        if (!queue_is_throttled(queue) && find_deliverable(queue, true, &entry) == OUTCOME_LATER)
            return false;
        if (entry == NULL) {
            if (backlog_ready(queue->backlog).count == 0)
                break;
            queue_note_held_back(queue);
            return true;
        }
        if (!queue_suspects(queue, entry_returns(entry)))
            queue->hooks->deliver(queue->consumers, entry);
        else if (!queue_deliver_suspect(queue, entry))
            return true;
    }
    queue->is_held_back = false;
    return true;
}

/* Returns whether the queue is within its limits. */
static bool trim(struct queue *queue) {
    while (must_drop_head(queue)) {
        struct entry *entry;
        enum outcome outcome = queue_next_to_drop(queue, &entry);
        if (entry == NULL)
            return outcome == OUTCOME_DONE;
        if (!drop(queue, entry, DEATH_MAXLEN))
            return false;
    }
    return true;
}

void queue_trim_unless_wanted(struct queue *queue) {
    if (queue->identity != NULL && !queue_is_making_room(queue))
        trim(queue);
}

/* Drops the expired messages at its head, and returns when the next one expires. */
static uint64_t expire(struct queue *queue) {
    uint64_t next;
    for (struct entry *entry; (entry = backlog_first_expired(queue->backlog, &next)) != NULL;)
        if (!drop(queue, entry, DEATH_EXPIRED))
            return UINT64_MAX;
    return next;
}

enum outcome queue_peek(struct queue *queue, struct entry **entry) {
    *entry = NULL;
    if (!queue_delivers(queue) || queue_is_throttled(queue))
        return OUTCOME_DONE;
    enum outcome outcome = trim(queue) ? find_deliverable(queue, false, entry) : OUTCOME_LATER;
    if (*entry == NULL && queue->expected_returns > 0)
        return OUTCOME_LATER;
    if (outcome != OUTCOME_DONE || *entry != NULL)
        return outcome;
    if (backlog_is_grouped(queue->backlog) && groups_await_arrivals(queue->backlog))
        return OUTCOME_LATER;
    if (backlog_waiting(queue->backlog) == NULL || backlog_ready(queue->backlog).count > 0)
        return OUTCOME_DONE;
    queue_admit_waiting(queue, true);
    return OUTCOME_LATER;
}

uint64_t queue_finish_get(struct queue *queue) {
    expire(queue);
    /* For the expiry of the next. It waits for the turn, as no delivery may overtake this one. */
    queue_wake(queue);
    return backlog_ready(queue->backlog).count;
}

static void set_catching_up(struct queue *queue, bool is_catching_up) {
    if (queue->is_catching_up && !is_catching_up && queue_has_length_limit(&queue->settings))
        commit_note_progress(queue->all->committer);
    if (!queue->is_catching_up && is_catching_up)
        queue->catching_up_since = commit_open(queue->all->committer)->number;
    queue->is_catching_up = is_catching_up;
}

/* Some group can be waiting for the disk at every moment, while another that is held back grows. */
static bool groups_are_overdue(const struct queue *queue) {
    return queue->is_catching_up && backlog_is_grouped(queue->backlog) &&
           commit_has_batch(queue->all->committer,
                            queue->catching_up_since + CATCHING_UP_COMMITS_MAX);
}

/* Returns when its history next has something to drop. */
static uint64_t trim_history(struct queue *queue) {
    uint64_t due = history_next_trim(queue->backlog);
    if (due > queue->all->clock->now)
        return due;
    history_start_trim(queue->backlog);
    return UINT64_MAX;
}

/* Whether a message that arrives starts a timer by its delivery, or pushes another one out. */
static bool minds_when_it_delivers(const struct queue *queue) {
    const struct queue_settings *settings = &queue->settings;
    return must_drop_head(queue) || backlog_waiting(queue->backlog) != NULL ||
           (queue->consumer_count > 0 &&
            (queue->had_timed_consumer || settings->consumer_timeout_ms != QUEUE_UNSET ||
             settings->rate.interval != 0 || settings->group_rate.interval != 0));
}

static void work(struct queue *queue) {
    struct queues *all = queue->all;
    uint64_t next = UINT64_MAX;
    queue_move_deferred(queue);
    /* What a consumer is waiting for is not dropped for the time that the disk takes. */
    bool has_delivered_all = deliver_all(queue);
    if (has_delivered_all || groups_are_overdue(queue)) {
        trim(queue);
        next = expire(queue);
    }
    if (!has_delivered_all &&
        queue->settings.rate.interval + queue->settings.group_rate.interval > 0)
        all->paced_batch = commit_covering_batch(all->committer);
    bool waiting_are_wanted = backlog_waiting(queue->backlog) != NULL &&
                              backlog_ready(queue->backlog).count == 0 &&
                              queue_has_consumer_with_room(queue);
    queue_admit_waiting(queue, waiting_are_wanted);
    set_catching_up(queue, !has_delivered_all || waiting_are_wanted);
    if (minds_when_it_delivers(queue))
        backlogs_make_moves_matter(all->backlogs);
    queue_set_congested(queue, queue->consumer_count > 0 &&
                                   backlog_ready(queue->backlog).count > 0 &&
                                   !queue_has_consumer_with_room(queue));
    backlog_refresh_ages(queue->backlog);
    next = min_u64(next, queue_release_due(queue));
    next = min_u64(next, trim_history(queue));
    if (queue->consumer_count == 0 && queue->settings.expires_ms != QUEUE_UNSET) {
        uint64_t unused_at = time_after(queue->used_at + 1, queue->settings.expires_ms);
        if (unused_at <= all->clock->now) {
            all->router->retire(queue->identity->vhost, queue);
            return;
        }
        next = min_u64(next, unused_at);
    }
    timer_fire_by(&all->clock->timers, &queue->timer, next);
}

void queues_work(struct queues *queues) {
    if (queues->is_stopping || commit_fatal_error(queues->committer) != NULL)
        return;
    for (struct queue *queue; (queue = TAILQ_FIRST(&queues->runnable)) != NULL;) {
        queue_unschedule(queue);
        work(queue);
    }
}

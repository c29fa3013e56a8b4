/* What follows a delivery: its end, a return to its place, a backoff, or the delivery limit. */
#include <math.h>

#include "server/broker/backlog/history.h"
#include "server/broker/queue/cold_keys.h"
#include "server/broker/queue/internal.h"

void queue_ack(struct entry *entry, struct last_holder holder) {
    const struct queue *queue = entry_queue(entry);
    if (history_is_kept(queue->backlog))
        history_add_entry(entry, (struct finish){.outcome = FINISH_ACKED, .holder = holder});
    entry_end(entry, ENDING_ACKED);
    entry_free(entry);
}

void queue_reject(struct entry *entry, struct last_holder holder) {
    entry_die(entry, DEATH_REJECTED, holder);
}

bool entry_is_poison(const struct entry *entry) {
    const struct queue *queue = entry_queue(entry);
    return entry_returns(entry) > queue->settings.delivery_limit;
}

static uint64_t backoff_ms(const struct queue_settings *settings, uint16_t returns) {
    double factor =
        settings->retry_multiplier > 0 ? pow(settings->retry_multiplier, returns - 1) : returns;
    double wait = (double)settings->retry_min_ms * factor;
    return min_u64(wait < 0x1p62 ? (uint64_t)ceil(wait) : UINT64_C(1) << 62,
                   settings->retry_max_ms);
}

/* Whether moving it on makes it a dead letter, of which there can be many copies. */
static bool multiplies(const struct queue *queue, const struct entry *entry) {
    return entry_is_poison(entry) && queue->settings.has_dead_letter_exchange;
}

/* The entry has its message, or is damaged. */
static void move_on(struct queue *queue, struct entry *entry, struct last_holder holder) {
    if (entry_message(entry) == NULL || entry_is_poison(entry)) {
        entry_die(entry, DEATH_DELIVERY_LIMIT, holder);
        return;
    }
    struct arrival arrival = entry_depart(entry);
    entry_free(entry);
    arrival.terms.blocks_group =
        queue->settings.group_concurrency == 1 && !group_id_is_none(arrival.terms.group);
    backlog_delay(queue->backlog, &arrival, backoff_ms(&queue->settings, arrival.returns));
    message_release(arrival.message);
}

void queue_expect_return(struct queue *queue, bool is_expected) {
    queue->expected_returns += is_expected ? 1 : UINT64_MAX;
    if (queue->expected_returns == 0)
        queue_wake(queue);
}

/* A deferred move forgets the last holder, which a history is worth a cold lookup for. */
static bool may_die_now(struct queue *queue, struct entry *entry) {
    return disk_admits_copies(queue->all->committer) &&
           (history_is_kept(queue->backlog) || entry_letter_is_probed(entry));
}

static void requeue(struct entry *entry, enum retry_type kind, bool is_failure,
                    struct last_holder holder) {
    struct queue *queue = entry_queue(entry);
    bool counts = is_failure && !queue->all->is_stopping;
    entry_record_return(entry, counts);
    if (counts && queue_suspects(queue, entry_returns(entry)))
        queue_note_suspect(queue);
    if (!counts || !(entry_is_poison(entry) || queue->settings.retry_type & kind))
        subqueue_put_back(entry);
    else if (entry_message(entry) != NULL &&
             (!multiplies(queue, entry) || may_die_now(queue, entry)))
        move_on(queue, entry, holder);
    else
        backlog_defer_move(entry);
    queue_wake(queue);
}

void queue_requeue(struct entry *entry, enum retry_type kind, struct last_holder holder) {
    requeue(entry, kind, true, holder);
}

void queue_hand_back(struct entry *entry, struct last_holder holder) {
    const struct queue *queue = entry_queue(entry);
    requeue(entry, RETRY_FAILED, !queue->settings.isolates_poison, holder);
}

void queue_move_deferred(struct queue *queue) {
    for (struct entry *entry; (entry = backlog_first_deferred(queue->backlog)) != NULL;) {
        if (!(multiplies(queue, entry) ? queue_may_route(queue) && entry_letter_is_probed(entry)
                                       : queue_may_step(queue)))
            return;
        backlog_pop_deferred(queue->backlog);
        move_on(queue, entry, (struct last_holder){0});
    }
}

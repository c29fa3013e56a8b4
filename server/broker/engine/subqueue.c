/* A subqueue's order and counts. */
#include <inttypes.h>
#include <stdlib.h>

#include "server/broker/engine/engine.h"

static void reset_schedule(struct subqueue *subqueue, uint64_t id, uint64_t next_due) {
    *subqueue->schedule = (struct schedule){
        .id = id, .next_due = next_due, .open_due = UINT64_MAX, .sealed_due = UINT64_MAX};
}

struct subqueue *subqueue_new(struct queue *queue, uint16_t number,
                              const struct subqueue_record *record) {
    struct subqueue *subqueue = must_malloc(sizeof *subqueue);
    struct tally stored = {record->count, record->bytes};
    *subqueue = (struct subqueue){
        .queue = queue,
        .number = number,
        .next_sequence = record->next_sequence,
        .sealed_next = record->next_sequence,
        .committed_next = record->next_sequence,
        .cold_from = stored.count > 0 ? 0 : record->next_sequence,
        .cold = stored,
        .cold_durable = stored,
        .durable = stored,
        .needs_record = stored.count > 0,
        .oldest_at = record->oldest_at,
        .may_expire = record->may_expire,
        .flagged = record->flagged,
    };
    subqueue_count_waiting(subqueue, stored, true);
    queue->may_expire |= subqueue->may_expire;
    if (number == SUBQUEUE_DELAYED) {
        subqueue->schedule = must_malloc(sizeof *subqueue->schedule);
        reset_schedule(subqueue,
                       record->schedule != 0 ? record->schedule : broker_new_id(queue->broker),
                       stored.count > 0 ? 0 : UINT64_MAX);
    }
    return subqueue;
}

void subqueue_clear(struct subqueue *subqueue) {
    entry_heap_free(&subqueue->returned);
    ring_free(&subqueue->head);
    mark_forget(subqueue);
}

void subqueue_free(struct subqueue *subqueue) {
    if (subqueue->is_resident)
        LIST_REMOVE(subqueue, resident_link);
    free(subqueue->schedule);
    free(subqueue);
}

void subqueue_count_waiting(struct subqueue *subqueue, struct tally tally, bool add) {
    struct tally *ready = &subqueue->queue->ready;
    if (subqueue_delivers(subqueue))
        tally_remove(ready, subqueue->waiting);
    if (add)
        tally_add(&subqueue->waiting, tally);
    else
        tally_remove(&subqueue->waiting, tally);
    if (subqueue_delivers(subqueue))
        tally_add(ready, subqueue->waiting);
}

static void append_to_head(struct subqueue *subqueue, uint64_t sequence,
                           const struct arrival *arrival) {
    struct entry *entry = entry_new(subqueue, sequence, arrival);
    if (subqueue->queue->settings.message_ttl_ms == 0 || arrival->message->expiration_ms == 0)
        entry_set(entry, ENTRY_AWAITED, consumers_next(subqueue->queue) != NULL);
    if (arrival->durable || is_staged(arrival->message))
        entry_write(entry);
    if (arrival->gated)
        entry_gate(entry);
    ring_push(&subqueue->head, entry);
    subqueue->cold_from = sequence + 1;
}

void subqueue_append(struct subqueue *subqueue, const struct arrival *arrival) {
    struct queue *queue = subqueue->queue;
    const struct message *message = arrival->message;
    struct tally one = {1, message->body.size};
    uint64_t sequence = subqueue->next_sequence;
    if (window_admits(subqueue, arrival)) {
        append_to_head(subqueue, sequence, arrival);
    } else {
        journal_append(subqueue, journal_add_change(subqueue, sequence), arrival);
        tally_add(&subqueue->cold, one);
        if (arrival->durable)
            tally_add(&subqueue->cold_durable, one);
    }
    subqueue->next_sequence++;
    if (subqueue->waiting.count == 0) {
        subqueue->oldest_at = message->enqueued_at;
        subqueue->unexpired_until = 0;
        subqueue->may_expire = subqueue->may_expire && subqueue->held > 0;
    }
    if (message->expiration_ms != MESSAGE_NEVER_EXPIRES)
        subqueue->may_expire = queue->may_expire = true;
    subqueue_count_waiting(subqueue, one, true);
    if (arrival->durable)
        tally_add(&subqueue->durable, one);
    if (arrival->has_key)
        keys_claim(subqueue, arrival->key, sequence);
    if (arrival->gated)
        queue->broker->move_batch = queue->broker->journal.open->number;
    queue_wake(queue);
}

static struct entry *first_entry(const struct subqueue *subqueue) {
    if (subqueue->returned.count > 0)
        return entry_heap_at(&subqueue->returned, 0);
    return subqueue->head.count > 0 ? ring_at(&subqueue->head, 0) : NULL;
}

struct entry *subqueue_first(struct subqueue *subqueue) {
    struct entry *entry = first_entry(subqueue);
    if (entry == NULL) {
        window_fill(subqueue);
        return first_entry(subqueue);
    }
    if (entry->message != NULL || entry_is(entry, ENTRY_DAMAGED))
        return entry;
    bodies_fetch_heap(subqueue->queue, &subqueue->returned);
    return NULL;
}

void subqueue_pop(struct subqueue *subqueue) {
    struct entry *entry = subqueue->returned.count > 0 ? entry_heap_pop(&subqueue->returned)
                                                       : ring_pop_first(&subqueue->head);
    subqueue_count_waiting(subqueue, (struct tally){1, entry->size}, false);
    subqueue->oldest_at = entry->enqueued_at;
    subqueue->unexpired_until = 0;
    subqueue->used_us = subqueue->queue->broker->now_us;
    if (subqueue->cold_from < subqueue->next_sequence)
        window_read_ahead(subqueue);
}

void subqueue_put_back(struct entry *entry) {
    struct subqueue *subqueue = entry->subqueue;
    entry_heap_push(&subqueue->returned, entry);
    subqueue_count_waiting(subqueue, (struct tally){1, entry->size}, true);
    subqueue->unexpired_until = 0;
}

static void purge_entry(struct entry *entry) {
    subqueue_count_waiting(entry->subqueue, (struct tally){1, entry->size}, false);
    entry_end(entry, ENDING_DROPPED);
    entry_free(entry);
}

static void purge_cold(struct subqueue *subqueue) {
    struct broker *broker = subqueue->queue->broker;
    struct command command = {.kind = COMMAND_DROP_RANGE,
                              .subqueue = subqueue_id(subqueue),
                              .from = subqueue->cold_from,
                              .to = subqueue->next_sequence};
    if (subqueue->schedule != NULL) {
        command.kind = COMMAND_DROP_SCHEDULE;
        command.id = subqueue->schedule->id;
        journal_add_command(broker, &command);
        reset_schedule(subqueue, broker_new_id(broker), UINT64_MAX);
        subqueue->batch = 0; /* Its part in the open batch is under the old schedule. */
    } else {
        journal_add_command(broker, &command);
        command.spilled = true;
        journal_add_command(broker, &command);
    }
    journal_enlist(subqueue);
    subqueue->needs_record = true;
    subqueue->generation++;
    subqueue->queue->purge_batch = subqueue->batch;
    window_close_cold(subqueue);
}

void subqueue_purge(struct subqueue *subqueue) {
    while (subqueue->returned.count > 0)
        purge_entry(entry_heap_pop(&subqueue->returned));
    while (subqueue->head.count > 0)
        purge_entry(ring_pop_first(&subqueue->head));
    if (subqueue->cold.count > 0)
        purge_cold(subqueue);
}

struct arrival subqueue_take_stored(struct subqueue *subqueue, const struct stored_message *found) {
    struct change *change = journal_add_change(subqueue, found->place.sequence);
    change->time = found->place.due_at;
    change->flags = (uint8_t)(CHANGE_SETTLED | (found->place.spilled ? CHANGE_SPILLED : 0) |
                              (found->message == NULL ? CHANGE_SET_ASIDE : 0));
    if (subqueue->schedule != NULL)
        subqueue->queue->broker->journal.open->batch.weight += BATCH_PAGE_WEIGHT / 4;
    struct tally one = {1, found->message != NULL ? found->message->body.size : 0};
    window_count_out(subqueue, found);
    subqueue_count_waiting(subqueue, one, false);
    if (!found->place.spilled)
        tally_remove(&subqueue->durable, one);
    if (found->has_key)
        keys_release(subqueue->queue, found->key, false);
    if (found->message == NULL)
        subqueue_report_damage(subqueue, found->place.sequence, found->damaged_id);
    return (struct arrival){
        .message = found->message,
        .durable = !found->place.spilled,
        .gated = true,
        .has_key = found->has_key,
        .key = found->key,
        .deliveries = (uint16_t)max_u64(found->deliveries, found->redelivered),
        .returns = (uint16_t)found->returns,
    };
}

void subqueue_report_damage(struct subqueue *subqueue, uint64_t sequence, uint64_t claimed_id) {
    struct queue *queue = subqueue->queue;
    char id[MESSAGE_ID_TEXT_SIZE];
    queue->broker->stats.damaged++;
    log_error("set aside a damaged message of %s '%.*s' in vhost '%.*s' (id %s, lane %u, sequence "
              "number %" PRIu64 "); see wqdump --verify",
              queue->exchange != NULL ? "exchange" : "queue", QUEUE_ARGS(queue),
              claimed_id != 0 ? message_id_format(claimed_id, id) : "unknown", subqueue->number,
              sequence);
}

uint64_t subqueue_oldest_at(struct subqueue *subqueue) {
    const struct entry *entry = first_entry(subqueue);
    if (entry != NULL)
        subqueue->oldest_at = entry->enqueued_at;
    return subqueue->waiting.count > 0 ? subqueue->oldest_at : 0;
}

void subqueue_seal(struct subqueue *subqueue, struct batch_subqueue *part) {
    subqueue->sealed_next = subqueue->next_sequence;
    if (subqueue->schedule != NULL) {
        subqueue->schedule->sealed_due = subqueue->schedule->open_due;
        subqueue->schedule->open_due = UINT64_MAX;
    }
    /* A subqueue that was empty and is again needs no write, whatever has passed through it. */
    part->has_record =
        subqueue->queue->stored && (subqueue->needs_record || subqueue->durable.count > 0);
    subqueue->needs_record = subqueue->durable.count > 0;
    part->record = (struct subqueue_record){
        .next_sequence = subqueue->next_sequence,
        .mark = mark_seal(subqueue),
        .flagged = subqueue->flagged,
        .count = subqueue->durable.count,
        .bytes = subqueue->durable.bytes,
        .unacked = subqueue->durable_held,
        .oldest_at = subqueue_oldest_at(subqueue),
        .schedule = part->schedule,
        .boot = subqueue->queue->broker->stats.boot,
        .may_expire = subqueue->may_expire,
    };
}

void subqueue_committed(struct subqueue *subqueue) {
    struct schedule *schedule = subqueue->schedule;
    subqueue->committed_next = subqueue->sealed_next;
    mark_committed(subqueue);
    if (schedule != NULL) {
        schedule->next_due = min_u64(schedule->next_due, schedule->sealed_due);
        schedule->sealed_due = UINT64_MAX;
    }
    queue_wake(subqueue->queue);
}

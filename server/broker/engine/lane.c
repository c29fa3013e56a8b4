/* A lane's order and counts. */
#include <inttypes.h>
#include <stdlib.h>

#include "server/broker/engine/engine.h"

static void reset_schedule(struct lane *lane, uint64_t id, uint64_t next_due) {
    *lane->schedule = (struct schedule){
        .id = id, .next_due = next_due, .open_due = UINT64_MAX, .sealed_due = UINT64_MAX};
}

struct lane *lane_new(struct queue *queue, uint16_t number, const struct lane_record *record) {
    struct lane *lane = must_malloc(sizeof *lane);
    struct tally stored = {record->count, record->bytes};
    *lane = (struct lane){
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
    lane_count_waiting(lane, stored, true);
    queue->may_expire |= lane->may_expire;
    if (number == LANE_DELAYED) {
        lane->schedule = must_malloc(sizeof *lane->schedule);
        reset_schedule(lane,
                       record->schedule != 0 ? record->schedule : broker_new_id(queue->broker),
                       stored.count > 0 ? 0 : UINT64_MAX);
    }
    return lane;
}

void lane_clear(struct lane *lane) {
    heap_free(&lane->returned);
    ring_free(&lane->head);
    mark_forget(lane);
}

void lane_free(struct lane *lane) {
    if (lane->is_resident)
        LIST_REMOVE(lane, resident_link);
    free(lane->schedule);
    free(lane);
}

void lane_count_waiting(struct lane *lane, struct tally tally, bool add) {
    struct tally *ready = &lane->queue->ready;
    if (lane_delivers(lane))
        tally_remove(ready, lane->waiting);
    if (add)
        tally_add(&lane->waiting, tally);
    else
        tally_remove(&lane->waiting, tally);
    if (lane_delivers(lane))
        tally_add(ready, lane->waiting);
}

static void append_to_head(struct lane *lane, uint64_t sequence, const struct arrival *arrival) {
    struct entry *entry = entry_new(lane, sequence, arrival);
    if (lane->queue->settings.message_ttl_ms == 0 || arrival->message->expiration_ms == 0)
        entry_set(entry, ENTRY_AWAITED, consumers_next(lane->queue) != NULL);
    if (arrival->durable || is_staged(arrival->message))
        entry_write(entry);
    if (arrival->gated)
        entry_gate(entry);
    ring_push(&lane->head, entry);
    lane->cold_from = sequence + 1;
}

void lane_append(struct lane *lane, const struct arrival *arrival) {
    struct queue *queue = lane->queue;
    const struct message *message = arrival->message;
    struct tally one = {1, message->body.size};
    uint64_t sequence = lane->next_sequence;
    if (window_admits(lane, arrival)) {
        append_to_head(lane, sequence, arrival);
    } else {
        journal_append(lane, journal_add_change(lane, sequence), arrival);
        tally_add(&lane->cold, one);
        if (arrival->durable)
            tally_add(&lane->cold_durable, one);
    }
    lane->next_sequence++;
    if (lane->waiting.count == 0) {
        lane->oldest_at = message->enqueued_at;
        lane->unexpired_until = 0;
        lane->may_expire = lane->may_expire && lane->held > 0;
    }
    if (message->expiration_ms != MESSAGE_NEVER_EXPIRES)
        lane->may_expire = queue->may_expire = true;
    lane_count_waiting(lane, one, true);
    if (arrival->durable)
        tally_add(&lane->durable, one);
    if (arrival->has_key)
        keys_claim(lane, arrival->key, sequence);
    if (arrival->gated)
        queue->broker->move_batch = queue->broker->journal.open->number;
    queue_wake(queue);
}

static struct entry *first_entry(const struct lane *lane) {
    if (lane->returned.count > 0)
        return lane->returned.items[0];
    return lane->head.count > 0 ? ring_at(&lane->head, 0) : NULL;
}

struct entry *lane_first(struct lane *lane) {
    struct entry *entry = first_entry(lane);
    if (entry == NULL) {
        window_fill(lane);
        return first_entry(lane);
    }
    if (entry->message != NULL || entry_is(entry, ENTRY_DAMAGED))
        return entry;
    bodies_fetch_heap(lane->queue, &lane->returned);
    return NULL;
}

void lane_pop(struct lane *lane) {
    struct entry *entry =
        lane->returned.count > 0 ? heap_pop(&lane->returned) : ring_pop_first(&lane->head);
    lane_count_waiting(lane, (struct tally){1, entry->size}, false);
    lane->oldest_at = entry->enqueued_at;
    lane->unexpired_until = 0;
    lane->used_us = lane->queue->broker->now_us;
    if (lane->cold_from < lane->next_sequence)
        window_read_ahead(lane);
}

void lane_put_back(struct entry *entry) {
    struct lane *lane = entry->lane;
    heap_push(&lane->returned, entry);
    lane_count_waiting(lane, (struct tally){1, entry->size}, true);
    lane->unexpired_until = 0;
}

static void purge_entry(struct entry *entry) {
    lane_count_waiting(entry->lane, (struct tally){1, entry->size}, false);
    entry_end(entry, ENDING_DROPPED);
    entry_free(entry);
}

static void purge_cold(struct lane *lane) {
    struct broker *broker = lane->queue->broker;
    struct command command = {.kind = COMMAND_DROP_RANGE,
                              .lane = lane_id(lane),
                              .from = lane->cold_from,
                              .to = lane->next_sequence};
    if (lane->schedule != NULL) {
        command.kind = COMMAND_DROP_SCHEDULE;
        command.id = lane->schedule->id;
        journal_add_command(broker, &command);
        reset_schedule(lane, broker_new_id(broker), UINT64_MAX);
        lane->batch = 0; /* Its part in the open batch is under the old schedule. */
    } else {
        journal_add_command(broker, &command);
        command.spilled = true;
        journal_add_command(broker, &command);
    }
    journal_enlist(lane);
    lane->needs_record = true;
    lane->generation++;
    lane->queue->purge_batch = lane->batch;
    window_close_cold(lane);
}

void lane_purge(struct lane *lane) {
    while (lane->returned.count > 0)
        purge_entry(heap_pop(&lane->returned));
    while (lane->head.count > 0)
        purge_entry(ring_pop_first(&lane->head));
    if (lane->cold.count > 0)
        purge_cold(lane);
}

struct arrival lane_take_stored(struct lane *lane, const struct stored_message *found) {
    struct change *change = journal_add_change(lane, found->place.sequence);
    change->time = found->place.due_at;
    change->flags = (uint8_t)(CHANGE_SETTLED | (found->place.spilled ? CHANGE_SPILLED : 0) |
                              (found->message == NULL ? CHANGE_SET_ASIDE : 0));
    if (lane->schedule != NULL)
        lane->queue->broker->journal.open->batch.weight += BATCH_PAGE_WEIGHT / 4;
    struct tally one = {1, found->message != NULL ? found->message->body.size : 0};
    window_count_out(lane, found);
    lane_count_waiting(lane, one, false);
    if (!found->place.spilled)
        tally_remove(&lane->durable, one);
    if (found->has_key)
        keys_release(lane->queue, found->key, false);
    if (found->message == NULL)
        lane_report_damage(lane, found->place.sequence, found->damaged_id);
    return (struct arrival){
        .message = found->message,
        .durable = !found->place.spilled,
        .gated = true,
        .has_key = found->has_key,
        .key = found->key,
        .deliveries = (uint16_t)most(found->deliveries, found->redelivered),
        .returns = (uint16_t)found->returns,
    };
}

void lane_report_damage(struct lane *lane, uint64_t sequence, uint64_t claimed_id) {
    struct queue *queue = lane->queue;
    char id[MESSAGE_ID_TEXT_SIZE];
    queue->broker->stats.damaged++;
    log_error("set aside a damaged message of %s '%.*s' in vhost '%.*s' (id %s, lane %u, sequence "
              "number %" PRIu64 "); see wqdump --verify",
              queue->exchange != NULL ? "exchange" : "queue", QUEUE_ARGS(queue),
              claimed_id != 0 ? message_id_format(claimed_id, id) : "unknown", lane->number,
              sequence);
}

uint64_t lane_oldest_at(struct lane *lane) {
    const struct entry *entry = first_entry(lane);
    if (entry != NULL)
        lane->oldest_at = entry->enqueued_at;
    return lane->waiting.count > 0 ? lane->oldest_at : 0;
}

void lane_seal(struct lane *lane, struct batch_lane *part) {
    lane->sealed_next = lane->next_sequence;
    if (lane->schedule != NULL) {
        lane->schedule->sealed_due = lane->schedule->open_due;
        lane->schedule->open_due = UINT64_MAX;
    }
    /* A lane that was empty and is again needs no write, whatever has passed through it. */
    part->has_record = lane->queue->stored && (lane->needs_record || lane->durable.count > 0);
    lane->needs_record = lane->durable.count > 0;
    part->record = (struct lane_record){
        .next_sequence = lane->next_sequence,
        .mark = mark_seal(lane),
        .flagged = lane->flagged,
        .count = lane->durable.count,
        .bytes = lane->durable.bytes,
        .unacked = lane->durable_held,
        .oldest_at = lane_oldest_at(lane),
        .schedule = part->schedule,
        .boot = lane->queue->broker->stats.boot,
        .may_expire = lane->may_expire,
    };
}

void lane_committed(struct lane *lane) {
    struct schedule *schedule = lane->schedule;
    lane->committed_next = lane->sealed_next;
    mark_committed(lane);
    if (schedule != NULL) {
        schedule->next_due = least(schedule->next_due, schedule->sealed_due);
        schedule->sealed_due = UINT64_MAX;
    }
    queue_wake(lane->queue);
}

#include "server/broker/engine/entry.h"

#include <stdlib.h>

#include "server/broker/engine/engine.h"

static void charge(struct entry *entry, bool add) {
    if (entry->message == NULL)
        return;
    struct subqueue *subqueue = entry->subqueue;
    struct memory *memory = &subqueue->queue->broker->memory;
    uint64_t size = message_footprint(entry->message);
    uint64_t change = add ? size : 0 - size;
    if (entry_is(entry, ENTRY_HELD)) {
        memory->held += change;
        return;
    }
    memory->windows += change;
    subqueue->memory += change;
    if (!subqueue->is_resident)
        LIST_INSERT_HEAD(&memory->resident_subqueues, subqueue, resident_link);
    subqueue->is_resident = true;
}

struct entry *entry_new(struct subqueue *subqueue, uint64_t sequence,
                        const struct arrival *arrival) {
    struct entry *entry = must_malloc(sizeof *entry + (arrival->has_key ? sizeof *entry->key : 0));
    *entry = (struct entry){
        .message = message_retain(arrival->message),
        .subqueue = subqueue,
        .sequence = sequence,
        .enqueued_at = arrival->message->enqueued_at,
        .size = (uint32_t)arrival->message->body.size,
        .deliveries = arrival->deliveries,
        .returns = arrival->returns,
        .flags = (uint16_t)((arrival->durable ? ENTRY_DURABLE : 0) |
                            (arrival->has_key ? ENTRY_KEYED : 0) |
                            (arrival->deliveries > 0 ? ENTRY_REDELIVERED : 0)),
    };
    if (arrival->has_key)
        *entry->key = arrival->key;
    subqueue->queue->broker->memory.entries++;
    charge(entry, true);
    return entry;
}

void entry_keep_message(struct entry *entry, struct message *message) {
    charge(entry, false);
    message_release(entry->message);
    entry->message = message;
    charge(entry, true);
}

void entry_free(struct entry *entry) {
    entry_keep_message(entry, NULL);
    if (entry_is(entry, ENTRY_FETCHING)) {
        entry_set(entry, ENTRY_ABANDONED, true);
        return;
    }
    entry->subqueue->queue->broker->memory.entries--;
    free(entry);
}

/* An entry has one change in a batch, however much happens to it meanwhile. */
static struct change *open_change(struct entry *entry) {
    struct round *round = entry->subqueue->queue->broker->journal.open;
    if (entry->operation >= round->first_operation)
        return &round->batch.changes[entry->operation - round->first_operation];
    entry->operation = round->first_operation + round->batch.change_count;
    return journal_add_change(entry->subqueue, entry->sequence);
}

static struct change *record_state(struct entry *entry, unsigned state) {
    struct change *change = open_change(entry);
    change->flags = (uint8_t)((change->flags & ~(unsigned)CHANGE_STATE) | state |
                              (entry_is(entry, ENTRY_DURABLE) ? 0 : CHANGE_SPILLED));
    change->deliveries = entry->deliveries;
    change->returns = entry->returns;
    return change;
}

static struct arrival arrival_of(const struct entry *entry) {
    struct arrival arrival = {
        .message = entry->message,
        .durable = entry_is(entry, ENTRY_DURABLE),
        .gated = true,
        .has_key = entry_is(entry, ENTRY_KEYED),
        .deliveries = entry->deliveries,
        .returns = entry->returns,
    };
    if (arrival.has_key)
        arrival.key = *entry->key;
    if (arrival.deliveries == 0 && entry_is(entry, ENTRY_REDELIVERED))
        arrival.deliveries = 1;
    return arrival;
}

void entry_write(struct entry *entry) {
    if (entry_is(entry, ENTRY_WRITTEN))
        return;
    entry_set(entry, ENTRY_WRITTEN, true);
    struct arrival arrival = arrival_of(entry);
    journal_append(entry->subqueue, open_change(entry), &arrival);
}

void entry_gate(struct entry *entry) {
    entry_set(entry, ENTRY_GATED, true);
    open_change(entry);
}

static void count_hold(struct entry *entry, bool held) {
    charge(entry, false);
    entry_set(entry, ENTRY_HELD, held);
    charge(entry, true);
    struct subqueue *subqueue = entry->subqueue;
    uint64_t change = held ? 1 : UINT64_MAX;
    subqueue->held += change;
    subqueue->durable_held += entry_is(entry, ENTRY_DURABLE) ? change : 0;
    subqueue->queue->unacked.count += change;
    subqueue->queue->unacked.bytes += change * entry->size;
}

void entry_hold(struct entry *entry, struct consumer *consumer) {
    count_hold(entry, true);
    entry->deliveries = count_up(entry->deliveries);
    entry_record_holder(entry, consumer, entry->subqueue->queue->broker->now);
}

void entry_record_holder(struct entry *entry, struct consumer *consumer, uint64_t since) {
    if (!entry_is(entry, ENTRY_WRITTEN))
        return;
    struct round *round = entry->subqueue->queue->broker->journal.open;
    if (consumer->holder_batch != round->number) {
        consumer->holder_batch = round->number;
        consumer->holder_in_batch = batch_add_holder(&round->batch, consumer->holder);
    }
    struct change *change = record_state(entry, CHANGE_HELD);
    change->holder = consumer->holder_in_batch;
    change->time = since;
}

void entry_unhold(struct entry *entry) {
    count_hold(entry, false);
}

void entry_record_return(struct entry *entry) {
    entry_set(entry, ENTRY_REDELIVERED, true);
    entry_set(entry, ENTRY_AWAITED | ENTRY_IN_TRANSACTION, false);
    if (entry_is(entry, ENTRY_WRITTEN))
        record_state(entry, CHANGE_RETURNED);
}

static void record_end(struct entry *entry, enum ending ending) {
    struct broker *broker = entry->subqueue->queue->broker;
    struct change *change = record_state(entry, CHANGE_SETTLED);
    if (change->flags & CHANGE_APPEND) {
        batch_cancel(&broker->journal.open->batch, change, is_staged(change->message));
        broker->stats.acked_before_written += ending == ENDING_ACKED;
    } else if (ending == ENDING_DAMAGED) {
        change->flags |= CHANGE_SET_ASIDE;
    }
}

void entry_end(struct entry *entry, enum ending ending) {
    struct subqueue *subqueue = entry->subqueue;
    entry_set(entry, ENTRY_ENDED, true);
    if (entry_is(entry, ENTRY_WRITTEN))
        record_end(entry, ending);
    if (entry_is(entry, ENTRY_KEYED))
        keys_release(subqueue->queue, *entry->key, ending == ENDING_ACKED);
    if (ending == ENDING_DAMAGED)
        subqueue_report_damage(subqueue, entry->sequence, 0);
    if (!entry_is(entry, ENTRY_DURABLE))
        return;
    tally_remove(&subqueue->durable, (struct tally){1, entry->size});
    /* A transaction's ack is not final before its commit, as what replaces the message is not. */
    if (ending == ENDING_ACKED && !entry_is(entry, ENTRY_IN_TRANSACTION) &&
        entry->message != NULL && entry->message->receipt != NULL)
        confirms_hasten(entry->message->receipt, subqueue->queue);
}

struct arrival entry_depart(struct entry *entry) {
    struct arrival arrival = arrival_of(entry);
    message_retain(arrival.message);
    entry_end(entry, ENDING_DROPPED);
    return arrival;
}

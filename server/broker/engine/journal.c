/* The two batches: one fills while the writer commits the other. */
#include <stdlib.h>

#include "server/broker/engine/engine.h"

enum {
    /* How long a change that nobody waits for may wait. An ack in that time cancels the write of
     * its message. */
    COMMIT_SPACING_US = 1000,
    NO_SPACE_RETRY_US = 200 * 1000,
};

void journal_init(struct journal *journal) {
    *journal = (struct journal){.due_us = UINT64_MAX, .retry_us = UINT64_MAX};
    journal->open = &journal->rounds[0];
    journal->open->number = journal->open->first_operation = journal->committed_operations = 1;
}

static struct batch *batch_to_change(struct broker *broker) {
    struct journal *journal = &broker->journal;
    if (journal->due_us == UINT64_MAX)
        journal->due_us = broker->now_us + COMMIT_SPACING_US;
    return &journal->open->batch;
}

void journal_enlist(struct subqueue *subqueue) {
    struct broker *broker = subqueue->queue->broker;
    struct round *round = broker->journal.open;
    if (subqueue->batch == round->number)
        return;
    round->subqueues = array_grow((void *)round->subqueues, round->batch.subqueue_count,
                                  &round->subqueue_capacity, sizeof(struct subqueue *));
    subqueue->batch = round->number;
    subqueue->batch_slot =
        batch_add_subqueue(batch_to_change(broker), subqueue_id(subqueue),
                           subqueue->schedule != NULL ? subqueue->schedule->id : 0);
    round->subqueues[subqueue->batch_slot] = subqueue;
    queue_retain(subqueue->queue);
}

struct change *journal_add_change(struct subqueue *subqueue, uint64_t sequence) {
    journal_enlist(subqueue);
    return batch_add_change(&subqueue->queue->broker->journal.open->batch, subqueue->batch_slot,
                            sequence);
}

void journal_append(struct subqueue *subqueue, struct change *change,
                    const struct arrival *arrival) {
    batch_append(&subqueue->queue->broker->journal.open->batch, change, arrival->message,
                 is_staged(arrival->message));
    change->flags |=
        (uint8_t)((arrival->durable ? 0 : CHANGE_SPILLED) | (arrival->has_key ? CHANGE_KEYED : 0));
    change->key = arrival->key;
    change->deliveries = arrival->deliveries;
    change->returns = arrival->returns;
    subqueue->queue->has_written = true;
}

void journal_add_command(struct broker *broker, const struct command *command) {
    batch_add_command(batch_to_change(broker), command);
}

void broker_put_definition(struct broker *broker, const struct definition *definition) {
    batch_put_definition(batch_to_change(broker), definition);
}

void broker_delete_definition(struct broker *broker, uint64_t id) {
    journal_add_command(broker, &(struct command){.kind = COMMAND_DELETE_DEFINITION, .id = id});
}

bool journal_has_room(struct broker *broker, size_t limit) {
    if (broker->journal.open->batch.weight < limit)
        return true;
    broker_sync(broker);
    return false;
}

bool broker_has_room(struct broker *broker) {
    return journal_has_room(broker, 2 * BATCH_LIMIT);
}

void journal_call_writer(struct broker *broker) {
    batch_to_change(broker);
    broker->journal.must_write = true;
}

uint64_t journal_ticket(const struct broker *broker) {
    return broker->journal.open->number - (broker->journal.due_us == UINT64_MAX);
}

uint64_t broker_sync(struct broker *broker) {
    if (broker->journal.due_us != UINT64_MAX)
        broker->journal.due_us = 0;
    return journal_ticket(broker);
}

bool broker_is_synced(const struct broker *broker, uint64_t ticket) {
    return broker->journal.committed >= ticket;
}

static void empty_round(struct round *round) {
    for (size_t i = 0; i < round->batch.subqueue_count; i++)
        queue_release(round->subqueues[i]->queue);
    batch_reset(&round->batch);
}

static void wake_crowded_out(struct broker *broker) {
    while (!TAILQ_EMPTY(&broker->crowded_out))
        queue_wake(TAILQ_FIRST(&broker->crowded_out));
}

static void finish_round(struct broker *broker) {
    struct journal *journal = &broker->journal;
    struct round *round = journal->sealed;
    journal->sealed = NULL;
    journal->committed = round->number;
    journal->committed_operations = journal->open->first_operation;
    for (size_t i = 0; i < round->batch.subqueue_count; i++)
        if (!queue_is_deleted(round->subqueues[i]->queue))
            subqueue_committed(round->subqueues[i]);
    keys_committed(broker, round->number);
    confirms_committed(broker);
    reads_start_deferred(broker);
    wake_crowded_out(broker);
    empty_round(round);
    broker->has_progressed = true;
}

static void seal(struct broker *broker) {
    struct journal *journal = &broker->journal;
    struct round *round = journal->sealed = journal->open;
    struct batch *batch = &round->batch;
    for (size_t i = 0; i < batch->subqueue_count; i++)
        if (!queue_is_deleted(round->subqueues[i]->queue) && round->subqueues[i]->batch_slot == i)
            subqueue_seal(round->subqueues[i], &batch->subqueues[i]);
    batch->now = broker->now;
    batch->last_id = broker->last_id;

    journal->open = &journal->rounds[round == &journal->rounds[0]];
    journal->open->number = round->number + 1;
    journal->open->first_operation = round->first_operation + batch->change_count;
    journal->due_us = UINT64_MAX;
    /* Waiters and background work that found the batch full may go on. */
    broker->has_progressed |= batch->weight >= BATCH_LIMIT;
    wake_crowded_out(broker);
    if (!journal->must_write && batch_is_void(batch)) {
        finish_round(broker);
        return;
    }
    journal->must_write = false;
    disk_prepare(broker, batch);
    store_commit(broker->store, batch);
}

static void histogram_add(struct histogram *histogram, uint64_t value) {
    histogram->count++;
    histogram->sum += value;
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
        if (value <= histogram->first_bound << i) {
            histogram->buckets[i]++;
            return;
        }
    }
}

void journal_collect(struct broker *broker, bool wait) {
    struct journal *journal = &broker->journal;
    struct commit_result result;
    if (journal->sealed == NULL || !store_take_commit(broker->store, wait, &result))
        return;
    if (result.status == COMMIT_FATAL) {
        broker->fatal = result.error;
        return;
    }
    disk_review(broker, &journal->sealed->batch, &result);
    if (result.status == COMMIT_NO_SPACE) {
        journal->retry_us = broker->now_us + NO_SPACE_RETRY_US;
        return;
    }
    histogram_add(&broker->stats.commit_us, result.duration_us);
    histogram_add(&broker->stats.batch_bytes, journal->sealed->batch.weight);
    finish_round(broker);
}

uint64_t journal_next_turn(const struct broker *broker) {
    const struct journal *journal = &broker->journal;
    return journal->sealed != NULL ? journal->retry_us : journal->due_us;
}

static void start_commit(struct broker *broker) {
    struct journal *journal = &broker->journal;
    if (journal->sealed == NULL) {
        seal(broker);
        return;
    }
    journal->retry_us = UINT64_MAX;
    store_commit(broker->store, &journal->sealed->batch);
}

void journal_turn(struct broker *broker) {
    if (journal_next_turn(broker) <= broker->now_us)
        start_commit(broker);
}

bool journal_flush(struct broker *broker) {
    struct journal *journal = &broker->journal;
    uint64_t ticket = journal_ticket(broker);
    while (!broker_is_synced(broker, ticket) && broker_fatal_error(broker) == NULL) {
        if (journal_next_turn(broker) != UINT64_MAX)
            start_commit(broker);
        journal_collect(broker, true);
        if (journal->retry_us != UINT64_MAX)
            store_fail(&broker->fatal, "cannot commit the last changes: the disk is full");
    }
    return broker_fatal_error(broker) == NULL;
}

void journal_free(struct journal *journal) {
    for (size_t i = 0; i < ARRAY_COUNT(journal->rounds); i++) {
        empty_round(&journal->rounds[i]);
        batch_free(&journal->rounds[i].batch);
        free((void *)journal->rounds[i].subqueues);
    }
}

/* Only a window at the head of each subqueue is in memory, and all windows share one budget. */
#include "server/broker/engine/engine.h"

enum {
    WINDOW_IDLE = 64 * 1024, /* for a queue that nothing is taking messages from */
    WINDOW_BUSY = 8 << 20,
    LOAD_SIZE_MIN = 16 * 1024,
    LOAD_SIZE_MAX = 1 << 20,
};

struct load {
    struct read read;
    struct subqueue *subqueue;
    struct scan scan;
    uint64_t generation;
    size_t size;
};

static uint64_t window_size(const struct queue *queue) {
    const struct queue_settings *settings = &queue->settings;
    bool is_busy = queue->consumer_count > 0 || queue->may_expire ||
                   (settings->message_ttl_ms & settings->max_length & settings->max_length_bytes) !=
                       QUEUE_UNSET;
    return is_busy ? WINDOW_BUSY : WINDOW_IDLE;
}

static bool budget_allows(const struct memory *memory, uint64_t size) {
    return memory->windows + memory->reading + size <= memory->window_budget;
}

bool window_admits(const struct subqueue *subqueue, const struct arrival *arrival) {
    if (!subqueue_delivers(subqueue) || subqueue->cold_from < subqueue->next_sequence)
        return false;
    uint64_t size = message_footprint(arrival->message);
    if (budget_allows(&subqueue->queue->broker->memory, size) &&
        (!arrival->durable || subqueue->memory + size <= window_size(subqueue->queue)))
        return true;
    return subqueue->waiting.count == 0 && consumers_next(subqueue->queue) != NULL;
}

/* A message that the counts did not know of, in a damaged store, is added to them. */
static struct tally count_out(struct tally *cold, struct tally one) {
    struct tally unknown = one;
    tally_remove(&unknown, *cold);
    tally_remove(cold, one);
    return unknown;
}

void window_count_out(struct subqueue *subqueue, const struct stored_message *found) {
    struct tally one = {1, found->message != NULL ? found->message->body.size : 0};
    struct tally unknown = count_out(&subqueue->cold, one);
    if (unknown.count + unknown.bytes > 0)
        subqueue_count_waiting(subqueue, unknown, true);
    if (!found->place.spilled)
        tally_add(&subqueue->durable, count_out(&subqueue->cold_durable, one));
}

void window_close_cold(struct subqueue *subqueue) {
    if (subqueue->cold.count + subqueue->cold.bytes > 0) {
        subqueue_count_waiting(subqueue, subqueue->cold, false);
        tally_remove(&subqueue->durable, subqueue->cold_durable);
        journal_enlist(subqueue);
        queue_wake(subqueue->queue);
    }
    subqueue->cold = subqueue->cold_durable = (struct tally){0};
    subqueue->cold_from = subqueue->next_sequence;
}

static struct entry *bring_in(struct subqueue *subqueue, const struct stored_message *found) {
    struct arrival arrival = {
        .message = found->message,
        .durable = !found->place.spilled,
        .has_key = found->has_key,
        .key = found->key,
        .deliveries = (uint16_t)found->deliveries,
        .returns = (uint16_t)found->returns,
    };
    struct entry *entry = entry_new(subqueue, found->place.sequence, &arrival);
    entry->flags |= (uint16_t)(ENTRY_WRITTEN | (found->redelivered ? ENTRY_REDELIVERED : 0));
    window_count_out(subqueue, found);
    ring_push(&subqueue->head, entry);
    return entry;
}

static bool keep_found(void *context, struct stored_message *found) {
    struct load *load = context;
    read_keep(&load->read, found);
    return load->read.bytes < load->size;
}

static void run_load(struct store_read *job, struct view *view) {
    struct load *load = CONTAINER_OF(job, struct load, read.job);
    view_scan(view, &load->scan, keep_found, load);
}

static void finish_load(struct read *read) {
    struct load *load = CONTAINER_OF(read, struct load, read);
    struct subqueue *subqueue = load->subqueue;
    struct broker *broker = read->queue->broker;
    broker->memory.reading -= load->size;
    subqueue->is_loading = false;
    if (queue_is_deleted(read->queue) || load->generation != subqueue->generation ||
        broker_fatal_error(broker) != NULL)
        return;
    for (size_t i = 0; i < read->count; i++) {
        if (read->found[i].message != NULL)
            bring_in(subqueue, &read->found[i]);
        else
            subqueue_take_stored(subqueue, &read->found[i]);
    }
    subqueue->used_us = broker->now_us;
    subqueue->cold_from = load->scan.finished ? load->scan.sequence_end : load->scan.sequence;
    if (subqueue->cold_from == subqueue->next_sequence)
        window_close_cold(subqueue);
}

static void start_load(struct subqueue *subqueue, size_t size) {
    struct load *load = must_malloc(sizeof *load);
    *load = (struct load){
        .read = {.job.run = run_load, .done = finish_load, .queue = subqueue->queue},
        .subqueue = subqueue,
        .scan = {.subqueue = subqueue_id(subqueue),
                 .with_spilled = true,
                 .sequence = subqueue->cold_from,
                 .sequence_end = subqueue->committed_next},
        .generation = subqueue->generation,
        .size = size,
    };
    subqueue->is_loading = true;
    subqueue->queue->broker->memory.reading += size;
    read_start(&load->read);
}

/* The last cold messages come straight from their batches. Waiting to read them would keep a
 * subqueue cold for as long as its publisher goes on. */
static void take_from_round(struct subqueue *subqueue, const struct round *round) {
    for (size_t i = 0; round != NULL && i < round->batch.change_count; i++) {
        const struct change *change = &round->batch.changes[i];
        if (!(change->flags & CHANGE_APPEND) || round->subqueues[change->subqueue] != subqueue ||
            change->sequence < subqueue->cold_from)
            continue;
        struct stored_message found = {
            .message = change->message,
            .place = {.sequence = change->sequence, .spilled = change->flags & CHANGE_SPILLED},
            .deliveries = change->deliveries,
            .returns = change->returns,
            .has_key = change->flags & CHANGE_KEYED,
            .key = change->key,
        };
        struct entry *entry = bring_in(subqueue, &found);
        entry->operation = round->first_operation + i;
        entry_set(entry, ENTRY_GATED, true); /* Its change does not tell whether it was moved. */
    }
}

void window_fill(struct subqueue *subqueue) {
    struct broker *broker = subqueue->queue->broker;
    if (subqueue->is_loading)
        return;
    if (!broker_is_synced(broker, subqueue->readable_after)) {
        broker_sync(broker);
        return;
    }
    if (subqueue->cold_from < subqueue->committed_next) {
        subqueue->load_size = min_u64(max_u64(2 * subqueue->load_size, LOAD_SIZE_MIN),
                                      min_u64(window_size(subqueue->queue), LOAD_SIZE_MAX));
        start_load(subqueue,
                   budget_allows(&broker->memory, subqueue->load_size) ? subqueue->load_size : 1);
    } else if (budget_allows(&broker->memory, subqueue->cold.bytes +
                                                  subqueue->cold.count * sizeof(struct message))) {
        take_from_round(subqueue, broker->journal.sealed);
        take_from_round(subqueue, broker->journal.open);
        window_close_cold(subqueue);
    } else {
        broker_sync(broker);
    }
}

void window_read_ahead(struct subqueue *subqueue) {
    if (!subqueue->is_loading &&
        subqueue->memory <
            min_u64(window_size(subqueue->queue) / 2, 2 * subqueue->load_size + LOAD_SIZE_MIN) &&
        budget_allows(&subqueue->queue->broker->memory, LOAD_SIZE_MAX))
        window_fill(subqueue);
}

void window_fold_last(struct subqueue *subqueue) {
    struct journal *journal = &subqueue->queue->broker->journal;
    subqueue_oldest_at(subqueue);
    struct entry *entry = ring_pop_last(&subqueue->head);
    struct tally one = {1, entry->size};
    entry_write(entry);
    if (entry->operation >= journal->committed_operations) {
        journal_enlist(subqueue);
        subqueue->readable_after = subqueue->batch;
    }
    tally_add(&subqueue->cold, one);
    if (entry_is(entry, ENTRY_DURABLE))
        tally_add(&subqueue->cold_durable, one);
    subqueue->cold_from = entry->sequence;
    subqueue->generation++;
    entry_free(entry);
}

/* With a full disk, only what is written already can go. */
static bool may_drop(struct broker *broker, const struct entry *entry) {
    return entry_is(entry, ENTRY_WRITTEN) ||
           (!(broker->alarms & ALARM_DISK) && journal_has_room(broker, BATCH_LIMIT));
}

/* A subqueue in use keeps its next message: one larger than the budget could never be delivered. */
static void shed(struct subqueue *subqueue, bool is_in_use) {
    struct broker *broker = subqueue->queue->broker;
    subqueue->load_size = 0;
    while (subqueue->head.count > (is_in_use && subqueue->returned.count == 0) &&
           may_drop(broker, ring_at(&subqueue->head, subqueue->head.count - 1)))
        window_fold_last(subqueue);
    for (size_t i = is_in_use; i < subqueue->returned.count; i++) {
        struct entry *entry = entry_heap_at(&subqueue->returned, i);
        if (entry->message != NULL && may_drop(broker, entry)) {
            entry_write(entry);
            entry_keep_message(entry, NULL);
        }
    }
}

bool windows_are_crowded(const struct broker *broker) {
    return broker->memory.windows > broker->memory.window_budget / 4 * 3;
}

void windows_shed(struct broker *broker) {
    struct memory *memory = &broker->memory;
    struct subqueue *next =
        windows_are_crowded(broker) ? LIST_FIRST(&memory->resident_subqueues) : NULL;
    for (struct subqueue *subqueue;
         (subqueue = next) != NULL && memory->windows > memory->window_budget / 2;) {
        next = LIST_NEXT(subqueue, resident_link);
        bool is_in_use = subqueue->is_lively || subqueue->used_us + IDLE_US > broker->now_us;
        if (!is_in_use || memory->windows > 2 * memory->window_budget)
            shed(subqueue, is_in_use);
        if (subqueue->memory == 0) {
            LIST_REMOVE(subqueue, resident_link);
            subqueue->is_resident = false;
        }
    }
}

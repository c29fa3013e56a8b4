/* Only a window at the head of each lane is in memory, and all windows share one budget. */
#include "server/broker/engine/engine.h"

enum {
    WINDOW_IDLE = 64 * 1024, /* for a queue that nothing is taking messages from */
    WINDOW_BUSY = 8 << 20,
    LOAD_SIZE_MIN = 16 * 1024,
    LOAD_SIZE_MAX = 1 << 20,
};

struct load {
    struct read read;
    struct lane *lane;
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

bool window_admits(const struct lane *lane, const struct arrival *arrival) {
    if (!lane_delivers(lane) || lane->cold_from < lane->next_sequence)
        return false;
    uint64_t size = message_footprint(arrival->message);
    if (budget_allows(&lane->queue->broker->memory, size) &&
        (!arrival->durable || lane->memory + size <= window_size(lane->queue)))
        return true;
    return lane->waiting.count == 0 && consumers_next(lane->queue) != NULL;
}

/* A message that the counts did not know of, in a damaged store, is added to them. */
static struct tally count_out(struct tally *cold, struct tally one) {
    struct tally unknown = one;
    tally_remove(&unknown, *cold);
    tally_remove(cold, one);
    return unknown;
}

void window_count_out(struct lane *lane, const struct stored_message *found) {
    struct tally one = {1, found->message != NULL ? found->message->body.size : 0};
    struct tally unknown = count_out(&lane->cold, one);
    if (unknown.count + unknown.bytes > 0)
        lane_count_waiting(lane, unknown, true);
    if (!found->place.spilled)
        tally_add(&lane->durable, count_out(&lane->cold_durable, one));
}

void window_close_cold(struct lane *lane) {
    if (lane->cold.count + lane->cold.bytes > 0) {
        lane_count_waiting(lane, lane->cold, false);
        tally_remove(&lane->durable, lane->cold_durable);
        journal_enlist(lane);
        queue_wake(lane->queue);
    }
    lane->cold = lane->cold_durable = (struct tally){0};
    lane->cold_from = lane->next_sequence;
}

static struct entry *bring_in(struct lane *lane, const struct stored_message *found) {
    struct arrival arrival = {
        .message = found->message,
        .durable = !found->place.spilled,
        .has_key = found->has_key,
        .key = found->key,
        .deliveries = (uint16_t)found->deliveries,
        .returns = (uint16_t)found->returns,
    };
    struct entry *entry = entry_new(lane, found->place.sequence, &arrival);
    entry->flags |= (uint16_t)(ENTRY_WRITTEN | (found->redelivered ? ENTRY_REDELIVERED : 0));
    window_count_out(lane, found);
    ring_push(&lane->head, entry);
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
    struct lane *lane = load->lane;
    struct broker *broker = read->queue->broker;
    broker->memory.reading -= load->size;
    lane->is_loading = false;
    if (queue_is_deleted(read->queue) || load->generation != lane->generation ||
        broker_fatal_error(broker) != NULL)
        return;
    for (size_t i = 0; i < read->count; i++) {
        if (read->found[i].message != NULL)
            bring_in(lane, &read->found[i]);
        else
            lane_take_stored(lane, &read->found[i]);
    }
    lane->used_us = broker->now_us;
    lane->cold_from = load->scan.finished ? load->scan.sequence_end : load->scan.sequence;
    if (lane->cold_from == lane->next_sequence)
        window_close_cold(lane);
}

static void start_load(struct lane *lane, size_t size) {
    struct load *load = must_malloc(sizeof *load);
    *load = (struct load){
        .read = {.job.run = run_load, .done = finish_load, .queue = lane->queue},
        .lane = lane,
        .scan = {.lane = lane_id(lane),
                 .with_spilled = true,
                 .sequence = lane->cold_from,
                 .sequence_end = lane->committed_next},
        .generation = lane->generation,
        .size = size,
    };
    lane->is_loading = true;
    lane->queue->broker->memory.reading += size;
    read_start(&load->read);
}

/* The last cold messages come straight from their batches. Waiting to read them would keep a lane
 * cold for as long as its publisher goes on. */
static void take_from_round(struct lane *lane, const struct round *round) {
    for (size_t i = 0; round != NULL && i < round->batch.change_count; i++) {
        const struct change *change = &round->batch.changes[i];
        if (!(change->flags & CHANGE_APPEND) || round->lanes[change->lane] != lane ||
            change->sequence < lane->cold_from)
            continue;
        struct stored_message found = {
            .message = change->message,
            .place = {.sequence = change->sequence, .spilled = change->flags & CHANGE_SPILLED},
            .deliveries = change->deliveries,
            .returns = change->returns,
            .has_key = change->flags & CHANGE_KEYED,
            .key = change->key,
        };
        struct entry *entry = bring_in(lane, &found);
        entry->operation = round->first_operation + i;
        entry_set(entry, ENTRY_GATED, true); /* Its change does not tell whether it was moved. */
    }
}

void window_fill(struct lane *lane) {
    struct broker *broker = lane->queue->broker;
    if (lane->is_loading)
        return;
    if (!broker_is_synced(broker, lane->readable_after)) {
        broker_sync(broker);
        return;
    }
    if (lane->cold_from < lane->committed_next) {
        lane->load_size = least(most(2 * lane->load_size, LOAD_SIZE_MIN),
                                least(window_size(lane->queue), LOAD_SIZE_MAX));
        start_load(lane, budget_allows(&broker->memory, lane->load_size) ? lane->load_size : 1);
    } else if (budget_allows(&broker->memory,
                             lane->cold.bytes + lane->cold.count * sizeof(struct message))) {
        take_from_round(lane, broker->journal.sealed);
        take_from_round(lane, broker->journal.open);
        window_close_cold(lane);
    } else {
        broker_sync(broker);
    }
}

void window_read_ahead(struct lane *lane) {
    if (!lane->is_loading &&
        lane->memory < least(window_size(lane->queue) / 2, 2 * lane->load_size + LOAD_SIZE_MIN) &&
        budget_allows(&lane->queue->broker->memory, LOAD_SIZE_MAX))
        window_fill(lane);
}

void window_fold_last(struct lane *lane) {
    struct journal *journal = &lane->queue->broker->journal;
    lane_oldest_at(lane);
    struct entry *entry = ring_pop_last(&lane->head);
    struct tally one = {1, entry->size};
    entry_write(entry);
    if (entry->operation >= journal->committed_operations) {
        journal_enlist(lane);
        lane->readable_after = lane->batch;
    }
    tally_add(&lane->cold, one);
    if (entry_is(entry, ENTRY_DURABLE))
        tally_add(&lane->cold_durable, one);
    lane->cold_from = entry->sequence;
    lane->generation++;
    entry_free(entry);
}

/* With a full disk, only what is written already can go. */
static bool may_drop(struct broker *broker, const struct entry *entry) {
    return entry_is(entry, ENTRY_WRITTEN) ||
           (!(broker->alarms & ALARM_DISK) && journal_has_room(broker, BATCH_LIMIT));
}

/* A lane in use keeps its next message: one larger than the budget could never be delivered. */
static void shed(struct lane *lane, bool is_in_use) {
    struct broker *broker = lane->queue->broker;
    lane->load_size = 0;
    while (lane->head.count > (is_in_use && lane->returned.count == 0) &&
           may_drop(broker, ring_at(&lane->head, lane->head.count - 1)))
        window_fold_last(lane);
    for (size_t i = is_in_use; i < lane->returned.count; i++) {
        struct entry *entry = lane->returned.items[i];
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
    struct lane *next = windows_are_crowded(broker) ? LIST_FIRST(&memory->resident_lanes) : NULL;
    for (struct lane *lane; (lane = next) != NULL && memory->windows > memory->window_budget / 2;) {
        next = LIST_NEXT(lane, resident_link);
        bool is_in_use = lane->is_lively || lane->used_us + IDLE_US > broker->now_us;
        if (!is_in_use || memory->windows > 2 * memory->window_budget)
            shed(lane, is_in_use);
        if (lane->memory == 0) {
            LIST_REMOVE(lane, resident_link);
            lane->is_resident = false;
        }
    }
}

/* Messages that wait for a time: a queue's backoffs, and a delaying exchange's. They live only in
 * the store, by due time, and each is moved on when it is due. */
#include <stdlib.h>

#include "server/broker/engine/engine.h"
#include "server/broker/engine/rewrite.h"

enum { RELEASE_COUNT_MAX = 2048, RELEASE_SIZE_MAX = 2 << 20, FULL_TARGET_RETRY_MS = 1000 };
/* A due time that does not follow the one before within this dirties a page of its own. */
enum { NEIGHBOUR_MS = 10 };

struct release {
    struct read read;
    struct subqueue *subqueue;
    struct scan scan;
    uint64_t generation, horizon;
    uint64_t next_due;
};

/* The clock was set back, so a new message may lie before those that were released. */
static void start_over(struct subqueue *subqueue) {
    struct schedule *schedule = subqueue->schedule;
    schedule->resume_due = schedule->resume_sequence = schedule->next_due = 0;
    subqueue->readable_after = subqueue->batch;
    subqueue->generation++;
}

void delays_add(struct queue *queue, const struct arrival *arrival, uint64_t wait_ms) {
    struct subqueue *subqueue = queue_subqueue(queue, SUBQUEUE_DELAYED);
    struct schedule *schedule = subqueue->schedule;
    struct batch *batch = &queue->broker->journal.open->batch;
    /* The clock leaves out the part of a millisecond that has passed. */
    uint64_t due_at = min_u64(time_after(queue->broker->now + 1, wait_ms), INT64_MAX);
    subqueue_append(subqueue, arrival);
    batch->changes[batch->change_count - 1].time = due_at;
    if (due_at - schedule->last_due > NEIGHBOUR_MS)
        batch->weight += BATCH_PAGE_WEIGHT;
    schedule->last_due = due_at;
    schedule->open_due = min_u64(schedule->open_due, due_at);
    if (due_at <= schedule->horizon)
        start_over(subqueue);
}

static bool keep_due(void *context, struct stored_message *found) {
    struct release *release = context;
    struct read *read = &release->read;
    if (found->place.due_at <= release->horizon && read->count < RELEASE_COUNT_MAX &&
        read->bytes < RELEASE_SIZE_MAX) {
        read_keep(read, found);
        return true;
    }
    release->next_due = found->place.due_at;
    message_release(found->message);
    return false;
}

static void run_release(struct store_read *job, struct view *view) {
    struct release *release = CONTAINER_OF(job, struct release, read.job);
    view_scan(view, &release->scan, keep_due, release);
}

static void route_due(struct queue *line, struct arrival arrival, struct targets *targets) {
    struct message *waited = arrival.message;
    arrival.message = rewrite_due(waited);
    arrival.message->enqueued_at = line->broker->now;
    struct route route = route_of(arrival.message);
    exchange_route_due(line->exchange, &route, targets);
    struct spread spread = targets_accept(targets, &arrival);
    message_release(arrival.message);
    /* Its publisher has had a confirm, and cannot be told now that the queue is full. */
    if (spread.refused > 0 && spread.accepted + spread.duplicates + spread.diverted == 0) {
        arrival.message = waited;
        delays_add(line, &arrival, FULL_TARGET_RETRY_MS);
    }
    line->broker->stats.messages.dropped_unroutable += targets->count == 0;
}

/* Each message may go to many queues, so the size of a read does not bound what it writes. */
static bool has_room_to_route(struct broker *broker) {
    return broker_has_room(broker) && disk_admits_copies(broker);
}

static void finish_release(struct read *read) {
    struct release *release = CONTAINER_OF(read, struct release, read);
    struct queue *queue = read->queue;
    struct subqueue *subqueue = release->subqueue;
    subqueue->is_loading = false;
    if (queue_is_deleted(queue) || release->generation != subqueue->generation ||
        broker_fatal_error(queue->broker) != NULL)
        return;
    subqueue->schedule->next_due = min_u64(subqueue->schedule->next_due, release->next_due);
    struct targets targets = {0};
    for (size_t i = 0; i < read->count && release->generation == subqueue->generation; i++) {
        if (queue->exchange != NULL && i > 0 && !has_room_to_route(queue->broker)) {
            subqueue->schedule->next_due =
                min_u64(subqueue->schedule->next_due, read->found[i].place.due_at);
            break;
        }
        subqueue->schedule->resume_due = read->found[i].place.due_at;
        subqueue->schedule->resume_sequence = read->found[i].place.sequence + 1;
        struct arrival arrival = subqueue_take_stored(subqueue, &read->found[i]);
        if (arrival.message == NULL)
            continue;
        if (queue->exchange != NULL)
            route_due(queue, arrival, &targets);
        else
            subqueue_append(queue_subqueue_for(queue, arrival.message, true), &arrival);
    }
    free(targets.items);
    if (read->count > 0)
        queue->broker->move_batch = broker_sync(queue->broker);
    if (subqueue->cold.count == 0)
        window_close_cold(subqueue);
}

static void start_release(struct subqueue *subqueue, uint64_t horizon) {
    struct release *release = must_malloc(sizeof *release);
    *release = (struct release){
        .read = {.job.run = run_release, .done = finish_release, .queue = subqueue->queue},
        .subqueue = subqueue,
        .scan = {.subqueue = subqueue_id(subqueue),
                 .schedule = subqueue->schedule->id,
                 .with_spilled = true,
                 .due_at = subqueue->schedule->resume_due,
                 .sequence = subqueue->schedule->resume_sequence,
                 .sequence_end = subqueue->committed_next},
        .generation = subqueue->generation,
        .horizon = horizon,
        .next_due = UINT64_MAX,
    };
    subqueue->is_loading = true;
    subqueue->schedule->horizon = max_u64(subqueue->schedule->horizon, horizon);
    subqueue->schedule->next_due = UINT64_MAX;
    read_start(&release->read);
}

uint64_t delays_release(struct subqueue *subqueue) {
    struct broker *broker = subqueue->queue->broker;
    const struct schedule *schedule = subqueue->schedule;
    if (schedule->next_due > broker->now)
        return schedule->next_due;
    /* None may overtake an earlier one that a read cannot see yet. */
    uint64_t horizon = min_u64(broker->now, min_u64(schedule->open_due, schedule->sealed_due) - 1);
    if (!subqueue->is_loading && broker_is_synced(broker, subqueue->readable_after) &&
        schedule->next_due <= horizon &&
        (subqueue->queue->exchange != NULL ? queue_may_route(subqueue->queue)
                                           : queue_may_step(subqueue->queue)))
        start_release(subqueue, horizon);
    return UINT64_MAX;
}

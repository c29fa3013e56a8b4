/* The end of a wait: a backoff's message is ready again, and a delaying exchange's is routed. */
#include "server/broker/queue/internal.h"
#include "server/broker/queue/rewrite.h"

static void route_due(struct queue *delay_queue, const struct arrival *waited) {
    struct queues *all = delay_queue->all;
    struct arrival arrival = *waited;
    arrival.must_keep = true; /* Its publisher has had a confirm. */
    arrival.message = rewrite_due(waited->message);
    arrival.message->enqueued_at = all->clock->now;
    struct route route = route_of(arrival.message);
    all->router->route_due(delay_queue->exchange, &route, &all->due_targets);
    struct enqueue_result result = targets_enqueue(&all->due_targets, &arrival);
    message_release(arrival.message);
    queue_count_drops(delay_queue, DROP_UNROUTABLE, all->due_targets.count + result.filtered == 0);
}

bool queue_take_due(void *context, const struct arrival *arrival) {
    struct queue *queue = context;
    if (queue->exchange == NULL) {
        queue_append_retry(queue, arrival);
        return true;
    }
    route_due(queue, arrival);
    /* Each message may go to many queues, so the size of a read does not bound what it writes. */
    return commit_has_room(queue->all->committer) && disk_admits_copies(queue->all->committer);
}

uint64_t queue_release_due(struct queue *queue) {
    uint64_t next_due = backlog_next_due(queue->backlog);
    if (next_due > queue->all->clock->now)
        return next_due;
    if (backlog_can_release(queue->backlog) &&
        (queue->exchange != NULL ? queue_may_route(queue) : queue_may_step(queue)))
        backlog_release_due(queue->backlog);
    return UINT64_MAX;
}

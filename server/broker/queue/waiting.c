/* Messages that a full queue may not refuse wait in a subqueue of their own, at no cost. They
 * become ready, in their order, as room is made. */
#include "server/broker/backlog/hold.h"
#include "server/broker/queue/internal.h"

/* One that could never fit still goes to a client that finds nothing else. */
static bool has_room(const struct queue *queue, uint64_t size, bool is_wanted) {
    return !queue_overflows(queue, (struct tally){1, size}) ||
           (is_wanted && backlog_ready(queue->backlog).count == 0);
}

/* Its time in the queue begins now. */
static void make_ready(struct queue *queue, struct entry *entry) {
    struct arrival arrival = entry_depart(entry);
    entry_free(entry);
    struct message *waited = arrival.message;
    struct message_parts parts = message_parts_of(waited);
    arrival.message = message_derive(waited, &parts);
    arrival.message->enqueued_at = queue->all->clock->now;
    queue_append(queue, &arrival);
    message_release(arrival.message);
    message_release(waited);
}

void queue_admit_waiting(struct queue *queue, bool is_wanted) {
    if (backlog_keeps_waiting(queue->backlog))
        return;
    for (struct subqueue *waiting;
         (waiting = backlog_waiting(queue->backlog)) != NULL && has_room(queue, 0, is_wanted);) {
        struct entry *entry = subqueue_first(waiting);
        if (entry == NULL || !has_room(queue, entry_size(entry), is_wanted) ||
            !queue_may_step(queue))
            return;
        subqueue_pop(entry);
        make_ready(queue, entry);
    }
}

/* The rules by which a queue takes a message, however that came to it. */
#pragma once

#include "server/broker/backlog/entry.h"
#include "server/broker/queue/route.h"

/* What became of a message's copies. */
struct enqueue_result {
    size_t accepted, durable, duplicates, refused;
    size_t filtered;    /* duplicates that an exchange found, before any queue */
    size_t diverted;    /* refused, and dead-lettered for it */
    size_t short_lived; /* accepted, and at once past a length limit or a TTL */
    size_t not_stored;  /* persistent, and accepted where a restart will lose it */
};

void targets_retain(const struct targets *targets);
/* Leaves it empty. */
void targets_release(struct targets *targets);
/* Each fails if the message has a key that a queue with groups would refuse from a publisher. */
bool queue_check_group(const struct queue *queue, const struct message *message,
                       struct amqp_error *error);
bool targets_check_groups(const struct targets *targets, const struct message *message,
                          struct amqp_error *error);
/* About what putting the message into the targets would write. */
uint64_t targets_weight(const struct targets *targets, const struct message *message);
/* Passes over those that were deleted since the routing. */
struct enqueue_result targets_enqueue(const struct targets *targets, const struct arrival *arrival);
/* Adds to `result`. */
void queue_enqueue(struct queue *queue, struct arrival arrival, struct enqueue_result *result);
/* For a message that has only left this queue to go to its tail: no limit or key is checked, and
 * it gets a new deadline. */
void queue_append(struct queue *queue, const struct arrival *arrival);
/* Lets the queues do the work that dropping as many messages as were just published would take. */
void queues_credit_work(struct queues *queues, size_t copies);

/* Whether it would be past its length limits with `more`. */
bool queue_overflows(const struct queue *queue, struct tally more);
/* The same for one more message of this size, which leaves room for those that wait for it. */
bool queue_is_full(const struct queue *queue, uint64_t size);
/* Whether it is about to make room by itself: a consumer is ready for messages that only the disk
 * holds up. A publisher then waits, and hears what it would have heard from a faster disk. */
bool queue_is_catching_up(const struct queue *queue);
/* Whether one of them would refuse the message only because it is catching up. */
bool targets_are_catching_up(const struct targets *targets, const struct message *message);
/* Whether it has no room for `more`, beside those that wait for it. */
bool queue_lacks_room(const struct queue *queue, struct tally more);
/* Whether it would drop the message as a duplicate. Sets the arrival's key. */
bool queue_is_duplicate(struct queue *queue, struct arrival *arrival);
/* For a transaction: whether it would refuse a message of this size after those planned so far. */
bool queue_plan(struct queue *queue, uint64_t size);
void queue_forget_plan(struct queue *queue);

/* Looking through a queue, and removing or moving chosen messages. A repair runs in bounded steps
 * between other work, one repair at a time, over the messages that were there when it began. */
#pragma once

#include "server/broker/queue.h"
#include "storage/filter.h"

enum repair_action {
    REPAIR_BROWSE,
    REPAIR_REMOVE,  /* takes unacked messages too; their acks are then accepted and ignored */
    REPAIR_MOVE,    /* to the tail of `target` */
    REPAIR_REDRIVE, /* dead letters to the queue they last died in, parked messages to ready */
};

struct repair_result {
    uint64_t matched;
    uint64_t done;    /* removed or moved, or would be in a dry run */
    uint64_t skipped; /* left in place: unacked, or its target full or gone */
    bool failed;      /* it stopped early, and `error` says why; `done` still holds */
    struct amqp_error error;
};

struct repair_request {
    enum repair_action action;
    struct queue *queue;
    struct amqp_bytes target; /* a queue in the same vhost; lent until the end */
    struct filter filter;     /* its bytes are lent until the end */
    uint64_t offset;          /* matches to pass over first */
    uint64_t limit;           /* 0 for none */
    bool dry_run;
    /* Browsing: each match in delivery order, lent. Returns false to end. */
    bool (*found)(void *context, const struct stored_message *found);
    /* Called once, from broker_turn, when every change is on disk. The repair is gone then. */
    void (*finished)(void *context, const struct repair_result *result);
    void *context;
};

struct repair;

struct repair *repair_start(struct broker *broker, const struct repair_request *request);
/* Ends it early, with no further callback. What it has moved stays moved. */
void repair_cancel(struct repair *repair);

/* For imports: appends to `queue` whatever the message's exchange and routing key, which it keeps,
 * under the rules of a publish. Takes over the reference unless it comes to OUTCOME_LATER; one
 * import at a time may be in that state. Fails if the queue is full. Answer after a broker_sync. */
enum outcome queue_import(struct queue *queue, struct message *message, struct amqp_error *error);

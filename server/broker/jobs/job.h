/* Looking through a queue, and removing or moving chosen messages. A job runs in bounded steps
 * between other work, one job at a time, over the messages that were there when it began. */
#pragma once

#include "server/broker/queue/queue.h"
#include "storage/filter.h"

enum job_action {
    JOB_BROWSE,
    JOB_REMOVE,  /* takes unacked messages too; their acks are then accepted and ignored */
    JOB_MOVE,    /* to the tail of `target` */
    JOB_REDRIVE, /* dead letters to the queue they last died in, parked messages to ready */
};

struct job_result {
    uint64_t matched;
    uint64_t done;    /* removed or moved, or would be in a dry run */
    uint64_t skipped; /* left in place: unacked, or its target full or gone */
    bool failed;      /* it stopped early, and `error` says why; `done` still holds */
    struct amqp_error error;
};

struct job_request {
    enum job_action action;
    struct queue *queue;
    struct amqp_bytes target; /* a queue in the same vhost; lent until the end */
    struct filter filter;     /* its bytes are lent until the end */
    uint64_t offset;          /* matches to pass over first */
    uint64_t limit;           /* 0 for none */
    bool dry_run;
    /* Browsing: each match in delivery order, lent. Returns false to end. */
    bool (*found)(void *context, const struct stored_message *found);
    /* Called once, from broker_turn, when every change is on disk. The job is gone then. */
    void (*finished)(void *context, const struct job_result *result);
    void *context;
};

struct job;
struct jobs;

struct job *job_start(struct jobs *jobs, const struct job_request *request);
/* Ends it early, with no further callback. What it has moved stays moved. */
void job_cancel(struct job *job);

/* Looking through a queue or a delaying exchange, and changing chosen messages. A job runs in
 * bounded steps between other work, over the messages that were there when it began. */
#pragma once

#include "server/broker/queue/queue.h"
#include "storage/filter.h"

enum job_action {
    JOB_BROWSE,
    JOB_REMOVE,     /* takes unacked messages too; their acks are then accepted and ignored */
    JOB_MOVE,       /* to the tail of `target` */
    JOB_REDRIVE,    /* dead letters to the queue they last died in, parked messages to ready */
    JOB_PURGE,      /* all but the unacked; with `as_of`, as a plain purge needs no job */
    JOB_RESCHEDULE, /* those that have a due time, to `due_at` */
    JOB_REPLAY,     /* appends a copy of finished messages; the filter must pick no others */
};

/* Why a match was left in place. */
enum job_skip { SKIP_UNACKED, SKIP_TARGET_FULL, SKIP_TARGET_GONE, SKIP_DUPLICATE, SKIP_COUNT };

/* A queue that messages went to. */
struct job_destination {
    struct amqp_bytes name;
    uint64_t messages;
    uint64_t no_longer_stored; /* they would have outlived a restart where they were */
};

/* A consumer that still counts messages that were removed among its unacked ones. */
struct job_holder {
    struct amqp_bytes encoded; /* see holder_decode */
    uint64_t messages;
};

enum { JOB_HOLDERS_MAX = 100 };

/* Where a listing goes on. */
struct job_position {
    struct place place; /* its owner is 0 for the beginning */
    uint64_t sequence_end;
};

/* A dry run has what would happen. */
struct job_result {
    uint64_t matched, done, skipped;
    uint64_t skipped_for[SKIP_COUNT];
    uint64_t removed_unacked;
    struct job_destination *destinations;
    size_t destination_count;
    struct job_holder *holders;
    size_t holder_count;
    struct amqp_bytes as_of;  /* the queue when the job began; empty if it never did */
    struct job_position next; /* of the match at which `found` ended a browse */
    bool failed;              /* it stopped early, and `error` says why; `done` still holds */
    struct amqp_error error;
};

/* job_start copies its bytes. */
struct job_request {
    enum job_action action;
    struct queue *queue;
    struct amqp_bytes target; /* a queue in the same vhost */
    struct filter filter;
    struct amqp_bytes as_of;  /* leaves out what has come since that was given; may be empty */
    uint64_t offset;          /* matches to pass over first */
    uint64_t limit;           /* 0 for none */
    struct job_position from; /* counts only if it is in this queue */
    uint64_t due_at;
    bool dry_run;
    /* Browsing: each match in delivery order, lent. Returns false to end. */
    bool (*found)(void *context, const struct stored_message *found);
    /* Called once, from broker_turn, when every change is on disk. The result is lent, and the job
     * is gone afterwards. */
    void (*finished)(void *context, const struct job_result *result);
    void *context;
};

struct job;
struct jobs;

struct job *job_start(struct jobs *jobs, const struct job_request *request);
/* Ends it early, with no further callback. What it has moved stays moved. */
void job_cancel(struct job *job);
/* False if a job with this filter would surely find nothing there. */
bool jobs_may_find(const struct queue *queue, const struct filter *filter);
/* Appends the text that stands for the queue's present messages in a later request's `as_of`. */
void jobs_put_as_of(const struct jobs *jobs, struct queue *queue, struct buffer *out);

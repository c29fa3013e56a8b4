/* The state of jobs, for this folder alone. */
#pragma once

#include "server/broker/backlog/extract.h"
#include "server/broker/backlog/hold.h"
#include "server/broker/jobs/job.h"
#include "server/broker/jobs/jobs.h"

/* A request's `as_of`, taken apart. */
struct as_of {
    uint64_t time;
    struct extent *extents; /* NULL if the request has none */
    size_t count;
};

struct job {
    struct jobs *all;
    struct job_request request; /* with copies of its bytes, as a read can outlast the caller */
    struct amqp_bytes queue_name;
    struct as_of as_of;
    struct job_result result;
    struct route_tally *tallies;
    struct planned_key *planned_keys;
    uint64_t passed_over;
    uint64_t lowest_delayed; /* sequence number that it has read */
    struct scan *scans;      /* NULL until it has begun */
    size_t scan_count, current;
    uint64_t awaited_batch;
    struct hold hold;
    bool is_holding, is_reading, is_over, is_cancelled;
    enum { HISTORY_UNSYNCED, HISTORY_SYNCING, HISTORY_BOUNDED } history;
    struct job *behind; /* begins when this one has ended */
    TAILQ_ENTRY(job) link;
};

struct jobs {
    struct committer *committer;
    struct channels *channels;
    const struct broker_clock *clock;
    TAILQ_HEAD(, job) running; /* in the order of their next steps */
    size_t reading;
};

/* as_of.c */

/* Fills `job->as_of`. Fails if the text is not of this queue in this boot. */
bool as_of_read(struct job *job, struct amqp_error *error);
/* Ends the scan where its subqueue ended then. */
void as_of_bound(const struct as_of *as_of, struct scan *scan);
/* Whether the message had one of `states` then, as far as can be told. On the reader thread. */
bool as_of_includes(const struct as_of *as_of, unsigned states, const struct stored_message *found);
/* Whether nothing has been added to the backlog, or given back to it, since. */
bool as_of_is_current(const struct as_of *as_of, const struct backlog *backlog);

/* tally.c: what a job has done, or in a dry run would have */

/* Whether the queue would keep the message, and push out no other for it. */
bool tally_has_room(const struct job *job, const struct queue *target,
                    const struct message *message);
/* Whether a dry run has sent this deduplication key to that queue. If not, it does so with `add`.
 */
bool tally_plan_key(struct job *job, const struct queue *target, struct key_hash key, bool add);
void tally_sent(struct job *job, const struct queue *target, const struct stored_message *found);
void tally_holder(struct job *job, struct amqp_bytes holder);
void tally_free(struct job *job);

/* changes.c */

/* Whether the job is about this message. On the reader thread. */
bool job_picks(const struct job *job, const struct stored_message *found);
/* Adds the deduplication keys that job_change may find cold. */
void job_list_keys(const struct job *job, const struct stored_message *found, size_t count,
                   struct key_list *keys);
/* Changes messages that `scan` has found, in the order that it found them. Those
 * that have left since are passed over. */
void job_change(struct job *job, const struct scan *scan, const struct stored_message *found,
                size_t count);

/* finished.c */

/* As job_change, for a scan of the history. */
void job_change_finished(struct job *job, const struct stored_message *found, size_t count);

/* job.c */

struct job *job_new(struct jobs *jobs, const struct job_request *request);
void job_free(struct job *job);
bool job_can_step(const struct job *job);
/* False once it is over. */
bool job_step(struct job *job);

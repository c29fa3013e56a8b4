/* The state of jobs, for this folder alone. */
#pragma once

#include "server/broker/jobs/job.h"
#include "server/broker/jobs/jobs.h"

struct job {
    struct jobs *all;
    struct job_request request; /* with copies of its bytes, as a read can outlast the caller */
    struct amqp_bytes queue_name;
    struct job_result result;
    uint64_t passed_over;
    struct scan *scans; /* NULL until it has begun */
    size_t scan_count, current;
    uint64_t awaited_batch;
    bool is_reading, is_over, is_cancelled;
    STAILQ_ENTRY(job) link;
};

struct jobs {
    struct committer *committer;
    struct channels *channels;
    const struct broker_clock *clock;
    STAILQ_HEAD(, job) waiting; /* the first is running */
};

/* changes.c */

/* Whether the job is about this message. On the reader thread. */
bool job_picks(const struct job *job, const struct stored_message *found);
/* Removes, moves or redrives messages that `scan` has found, in the order that it found them. Those
 * that have left since are passed over. */
void job_change(struct job *job, const struct scan *scan, const struct stored_message *found,
                size_t count);

/* The committer's state, for this folder alone. */
#pragma once

#include "server/broker/commit/read.h"
#include "server/broker/shared/replicas.h"

struct disk {
    struct disk_usage usage;
    uint64_t refused, sealed_refused; /* the largest write turned away during each batch */
    uint64_t probe_us;                /* UINT64_MAX for never */
    uint64_t next_window_end;
    uint64_t live_at_alarm;
    uint64_t history_bytes;
    bool omits_history; /* the last batch that had a part in one did */
};

struct committer {
    struct store *store;
    const struct replicas *replicas; /* or NULL */
    uint64_t proven;
    uint64_t void_proof; /* what a sealed batch with nothing to write waits for, or 0 */
    const struct broker_options *options;
    const struct broker_clock *clock;
    STAILQ_HEAD(, commit_participant) participants;
    struct store_error fatal;
    uint64_t last_id;

    struct pending_batch batches[2];
    struct pending_batch *open, *sealed;
    uint64_t committed;         /* the number of the last committed batch */
    uint64_t first_uncommitted; /* the number of a change */
    uint64_t opened_us;         /* when the open batch got its first change */
    uint64_t due_us;            /* when the open batch should go; UINT64_MAX while it is empty */
    uint64_t retry_us;   /* when the sealed one goes again; UINT64_MAX unless it found no space */
    bool must_write;     /* the writer has work of its own, even if the batch has none */
    uint32_t bulk_steps; /* taken for the open batch */
    struct histogram commit_us, batch_bytes;

    struct disk disk;

    STAILQ_HEAD(, read) deferred_reads, running_reads;
    size_t read_count;

    TAILQ_HEAD(, waiter) waiters;
    uint64_t waiter_generation;
    bool has_progressed; /* waiters are to be woken */
    unsigned alarms;
};

/* disk.c */

void disk_prepare(struct committer *committer, struct batch *batch);
/* For a batch that found no space, before it goes again. */
void disk_prepare_retry(struct committer *committer, struct batch *batch);
void disk_review(struct committer *committer, const struct commit_result *result);
/* Returns when it wants its next turn. */
uint64_t disk_turn(struct committer *committer);

/* proofs.c */

void proofs_collect(struct committer *committer);

/* read.c */

void reads_start_deferred(struct committer *committer);
void reads_collect(struct committer *committer);

/* A replica's tasks, as the writer thread runs them. Internal to storage/replica/. */
#pragma once

#include "storage/replica/journal.h"
#include "storage/replica/replica.h"
#include "storage/replica/transfer.h"
#include "storage/writer.h"

struct catch_up {
    struct position position, committed; /* of the baseline, whose keys `transfer` starts with */
    bool must_stay_whole, has_begun;
    struct transfer transfer;
};

/* The writer thread's while a task runs. */
struct workspace {
    struct writer *writer;
    struct journal journal;
    size_t slice_size;
    struct buffer keys, effects;
    struct replica_result result;

    bool in_transfer;
    MDB_env *copy; /* the next generation, while a copy fills it */
};

/* Leaves the transaction open, and the update in the result. */
void task_prepare(struct workspace *work, const struct batch *batch);
void task_cut(struct workspace *work, struct catch_up *catch_up);

void task_describe(struct workspace *work);
void task_apply(struct workspace *work, const struct update *updates, size_t count);
/* Forgets a transfer that has not ended. */
void task_abandon_transfer(struct workspace *work);

#include "server/broker/commit/internal.h"

void commit_wait(struct committer *committer, struct waiter *waiter) {
    if (waiter->generation != 0)
        return;
    waiter->generation = committer->waiter_generation;
    TAILQ_INSERT_TAIL(&committer->waiters, waiter, link);
}

void commit_cancel_wait(struct committer *committer, struct waiter *waiter) {
    if (waiter->generation != 0)
        TAILQ_REMOVE(&committer->waiters, waiter, link);
    waiter->generation = 0;
}

void commit_note_progress(struct committer *committer) {
    committer->has_progressed = true;
}

bool commit_has_progressed(const struct committer *committer) {
    return committer->has_progressed;
}

/* One that waits again is of the next generation, and is not woken twice. */
void commit_wake_waiters(struct committer *committer) {
    if (!committer->has_progressed)
        return;
    committer->has_progressed = false;
    uint64_t generation = committer->waiter_generation++;
    for (struct waiter *waiter;
         (waiter = TAILQ_FIRST(&committer->waiters)) != NULL && waiter->generation <= generation;) {
        commit_cancel_wait(committer, waiter);
        waiter->wake(waiter);
    }
}

unsigned commit_alarms(const struct committer *committer) {
    return committer->alarms;
}

void commit_set_alarm(struct committer *committer, enum broker_alarm alarm, bool on) {
    unsigned alarms = on ? committer->alarms | alarm : committer->alarms & ~(unsigned)alarm;
    committer->has_progressed |= alarms != committer->alarms;
    committer->alarms = alarms;
}

/* A backlog outlives its queue for as long as a batch or a read refers to it. */
#include <stdlib.h>

#include "server/broker/backlog/internal.h"

void backlog_each_subqueue(struct backlog *backlog, void (*visit)(struct subqueue *subqueue)) {
    for (size_t i = 0; i < backlog->subqueue_count; i++)
        visit(backlog->subqueues[i]);
    if (backlog->delayed != NULL)
        visit(backlog->delayed);
    if (backlog->parked != NULL)
        visit(backlog->parked);
    if (backlog->waiting != NULL)
        visit(backlog->waiting);
}

static void free_subqueue(struct subqueue *subqueue) {
    if (subqueue->cache.is_resident)
        LIST_REMOVE(subqueue, resident_link);
    free(subqueue->delays);
    free(subqueue);
}

void backlog_release(struct backlog *backlog) {
    if (--backlog->references > 0)
        return;
    backlog_each_subqueue(backlog, free_subqueue);
    if (backlog->groups != NULL)
        backlog->all->group_hooks->free(backlog->groups);
    free((void *)backlog->subqueues);
    free(backlog->history);
    free(backlog);
}

void backlog_wake(struct backlog *backlog) {
    if (!backlog->is_closed)
        backlog->events->wake(backlog->queue);
}

static void finish_read(struct read *read) {
    struct backlog_read *own = CONTAINER_OF(read, struct backlog_read, read);
    own->done(own);
    backlog_wake(own->backlog);
    backlog_release(own->backlog);
}

void backlog_start_read(struct backlog_read *read) {
    read->backlog->references++;
    read->read.done = finish_read;
    read_start(read->backlog->all->committer, &read->read);
}

bool backlog_read_is_void(const struct backlog_read *read) {
    return read->backlog->is_closed || commit_fatal_error(read->backlog->all->committer) != NULL;
}

void backlog_note_move(struct backlog *backlog, uint64_t batch, uint64_t matters_at) {
    struct backlogs *all = backlog->all;
    bool is_first = commit_has_batch(all->committer, all->move_batch);
    all->moves_matter_at = is_first ? matters_at : min_u64(all->moves_matter_at, matters_at);
    all->move_batch = batch;
}

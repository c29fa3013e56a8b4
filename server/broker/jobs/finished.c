/* The changes that a job makes with a queue's history: erasing from it, and replaying. */
#include "server/broker/backlog/history.h"
#include "server/broker/jobs/internal.h"
#include "server/broker/queue/enqueue.h"
#include "server/broker/queue/rewrite.h"

/* The copy has no deduplication key, so it neither meets a duplicate nor makes one of another. */
static void append_copy(const struct job *job, struct message *original) {
    struct queue *queue = job->request.queue;
    struct message *copy = rewrite_replayed(original);
    copy->id = commit_new_id(job->all->committer);
    copy->enqueued_at = job->all->clock->now;
    queue_counters(queue)->published++;
    queue_append(queue, &(struct arrival){.message = copy,
                                          .durable = queue_identity(queue)->stored,
                                          .after_commit = true});
    message_release(copy);
}

static void replay_one(struct job *job, const struct stored_message *found) {
    struct queue *queue = job->request.queue;
    if (!tally_has_room(job, queue, found->message)) {
        job->result.skipped++;
        job->result.skipped_for[SKIP_TARGET_FULL]++;
        return;
    }
    job->result.done++;
    tally_sent(job, queue, found);
    if (!job->request.dry_run)
        append_copy(job, found->message);
}

static void erase_one(struct job *job, const struct stored_message *found) {
    job->result.done++;
    if (!job->request.dry_run)
        history_erase_message(queue_backlog(job->request.queue), found->place.sequence);
}

void job_change_finished(struct job *job, const struct stored_message *found, size_t count) {
    job->result.matched += count;
    for (size_t i = 0; i < count; i++) {
        if (job->request.action == JOB_REPLAY)
            replay_one(job, &found[i]);
        else if (job->request.action == JOB_REMOVE)
            erase_one(job, &found[i]);
    }
}

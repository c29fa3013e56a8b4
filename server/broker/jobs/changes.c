/* The changes that a job makes to a queue. */
#include "server/broker/backlog/extract.h"
#include "server/broker/jobs/internal.h"
#include "server/broker/queue/drops.h"
#include "server/broker/queue/enqueue.h"
#include "server/broker/queue/rewrite.h"
#include "server/broker/topology/vhost.h"

bool job_picks(const struct job *job, const struct stored_message *found) {
    if (!filter_matches(&job->request.filter, found))
        return false;
    if (job->request.action != JOB_REDRIVE || found->state == MESSAGE_PARKED)
        return true;
    /* One that died in this very queue is home already. */
    struct amqp_bytes home = rewrite_last_queue(found->message);
    return home.size > 0 && !bytes_equal(home, job->queue_name);
}

static bool is_unparked(const struct job_request *request, const struct stored_message *found) {
    return request->action == JOB_REDRIVE && found->state == MESSAGE_PARKED;
}

/* NULL if the message has nowhere to go without a loss. */
static struct queue *destination(const struct job_request *request,
                                 const struct stored_message *found) {
    struct queue *queue = request->queue;
    struct message *message = found->message;
    if (is_unparked(request, found))
        return queue_is_full(queue, message->body.size) ? NULL : queue;
    struct queue *target = vhost_queue_named(
        queue_identity(queue)->vhost,
        request->action == JOB_MOVE ? request->target : rewrite_last_queue(message));
    return target != NULL && queue_has_place(target, message) ? target : NULL;
}

static void put(const struct job *job, const struct stored_message *found, struct queue *target,
                struct arrival arrival) {
    const struct job_request *request = &job->request;
    struct message_parts parts = message_parts_of(arrival.message);
    bool is_revived = request->action == JOB_REDRIVE && !is_unparked(request, found);
    arrival.message =
        is_revived ? rewrite_revived(arrival.message) : message_derive(arrival.message, &parts);
    arrival.message->enqueued_at = job->all->clock->now;
    arrival.returns = 0;
    if (target == request->queue) {
        queue_append(target, &arrival);
    } else {
        /* Its copy from a fanout, with the same id, may be there already. */
        arrival.message->id = commit_new_id(job->all->committer);
        queue_enqueue(target, arrival, &(struct enqueue_result){0});
    }
    message_release(arrival.message);
}

static void change_one(struct job *job, struct extraction *extraction,
                       const struct stored_message *found, size_t index) {
    const struct job_request *request = &job->request;
    struct queue *target = NULL;
    job->result.matched++;
    if (request->action != JOB_REMOVE && (extraction_is_held(extraction, index) ||
                                          (target = destination(request, &found[index])) == NULL)) {
        job->result.skipped++;
        return;
    }
    job->result.done++;
    if (request->dry_run)
        return;
    struct arrival arrival = extraction_take(extraction, index);
    if (target != NULL)
        put(job, &found[index], target, arrival);
    else
        queue_count_drops(request->queue, DROP_REMOVED, 1);
    message_release(arrival.message);
}

static void note_held(void *extraction, struct entry *entry) {
    extraction_note_held(extraction, entry);
}

void job_change(struct job *job, const struct scan *scan, const struct stored_message *found,
                size_t count) {
    struct queue *queue = job->request.queue;
    struct extraction *extraction = extraction_begin(queue_backlog(queue), scan, found, count);
    if (extraction == NULL)
        return;
    if (extraction_needs_held(extraction))
        channels_each_unacked(job->all->channels, queue, note_held, extraction);
    for (size_t i = 0; i < count; i++)
        if (extraction_has(extraction, i))
            change_one(job, extraction, found, i);
    extraction_end(extraction);
}

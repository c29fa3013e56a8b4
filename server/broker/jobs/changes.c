/* The changes that a job makes to a queue. */
#include "server/broker/backlog/extract.h"
#include "server/broker/backlog/history.h"
#include "server/broker/jobs/internal.h"
#include "server/broker/queue/cold_keys.h"
#include "server/broker/queue/drops.h"
#include "server/broker/queue/enqueue.h"
#include "server/broker/queue/rewrite.h"
#include "server/broker/topology/vhost.h"

bool job_picks(const struct job *job, const struct stored_message *found) {
    const struct filter *filter = &job->request.filter;
    if (!as_of_includes(&job->as_of, filter->states, found) || !filter_matches(filter, found))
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

/* NULL if it is gone. */
static struct queue *destination(const struct job_request *request,
                                 const struct stored_message *found) {
    if (is_unparked(request, found))
        return request->queue;
    return vhost_queue_named(queue_identity(request->queue)->vhost,
                             request->action == JOB_MOVE ? request->target
                                                         : rewrite_last_queue(found->message));
}

void job_list_keys(const struct job *job, const struct stored_message *found, size_t count,
                   struct key_list *keys) {
    const struct job_request *request = &job->request;
    if (request->action != JOB_MOVE && request->action != JOB_REDRIVE)
        return;
    for (size_t i = 0; i < count; i++) {
        const struct queue *target = destination(request, &found[i]);
        if (target != NULL && target != request->queue)
            queue_list_cold_key(target, found[i].message, keys);
    }
}

/* Why `target` cannot take the message with no loss, of it or of another; or SKIP_COUNT. */
static enum job_skip obstacle(struct job *job, const struct stored_message *found,
                              struct queue *target) {
    if (target == NULL)
        return SKIP_TARGET_GONE;
    struct arrival arrival = {.message = found->message};
    if (target != job->request.queue && queue_is_duplicate(target, &arrival))
        return SKIP_DUPLICATE;
    bool is_full = !tally_has_room(job, target, found->message);
    if (job->request.dry_run && arrival.has_key &&
        tally_plan_key(job, target, arrival.key, !is_full))
        return SKIP_DUPLICATE;
    return is_full ? SKIP_TARGET_FULL : SKIP_COUNT;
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

static void record_move(struct queue *source, const struct arrival *arrival,
                        const struct queue *target) {
    if (target == source || !history_is_kept(queue_backlog(source)))
        return;
    struct buffer went_to = {0};
    put_short_string(&went_to, queue_identity(target)->name);
    history_add(queue_backlog(source), arrival,
                (struct finish){.outcome = FINISH_MOVED, .went_to = buffer_bytes(&went_to)});
    buffer_free(&went_to);
}

static void move_one(struct job *job, struct extraction *extraction,
                     const struct stored_message *found, size_t index) {
    struct queue *target = destination(&job->request, found);
    enum job_skip skip =
        extraction_is_held(extraction, index) ? SKIP_UNACKED : obstacle(job, found, target);
    if (skip != SKIP_COUNT) {
        job->result.skipped++;
        job->result.skipped_for[skip]++;
        return;
    }
    job->result.done++;
    tally_sent(job, target, found);
    if (job->request.dry_run)
        return;
    struct arrival arrival = extraction_take(extraction, index);
    record_move(job->request.queue, &arrival, target);
    put(job, found, target, arrival);
    message_release(arrival.message);
}

static void remove_one(struct job *job, struct extraction *extraction,
                       const struct stored_message *found, size_t index) {
    const struct job_request *request = &job->request;
    job->result.done++;
    if (extraction_is_held(extraction, index))
        tally_holder(job, extraction_holder(extraction, index));
    if (request->dry_run)
        return;
    struct finish finish = {.outcome =
                                request->action == JOB_PURGE ? FINISH_PURGED : FINISH_REMOVED};
    if (extraction_is_held(extraction, index))
        finish.holder = (struct last_holder){found->held_by, found->held_since};
    struct arrival arrival = extraction_take(extraction, index);
    history_add(queue_backlog(request->queue), &arrival, finish);
    message_release(arrival.message);
    queue_count_drops(request->queue, request->action == JOB_PURGE ? DROP_PURGED : DROP_REMOVED, 1);
}

static void reschedule_one(struct job *job, struct extraction *extraction,
                           const struct stored_message *found, size_t index) {
    const struct job_request *request = &job->request;
    job->result.done++;
    if (request->dry_run)
        return;
    struct arrival arrival = extraction_take(extraction, index);
    arrival.terms.blocks_group = found->terms.blocks_group;
    /* A wait begins with the next millisecond. */
    uint64_t start = job->all->clock->now + 1;
    backlog_delay(queue_backlog(request->queue), &arrival, max_u64(request->due_at, start) - start);
    message_release(arrival.message);
}

static void change_one(struct job *job, struct extraction *extraction,
                       const struct stored_message *found, size_t index) {
    const struct job_request *request = &job->request;
    unsigned states = request->filter.states;
    bool removes = request->action == JOB_REMOVE || request->action == JOB_PURGE;
    /* It was delivered after the read, and so matches no longer. */
    if (removes && extraction_is_held(extraction, index) && states != 0 &&
        !(states & 1U << MESSAGE_UNACKED))
        return;
    job->result.matched++;
    if (removes)
        remove_one(job, extraction, &found[index], index);
    else if (request->action == JOB_RESCHEDULE)
        reschedule_one(job, extraction, &found[index], index);
    else
        move_one(job, extraction, &found[index], index);
}

static void note_held(void *extraction, struct entry *entry) {
    extraction_note_held(extraction, entry);
}

void job_change(struct job *job, const struct scan *scan, const struct stored_message *found,
                size_t count) {
    struct queue *queue = job->request.queue;
    struct extraction *extraction = extraction_begin(queue_backlog(queue), scan, found);
    if (extraction == NULL)
        return;
    if (extraction_needs_held(extraction))
        channels_each_unacked(job->all->channels, queue, note_held, extraction);
    for (size_t i = 0; i < count; i++)
        if (extraction_has(extraction, i))
            change_one(job, extraction, found, i);
    extraction_end(extraction);
}

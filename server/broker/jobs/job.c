/* A job first has the whole queue written, transient messages too, and then needs only the store.
 * It reads a slice on the reader thread, acts on the matches here, and awaits the commit. */
#include "server/broker/jobs/job.h"

#include <stdlib.h>

#include "server/broker/backlog/history.h"
#include "server/broker/commit/read.h"
#include "server/broker/jobs/internal.h"
#include "server/broker/topology/vhost.h"
#include "storage/search.h"

enum { SLICE_COUNT_MAX = 4096, SLICE_READ_MAX = 8 << 20, SLICE_KEPT_MAX = 2 << 20 };
/* Each message that is erased from a history can take a page of its own. */
enum { ERASURES_MAX = BATCH_LIMIT / BATCH_PAGE_WEIGHT };

struct slice {
    struct read read;
    struct job *job; /* the reader uses only its request, queue_name and as_of */
    struct scan scan;
    uint64_t wanted;
    size_t seen_count, seen_bytes;
    uint64_t lowest_sequence; /* of those seen */
};

static void each_text(struct job_request *request, void (*visit)(struct amqp_bytes *text)) {
    visit(&request->target);
    visit(&request->as_of);
    filter_each_text(&request->filter, visit);
}

static void copy_text(struct amqp_bytes *text) {
    if (text->data != NULL)
        *text = bytes_copy(*text);
}

static void free_text(struct amqp_bytes *text) {
    bytes_free(*text);
}

struct job *job_new(struct jobs *jobs, const struct job_request *request) {
    struct job *job = must_malloc(sizeof *job);
    *job = (struct job){.all = jobs,
                        .request = *request,
                        .lowest_delayed = UINT64_MAX,
                        .queue_name = bytes_copy(queue_identity(request->queue)->name)};
    each_text(&job->request, copy_text);
    filter_set_now(&job->request.filter, jobs->clock->now);
    if (request->action == JOB_PURGE)
        job->request.filter.states =
            1U << MESSAGE_READY | 1U << MESSAGE_DELAYED | 1U << MESSAGE_PARKED;
    queue_retain(request->queue);
    return job;
}

void job_cancel(struct job *job) {
    job->is_over = job->is_cancelled = true;
}

/* Holds what the scans have yet to reach. The delayed messages are read in the order in which they
 * are due, so each is free again as soon as it has been passed. */
static void update_hold(struct job *job) {
    struct backlog *backlog = queue_backlog(job->request.queue);
    job->hold.due_from = UINT64_MAX;
    job->hold.keeps_waiting = false;
    for (size_t i = job->current; i < job->scan_count && !job->is_over; i++) {
        if (job->scans[i].subqueue.number == SUBQUEUE_DELAYED)
            job->hold.due_from = job->scans[i].due_at;
        job->hold.keeps_waiting |= job->scans[i].subqueue.number == SUBQUEUE_WAITING;
    }
    backlog_hold_changed(backlog);
    commit_note_progress(job->all->committer);
}

void job_free(struct job *job) {
    if (job->request.action != JOB_BROWSE && job->scans != NULL)
        backlog_end_extractions(queue_backlog(job->request.queue));
    if (job->is_holding)
        backlog_remove_hold(queue_backlog(job->request.queue), &job->hold);
    each_text(&job->request, free_text);
    queue_release(job->request.queue);
    bytes_free(job->queue_name);
    bytes_free(job->result.as_of);
    tally_free(job);
    free(job->as_of.extents);
    free(job->scans);
    free(job);
}

static void write_queue(struct job *job) {
    struct queue *queue = job->request.queue;
    backlog_write_all(queue_backlog(queue));
    channels_write_unacked(job->all->channels, queue);
}

bool jobs_may_find(const struct queue *queue, const struct filter *filter) {
    size_t count;
    free(backlog_plan_scans(queue_backlog(queue), filter->states, &count));
    return count > 0;
}

/* Returns whether the job has anything to read there. */
static bool narrow(const struct job *job, struct scan *scan) {
    const struct job_request *request = &job->request;
    const struct place *from = &request->from.place;
    as_of_bound(&job->as_of, scan);
    scan->wants_any = request->action == JOB_BROWSE && request->limit == 1 &&
                      request->offset == 0 && request->filter.id_count == 1;
    if (request->action == JOB_RESCHEDULE)
        return scan->subqueue.number == SUBQUEUE_DELAYED;
    if (from->subqueue.owner != scan->subqueue.owner)
        return true;
    if (from->subqueue.number == scan->subqueue.number) {
        scan->due_at = from->due_at;
        scan->sequence_end = min_u64(scan->sequence_end, request->from.sequence_end);
        scan->sequence = min_u64(from->sequence, scan->sequence_end);
    }
    return subqueue_rank(scan->subqueue.number) >= subqueue_rank(from->subqueue.number);
}

static void plan(struct job *job) {
    const struct job_request *request = &job->request;
    struct backlog *backlog = queue_backlog(request->queue);
    struct buffer as_of = {0};
    jobs_put_as_of(job->all, request->queue, &as_of);
    job->result.as_of = buffer_bytes(&as_of);
    size_t count;
    job->scans = backlog_plan_scans(backlog, request->filter.states, &count);
    qsort(job->scans, count, sizeof *job->scans, scan_compare);
    for (size_t i = 0; i < count; i++)
        if (narrow(job, &job->scans[i]))
            job->scans[job->scan_count++] = job->scans[i];
    if (job->is_holding)
        update_hold(job);
}

/* If it is not done, the job begins again, and sees whether anything has arrived meanwhile. */
static void purge_all(struct job *job) {
    struct purged purged = {0};
    job->is_over = queue_purge_in_steps(job->request.queue, &purged);
    job->result.matched += purged.all;
    job->result.done += purged.all;
}

/* A release that began before the hold must land first, to be found where it goes. */
static bool awaits_release(const struct job *job) {
    return job->is_holding && job->scans == NULL &&
           backlog_is_releasing(queue_backlog(job->request.queue));
}

static void begin(struct job *job) {
    if (!job->is_holding && job->request.action != JOB_BROWSE && !job->request.dry_run) {
        job->is_holding = job->hold.keeps_waiting = true;
        backlog_add_hold(queue_backlog(job->request.queue), &job->hold);
    }
    if (awaits_release(job))
        return;
    if (!as_of_read(job, &job->result.error)) {
        job->is_over = job->result.failed = true;
    } else if (job->request.action == JOB_PURGE && group_id_is_none(job->request.filter.group) &&
               as_of_is_current(&job->as_of, queue_backlog(job->request.queue))) {
        purge_all(job);
    } else {
        write_queue(job);
        plan(job);
    }
    job->awaited_batch = commit_sync(job->all->committer);
}

static bool keep_match(void *context, struct stored_message *found) {
    struct slice *slice = context;
    struct read *read = &slice->read;
    slice->seen_count++;
    slice->lowest_sequence = min_u64(slice->lowest_sequence, found->place.sequence);
    slice->seen_bytes += found->message != NULL ? message_footprint(found->message) : 0;
    if (found->message != NULL && job_picks(slice->job, found))
        read_keep(read, found);
    else
        message_release(found->message);
    return read->count < slice->wanted && read->bytes < SLICE_KEPT_MAX &&
           slice->seen_count < SLICE_COUNT_MAX && slice->seen_bytes < SLICE_READ_MAX;
}

static void run_slice(struct store_read *read, struct view *view) {
    struct slice *slice = CONTAINER_OF(read, struct slice, read.job);
    view_search(view, &slice->scan, &slice->job->request.filter, keep_match, slice);
}

static void browse(struct job *job, const struct scan *scan, const struct stored_message *found,
                   size_t count) {
    for (size_t i = 0; i < count && !job->is_over; i++) {
        job->result.matched++;
        job->is_over = !job->request.found(job->request.context, &found[i]);
        job->result.next = (struct job_position){found[i].place, scan->sequence_end};
    }
}

/* A search that has read every delayed message can tell whether the index lacks any. */
static void note_delayed(struct job *job, const struct slice *slice) {
    const struct job_request *request = &job->request;
    if (slice->scan.subqueue.number != SUBQUEUE_DELAYED || request->filter.id_count > 0 ||
        request->from.place.subqueue.owner != 0 || request->as_of.size > 0)
        return;
    job->lowest_delayed = min_u64(job->lowest_delayed, slice->lowest_sequence);
    if (slice->scan.finished)
        backlog_note_lowest_delayed(queue_backlog(request->queue), job->lowest_delayed);
}

static void list_keys(struct read *read) {
    const struct job *job = CONTAINER_OF(read, struct slice, read)->job;
    if (!job->is_over && !queue_is_deleted(job->request.queue))
        job_list_keys(job, read->found, read->count, &read->keys);
}

static void finish_slice(struct read *read) {
    struct slice *slice = CONTAINER_OF(read, struct slice, read);
    struct job *job = slice->job;
    const struct job_request *request = &job->request;
    job->is_reading = false;
    job->all->reading--;
    if (job->is_over || queue_is_deleted(request->queue) ||
        commit_fatal_error(job->all->committer) != NULL)
        return;
    note_delayed(job, slice);
    job->scans[job->current] = slice->scan;
    job->current += slice->scan.finished;
    size_t passed = min_u64(read->count, request->offset - job->passed_over);
    job->passed_over += passed;
    if (request->action == JOB_BROWSE && passed < read->count) {
        browse(job, &slice->scan, read->found + passed, read->count - passed);
    } else if (passed < read->count) {
        if (slice->scan.subqueue.number == SUBQUEUE_FINISHED)
            job_change_finished(job, read->found + passed, read->count - passed);
        else
            job_change(job, &slice->scan, read->found + passed, read->count - passed);
        job->awaited_batch = commit_sync(job->all->committer);
    }
    if (request->limit != 0 && job->result.matched >= request->limit)
        job->is_over = true;
    if (job->is_holding)
        update_hold(job);
}

static bool is_at_history(const struct job *job) {
    return job->current < job->scan_count &&
           job->scans[job->current].subqueue.number == SUBQUEUE_FINISHED;
}

/* The history is read last, and ends where it does once all that has finished by then is in it. So
 * a message that finishes during the other scans is not missed, and a replay never meets its own
 * copies. Returns whether that end is known. */
static bool bound_history(struct job *job) {
    if (job->history == HISTORY_UNSYNCED) {
        job->awaited_batch = commit_sync(job->all->committer);
        job->history = HISTORY_SYNCING;
        return false;
    }
    struct scan *scan = &job->scans[job->current];
    scan->sequence_end =
        min_u64(scan->sequence_end, history_end(queue_backlog(job->request.queue)));
    job->history = HISTORY_BOUNDED;
    return true;
}

static bool awaits_purged(const struct job *job) {
    return job->history == HISTORY_SYNCING && !job->is_over &&
           history_awaits_purged(queue_backlog(job->request.queue));
}

static void start_slice(struct job *job) {
    const struct job_request *request = &job->request;
    struct slice *slice = must_malloc(sizeof *slice);
    *slice = (struct slice){
        .read = {.job.run = run_slice, .list_keys = list_keys, .done = finish_slice},
        .job = job,
        .scan = job->scans[job->current],
        .lowest_sequence = UINT64_MAX,
        .wanted = request->limit == 0 ? UINT64_MAX
                                      : time_after(request->offset - job->passed_over,
                                                   request->limit - job->result.matched),
    };
    if (request->action == JOB_REMOVE && is_at_history(job))
        slice->wanted = min_u64(slice->wanted, ERASURES_MAX);
    job->is_reading = true;
    job->all->reading++;
    read_start(job->all->committer, &slice->read);
}

static bool check_queues(const struct job_request *request, struct amqp_error *error) {
    if (queue_is_deleted(request->queue))
        return amqp_fail(error, AMQP_NOT_FOUND, "the queue was deleted");
    const struct queue_identity *source = queue_identity(request->queue);
    return request->action != JOB_MOVE ||
           vhost_queue_named(source->vhost, request->target) != NULL ||
           amqp_fail(error, AMQP_NOT_FOUND, "no " QUEUE_FORMAT, BYTES_ARGS(request->target),
                     BYTES_ARGS(source->vhost_name));
}

/* A replay adds to the store as a publisher does. */
static bool check_disk(const struct job *job, struct amqp_error *error) {
    return job->request.action != JOB_REPLAY || job->request.dry_run ||
           !(commit_alarms(job->all->committer) & ALARM_DISK) ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED, "the disk is full");
}

bool job_can_step(const struct job *job) {
    return !job->is_reading && commit_has_batch(job->all->committer, job->awaited_batch) &&
           !awaits_release(job) && !awaits_purged(job);
}

bool job_step(struct job *job) {
    if (job->scans != NULL && job->current == job->scan_count)
        job->is_over = true;
    if (!job->is_over &&
        !(check_queues(&job->request, &job->result.error) && check_disk(job, &job->result.error)))
        job->is_over = job->result.failed = true;
    if (job->is_over)
        return false;
    if (job->scans == NULL)
        begin(job);
    else if (!is_at_history(job) || bound_history(job))
        start_slice(job);
    return true;
}

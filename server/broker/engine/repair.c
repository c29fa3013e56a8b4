/* A repair first has the whole queue written, transient messages too, and then needs only the
 * store. It reads a slice on the reader thread, acts on the matches here, and awaits the commit. */
#include "server/broker/repair.h"

#include <stdlib.h>

#include "server/broker/engine/engine.h"
#include "server/broker/engine/mending.h"

enum { SLICE_COUNT_MAX = 4096, SLICE_READ_MAX = 8 << 20, SLICE_KEPT_MAX = 2 << 20 };

struct repair {
    struct repair_request request; /* with copies of its bytes, as a read can outlast the caller */
    struct amqp_bytes queue_name;
    struct repair_result result;
    uint64_t passed_over;
    struct scan *scans; /* of the subqueues, in delivery order */
    size_t scan_count, current;
    uint64_t ticket;
    bool is_started, is_reading, is_over, is_cancelled;
    STAILQ_ENTRY(repair) link;
};

struct slice {
    struct read read;
    struct repair *repair; /* the reader uses only its request and queue_name */
    struct scan scan;
    uint64_t wanted;
    size_t seen_count, seen_bytes;
};

static void each_text(struct repair_request *request, void (*visit)(struct amqp_bytes *text)) {
    visit(&request->target);
    visit(&request->filter.text);
    for (size_t i = 0; i < request->filter.header_count; i++) {
        visit(&request->filter.headers[i].name);
        visit(&request->filter.headers[i].value);
    }
}

static void copy_text(struct amqp_bytes *text) {
    if (text->data != NULL)
        *text = bytes_copy(*text);
}

static void free_text(struct amqp_bytes *text) {
    bytes_free(*text);
}

struct repair *repair_start(struct broker *broker, const struct repair_request *request) {
    struct repair *repair = must_calloc(1, sizeof *repair);
    repair->request = *request;
    each_text(&repair->request, copy_text);
    repair->queue_name = bytes_copy(request->queue->identity->name);
    queue_retain(request->queue);
    STAILQ_INSERT_TAIL(&broker->repairs, repair, link);
    return repair;
}

void repair_cancel(struct repair *repair) {
    repair->is_over = repair->is_cancelled = true;
}

static void repair_free(struct repair *repair) {
    each_text(&repair->request, free_text);
    queue_release(repair->request.queue);
    bytes_free(repair->queue_name);
    free(repair->scans);
    free(repair);
}

static void add_scan(struct repair *repair, const struct subqueue *subqueue) {
    unsigned states = repair->request.filter.states;
    if (subqueue == NULL ||
        subqueue->waiting.count + subqueue->held + subqueue->queue->leaving.count == 0)
        return;
    unsigned possible = subqueue_delivers(subqueue) ? 1U << MESSAGE_READY | 1U << MESSAGE_UNACKED
                        : subqueue->number == SUBQUEUE_DELAYED ? 1U << MESSAGE_DELAYED
                                                               : 1U << MESSAGE_PARKED;
    if (states != 0 && (states & possible) == 0)
        return;
    repair->scans[repair->scan_count++] = (struct scan){
        .subqueue = subqueue_id(subqueue),
        .schedule = subqueue->schedule != NULL ? subqueue->schedule->id : 0,
        .with_spilled = true,
        .sequence_end = subqueue->next_sequence,
    };
}

static void begin(struct repair *repair) {
    struct queue *queue = repair->request.queue;
    repair->is_started = true;
    repair->scans = must_calloc(queue->subqueue_count + 2, sizeof *repair->scans);
    for (size_t i = 0; i < queue->subqueue_count; i++)
        add_scan(repair, queue->subqueues[i]);
    add_scan(repair, queue->delayed);
    add_scan(repair, queue->parked);
    mending_write_all(queue);
    repair->ticket = broker_sync(queue->broker);
}

static bool keep_match(void *context, struct stored_message *found) {
    struct slice *slice = context;
    struct read *read = &slice->read;
    const struct repair *repair = slice->repair;
    slice->seen_count++;
    slice->seen_bytes += found->message != NULL ? message_footprint(found->message) : 0;
    if (found->message != NULL && mending_picks(&repair->request, repair->queue_name, found))
        read_keep(read, found);
    else
        message_release(found->message);
    return read->count < slice->wanted && read->bytes < SLICE_KEPT_MAX &&
           slice->seen_count < SLICE_COUNT_MAX && slice->seen_bytes < SLICE_READ_MAX;
}

static void run_slice(struct store_read *job, struct view *view) {
    struct slice *slice = CONTAINER_OF(job, struct slice, read.job);
    view_scan(view, &slice->scan, keep_match, slice);
}

static void browse(struct repair *repair, const struct stored_message *found, size_t count) {
    for (size_t i = 0; i < count && !repair->is_over; i++) {
        repair->result.matched++;
        if (!repair->request.found(repair->request.context, &found[i]))
            repair->is_over = true;
    }
}

static void finish_slice(struct read *read) {
    struct slice *slice = CONTAINER_OF(read, struct slice, read);
    struct repair *repair = slice->repair;
    const struct repair_request *request = &repair->request;
    struct queue *queue = read->queue;
    repair->is_reading = false;
    if (repair->is_over || queue_is_deleted(queue) || broker_fatal_error(queue->broker) != NULL)
        return;
    repair->scans[repair->current] = slice->scan;
    repair->current += slice->scan.finished;
    size_t passed = min_u64(read->count, request->offset - repair->passed_over);
    repair->passed_over += passed;
    if (passed == read->count)
        return;
    if (request->action == REPAIR_BROWSE) {
        browse(repair, read->found + passed, read->count - passed);
    } else {
        struct subqueue *subqueue = queue_subqueue(queue, slice->scan.subqueue.number);
        if (subqueue->schedule == NULL || subqueue->schedule->id == slice->scan.schedule)
            mending_apply(request, subqueue, read->found + passed, read->count - passed,
                          &repair->result);
        repair->ticket = broker_sync(queue->broker);
    }
    if (request->limit != 0 && repair->result.matched >= request->limit)
        repair->is_over = true;
}

static void start_slice(struct repair *repair) {
    const struct repair_request *request = &repair->request;
    struct slice *slice = must_malloc(sizeof *slice);
    *slice = (struct slice){
        .read = {.job.run = run_slice, .done = finish_slice, .queue = request->queue},
        .repair = repair,
        .scan = repair->scans[repair->current],
        .wanted = request->limit == 0 ? UINT64_MAX
                                      : time_after(request->offset - repair->passed_over,
                                                   request->limit - repair->result.matched),
    };
    repair->is_reading = true;
    read_start(&slice->read);
}

static void check_queues(struct repair *repair) {
    const struct repair_request *request = &repair->request;
    struct repair_result *result = &repair->result;
    if (queue_is_deleted(request->queue))
        result->failed = !amqp_fail(&result->error, AMQP_NOT_FOUND, "the queue was deleted");
    else if (request->action == REPAIR_MOVE &&
             vhost_queue_named(request->queue->identity->vhost, request->target) == NULL)
        result->failed = !amqp_fail(&result->error, AMQP_NOT_FOUND,
                                    "no queue '%.*s' in vhost '%.*s'", BYTES_ARGS(request->target),
                                    BYTES_ARGS(request->queue->identity->vhost_name));
    repair->is_over = result->failed;
}

bool repairs_can_go_on(const struct broker *broker) {
    const struct repair *repair = STAILQ_FIRST(&broker->repairs);
    return repair != NULL && !repair->is_reading && broker_is_synced(broker, repair->ticket);
}

void repairs_turn(struct broker *broker) {
    if (!repairs_can_go_on(broker))
        return;
    struct repair *repair = STAILQ_FIRST(&broker->repairs);
    if (repair->is_started && repair->current == repair->scan_count)
        repair->is_over = true;
    if (!repair->is_over)
        check_queues(repair);
    if (repair->is_over) {
        STAILQ_REMOVE_HEAD(&broker->repairs, link);
        if (!repair->is_cancelled)
            repair->request.finished(repair->request.context, &repair->result);
        repair_free(repair);
    } else if (repair->is_started) {
        start_slice(repair);
    } else {
        begin(repair);
    }
}

void repairs_free(struct broker *broker) {
    for (struct repair *repair = STAILQ_FIRST(&broker->repairs), *next; repair != NULL;
         repair = next) {
        next = STAILQ_NEXT(repair, link);
        repair_free(repair);
    }
}

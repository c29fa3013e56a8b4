/* Changing the messages that a filter picks, in a queue or in a delaying exchange. */
#include "base/clock.h"
#include "base/time_text.h"
#include "server/api/job_query.h"
#include "server/api/job_reply.h"
#include "server/api/principal.h"
#include "server/api/routes/table.h"
#include "server/broker/topology/declare.h"

struct repair_job {
    struct job_request order;
    struct job *repair; /* NULL once it has finished */
    json_t *result;
    bool failed;
};

static void end_repair(void *context) {
    const struct repair_job *job = context;
    if (job->repair != NULL)
        job_cancel(job->repair);
    json_decref(job->result);
}

static bool end_change(struct request *request) {
    static const char *const deeds[] = {
        [JOB_REMOVE] = "removed", [JOB_MOVE] = "moved",      [JOB_REDRIVE] = "redriven",
        [JOB_PURGE] = "purged",   [JOB_REPLAY] = "replayed", [JOB_RESCHEDULE] = "rescheduled"};
    const struct repair_job *job = request->job;
    uint64_t done = (uint64_t)json_integer_value(json_object_get(job->result, "done"));
    if (!job->order.dry_run && done > 0)
        principal_log_change(request, deeds[job->order.action], done);
    if (job->order.action == JOB_RESCHEDULE)
        set_count(job->result, "due_at", job->order.due_at);
    set_flag(job->result, "dry_run", job->order.dry_run);
    return reply_json(request, job->failed ? error_status(&request->error) : STATUS_OK,
                      json_incref(job->result));
}

static void note_result(void *context, const struct job_result *result) {
    struct request *request = context;
    struct repair_job *job = request->job;
    job->repair = NULL;
    job->failed = result->failed;
    request->error = result->error;
    job->result = result->failed ? error_to_json(&result->error) : json_object();
    job_result_to_json(result, job->result);
    request_continue(request, end_change);
}

static struct repair_job *new_repair(struct request *request, enum job_action action) {
    struct repair_job *job = request_new_job(request, sizeof *job, end_repair);
    job->order = (struct job_request){
        .action = action, .queue = request->queue, .finished = note_result, .context = request};
    return job;
}

static bool start_repair(struct request *request, struct repair_job *job) {
    job->repair = job_start(broker_jobs(request->broker), &job->order);
    return request_await_callback(request);
}

static bool check_states(struct request *request, const struct job_request *order) {
    unsigned finished = order->filter.states & 1U << MESSAGE_FINISHED;
    if (order->action == JOB_REPLAY)
        return order->filter.states == finished ||
               request_refuse(request, "only finished messages can be replayed");
    return order->action == JOB_REMOVE || finished == 0 ||
           request_refuse(request, "a finished message can only be replayed or removed");
}

/* NULL, with the error set, if the query is wrong. */
static struct repair_job *read_change(struct request *request, enum job_action action) {
    struct repair_job *job = new_repair(request, action);
    const char *others[] = {"limit", "dry_run", "as_of", NULL, NULL, NULL};
    if (action == JOB_MOVE)
        others[3] = "target";
    if (action == JOB_RESCHEDULE) {
        others[3] = "in";
        others[4] = "at";
    }
    return query_dry_run(request, &job->order.dry_run) &&
                   query_subject(request, &job->order.queue) &&
                   query_filter(request, others, &job->order.filter) &&
                   query_limit(request, &job->order.limit) &&
                   query_as_of(request, &job->order.as_of) && check_states(request, &job->order)
               ? job
               : NULL;
}

static bool remove_messages(struct request *request) {
    struct repair_job *job = read_change(request, JOB_REMOVE);
    if (job == NULL)
        return false;
    if (filter_is_empty(&job->order.filter))
        return request_refuse(request, "remove needs a filter; to drop every message, %s",
                              request->route->subject == SUBJECT_QUEUE ? "purge"
                                                                       : "give state=delayed");
    return start_repair(request, job);
}

static bool read_due_time(struct request *request, uint64_t *due_at) {
    const char *in = request_query(request, "in");
    const char *at = request_query(request, "at");
    uint64_t now = broker_now(request->broker);
    uint64_t wait_ms = 0;
    if ((in == NULL) == (at == NULL))
        return request_refuse(request, "reschedule needs either 'in' or 'at'");
    if (at != NULL && !date_parse(at, due_at))
        return request_refuse(request, "'at' must be a date, such as 2026-03-01T14:30Z, or "
                                       "milliseconds since 1970");
    if (in != NULL && !duration_parse(in, &wait_ms) && !request_number(request, "in", &wait_ms))
        return request_refuse(request, "'in' must be a time, such as 90s, or milliseconds");
    *due_at = min_u64(max_u64(*due_at, time_after(now, wait_ms)), INT64_MAX);
    return true;
}

static bool reschedule_messages(struct request *request) {
    struct repair_job *job = read_change(request, JOB_RESCHEDULE);
    if (job == NULL || !read_due_time(request, &job->order.due_at))
        return false;
    if (filter_is_empty(&job->order.filter))
        return request_refuse(request, "reschedule needs a filter; state=delayed picks all");
    return start_repair(request, job);
}

static bool move_messages(struct request *request) {
    struct repair_job *job = read_change(request, JOB_MOVE);
    if (job == NULL)
        return false;
    const char *name = request_query(request, "target");
    if (name == NULL)
        return request_refuse(request, "'target' must name a queue");
    job->order.target = bytes_of(name);
    if (!principal_check(request, ACCESS_WRITE, RESOURCE_QUEUE, job->order.target))
        return false;
    const struct queue *target = vhost_queue_named(request->vhost, job->order.target);
    if (target == NULL || queue_describe(target).hidden)
        return amqp_fail(&request->error, AMQP_NOT_FOUND, "no queue '%s' in vhost '%.*s'", name,
                         BYTES_ARGS(request->vhost_name));
    if (target == request->queue)
        return request_refuse(request, "the target is the queue itself");
    return start_repair(request, job);
}

static bool redrive_messages(struct request *request) {
    struct repair_job *job = read_change(request, JOB_REDRIVE);
    return job != NULL &&
           principal_check(request, ACCESS_WRITE, RESOURCE_EXCHANGE, (struct amqp_bytes){0}) &&
           start_repair(request, job);
}

static bool replay_messages(struct request *request) {
    struct repair_job *job = read_change(request, JOB_REPLAY);
    if (job == NULL)
        return false;
    if (filter_is_empty(&job->order.filter))
        return request_refuse(request, "replay needs a filter; state=finished picks all");
    if (queue_settings(request->queue)->history_max_bytes == 0)
        return request_refuse(
            request,
            "the queue keeps no history; x-history-ttl or a policy with history-ttl turns that on");
    job->order.filter.states = 1U << MESSAGE_FINISHED;
    return start_repair(request, job);
}

struct purge {
    struct queue *queue; /* retained */
    struct purged purged;
};

static void end_purge(void *purge) {
    queue_release(((struct purge *)purge)->queue);
}

static bool purge_more(struct request *request) {
    struct purge *purge = request->job;
    if (queue_is_deleted(purge->queue))
        return amqp_fail(&request->error, AMQP_NOT_FOUND, "the queue was deleted");
    if (!queue_purge_in_steps(purge->queue, &purge->purged))
        return request_await_broker(request, purge_more);
    request->queue = purge->queue;
    principal_log_change(request, "purged", purge->purged.ready);
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

static bool purge_queue(struct request *request) {
    /* Whoever sends one of these does not mean to lose everything. */
    if (request_query(request, "dry_run") != NULL || request_query(request, "group") != NULL)
        return request_refuse(request, "this purges the whole queue, and takes neither 'dry_run' "
                                       "nor 'group'; POST to remove does");
    if (request_query(request, "as_of") == NULL) {
        struct purge *purge = request_new_job(request, sizeof *purge, end_purge);
        purge->queue = queue_retain(request->queue);
        return purge_more(request);
    }
    struct repair_job *job = new_repair(request, JOB_PURGE);
    return query_as_of(request, &job->order.as_of) && start_repair(request, job);
}

const struct api_route jobs_routes[] = {
    {POST, QUEUE("/remove", remove_messages), .needs = NEEDS_READ},
    {POST, EXCHANGE("/remove", remove_messages), .needs = NEEDS_READ},
    {POST, QUEUE("/reschedule", reschedule_messages), .needs = NEEDS_READ},
    {POST, EXCHANGE("/reschedule", reschedule_messages), .needs = NEEDS_READ},
    {POST, QUEUE("/move", move_messages), .needs = NEEDS_READ},
    {POST, QUEUE("/redrive", redrive_messages), .needs = NEEDS_READ},
    {POST, QUEUE("/replay", replay_messages), .needs = NEEDS_READ | NEEDS_WRITE},
    {DELETE, QUEUE("/contents", purge_queue), .needs = NEEDS_READ},
    {.pattern = NULL},
};

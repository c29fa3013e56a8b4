/* Browsing a queue, and removing or moving the messages that a filter picks. */
#include <event2/buffer.h>

#include "server/api/job_reply.h"
#include "server/api/principal.h"
#include "server/api/routes/table.h"
#include "server/broker/jobs/job.h"
#include "server/broker/topology/declare.h"
#include "storage/message_json.h"

enum {
    BROWSE_LIMIT_DEFAULT = 50,
    BROWSE_LIMIT_MAX = 1000,
    BROWSE_TRUNCATE_DEFAULT = 4096,
    BROWSE_SIZE_MAX = 4 * 1024 * 1024,
};

struct repair_job {
    struct job_request order;
    struct job *repair; /* NULL once it has finished */
    request_step *reply;
    json_t *result;
    bool failed;
    uint64_t shown, shown_max, truncate;
    bool more;
};

static void end_repair(void *context) {
    const struct repair_job *job = context;
    if (job->repair != NULL)
        job_cancel(job->repair);
    json_decref(job->result);
}

static void note_result(void *context, const struct job_result *result) {
    struct request *request = context;
    struct repair_job *job = request->job;
    job->repair = NULL;
    job->failed = result->failed;
    request->error = result->error;
    job->result = result->failed ? error_to_json(&result->error) : json_object();
    job_result_to_json(result, job->result);
    request_continue(request, job->reply);
}

static struct repair_job *new_repair(struct request *request, enum job_action action,
                                     request_step *reply) {
    struct repair_job *job = request_new_job(request, sizeof *job, end_repair);
    job->order = (struct job_request){
        .action = action, .queue = request->queue, .finished = note_result, .context = request};
    job->reply = reply;
    return job;
}

static bool start_repair(struct request *request, struct repair_job *job) {
    job->repair = job_start(broker_jobs(request->broker), &job->order);
    return request_await_callback(request);
}

static bool add_to_filter(struct request *request, const char *part, const char *value) {
    struct repair_job *job = request->job;
    struct store_error error;
    return filter_add(&job->order.filter, part, value, &error) ||
           request_refuse(request, "%s", error.text);
}

/* Every parameter but `others` must be part of a filter: a misspelt one would pick everything. */
static bool read_filter(struct request *request, const char *const *others) {
    const struct http_parameter *given;
    for (size_t i = 0; (given = http_target_query(request->target, i)) != NULL; i++) {
        const char *const *other = others;
        while (*other != NULL && strcmp(given->key, *other) != 0)
            other++;
        if (*other == NULL && !add_to_filter(request, given->key, given->value))
            return false;
    }
    return true;
}

static bool read_as_of(struct request *request, struct job_request *order) {
    const char *as_of = request_query(request, "as_of");
    if (as_of != NULL)
        order->as_of = bytes_of(as_of);
    return as_of == NULL || *as_of != '\0' || request_refuse(request, "'as_of' is empty");
}

static bool read_limit(struct request *request, uint64_t *limit) {
    if (!request_number(request, "limit", limit))
        return false;
    return *limit > 0 || request_query(request, "limit") == NULL ||
           request_refuse(request, "'limit' must be 1 or more");
}

/* Browsing */

static json_t *describe_found(const struct stored_message *found, uint64_t truncate) {
    json_t *object = stored_message_to_json_cut(found, truncate);
    set_flag(object, "truncated", found->message->body.size > truncate);
    return object;
}

static bool show_item(void *context, const struct stored_message *found) {
    struct request *request = context;
    struct repair_job *job = request->job;
    if (found->message == NULL)
        return true;
    job->more =
        job->shown == job->shown_max || evbuffer_get_length(request->out) >= BROWSE_SIZE_MAX;
    if (job->more)
        return false;
    reply_append_text(request, job->shown++ > 0 ? "," : "");
    reply_append_json(request, describe_found(found, job->truncate));
    return true;
}

static bool end_items(struct request *request) {
    const struct repair_job *job = request->job;
    if (job->failed)
        return false;
    reply_append_text(request, job->more ? "],\"more\":true" : "],\"more\":false");
    reply_append_text(request, ",\"as_of\":");
    reply_append_json(request, json_incref(json_object_get(job->result, "as_of")));
    reply_append_text(request, "}");
    return reply_end(request);
}

static bool browse_messages(struct request *request) {
    struct repair_job *job = new_repair(request, JOB_BROWSE, end_items);
    job->shown_max = BROWSE_LIMIT_DEFAULT;
    job->truncate = BROWSE_TRUNCATE_DEFAULT;
    if (!read_filter(request, (const char *[]){"offset", "limit", "truncate", NULL}) ||
        !read_limit(request, &job->shown_max) ||
        !request_number(request, "offset", &job->order.offset) ||
        !request_number(request, "truncate", &job->truncate))
        return false;
    if (job->shown_max > BROWSE_LIMIT_MAX)
        job->shown_max = BROWSE_LIMIT_MAX;
    job->order.found = show_item;
    reply_append_text(request, "{\"items\":[");
    return start_repair(request, job);
}

static bool show_message(void *context, const struct stored_message *found) {
    struct request *request = context;
    struct repair_job *job = request->job;
    job->shown = found->message != NULL;
    if (job->shown > 0)
        reply_append_json(request, describe_found(found, UINT64_MAX));
    return false;
}

static bool show_body(void *context, const struct stored_message *found) {
    struct request *request = context;
    struct repair_job *job = request->job;
    job->shown = found->message != NULL;
    if (job->shown > 0)
        reply_append_bytes(request, found->message->body);
    return false;
}

static bool end_one(struct request *request) {
    const struct repair_job *job = request->job;
    if (job->failed)
        return false;
    if (job->shown == 0)
        return amqp_fail(&request->error, AMQP_NOT_FOUND, "no message '%.*s' in queue '%.*s'",
                         BYTES_ARGS(request_variable(request, "id")),
                         BYTES_ARGS(request_variable(request, "queue")));
    if (job->order.found == show_body) {
        request->content_type = "application/octet-stream";
        reply_header(request, "Content-Disposition", "attachment");
    }
    return reply_end(request);
}

static bool browse_one(struct request *request,
                       bool (*show)(void *context, const struct stored_message *found)) {
    struct repair_job *job = new_repair(request, JOB_BROWSE, end_one);
    job->order.found = show;
    return add_to_filter(request, "id", (const char *)request_variable(request, "id").data) &&
           start_repair(request, job);
}

static bool browse_message(struct request *request) {
    return browse_one(request, show_message);
}

static bool browse_body(struct request *request) {
    return browse_one(request, show_body);
}

/* Changing */

static bool end_change(struct request *request) {
    static const char *const deeds[] = {[JOB_REMOVE] = "removed",
                                        [JOB_MOVE] = "moved",
                                        [JOB_REDRIVE] = "redriven",
                                        [JOB_PURGE] = "purged"};
    const struct repair_job *job = request->job;
    uint64_t done = (uint64_t)json_integer_value(json_object_get(job->result, "done"));
    if (!job->order.dry_run && done > 0)
        principal_log_change(request, deeds[job->order.action], done);
    set_flag(job->result, "dry_run", job->order.dry_run);
    return reply_json(request, job->failed ? error_status(&request->error) : STATUS_OK,
                      json_incref(job->result));
}

/* NULL, with the error set, if the query is wrong. */
static struct repair_job *read_change(struct request *request, enum job_action action) {
    struct repair_job *job = new_repair(request, action, end_change);
    const char *dry_run = request_query(request, "dry_run");
    job->order.dry_run = request_flag(request, "dry_run");
    if (dry_run != NULL && !job->order.dry_run && strcasecmp(dry_run, "false") != 0) {
        amqp_fail(&request->error, AMQP_PRECONDITION_FAILED, "'dry_run' must be true or false");
        return NULL;
    }
    const char *const others[] = {"limit", "dry_run", "as_of", action == JOB_MOVE ? "target" : NULL,
                                  NULL};
    return read_filter(request, others) && read_limit(request, &job->order.limit) &&
                   read_as_of(request, &job->order)
               ? job
               : NULL;
}

static bool remove_messages(struct request *request) {
    struct repair_job *job = read_change(request, JOB_REMOVE);
    if (job == NULL)
        return false;
    if (filter_is_empty(&job->order.filter))
        return request_refuse(request, "remove needs a filter; to drop every message, purge");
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
    if (request_query(request, "as_of") == NULL) {
        struct purge *purge = request_new_job(request, sizeof *purge, end_purge);
        purge->queue = queue_retain(request->queue);
        return purge_more(request);
    }
    struct repair_job *job = new_repair(request, JOB_PURGE, end_change);
    return read_as_of(request, &job->order) && start_repair(request, job);
}

const struct api_route jobs_routes[] = {
    {GET, QUEUE("/messages", browse_messages), .needs = NEEDS_READ},
    {GET, QUEUE("/messages/:id", browse_message), .needs = NEEDS_READ, .long_variable = "id"},
    {GET, QUEUE("/messages/:id/body", browse_body), .needs = NEEDS_READ, .long_variable = "id"},
    {POST, QUEUE("/remove", remove_messages), .needs = NEEDS_READ},
    {POST, QUEUE("/move", move_messages), .needs = NEEDS_READ},
    {POST, QUEUE("/redrive", redrive_messages), .needs = NEEDS_READ},
    {DELETE, QUEUE("/contents", purge_queue), .needs = NEEDS_READ},
    {.pattern = NULL},
};

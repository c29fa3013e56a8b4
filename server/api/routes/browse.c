/* Listing messages without delivering them: in a queue, in a delaying exchange, or in all. */
#include <event2/buffer.h>
#include <stdlib.h>

#include "server/api/job_query.h"
#include "server/api/principal.h"
#include "server/api/routes/table.h"
#include "server/broker/topology/declare.h"
#include "storage/message_json.h"

enum {
    LIMIT_DEFAULT = 50,
    LIMIT_MAX = 1000,
    TRUNCATE_DEFAULT = 4096,
    REPLY_SIZE_MAX = 4 * 1024 * 1024,
};

/* A queue or a delaying exchange that a search will look in. */
struct owner {
    uint64_t id;
    struct queue *queue; /* retained */
    bool is_exchange;
};

struct browse {
    struct job_request order;
    struct job *running; /* or NULL */
    request_step *after_job;
    json_t *as_of;
    struct job_position next;
    uint64_t shown, shown_max, truncate;
    bool failed, more;

    /* A search goes through these by their ids, which is the order of their making. */
    struct owner *owners;
    size_t owner_count, owner_capacity, owners_begun;
};

static void end_browse(void *context) {
    const struct browse *browse = context;
    if (browse->running != NULL)
        job_cancel(browse->running);
    for (size_t i = 0; i < browse->owner_count; i++)
        queue_release(browse->owners[i].queue);
    free(browse->owners);
    json_decref(browse->as_of);
}

static void note_result(void *context, const struct job_result *result) {
    struct request *request = context;
    struct browse *browse = request->job;
    browse->running = NULL;
    browse->failed = result->failed;
    browse->next = result->next;
    json_decref(browse->as_of);
    browse->as_of = bytes_to_json(result->as_of);
    request->error = result->error;
    request_continue(request, browse->after_job);
}

static struct browse *new_browse(struct request *request,
                                 bool (*show)(void *context, const struct stored_message *found),
                                 request_step *after_job) {
    struct browse *browse = request_new_job(request, sizeof *browse, end_browse);
    browse->order = (struct job_request){
        .action = JOB_BROWSE, .found = show, .finished = note_result, .context = request};
    browse->after_job = after_job;
    return browse;
}

static bool start_job(struct request *request, struct browse *browse) {
    browse->order.limit = browse->order.filter.id_count == 1;
    browse->running = job_start(broker_jobs(request->broker), &browse->order);
    return request_await_callback(request);
}

static json_t *describe(const struct stored_message *found, uint64_t truncate) {
    json_t *object = stored_message_to_json_cut(found, truncate);
    set_flag(object, "truncated", found->message->body.size > truncate);
    return object;
}

/* Lists */

static bool show_item(void *context, const struct stored_message *found) {
    struct request *request = context;
    struct browse *browse = request->job;
    browse->more =
        browse->shown == browse->shown_max || evbuffer_get_length(request->out) >= REPLY_SIZE_MAX;
    if (browse->more)
        return false;
    json_t *item = describe(found, browse->truncate);
    if (browse->owners_begun > 0) {
        const struct owner *owner = &browse->owners[browse->owners_begun - 1];
        const struct queue_identity *identity = queue_identity(owner->queue);
        item =
            message_json_with_owner(item, identity->vhost_name, identity->name, owner->is_exchange);
    }
    reply_append_text(request, browse->shown++ > 0 ? "," : "");
    reply_append_json(request, item);
    return true;
}

/* `own` is the one parameter that only this kind of list has. */
static bool begin_list(struct request *request, struct browse *browse, const char *own) {
    browse->shown_max = LIMIT_DEFAULT;
    browse->truncate = TRUNCATE_DEFAULT;
    if (!query_filter(request, (const char *[]){"after", "limit", "truncate", own, NULL},
                      &browse->order.filter) ||
        !query_position(request, &browse->order.from) ||
        !query_limit(request, &browse->shown_max) ||
        !request_number(request, "truncate", &browse->truncate))
        return false;
    browse->shown_max = min_u64(browse->shown_max, LIMIT_MAX);
    reply_append_text(request, "{\"items\":[");
    return true;
}

static void append_field(struct request *request, const char *start, json_t *value) {
    reply_append_text(request, start);
    reply_append_json(request, value);
}

static bool end_list(struct request *request, const struct browse *browse) {
    append_field(request, "],\"more\":", json_boolean(browse->more));
    append_field(request,
                 ",\"next\":", browse->more ? position_to_json(&browse->next) : json_null());
    append_field(request, ",\"now\":", json_integer((json_int_t)broker_now(request->broker)));
    if (request->route->subject != SUBJECT_NONE)
        append_field(request, ",\"as_of\":", json_incref(browse->as_of));
    reply_append_text(request, "}");
    return reply_end(request);
}

static bool end_messages(struct request *request) {
    const struct browse *browse = request->job;
    return !browse->failed && end_list(request, browse);
}

static bool list_messages(struct request *request) {
    struct browse *browse = new_browse(request, show_item, end_messages);
    return query_subject(request, &browse->order.queue) &&
           request_number(request, "offset", &browse->order.offset) &&
           begin_list(request, browse, "offset") && start_job(request, browse);
}

/* Searching everywhere */

static void add_owner(struct browse *browse, struct queue *queue, bool is_exchange) {
    uint64_t id = queue_identity(queue)->id;
    if (id < browse->order.from.place.subqueue.owner ||
        !jobs_may_find(queue, &browse->order.filter))
        return;
    browse->owners = array_grow(browse->owners, browse->owner_count, &browse->owner_capacity,
                                sizeof *browse->owners);
    browse->owners[browse->owner_count++] = (struct owner){id, queue_retain(queue), is_exchange};
}

static void add_queue(void *browse, struct queue *queue) {
    add_owner(browse, queue, false);
}

static void add_exchange(void *browse, struct exchange *exchange) {
    if (exchange_delay_queue(exchange) != NULL)
        add_owner(browse, exchange_delay_queue(exchange), true);
}

static int by_id(const void *left, const void *right) {
    const struct owner *a = left;
    const struct owner *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

static bool may_search(const struct request *request, const struct owner *owner) {
    const struct queue_identity *identity = queue_identity(owner->queue);
    return identity != NULL &&
           principal_may_read(request, identity->vhost_name,
                              owner->is_exchange ? RESOURCE_EXCHANGE : RESOURCE_QUEUE,
                              identity->name);
}

/* A job fails only when its queue is deleted, which leaves nothing to find there. */
static bool search_next(struct request *request) {
    struct browse *browse = request->job;
    for (size_t i = 0; i < STEP_SIZE; i++) {
        if (browse->more || browse->owners_begun == browse->owner_count)
            return end_list(request, browse);
        const struct owner *owner = &browse->owners[browse->owners_begun++];
        browse->order.queue = owner->queue;
        if (may_search(request, owner))
            return start_job(request, browse);
    }
    return request_continue(request, search_next);
}

static bool gather_owners(struct request *request) {
    struct browse *browse = request->job;
    if (!walk_step(request->walk, WALK_STEP_SIZE))
        return request_continue(request, gather_owners);
    if (browse->owner_count > 0)
        qsort(browse->owners, browse->owner_count, sizeof *browse->owners, by_id);
    return request_continue(request, search_next);
}

static bool search_messages(struct request *request) {
    struct browse *browse = new_browse(request, show_item, search_next);
    if (!begin_list(request, browse, "exchange"))
        return false;
    bool only_exchanges = request_flag(request, "exchange");
    if (!only_exchanges && request_query(request, "exchange") != NULL)
        return request_refuse(request, "'exchange' can only be true");
    principal_start_walk(request, (struct walk_plan){.queue = only_exchanges ? NULL : add_queue,
                                                     .exchange = add_exchange,
                                                     .context = browse});
    return gather_owners(request);
}

/* One message */

static bool show_message(void *context, const struct stored_message *found) {
    struct request *request = context;
    struct browse *browse = request->job;
    browse->shown++;
    reply_append_json(request, describe(found, UINT64_MAX));
    return false;
}

static bool show_body(void *context, const struct stored_message *found) {
    struct request *request = context;
    struct browse *browse = request->job;
    browse->shown++;
    reply_append_bytes(request, found->message->body);
    return false;
}

static bool end_one(struct request *request) {
    const struct browse *browse = request->job;
    const char *kind = request->route->subject == SUBJECT_QUEUE ? "queue" : "exchange";
    if (browse->failed)
        return false;
    if (browse->shown == 0)
        return amqp_fail(&request->error, AMQP_NOT_FOUND, "no message '%.*s' in %s '%.*s'",
                         BYTES_ARGS(request_variable(request, "id")), kind,
                         BYTES_ARGS(request_variable(request, kind)));
    if (browse->order.found == show_body) {
        request->content_type = "application/octet-stream";
        reply_header(request, "Content-Disposition", "attachment");
    }
    return reply_end(request);
}

static bool open_one(struct request *request,
                     bool (*show)(void *context, const struct stored_message *found)) {
    struct browse *browse = new_browse(request, show, end_one);
    struct filter *filter = &browse->order.filter;
    const char *id = (const char *)request_variable(request, "id").data;
    const char *state = request_query(request, "state");
    return query_subject(request, &browse->order.queue) &&
           query_add_to_filter(request, "id", id, filter) &&
           (state == NULL || query_add_to_filter(request, "state", state, filter)) &&
           start_job(request, browse);
}

static bool open_message(struct request *request) {
    return open_one(request, show_message);
}

static bool open_body(struct request *request) {
    return open_one(request, show_body);
}

#define ONE .needs = NEEDS_READ, .long_variable = "id"

const struct api_route browse_routes[] = {
    {GET, API("messages", search_messages)},
    {GET, API("messages/:vhost", search_messages)},
    {GET, QUEUE("/messages", list_messages), .needs = NEEDS_READ},
    {GET, QUEUE("/messages/:id", open_message), ONE},
    {GET, QUEUE("/messages/:id/body", open_body), ONE},
    {GET, EXCHANGE("/messages", list_messages), .needs = NEEDS_READ},
    {GET, EXCHANGE("/messages/:id", open_message), ONE},
    {GET, EXCHANGE("/messages/:id/body", open_body), ONE},
    {.pattern = NULL},
};

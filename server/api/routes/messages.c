/* Publishing and getting, each on a channel of the request's own, and importing. A handler here is
 * called again for each step, so that it finds its queue or exchange anew. */
#include <ctype.h>
#include <event2/buffer.h>
#include <inttypes.h>
#include <stdlib.h>

#include "protocol/packed.h"
#include "protocol/properties.h"
#include "server/api/job_reply.h"
#include "server/api/principal.h"
#include "server/api/routes/table.h"
#include "server/broker/queue/enqueue.h"
#include "server/broker/topology/declare.h"
#include "server/session/methods/publish_checks.h"
#include "storage/message_json.h"

enum { TAKEN_SIZE_MAX = 16 * 1024 * 1024, IMPORT_RETRY_MS = 2 };

/* `any_user` is the role that may set `user_id` to another's name. */
static bool check_message(struct request *request, const struct message *message,
                          unsigned any_user) {
    const struct settings *settings = request->settings;
    struct amqp_error *error = &request->error;
    struct amqp_properties properties;
    properties_decode(message->properties, &properties);
    /* The check has RabbitMQ's words, which AMQP clients know. An operator needs the flag. */
    if (!publish_check_sizes(settings, message->body.size, message->properties.size, error))
        return message->body.size > settings->max_message_size &&
               request_refuse(request,
                              "message size %zu is larger than --max-message-size, %" PRIu64,
                              message->body.size, settings->max_message_size);
    return ((request->roles & any_user) != 0 ||
            publish_check_user_id(&properties, request->user, error)) &&
           table_check(properties.headers, settings->max_table_depth, error);
}

static bool check_unblocked(struct request *request) {
    return broker_alarms(request->broker) == 0 ||
           amqp_fail(&request->error, AMQP_RESOURCE_ERROR, "an alarm blocks publishers");
}

/* Publishing */

struct publish_job {
    struct message *message; /* until the broker takes it */
    struct enqueue_result result;
    bool returned, accepted;
};

static bool end_publish(struct request *request) {
    const struct publish_job *job = request->job;
    if (!job->accepted)
        return request_refuse(request, "Unable to publish message. Check queue limits.");
    json_t *reply = json_pack("{sb}", "routed", !job->returned);
    const struct enqueue_result *result = &job->result;
    if (result->duplicates + result->short_lived > 0) {
        set_count(reply, "queued", result->accepted - result->short_lived);
        set_count(reply, "duplicates", result->duplicates);
        set_count(reply, "dropped", result->short_lived);
    }
    if (result->duplicates > 0)
        reply_add_warning(reply, "the message is a duplicate, and %zu queue%s left it out",
                          result->duplicates, result->duplicates == 1 ? "" : "s");
    if (result->short_lived > 0)
        reply_add_warning(reply,
                          "%zu queue%s dropped or dead-lettered the message at once, for a length "
                          "limit or a TTL of 0",
                          result->short_lived, result->short_lived == 1 ? "" : "s");
    if (result->not_stored > 0)
        set_count(reply, "not_stored", result->not_stored);
    return reply_json(request, STATUS_OK, reply);
}

static void note_confirm(void *context, uint64_t tag, bool multiple, bool accepted) {
    (void)tag;
    (void)multiple;
    struct request *request = context;
    struct publish_job *job = request->job;
    job->accepted = accepted;
    request_continue_after_ms(request, end_publish, 0);
}

static void note_result(void *context, const struct enqueue_result *result) {
    const struct request *request = context;
    struct publish_job *job = request->job;
    job->result = *result;
}

static void note_return(void *context, struct message *message) {
    (void)message;
    const struct request *request = context;
    struct publish_job *job = request->job;
    job->returned = true;
}

/* A get whose queue times it out finds that out when it settles. */
static void ignore_failure(void *context, const struct amqp_error *error) {
    (void)context;
    (void)error;
}

static void open_channel(struct request *request) {
    static const struct channel_events events = {.confirm = note_confirm,
                                                 .published = note_result,
                                                 .returned = note_return,
                                                 .failed = ignore_failure};
    struct buffer peer = {0};
    put_bytes(&peer, bytes_of(request_peer(request)));
    struct channel_identity identity = {.vhost = request->vhost,
                                        .peer = pool_keep_buffer(&request->pool, peer),
                                        .user = request->user,
                                        .number = 1};
    request->channel = channel_open(broker_channels(request->broker), &identity, &events, request);
}

static void free_publish(void *context) {
    const struct publish_job *job = context;
    message_release(job->message);
}

static struct message *read_publish(struct request *request) {
    field_require(&request->body, "routing_key");
    struct amqp_bytes routing_key = field_name(&request->body, "routing_key");
    const json_t *given = json_object_get(request->json, "properties");
    /* This is how a get shows no properties, and clients send it back. */
    if (json_is_array(given) && json_array_size(given) == 0)
        given = NULL;
    struct buffer properties = {0}, body = {0};
    struct message *message = NULL;
    if (!request->body.failed && properties_from_json(&properties, given, &request->error) &&
        payload_from_json(&body, request->json, &request->error))
        message = message_new(
            &(struct message_parts){.exchange = request_exchange_variable(request, "exchange"),
                                    .routing_key = routing_key,
                                    .properties = buffer_bytes(&properties),
                                    .body = buffer_bytes(&body)});
    buffer_free(&properties);
    buffer_free(&body);
    return message;
}

static bool begin_publish(struct request *request) {
    struct publish_job *job = request_new_job(request, sizeof *job, free_publish);
    job->message = read_publish(request);
    if (job->message == NULL || !check_message(request, job->message, ROLE_IMPERSONATOR))
        return false;
    if (!vhost_check_publish(request->vhost, request_exchange_variable(request, "exchange"),
                             &request->error) ||
        !principal_check_topic_publish(request, job->message)) {
        request->error.code = AMQP_PRECONDITION_FAILED;
        return false;
    }
    open_channel(request);
    return channel_select_confirms(request->channel, &request->error);
}

static bool publish_message(struct request *request) {
    if ((request->job == NULL && !begin_publish(request)) || !check_unblocked(request))
        return false;
    struct publish_job *job = request->job;
    enum outcome outcome = channel_publish(request->channel, job->message, true, &request->error);
    if (outcome == OUTCOME_LATER)
        return request_await_broker(request, route_to_handler);
    job->message = NULL;
    return outcome == OUTCOME_DONE && request_await_callback(request);
}

/* Getting. Messages are settled together at the end, so that none is taken twice. */

struct take_job {
    uint64_t wanted, taken, truncate;
    enum disposition disposition;
    bool base64;
};

static bool read_take(struct request *request, struct take_job *job) {
    static const char *const modes[] = {
        [DISPOSITION_ACK] = "ack_requeue_false",
        [DISPOSITION_DISCARD] = "reject_requeue_false",
        [DISPOSITION_REJECT_REQUEUE] = "reject_requeue_true",
        [DISPOSITION_NACK_REQUEUE] = "ack_requeue_true",
    };
    struct fields *body = &request->body;
    field_require(body, "count");
    job->wanted = field_count(body, "count", 0);
    job->truncate = field_count(body, "truncate", UINT64_MAX);
    struct amqp_bytes mode = field_text(body, "ackmode");
    while (job->disposition < ARRAY_COUNT(modes) && !bytes_are(mode, modes[job->disposition]))
        job->disposition++;
    if (job->disposition == ARRAY_COUNT(modes))
        field_refuse(body, "ackmode",
                     "ack_requeue_true, ack_requeue_false, reject_requeue_true or "
                     "reject_requeue_false");
    struct amqp_bytes encoding = field_text(body, "encoding");
    job->base64 = bytes_are(encoding, "base64");
    if (!job->base64 && !bytes_are(encoding, "auto"))
        field_refuse(body, "encoding", "auto or base64");
    if (job->wanted > request->settings->max_unacked)
        job->wanted = request->settings->max_unacked;
    return !body->failed;
}

static json_t *describe_delivery(const struct take_job *job, const struct delivery *delivery) {
    const struct message *message = delivery->message;
    json_t *properties = properties_to_json(delivery->properties);
    json_t *object = json_pack("{so}", "properties", properties);
    set_count(object, "payload_bytes", message->body.size);
    set_flag(object, "redelivered", delivery->redelivered);
    set_bytes(object, "exchange", message->exchange);
    set_bytes(object, "routing_key", message->routing_key);
    set_count(object, "message_count", delivery->messages_left);
    struct amqp_bytes body = message->body;
    if (body.size > job->truncate)
        body.size = job->truncate;
    payload_to_json(object, body, job->base64);
    return object;
}

static bool settle_taken(struct request *request) {
    const struct take_job *job = request->job;
    enum outcome outcome = job->taken == 0 ? OUTCOME_DONE
                                           : channel_settle(request->channel, 0, true,
                                                            job->disposition, &request->error);
    if (outcome == OUTCOME_LATER)
        return request_await_broker(request, settle_taken);
    request_close_channel(request);
    reply_append_text(request, "]");
    return outcome == OUTCOME_DONE && reply_when_stored(request, STATUS_OK, NULL);
}

static bool take_messages(struct request *request) {
    struct take_job *job = request->job;
    if (vhost_find_queue(request->vhost, request_variable(request, "queue"), NULL,
                         &request->error) == NULL)
        return false;
    if (job == NULL) {
        job = request_new_job(request, sizeof *job, NULL);
        if (!read_take(request, job))
            return false;
        open_channel(request);
        reply_append_text(request, "[");
    }
    for (size_t done = 0;
         job->taken < job->wanted && evbuffer_get_length(request->out) < TAKEN_SIZE_MAX; done++) {
        if (done == STEP_SIZE)
            return request_continue(request, route_to_handler);
        struct delivery delivery;
        enum outcome outcome =
            channel_get(request->channel, request->queue, false, &delivery, &request->error);
        if (outcome != OUTCOME_DONE)
            return outcome == OUTCOME_LATER && request_await_broker(request, route_to_handler);
        if (delivery.message == NULL)
            break;
        reply_append_text(request, job->taken++ > 0 ? "," : "");
        reply_append_json(request, describe_delivery(job, &delivery));
        message_release(delivery.message);
    }
    return settle_taken(request);
}

/* Importing */

struct import_line {
    struct message *message; /* until the broker takes it */
    uint64_t number;
};

struct import_job {
    struct amqp_bytes unread;
    uint64_t next_number;
    struct import_line *lines;
    size_t count, capacity, taken;
    bool packed;
    struct enqueue_result result;
};

static void free_import(void *context) {
    struct import_job *job = context;
    for (size_t i = job->taken; i < job->count; i++)
        message_release(job->lines[i].message);
    free(job->lines);
}

static json_t *with_import_counts(const struct import_job *job, json_t *reply) {
    const struct enqueue_result *result = &job->result;
    set_count(reply, "imported", result->accepted - result->short_lived);
    if (result->duplicates > 0)
        set_count(reply, "duplicates", result->duplicates);
    if (result->short_lived > 0)
        set_count(reply, "dropped", result->short_lived);
    if (result->not_stored > 0)
        set_count(reply, "not_stored", result->not_stored);
    return reply;
}

static bool fail_at_line(struct request *request, uint64_t number) {
    const struct import_job *job = request->job;
    struct amqp_error error;
    amqp_fail(&error, request->error.code, "line %" PRIu64 ": %s", number, request->error.text);
    json_t *reply = error_to_json(&error);
    set_count(reply, "line", number);
    return reply_when_stored(request, error_status(&error), with_import_counts(job, reply));
}

static struct amqp_bytes take_line(struct amqp_bytes *text) {
    const uint8_t *end = memchr(text->data, '\n', text->size);
    struct amqp_bytes line = {text->data, end != NULL ? (size_t)(end - text->data) : text->size};
    size_t used = line.size + (end != NULL);
    *text = (struct amqp_bytes){text->data + used, text->size - used};
    while (line.size > 0 && isspace(line.data[line.size - 1]))
        line.size--;
    return line;
}

/* Takes over the message. */
static bool add_to_import(struct request *request, struct import_job *job,
                          struct message *message) {
    job->lines = array_grow(job->lines, job->count, &job->capacity, sizeof *job->lines);
    job->lines[job->count++] = (struct import_line){message, job->next_number};
    return check_message(request, message, ROLE_IMPERSONATOR | ROLE_ADMINISTRATOR);
}

static bool read_line(struct request *request, struct import_job *job, struct amqp_bytes line) {
    json_t *object = parse_object(line, &request->error);
    if (object == NULL)
        return false;
    struct message *message = NULL;
    if (json_is_true(json_object_get(object, "truncated")))
        amqp_fail(&request->error, AMQP_PRECONDITION_FAILED, "its payload was cut for a preview");
    else
        message = message_from_json(object, &request->error);
    json_decref(object);
    return message != NULL && add_to_import(request, job, message);
}

static bool read_packed(struct request *request, struct import_job *job) {
    struct cursor rest = cursor_over(job->unread);
    struct packed_message packed;
    struct amqp_properties properties;
    if (!take_packed_message(&rest, &packed) || !properties_decode(packed.properties, &properties))
        return amqp_fail(&request->error, AMQP_PRECONDITION_FAILED, "it is no packed message");
    job->unread = (struct amqp_bytes){rest.next, rest.left};
    return add_to_import(request, job,
                         message_new(&(struct message_parts){.exchange = packed.exchange,
                                                             .routing_key = packed.routing_key,
                                                             .properties = packed.properties,
                                                             .body = packed.body}));
}

static bool read_next(struct request *request, struct import_job *job) {
    if (job->packed)
        return read_packed(request, job);
    struct amqp_bytes line = take_line(&job->unread);
    return line.size == 0 || read_line(request, job, line);
}

static bool append_lines(struct request *request, struct import_job *job) {
    if (!request_may_import(request))
        return request_continue_after_ms(request, route_to_handler, IMPORT_RETRY_MS);
    request_set_importing(request, false);
    for (size_t done = 0; job->taken < job->count; job->taken++) {
        if (done++ == 8 * STEP_SIZE)
            return request_continue(request, route_to_handler);
        struct import_line *line = &job->lines[job->taken];
        if (!check_unblocked(request))
            return fail_at_line(request, line->number);
        enum outcome outcome = channels_import(broker_channels(request->broker), request->queue,
                                               line->message, &job->result, &request->error);
        if (outcome == OUTCOME_LATER) {
            request_set_importing(request, true);
            return request_await_broker(request, route_to_handler);
        }
        line->message = NULL;
        if (outcome == OUTCOME_FAILED)
            return fail_at_line(request, line->number);
    }
    return reply_when_stored(request, STATUS_OK, with_import_counts(job, json_object()));
}

static bool import_messages(struct request *request) {
    struct import_job *job = request->job;
    if (job == NULL) {
        job = request_new_job(request, sizeof *job, free_import);
        *job = (struct import_job){request_body_bytes(request), .next_number = 1};
        const char *format = request_query(request, "format");
        job->packed = format != NULL && strcmp(format, "packed") == 0;
        if (!request_number(request, "first_line", &job->next_number))
            return false;
    }
    for (size_t done = 0; job->unread.size > 0; job->next_number++) {
        if (done++ == STEP_SIZE)
            return request_continue(request, route_to_handler);
        if (!read_next(request, job))
            return fail_at_line(request, job->next_number);
    }
    return append_lines(request, job);
}

const struct api_route messages_routes[] = {
    {POST, QUEUE("/get", take_messages), .needs = NEEDS_READ, .json = true},
    {POST, QUEUE("/import", import_messages), .needs = NEEDS_WRITE},
    {POST, EXCHANGE("/publish", publish_message), .needs = NEEDS_WRITE, .json = true},
    {.pattern = NULL},
};

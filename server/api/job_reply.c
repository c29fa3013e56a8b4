#include "server/api/job_reply.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "server/api/request.h"

void reply_add_warning(json_t *reply, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (json_object_get(reply, "warnings") == NULL)
        json_object_set_new(reply, "warnings", json_array());
    json_array_append_new(json_object_get(reply, "warnings"), bytes_to_json(bytes_of(text)));
}

static void warn_not_stored(json_t *reply, struct amqp_bytes queue, uint64_t count) {
    if (count > 0)
        reply_add_warning(reply,
                          "queue '%.*s' is not durable, so a restart will lose %" PRIu64
                          " persistent message%s there",
                          BYTES_ARGS(queue), count, count == 1 ? "" : "s");
}

static json_t *skips_to_json(const struct job_result *result) {
    static const char *const names[SKIP_COUNT] = {[SKIP_UNACKED] = "unacked",
                                                  [SKIP_TARGET_FULL] = "target_full",
                                                  [SKIP_TARGET_GONE] = "target_gone",
                                                  [SKIP_DUPLICATE] = "duplicate"};
    json_t *object = json_object();
    for (size_t i = 0; i < SKIP_COUNT; i++)
        if (result->skipped_for[i] > 0)
            set_count(object, names[i], result->skipped_for[i]);
    return object;
}

static json_t *holders_to_json(const struct job_result *result) {
    json_t *list = json_array();
    for (size_t i = 0; i < result->holder_count; i++) {
        struct holder holder = holder_decode(result->holders[i].encoded);
        json_t *object = json_object();
        set_bytes(object, "consumer_tag", holder.consumer_tag);
        set_bytes(object, "peer", holder.peer);
        set_bytes(object, "user", holder.user);
        set_count(object, "messages", result->holders[i].messages);
        json_array_append_new(list, object);
    }
    return list;
}

void job_result_to_json(const struct job_result *result, json_t *reply) {
    set_count(reply, "matched", result->matched);
    set_count(reply, "done", result->done);
    set_count(reply, "skipped", result->skipped);
    json_object_set_new(reply, "skipped_by_reason", skips_to_json(result));
    json_t *destinations = json_array();
    json_object_set_new(reply, "destinations", destinations);
    json_object_set_new(reply, "holders", holders_to_json(result));
    json_object_set_new(reply, "warnings", json_array());
    set_bytes(reply, "as_of", result->as_of);
    for (size_t i = 0; i < result->destination_count; i++) {
        const struct job_destination *destination = &result->destinations[i];
        json_t *object = json_object();
        set_bytes(object, "queue", destination->name);
        set_count(object, "messages", destination->messages);
        json_array_append_new(destinations, object);
        warn_not_stored(reply, destination->name, destination->no_longer_stored);
    }
    if (result->removed_unacked > 0)
        reply_add_warning(reply,
                          "a consumer is not told when its unacked message is removed: it still "
                          "holds a slot of its prefetch, until it acks or its connection closes");
}

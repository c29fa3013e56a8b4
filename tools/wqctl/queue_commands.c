#include <stdlib.h>

#include "protocol/json.h"
#include "protocol/properties.h"
#include "tools/common/terminal.h"
#include "tools/wqctl/drain_command.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/group_commands.h"
#include "tools/wqctl/input.h"
#include "tools/wqctl/request.h"

static bool is_one_of(const char *name, const char *const *names) {
    while (*names != NULL && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

/* The API would pass over a name that it does not know, and a misspelling would go unnoticed. */
static bool set_property(json_t *properties, const char *pair) {
    static const char *const numbers[] = {"delivery_mode", "priority", "timestamp", NULL};
    static const char *const texts[] = {"content_type",
                                        "content_encoding",
                                        "correlation_id",
                                        "reply_to",
                                        "expiration",
                                        "message_id",
                                        "type",
                                        "user_id",
                                        "app_id",
                                        "cluster_id",
                                        NULL};

    char name[32];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(pair, "="), pair);
    const char *text = pair + strcspn(pair, "=") + 1;
    int64_t number;
    if (is_one_of(name, texts))
        return json_object_set_new(properties, name, json_string_nocheck(text)) == 0;
    if (is_one_of(name, numbers))
        return value_parse(VALUE_COUNT, name, text, &number) &&
               json_object_set_new(properties, name, json_integer(number)) == 0;
    complain_of_usage("a message has no property '%s'; for a header use --header", name);
    return false;
}

static bool set_properties(struct request *request, const struct call *call) {
    json_t *properties = json_pack("{si}", "delivery_mode",
                                   call_has(call, OPT_TRANSIENT) ? 1 : (int)AMQP_PERSISTENT);
    request_set(request, "properties", properties);
    if (call_has(call, OPT_HEADER))
        json_object_set_new(properties, "headers", call_pairs(call, OPT_HEADER));
    for (size_t i = 0; i < call->option_count; i++) {
        if (call->options[i].id == OPT_PROPERTY && !set_property(properties, call->options[i].text))
            return false;
    }
    return true;
}

static bool set_payload(struct request *request, const char *given) {
    struct buffer body = {0};
    bool complete = given != NULL || input_read(NULL, &body);
    payload_to_json(request->body, given != NULL ? bytes_of(given) : buffer_bytes(&body), false);
    buffer_free(&body);
    return complete;
}

static int send_message(struct request *request, const struct call *call) {
    if (!set_properties(request, call))
        return EXIT_USAGE;
    if (!set_payload(request, call->arguments[1]) || !request_send(request))
        return EXIT_FAILURE;
    const json_t *reply = request->reply;
    request_show_warnings(request);
    if (field_count(reply, "not_stored") > 0 && call_has(call, OPT_EXCHANGE))
        complain("warning: the message went to a queue or exchange that is not durable, so a "
                 "restart will lose it there");
    else if (field_count(reply, "not_stored") > 0)
        complain(
            "warning: queue '%s' is not durable, so a restart will lose 1 persistent message there",
            call->arguments[0]);
    if (!json_is_true(field(reply, "routed")))
        complain("no queue took the message with the routing key '%s'", call->arguments[0]);
    else if (field(reply, "queued") != NULL && field_count(reply, "queued") == 0)
        complain("no queue kept the message");
    else
        return EXIT_SUCCESS;
    return EXIT_FAILURE;
}

static int publish(const struct call *call) {
    const char *exchange = call_text(call, OPT_EXCHANGE, "");
    struct request request = request_new(call, "POST", "exchanges/$V");
    request_add_segment(&request, *exchange != '\0' ? exchange : "amq.default");
    request_add_segment(&request, "publish");
    request_set_text(&request, "routing_key", call->arguments[0]);
    int status = send_message(&request, call);
    request_free(&request);
    return status;
}

static int declare(const struct call *call) {
    struct request request = request_declaration(call);
    return request_finish(&request);
}

const struct command queue_commands[] = {
    {"declare", "QUEUE", "Make a queue, durable unless told otherwise",
     .options = OPTION(VHOST) | OPTION(TRANSIENT) | OPTION(AUTO_DELETE) | OPTION(ARG),
     .run = declare, .method = "PUT", .route = "queues/$V/$1"},
    {"publish", "QUEUE [BODY]",
     "Publish a persistent message; the body is standard input if left out",
     .details = "It returns once the message is on disk, and fails if no queue keeps it. A header "
                "whose value is JSON has that type, so attempt=3 is a number and 'attempt=\"3\"' "
                "is text.",
     .options =
         OPTION(VHOST) | OPTION(EXCHANGE) | OPTION(HEADER) | OPTION(PROPERTY) | OPTION(TRANSIENT),
     .run = publish},
    {"pause", "QUEUE", "Stop deliveries; publishing goes on",
     .options = OPTION(VHOST) | OPTION(GROUP), .run = run_on_queue_or_group, .method = "POST",
     .route = "queues/$V/$1/pause"},
    {"resume", "QUEUE", "Start deliveries again", .options = OPTION(VHOST) | OPTION(GROUP),
     .run = run_on_queue_or_group, .method = "POST", .route = "queues/$V/$1/resume"},
    {"purge", "QUEUE", "Drop every message that no consumer holds",
     .options = OPTION(VHOST) | OPTION(GROUP), .run = run_on_queue_or_group, .method = "DELETE",
     .route = "queues/$V/$1/contents"},
    {"drain", "", "Stop all deliveries, and wait until nothing is unacked",
     .details = "Publishing goes on. Deliveries stay stopped until the broker is started again, or "
                "until `wqctl drain --cancel`, even if the wait times out. Without --timeout it "
                "waits for as long as it takes.",
     .options = OPTION(TIMEOUT) | OPTION(CANCEL), .run = run_drain},
    {"delete", "QUEUE", "Delete a queue with its messages",
     .options = OPTION(VHOST) | OPTION(IF_EMPTY) | OPTION(IF_UNUSED), .run = run_route,
     .method = "DELETE", .route = "queues/$V/$1"},
    {0},
};

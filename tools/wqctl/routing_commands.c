#include <stdlib.h>

#include "tools/common/terminal.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/request.h"

#define BINDINGS_ROUTE "bindings/$V/e/$1/q/$2"

static int declare_exchange(const struct call *call) {
    struct request request = request_declaration(call);
    request_set_text(&request, "type", call_text(call, OPT_TYPE, "direct"));
    request_set(&request, "internal", json_boolean(call_has(call, OPT_INTERNAL)));
    return request_finish(&request);
}

static const char *binding_key(const struct call *call) {
    return call->arguments[2] != NULL ? call->arguments[2] : "";
}

static int bind_queue(const struct call *call) {
    struct request request = request_new(call, "POST", BINDINGS_ROUTE);
    request_set_text(&request, "routing_key", binding_key(call));
    request_set(&request, "arguments", call_pairs(call, OPT_ARG));
    return request_finish(&request);
}

/* The API deletes a binding by a key of its own making, which only its listing tells. */
static const char *find_properties_key(const struct call *call, const json_t *bindings) {
    json_t *arguments = call_pairs(call, OPT_ARG);
    const char *key = NULL;
    size_t index;
    json_t *binding;
    json_array_foreach (bindings, index, binding) {
        if (strcmp(field_text(binding, "routing_key"), binding_key(call)) == 0 &&
            json_equal(field(binding, "arguments"), arguments))
            key = field_text(binding, "properties_key");
    }
    json_decref(arguments);
    return key;
}

static int unbind_queue(const struct call *call) {
    json_t *bindings = request_get(call, BINDINGS_ROUTE);
    if (bindings == NULL)
        return EXIT_FAILURE;
    int status = EXIT_FAILURE;
    const char *key = find_properties_key(call, bindings);
    if (key != NULL) {
        struct request request = request_new(call, "DELETE", BINDINGS_ROUTE);
        request_add_segment(&request, key);
        status = request_finish(&request);
    } else {
        complain("no binding from '%s' to '%s' has the key '%s' and these arguments",
                 call->arguments[0], call->arguments[1], binding_key(call));
    }
    json_decref(bindings);
    return status;
}

static int set_policy(const struct call *call) {
    json_error_t error;
    json_t *definition = json_loads(call->arguments[2], 0, &error);
    if (definition == NULL)
        return complain_of_usage("DEFINITION must be JSON, such as '{\"max-length\": 1000}': %s",
                                 error.text);
    struct request request = request_of_command(call);
    request_set_text(&request, "pattern", call->arguments[1]);
    request_set(&request, "definition", definition);
    request_set(&request, "priority", json_integer(call_number(call, OPT_PRIORITY, 0)));
    request_set_text(&request, "apply-to", call_text(call, OPT_APPLY_TO, "all"));
    return request_finish(&request);
}

const struct command routing_commands[] = {
    {"exchange declare", "EXCHANGE", "Make an exchange, durable unless told otherwise",
     .options = OPTION(VHOST) | OPTION(TYPE) | OPTION(TRANSIENT) | OPTION(AUTO_DELETE) |
                OPTION(INTERNAL) | OPTION(ARG),
     .run = declare_exchange, .method = "PUT", .route = "exchanges/$V/$1"},
    {"exchange delete", "EXCHANGE", "Delete an exchange with its bindings",
     .options = OPTION(VHOST) | OPTION(IF_UNUSED), .run = run_route, .method = "DELETE",
     .route = "exchanges/$V/$1"},
    {"bind", "EXCHANGE QUEUE [KEY]", "Route from an exchange to a queue",
     .options = OPTION(VHOST) | OPTION(ARG), .run = bind_queue},
    {"unbind", "EXCHANGE QUEUE [KEY]", "Remove that binding",
     .options = OPTION(VHOST) | OPTION(ARG), .run = unbind_queue},
    {"policy set", "NAME PATTERN DEFINITION", "Give settings to everything whose name matches",
     .details = "DEFINITION is a JSON object, such as '{\"delivery-limit\": 5}'. It applies to "
                "existing queues too.",
     .options = OPTION(VHOST) | OPTION(PRIORITY) | OPTION(APPLY_TO), .run = set_policy,
     .method = "PUT", .route = "policies/$V/$1"},
    {"policy delete", "NAME", "Delete a policy", .options = OPTION(VHOST), .run = run_route,
     .method = "DELETE", .route = "policies/$V/$1"},
    {"operator-policy set", "NAME PATTERN DEFINITION",
     "Cap the settings of every queue whose name matches",
     .details = "DEFINITION is a JSON object, such as '{\"max-length\": 100000}'. A queue's "
                "arguments and policy can only be stricter.",
     .options = OPTION(VHOST) | OPTION(PRIORITY) | OPTION(APPLY_TO), .run = set_policy,
     .method = "PUT", .route = "operator-policies/$V/$1"},
    {"operator-policy delete", "NAME", "Delete an operator policy", .options = OPTION(VHOST),
     .run = run_route, .method = "DELETE", .route = "operator-policies/$V/$1"},
    {0},
};

#include <stdlib.h>

#include "tools/wqctl/group_commands.h"
#include "tools/wqctl/listing.h"
#include "tools/wqctl/request.h"

static const struct listing queues = {{
    {"VHOST", .path = "vhost"},
    {"QUEUE", .path = "name"},
    {"READY", "messages_ready", .kind = CELL_COUNT},
    {"UNACKED", "messages_unacknowledged", .kind = CELL_COUNT},
    {"DELAYED", "messages_delayed", CELL_COUNT, .optional = true},
    {"PARKED", "messages_parked", CELL_COUNT, .optional = true},
    {"GROUPS", "groups", CELL_COUNT, .optional = true},
    {"FINISHED", "messages_finished", CELL_COUNT, .optional = true},
    {"CONSUMERS", "consumers", .kind = CELL_COUNT},
    {"SIZE", "message_bytes", .kind = CELL_SIZE},
    {"OLDEST", "oldest_age_ms", .kind = CELL_AGE},
    {"OLDEST UNACKED", "oldest_unacked_age_ms", CELL_AGE, .optional = true},
    {"STATE", .path = "state"},
    {"DURABLE", .path = "durable"},
    {"POLICY", "policy", .optional = true},
}};

static const struct listing exchanges = {{
    {"VHOST", .path = "vhost"},
    {"EXCHANGE", "name", .kind = CELL_EXCHANGE},
    {"TYPE", .path = "type"},
    {"DURABLE", .path = "durable"},
    {"AUTO-DELETE", "auto_delete", .optional = true},
    {"INTERNAL", "internal", .optional = true},
    {"DELAYED", "messages_delayed", CELL_COUNT, .optional = true},
    {"ARGUMENTS", "arguments", .optional = true},
}};

static const struct listing bindings = {{
    {"VHOST", .path = "vhost"},
    {"SOURCE", "source", .kind = CELL_EXCHANGE},
    {"KEY", .path = "routing_key"},
    {"TO", .path = "destination_type"},
    {"DESTINATION", .path = "destination"},
    {"ARGUMENTS", "arguments", .optional = true},
}};

static const struct listing connections = {{
    {"CONNECTION", .path = "name"},
    {"USER", .path = "user"},
    {"VHOST", .path = "vhost"},
    {"STATE", .path = "state"},
    {"CHANNELS", "channels", .kind = CELL_COUNT},
    {"TLS", "ssl", .optional = true},
    {"AGE", "connected_at", .kind = CELL_SINCE},
    {"CLIENT", "client_properties.product", .optional = true},
    {"LABEL", "client_properties.connection_name", .optional = true},
}};

static const struct listing consumers = {{
    {"VHOST", .path = "queue.vhost"},
    {"QUEUE", .path = "queue.name"},
    {"CONSUMER", .path = "consumer_tag"},
    {"UNACKED", "messages_unacknowledged", .kind = CELL_COUNT},
    {"PREFETCH", "prefetch_count", .kind = CELL_COUNT},
    {"ACKS", .path = "ack_required"},
    {"ACTIVE", .path = "active"},
    {"USER", .path = "channel_details.user"},
    {"CONNECTION", .path = "channel_details.connection_name"},
}};

static const struct listing users = {{
    {"USER", .path = "name"},
    {"TAGS", .path = "tags"},
}};

static const struct listing vhosts = {{
    {"VHOST", .path = "name"},
    {"READY", "messages_ready", .kind = CELL_COUNT},
    {"UNACKED", "messages_unacknowledged", .kind = CELL_COUNT},
    {"QUEUE TYPE", .path = "default_queue_type"},
    {"DESCRIPTION", "description", .optional = true},
}};

static const struct listing permissions = {{
    {"VHOST", .path = "vhost"},
    {"USER", .path = "user"},
    {"CONFIGURE", .path = "configure"},
    {"WRITE", .path = "write"},
    {"READ", .path = "read"},
}};

static const struct listing policies = {{
    {"VHOST", .path = "vhost"},
    {"POLICY", .path = "name"},
    {"PATTERN", .path = "pattern"},
    {"APPLIES TO", .path = "apply-to"},
    {"PRIORITY", .path = "priority"},
    {"DEFINITION", .path = "definition"},
}};

static const struct listing topic_permissions = {{
    {"VHOST", .path = "vhost"},
    {"USER", .path = "user"},
    {"EXCHANGE", .path = "exchange"},
    {"WRITE", .path = "write"},
    {"READ", .path = "read"},
}};

static const struct listing vhost_limits = {{
    {"VHOST", .path = "vhost"},
    {"LIMITS", .path = "value"},
}};

static const struct listing user_limits = {{
    {"USER", .path = "user"},
    {"LIMITS", .path = "value"},
}};

static int list_route(const struct call *call, const char *route) {
    struct request request = request_new(call, "GET", route);
    request_add_options(&request, OPTION(NAME));
    request_add_order(&request, NULL);
    bool found = request_send(&request);
    request_check_order(&request, request.reply);
    if (found && call_has(call, OPT_COLUMNS))
        listing_print_columns(request.reply, call_text(call, OPT_COLUMNS, ""),
                              call_has(call, OPT_JSON));
    else if (found && call_has(call, OPT_JSON))
        listing_print_json(request.reply);
    else if (found)
        listing_print(call->command->listing, request.reply);
    request_free(&request);
    return found ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int list(const struct call *call) {
    return list_route(call, call->command->route);
}

/* For the kinds that the API lists under their vhost, and not the vhost under the kind. */
static int list_under_vhost(const struct call *call) {
    char route[64];
    snprintf(route, sizeof route, "%s%s", call_has(call, OPT_VHOST) ? "vhosts/$V/" : "",
             call->command->route);
    return list_route(call, route);
}

#define LISTING (OPTION(JSON) | OPTION(SORT) | OPTION(COLUMNS))
#define BY_VHOST (LISTING | OPTION(VHOST))
#define BY_NAME (LISTING | OPTION(NAME))
#define BY_BOTH (BY_VHOST | OPTION(NAME))

const struct command list_commands[] = {
    {"queues", "", "List queues with their depths", .options = BY_BOTH, .run = list,
     .route = "queues$A", .listing = &queues},
    {"groups", "QUEUE", "List a queue's groups, longest first, and what holds each back",
     .details = "It lists 100 groups, or with --limit up to 10,000.",
     .options = OPTION(VHOST) | OPTION(JSON) | OPTION(COLUMNS) | OPTION(LIMIT), .run = run_groups},
    {"exchanges", "", "List exchanges", .options = BY_BOTH, .run = list, .route = "exchanges$A",
     .listing = &exchanges},
    {"bindings", "", "List bindings", .options = BY_VHOST, .run = list, .route = "bindings$A",
     .listing = &bindings},
    {"connections", "", "List AMQP connections", .options = BY_BOTH, .run = list_under_vhost,
     .route = "connections", .listing = &connections},
    {"consumers", "", "List consumers and what each holds", .options = BY_VHOST, .run = list,
     .route = "consumers$A", .listing = &consumers},
    {"users", "", "List users", .options = BY_NAME, .run = list, .route = "users",
     .listing = &users},
    {"vhosts", "", "List vhosts", .options = BY_NAME, .run = list, .route = "vhosts",
     .listing = &vhosts},
    {"permissions", "", "List permissions", .options = BY_VHOST, .run = list_under_vhost,
     .route = "permissions", .listing = &permissions},
    {"policies", "", "List policies", .options = BY_BOTH, .run = list, .route = "policies$A",
     .listing = &policies},
    {"operator-policies", "", "List operator policies", .options = BY_BOTH, .run = list,
     .route = "operator-policies$A", .listing = &policies},
    {"topic-permissions", "", "List topic permissions", .options = BY_VHOST,
     .run = list_under_vhost, .route = "topic-permissions", .listing = &topic_permissions},
    {"vhost-limits", "", "List the limits of vhosts", .options = BY_VHOST, .run = list,
     .route = "vhost-limits$A", .listing = &vhost_limits},
    {"user-limits", "", "List the limits of users", .options = LISTING, .run = list,
     .route = "user-limits", .listing = &user_limits},
    {0},
};

#include <stdlib.h>

#include "tools/common/terminal.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/request.h"

#define VHOST_ROUTE "vhost-limits/$V/$1"
#define USER_ROUTE "user-limits/$1/$2"

static const char *last_argument(const struct call *call) {
    return call->words[call->word_count - 1];
}

/* RabbitMQ's -1 for no limit is taken too, for the scripts that are written so. */
static int set_limit(const struct call *call) {
    int64_t value = -1;
    if (strcmp(last_argument(call), "-1") != 0 &&
        !value_parse(VALUE_COUNT, "N", last_argument(call), &value))
        return EXIT_USAGE;
    struct request request = request_of_command(call);
    request_set(&request, "value", json_integer(value));
    return request_finish(&request);
}

/* The API reports success for a limit that is not set, so it is looked up first. */
static int delete_limit(const struct call *call, const char *listing) {
    json_t *owners = request_get(call, listing);
    if (owners == NULL)
        return EXIT_FAILURE;
    bool is_set = field(field(json_array_get(owners, 0), "value"), last_argument(call)) != NULL;
    json_decref(owners);
    if (is_set)
        return run_route(call);
    complain("the limit '%s' is not set", last_argument(call));
    return EXIT_FAILURE;
}

static int delete_vhost_limit(const struct call *call) {
    return delete_limit(call, "vhost-limits/$V");
}

static int delete_user_limit(const struct call *call) {
    return delete_limit(call, "user-limits/$1");
}

const struct command limit_commands[] = {
    {"vhost-limit set", "LIMIT N", "Set a vhost's max-connections or max-queues",
     .options = OPTION(VHOST), .run = set_limit, .method = "PUT", .route = VHOST_ROUTE},
    {"vhost-limit delete", "LIMIT", "Lift a vhost's limit", .options = OPTION(VHOST),
     .run = delete_vhost_limit, .method = "DELETE", .route = VHOST_ROUTE},
    {"user-limit set", "USER LIMIT N", "Set a user's max-connections or max-channels",
     .run = set_limit, .method = "PUT", .route = USER_ROUTE},
    {"user-limit delete", "USER LIMIT", "Lift a user's limit", .run = delete_user_limit,
     .method = "DELETE", .route = USER_ROUTE},
    {0},
};

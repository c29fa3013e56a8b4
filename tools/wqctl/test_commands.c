#include "tools/common/terminal.h"
#include "tools/wqctl/cluster_commands.h"
#include "tools/wqctl/request.h"

enum { WAIT_TIMEOUT_MS = 5000 };

static int send_number(const struct call *call, const char *name, enum value_kind kind) {
    int64_t number;
    if (!value_parse(kind, call->command->name, call->arguments[0], &number))
        return EXIT_USAGE;
    struct request request = request_of_command(call);
    request_set(&request, name, json_integer(number));
    return request_finish(&request);
}

static int advance_clock(const struct call *call) {
    return send_number(call, "milliseconds", VALUE_DURATION);
}

static int nack_next(const struct call *call) {
    return send_number(call, "count", VALUE_COUNT);
}

static int wait_for_queue(const struct call *call) {
    struct request request = request_of_command(call);
    request_set_text(&request, "queue", call->arguments[0]);
    request_set_text(&request, "vhost", call_text(call, OPT_VHOST, "/"));
    request_set(&request, "timeout_ms",
                json_integer(call_number(call, OPT_TIMEOUT, WAIT_TIMEOUT_MS)));
    for (size_t i = 0; i < call->option_count; i++) {
        const struct option_spec *spec = &option_specs[call->options[i].id];
        if (spec->kind == VALUE_COUNT)
            request_set(&request, spec->name, json_integer(call->options[i].number));
    }
    return request_finish(&request);
}

const struct command test_commands[] = {
    {"test crash", "", "End the broker as SIGKILL would, and wait until it serves again",
     .run = run_route, .method = "POST", .route = "test/crash"},
    {"test restart", "", "Stop the broker cleanly, and wait until it serves again",
     .run = run_route, .method = "POST", .route = "test/restart"},
    {"test reset", "", "Go back to the state at start", .run = run_route, .method = "POST",
     .route = "test/reset"},
    {"test failover", "",
     "Kill a cluster's leader, and wait until all three nodes are in sync again",
     .run = run_failover, .method = "POST", .route = "test/failover"},
    {"test advance-clock", "TIME", "Fire the TTLs, delays and timeouts due within TIME, such as 2h",
     .run = advance_clock, .method = "POST", .route = "test/advance-clock"},
    {"test drop-connections", "", "Cut every AMQP connection, with no goodbye", .run = run_route,
     .method = "POST", .route = "test/drop-connections"},
    {"test block", "", "Block publishers, as a full disk would", .run = run_route, .method = "POST",
     .route = "test/block"},
    {"test unblock", "", "Let them publish again", .run = run_route, .method = "POST",
     .route = "test/unblock"},
    {"test nack-next", "N", "Nack and drop the next N publishes in confirm mode", .run = nack_next,
     .method = "POST", .route = "test/nack-next"},
    {"test wait", "QUEUE", "Wait until a queue exists and has the counts given",
     .details = "It fails after 5 seconds, unless --timeout says otherwise.",
     .options = OPTION(VHOST) | OPTION(READY) | OPTION(UNACKED) | OPTION(DELAYED) | OPTION(PARKED) |
                OPTION(FINISHED) | OPTION(CONSUMERS) | OPTION(TIMEOUT),
     .run = wait_for_queue, .method = "POST", .route = "test/wait"},
    {0},
};

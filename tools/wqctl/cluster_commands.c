#include "tools/wqctl/cluster_commands.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "protocol/json.h"
#include "tools/common/grid.h"
#include "tools/common/text.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/request.h"

enum { POLL_US = 20 * 1000, WAIT_MS = 60 * 1000 };

static void add_node(struct grid *grid, const json_t *node) {
    bool is_in_sync = json_is_true(field(node, "in_sync"));
    grid_text(grid, field_text(node, "name"));
    grid_text(grid, field_text(node, "role"));
    grid_text(grid, is_in_sync ? "yes" : "no");
    grid_colour(grid, is_in_sync ? COLOUR_GREEN : COLOUR_RED);
    if (json_is_true(field(node, "running"))) {
        grid_count(grid, field_count(node, "behind"));
        grid_format(grid, "%ju:%ju", (uintmax_t)field_count(node, "position.epoch"),
                    (uintmax_t)field_count(node, "position.batch"));
    } else {
        grid_text(grid, "");
        grid_text(grid, "");
    }
    grid_text(grid, field_text(node, "version"));
    struct buffer alarms = {0};
    size_t index;
    json_t *alarm;
    json_array_foreach (field(node, "alarms"), index, alarm) {
        put_bytes(&alarms, bytes_of(index > 0 ? ", " : ""));
        put_bytes(&alarms, bytes_of_json(alarm));
    }
    grid_bytes(grid, buffer_bytes(&alarms));
    buffer_free(&alarms);
}

static void print_line(const char *before, const char *text, const char *after) {
    fputs(before, stdout);
    print_escaped(stdout, bytes_of(text));
    puts(after);
}

static void print_status(const json_t *status) {
    static const struct grid_column columns[] = {
        {.heading = "NODE"},
        {.heading = "ROLE"},
        {.heading = "IN SYNC"},
        {.heading = "BEHIND", .right_aligned = true},
        {.heading = "POSITION"},
        {.heading = "VERSION"},
        {.heading = "ALARMS", .optional = true},
    };
    struct grid *grid = grid_new(stdout, columns, ARRAY_COUNT(columns));
    size_t index;
    json_t *node;
    json_array_foreach (field(status, "nodes"), index, node)
        add_node(grid, node);
    grid_finish(grid);
    print_line("\nThis is the view from ", field_text(status, "node"), ".");
    if (!json_is_true(field(status, "serving")))
        print_line("Nothing is confirmed: ", field_text(status, "problem"), ".");
    else if (!json_is_true(field(status, "etcd")))
        puts("etcd does not answer, so no node can fail over.");
}

static int show_status(const struct call *call) {
    json_t *status = request_get(call, "cluster");
    if (status != NULL && call_has(call, OPT_JSON))
        print_json(stdout, status, JSON_COMPACT);
    else if (status != NULL)
        print_status(status);
    bool serves = json_is_true(field(status, "serving"));
    json_decref(status);
    return serves ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool is_whole(const json_t *status) {
    size_t index;
    json_t *node;
    json_array_foreach (field(status, "nodes"), index, node)
        if (!json_is_true(field(node, "in_sync")))
            return false;
    return json_is_true(field(status, "etcd"));
}

/* The node that is asked may be changing roles, and drop a request or two. */
static json_t *await_epoch(const struct call *call, uint64_t epoch, bool must_be_whole) {
    for (uint64_t until_ms = clock_monotonic_ms() + WAIT_MS; clock_monotonic_ms() < until_ms;
         usleep(POLL_US)) {
        struct request request = request_new(call, "GET", "cluster");
        request.exchange.is_quiet = true;
        json_t *status = request_send(&request) ? json_incref(request.reply) : NULL;
        request_free(&request);
        if (json_is_true(field(status, "serving")) && field_count(status, "epoch") >= epoch &&
            (!must_be_whole || is_whole(status)))
            return status;
        json_decref(status);
    }
    complain("the cluster has not recovered within a minute; see `wqctl cluster status`");
    return NULL;
}

static int hand_over(const struct call *call) {
    struct request request = request_of_command(call);
    request_set_text(&request, "node", call->arguments[0]);
    json_t *status = NULL;
    if (request_send(&request)) {
        bool stays = json_equal(field(request.reply, "from"), field(request.reply, "to"));
        status = await_epoch(call, field_count(request.reply, "epoch") + !stays, false);
    }
    bool done =
        status != NULL && (call->arguments[0] == NULL
                               ? !json_equal(field(status, "leader"), field(request.reply, "from"))
                               : json_equal(field(status, "leader"), field(request.reply, "to")));
    if (done)
        print_line("", field_text(status, "leader"), " leads.");
    else if (status != NULL)
        complain("%s leads, as it won the election", field_text(status, "leader"));
    json_decref(status);
    request_free(&request);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

int run_failover(const struct call *call) {
    struct request request = request_of_command(call);
    json_t *status = request_send(&request)
                         ? await_epoch(call, field_count(request.reply, "epoch") + 1, true)
                         : NULL;
    request_free(&request);
    json_decref(status);
    return status != NULL ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command cluster_commands[] = {
    {"cluster status", "", "Show each node's role and whether it is in sync; fail if none serves",
     .options = OPTION(JSON), .run = show_status},
    {"cluster handover", "[NODE]", "Have another node lead, and wait until it does",
     .run = hand_over, .method = "POST", .route = "cluster/handover"},
    {0},
};

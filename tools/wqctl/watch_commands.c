#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"
#include "protocol/json.h"
#include "tools/common/terminal.h"
#include "tools/common/text.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/listing.h"
#include "tools/wqctl/request.h"

#define CLEAR_SCREEN "\x1b[H\x1b[J"

enum { TOP_INTERVAL_MS = 2000, TOP_ROWS = 20, TOP_ROWS_MAX = 500, TOP_OTHER_LINES = 10 };

/* A line of the status: "Label  12 first, 3 second". */
static const struct status_line {
    const char *label;
    struct column figures[5]; /* each figure is followed by its heading */
} status_lines[] = {
    {"Objects",
     {{"queues", "object_totals.queues", .kind = CELL_COUNT},
      {"exchanges", "object_totals.exchanges", .kind = CELL_COUNT},
      {"connections", "object_totals.connections", .kind = CELL_COUNT},
      {"consumers", "object_totals.consumers", .kind = CELL_COUNT}}},
    {"Messages",
     {{"ready", "queue_totals.messages_ready", .kind = CELL_COUNT},
      {"unacked", "queue_totals.messages_unacknowledged", .kind = CELL_COUNT},
      {"delayed", "queue_totals.messages_delayed", .kind = CELL_COUNT},
      {"parked", "queue_totals.messages_parked", .kind = CELL_COUNT}}},
    {"Rates",
     {{"published", "message_stats.publish_details.rate", .kind = CELL_RATE},
      {"delivered", "message_stats.deliver_get_details.rate", .kind = CELL_RATE},
      {"acked", "message_stats.ack_details.rate", .kind = CELL_RATE},
      {"redelivered", "message_stats.redeliver_details.rate", .kind = CELL_RATE}}},
    {"Memory",
     {{"used", "status.memory_used", .kind = CELL_SIZE},
      {"allowed", "status.memory_limit", .kind = CELL_SIZE}}},
    {"Disk",
     {{"live", "status.disk_live_bytes", .kind = CELL_SIZE},
      {"in the file", "status.disk_file_bytes", .kind = CELL_SIZE},
      {"free", "status.disk_free_bytes", .kind = CELL_SIZE},
      {"damaged messages", "status.damaged_messages", CELL_COUNT, .optional = true}}},
};

static const struct listing busy_queues = {{
    {"VHOST", .path = "vhost"},
    {"QUEUE", .path = "name"},
    {"READY", "messages_ready", .kind = CELL_COUNT},
    {"UNACKED", "messages_unacknowledged", .kind = CELL_COUNT},
    {"DELAYED", "messages_delayed", CELL_COUNT, .optional = true},
    {"PARKED", "messages_parked", CELL_COUNT, .optional = true},
    {"CONSUMERS", "consumers", .kind = CELL_COUNT},
    {"IN/S", "message_stats.publish_details.rate", .kind = CELL_RATE},
    {"OUT/S", "message_stats.deliver_get_details.rate", .kind = CELL_RATE},
    {"ACK/S", "message_stats.ack_details.rate", .kind = CELL_RATE},
    {"OLDEST", "oldest_age_ms", .kind = CELL_AGE},
    {"OLDEST UNACKED", "oldest_unacked_age_ms", CELL_AGE, .optional = true},
}};

static void print_status_line(const struct status_line *line, const json_t *overview) {
    printf("%-9s", line->label);
    for (const struct column *figure = line->figures; figure->heading != NULL; figure++) {
        char text[TEXT_SHORT_SIZE];
        uint64_t number = field_count(overview, figure->path);
        if (figure->optional && number == 0)
            continue;
        if (figure->kind == CELL_RATE)
            snprintf(text, sizeof text, "%.1f/s", json_number_value(field(overview, figure->path)));
        else if (figure->kind == CELL_SIZE)
            format_size(number, text);
        else
            format_count(number, text);
        int length = (int)strlen(figure->heading);
        if (figure->kind == CELL_COUNT && number == 1 && figure->heading[length - 1] == 's')
            length--;
        printf("%s %s %.*s", figure == line->figures ? "" : ",", text, length, figure->heading);
    }
    putchar('\n');
}

static void print_alarms(const json_t *alarms) {
    printf("%-9s", "Alarms");
    size_t index;
    json_t *alarm;
    json_array_foreach (alarms, index, alarm) {
        fputs(index > 0 ? ", " : " ", stdout);
        print_escaped(stdout, bytes_of_json(alarm));
    }
    puts(json_array_size(alarms) > 0 ? ": publishers are blocked" : " none");
}

/* The broker's own figures are there only for a user with the monitoring tag. */
static void print_status(const json_t *overview) {
    const json_t *own = field(overview, "status");
    print_escaped(stdout, bytes_of(field_text(overview, "product_name")));
    putchar(' ');
    print_escaped(stdout, bytes_of(field_text(overview, "product_version")));
    if (own != NULL) {
        char uptime[TEXT_SHORT_SIZE];
        printf(", up %s, pid %ju, data in ", format_age(field_count(own, "uptime_ms"), uptime),
               (uintmax_t)field_count(own, "pid"));
        print_escaped(stdout, bytes_of(field_text(own, "data_dir")));
    }
    putchar('\n');
    for (size_t i = 0; i < ARRAY_COUNT(status_lines); i++) {
        const char *path = status_lines[i].figures[0].path;
        if (own != NULL || !bytes_start_with(bytes_of(path), bytes_of("status.")))
            print_status_line(&status_lines[i], overview);
    }
    if (own != NULL)
        print_alarms(field(own, "alarms"));
    if (json_is_true(field(overview, "draining")))
        puts("Draining  no deliveries until `wqctl drain --cancel` or a restart");
}

static int status(const struct call *call) {
    json_t *overview = request_get(call, "overview");
    if (overview == NULL)
        return EXIT_FAILURE;
    if (call_has(call, OPT_JSON))
        print_json(stdout, overview, JSON_COMPACT);
    else
        print_status(overview);
    json_decref(overview);
    return EXIT_SUCCESS;
}

static int rows_that_fit(void) {
    struct winsize window;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_row <= TOP_OTHER_LINES)
        return TOP_ROWS;
    int rows = window.ws_row - TOP_OTHER_LINES;
    return rows < TOP_ROWS_MAX ? rows : TOP_ROWS_MAX;
}

static bool show_top(const struct call *call, bool first) {
    json_t *overview = request_get(call, "overview");
    if (overview == NULL)
        return false;
    char rows[TEXT_SHORT_SIZE];
    snprintf(rows, sizeof rows, "%d", rows_that_fit());
    struct request queues = request_new(call, "GET", "queues$A?page=1");
    request_add_parameter(&queues, "page_size", rows);
    request_add_options(&queues, OPTION(NAME));
    request_add_order(&queues, "-messages");

    bool found = request_send(&queues);
    if (found && call_has(call, OPT_JSON)) {
        json_object_set(overview, "queues", field(queues.reply, "items"));
        print_json(stdout, overview, JSON_COMPACT);
    } else if (found) {
        fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : first ? "" : "\n", stdout);
        print_status(overview);
        putchar('\n');
        listing_print(&busy_queues, field(queues.reply, "items"));
    }
    request_check_order(&queues, field(queues.reply, "items"));
    request_free(&queues);
    json_decref(overview);
    return found && fflush(stdout) == 0;
}

static int top(const struct call *call) {
    int64_t interval = call_number(call, OPT_INTERVAL, TOP_INTERVAL_MS);
    struct timespec pause = {.tv_sec = interval / 1000, .tv_nsec = interval % 1000 * 1000000};
    for (int64_t shown = 0; shown < call_number(call, OPT_COUNT, INT64_MAX); shown++) {
        if (shown > 0)
            nanosleep(&pause, NULL);
        if (!show_top(call, shown == 0))
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

const struct command watch_commands[] = {
    {"status", "", "Show totals, rates, disk, memory and alarms",
     .details = "The exit status is 0 if the broker serves, so this does as a health check.",
     .options = OPTION(JSON), .run = status},
    {"top", "", "Show live rates and the deepest queues until interrupted",
     .options = OPTION(VHOST) | OPTION(JSON) | OPTION(NAME) | OPTION(SORT) | OPTION(INTERVAL) |
                OPTION(COUNT),
     .run = top},
    {0},
};

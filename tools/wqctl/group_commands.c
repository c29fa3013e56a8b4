#include "tools/wqctl/group_commands.h"

#include <stdlib.h>

#include "tools/common/terminal.h"
#include "tools/common/text.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/listing.h"
#include "tools/wqctl/request.h"

static const struct listing groups = {{
    {"GROUP", .path = "key"},
    {"READY", "messages_ready", .kind = CELL_COUNT},
    {"UNACKED", "messages_unacknowledged", .kind = CELL_COUNT},
    {"OLDEST", "oldest_age_ms", .kind = CELL_AGE},
    {"HELD BACK BY", "held_back_by", .optional = true},
}};

static void print_table(json_t *items) {
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        if (json_string_length(field(item, "key")) == 0)
            json_object_set_new(item, "key", json_string("(no group)"));
    }
    listing_print(&groups, items);
}

int run_groups(const struct call *call) {
    struct request request = request_new(call, "GET", "queues/$V/$1/groups?page=1");
    request_add_parameter(&request, "page_size", call_text(call, OPT_LIMIT, "100"));
    bool found = request_send(&request);
    json_t *items = json_object_get(request.reply, "items");
    if (found && call_has(call, OPT_COLUMNS))
        listing_print_columns(items, call_text(call, OPT_COLUMNS, ""), call_has(call, OPT_JSON));
    else if (found && call_has(call, OPT_JSON))
        listing_print_json(items);
    else if (found)
        print_table(items);
    char total[TEXT_SHORT_SIZE];
    fflush(stdout);
    if (found && field_count(request.reply, "total_count") > json_array_size(items))
        complain("these are the longest of %s groups; --limit shows more",
                 format_count(field_count(request.reply, "total_count"), total));
    request_free(&request);
    return found ? EXIT_SUCCESS : EXIT_FAILURE;
}

int run_on_queue_or_group(const struct call *call) {
    if (!call_has(call, OPT_GROUP))
        return run_route(call);
    struct request request = request_new(call, "POST", "queues/$V/$1/groups");
    request_add_segment(&request, call->command->name);
    request_set_text(&request, "group", call_text(call, OPT_GROUP, ""));
    bool is_done = request_send(&request);
    char text[TEXT_SHORT_SIZE];
    uint64_t count = field_count(request.reply, "done");
    if (field(request.reply, "done") != NULL)
        printf("purged %s message%s\n", format_count(count, text), count == 1 ? "" : "s");
    request_free(&request);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}

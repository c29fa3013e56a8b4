#include "tools/wqctl/messages.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "protocol/json.h"
#include "tools/common/message_table.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/filters.h"

struct list {
    const struct call *call;
    const char *route;
    struct grid *grid; /* NULL unless it is a table */
    uint64_t wanted, printed;
    json_t *next; /* where the next page begins; NULL for the first */
};

static void add_number(struct request *request, const char *name, uint64_t number) {
    char text[32];
    snprintf(text, sizeof text, "%" PRIu64, number);
    request_add_parameter(request, name, text);
}

static struct request page_request(const struct list *list) {
    const struct call *call = list->call;
    struct request request = request_new(call, "GET", list->route);
    request_add_filters(&request);
    if (call->arguments[0] == NULL)
        request_add_options(&request, OPTION(IN_EXCHANGE));
    add_number(&request, "limit", list->wanted - list->printed);
    add_number(&request, "truncate", list->grid != NULL ? MESSAGE_TABLE_PAYLOAD_MAX : INT64_MAX);
    if (json_is_string(list->next))
        request_add_parameter(&request, "after", json_string_value(list->next));
    return request;
}

static void print_body(const json_t *message) {
    struct buffer body = {0};
    struct amqp_error error;
    if (payload_from_json(&body, message, &error) && body.size > 0)
        fwrite(body.data, 1, body.size, stdout);
    buffer_free(&body);
}

static void print_message(const struct list *list, json_t *message, uint64_t now) {
    json_object_del(message, "truncated");
    if (list->grid != NULL)
        message_table_add(list->grid, message, now);
    else if (call_has(list->call, OPT_BODY))
        print_body(message);
    else
        print_json(stdout, message, JSON_COMPACT);
}

static bool print_page(struct list *list) {
    struct request request = page_request(list);
    bool listed = request_send(&request);
    const json_t *items = json_object_get(request.reply, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        print_message(list, json_array_get(items, i), field_count(request.reply, "now"));
    list->printed += json_array_size(items);
    json_decref(list->next);
    list->next = json_incref(json_object_get(request.reply, "next"));
    request_free(&request);
    return listed;
}

/* As for wqdump, a name stands for a delaying exchange if no queue has it. */
static const char *route_of(const struct call *call) {
    if (call->arguments[0] == NULL)
        return "messages$A";
    return call_has(call, OPT_IN_EXCHANGE) || call_names_only_a_delaying_exchange(call)
               ? "exchanges/$V/$1/messages"
               : "queues/$V/$1/messages";
}

int run_messages(const struct call *call) {
    if (call_has(call, OPT_JSON) && call_has(call, OPT_BODY))
        return complain_of_usage("give --json or --body, not both");
    if (call->arguments[0] != NULL && *call->arguments[0] == '\0')
        return complain_of_usage("NAME is empty");
    struct list list = {call, route_of(call),
                        .wanted = (uint64_t)call_number(call, OPT_LIMIT, INT64_MAX)};
    if (!call_has(call, OPT_JSON) && !call_has(call, OPT_BODY))
        list.grid = message_table_new(stdout);
    bool listed;
    do {
        if (list.grid != NULL && list.printed > 0)
            grid_flush(list.grid);
        listed = print_page(&list);
    } while (listed && json_is_string(list.next) && list.printed < list.wanted && !ferror(stdout));
    json_decref(list.next);
    if (list.grid != NULL && (listed || list.printed > 0))
        grid_flush(list.grid);
    grid_free(list.grid);
    if (listed && list.printed == 0 && call_has(call, OPT_BODY)) {
        complain("no message matches");
        return EXIT_FAILURE;
    }
    return listed ? EXIT_SUCCESS : EXIT_FAILURE;
}

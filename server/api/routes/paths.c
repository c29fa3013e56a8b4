/* Where an exchange's messages can go, and where one would. */
#include "server/broker/topology/paths.h"

#include <stdlib.h>

#include "server/api/routes/table.h"

enum { PATHS_MAX = 60, QUEUES_NAMED_MAX = 100 };

static void add_path(void *items, const struct path *path) {
    static const char *const kinds[] = {[PATH_BINDING] = "binding",
                                        [PATH_ALTERNATE] = "alternate",
                                        [PATH_DEAD_LETTER] = "dead_letter"};
    json_t *item = json_pack("{ss ss sb so so}", "kind", kinds[path->kind], "destination_type",
                             path->to_exchange ? "exchange" : "queue", "missing", path->missing,
                             "routing_key", path->has_key ? bytes_to_json(path->key) : json_null(),
                             "arguments", table_to_json(path->arguments));
    set_bytes(item, "source", path->source);
    set_bytes(item, "destination", path->destination);
    json_array_append_new(items, item);
}

static bool get_paths(struct request *request) {
    json_t *items = json_array();
    bool whole = exchange_each_path(request->exchange, PATHS_MAX, add_path, items);
    return reply_json(request, STATUS_OK, json_pack("{so sb}", "items", items, "more", !whole));
}

static bool try_route(struct request *request) {
    struct route route = {.routing_key = field_name(&request->body, "routing_key"),
                          .headers = field_table(&request->body, "headers")};
    if (request->body.failed)
        return false;
    struct amqp_value hidden;
    if (table_find(route.headers, "BCC", &hidden) && hidden.type == 'A')
        route.hidden_keys = hidden.bytes;

    struct targets targets = {0};
    uint64_t delay_ms = 0;
    exchange_try_route(request->exchange, &route, false, &targets);
    for (size_t i = 0; i < targets.count; i++)
        delay_ms = max_u64(delay_ms, targets.items[i].delay_ms);
    if (delay_ms > 0)
        exchange_try_route(request->exchange, &route, true, &targets);

    json_t *queues = json_array(), *reply = json_pack("{so}", "queues", queues);
    for (size_t i = 0; i < min_u64(targets.count, QUEUES_NAMED_MAX); i++)
        json_array_append_new(queues, bytes_to_json(queue_identity(targets.items[i].queue)->name));
    set_count(reply, "count", targets.count);
    set_count(reply, "delay_ms", delay_ms);
    free(targets.items);
    return reply_json(request, STATUS_OK, reply);
}

const struct api_route paths_routes[] = {
    {GET, EXCHANGE("/paths", get_paths)},
    {POST, EXCHANGE("/route", try_route), .json = true},
    {.pattern = NULL},
};

#include "server/api/listing.h"
#include "server/api/principal.h"
#include "server/api/routes/table.h"
#include "server/api/stats.h"
#include "server/definitions/specs.h"

static json_t *render_exchange(struct request *request, const struct row *row) {
    struct vhost *vhost = topology_vhost_named(request_topology(request), row->vhost);
    struct exchange *exchange = vhost != NULL ? vhost_exchange_named(vhost, row->name) : NULL;
    if (exchange == NULL)
        return NULL;
    struct exchange_description description = exchange_describe(exchange);
    struct buffer table = {0};
    write_exchange(&table, &description.spec);
    table_put_text(&table, "vhost", row->vhost);
    if (description.policy != NULL)
        table_put_text(&table, "policy", description.policy->name);
    json_t *object = finish_table(&table);
    set_count(object, "messages_delayed", description.delayed);
    stats_put_exchange(request->stats, &description, object);
    return object;
}

static void add_exchange(void *context, struct exchange *exchange) {
    listing_add_here(context, exchange_describe(exchange).spec.name);
}

static bool list_exchanges(struct request *request) {
    struct listing *listing = listing_new(request, render_exchange);
    listing->rows_have_names = true;
    listing_walk(listing, (struct walk_plan){.exchange = add_exchange});
    return listing_reply(listing);
}

static bool get_exchange(struct request *request) {
    struct row row = {.vhost = request->vhost_name,
                      .name = request_exchange_variable(request, "exchange")};
    return reply_object(request, render_exchange(request, &row));
}

static bool put_exchange(struct request *request) {
    struct exchange_spec spec = {
        .name = declared_name(&request->pool, request_variable(request, "exchange"))};
    bool existed = vhost_exchange_named(request->vhost, spec.name) != NULL;
    return read_exchange(&request->body, &spec) &&
           principal_check_declare(request, RESOURCE_EXCHANGE, spec.name, spec.arguments) &&
           vhost_declare_exchange(request->vhost, &spec, &request->error) &&
           reply_when_stored(request, created_unless(existed), NULL);
}

static bool delete_exchange(struct request *request) {
    unsigned conditions = request_flag(request, "if-unused") ? DELETE_IF_UNUSED : 0;
    return vhost_delete_exchange(request->vhost, request_exchange_variable(request, "exchange"),
                                 conditions, &request->error) &&
           reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

const struct api_route exchanges_routes[] = {
    {GET, API("exchanges", list_exchanges)},
    {GET, API("exchanges/:vhost", list_exchanges)},
    {PUT, API("exchanges/:vhost/:exchange", put_exchange)},
    {GET, EXCHANGE("", get_exchange)},
    {DELETE, EXCHANGE("", delete_exchange), .needs = NEEDS_CONFIGURE},
    {.pattern = NULL},
};

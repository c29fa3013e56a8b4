/* Global parameters, and a vhost's limits and operator policies in their form as parameters. */
#include "server/broker/topology/parameters.h"
#include "server/api/listing.h"
#include "server/api/principal.h"
#include "server/api/routes/table.h"
#include "server/definitions/specs.h"

static void add_global(void *context, struct amqp_bytes parameter) {
    struct listing *listing = context;
    put_bytes(&listing->table, parameter);
    listing_add(listing, (struct amqp_bytes){0}, table_text(parameter, "name"));
}

static bool list_globals(struct request *request) {
    struct listing *listing = listing_new(request, NULL);
    topology_each_parameter(request_topology(request), add_global, listing);
    return listing_reply(listing);
}

static bool get_global(struct request *request) {
    struct amqp_bytes parameter =
        topology_parameter_named(request_topology(request), request_variable(request, "name"));
    return reply_object(request, parameter.size > 0 ? table_to_json(parameter) : NULL);
}

static bool store_global(struct request *request, struct amqp_bytes name, const char *value_key,
                         enum http_status status) {
    struct editor editor = principal_editor(request);
    struct amqp_bytes parameter = read_global_parameter(&request->body, name, value_key);
    return !request->body.failed &&
           editor_put_global_parameter(&editor, parameter, &request->error) &&
           reply_when_stored(request, status, NULL);
}

static bool put_global(struct request *request) {
    struct amqp_bytes name = request_variable(request, "name");
    bool existed = topology_parameter_named(request_topology(request), name).size > 0;
    return store_global(request, name, "value", created_unless(existed));
}

static bool put_cluster_name(struct request *request) {
    return store_global(request, bytes_of(CLUSTER_NAME_PARAMETER), "name", STATUS_NO_CONTENT);
}

static bool delete_global(struct request *request) {
    struct editor editor = principal_editor(request);
    if (!editor_delete_global_parameter(&editor, request_variable(request, "name")))
        return reply_not_found(request);
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

static bool path_allows(const struct listing *listing, const char *variable,
                        struct amqp_bytes text) {
    struct amqp_bytes given = request_variable(listing->request, variable);
    return given.data == NULL || bytes_equal(given, text);
}

static void add_parameter(void *context, struct amqp_bytes parameter) {
    struct listing *listing = context;
    if (!path_allows(listing, "component", table_text(parameter, "component")) ||
        !path_allows(listing, "name", table_text(parameter, "name")))
        return;
    put_bytes(&listing->table, parameter);
    listing_add_here(listing, table_text(parameter, "name"));
}

static void add_parameters(struct listing *listing) {
    write_each_parameter(listing->vhost, add_parameter, listing);
}

static bool list_parameters(struct request *request) {
    struct listing *listing = listing_new(request, NULL);
    listing_add_vhosts(listing, add_parameters);
    return request_variable(request, "name").data != NULL ? listing_reply_one(listing)
                                                          : listing_reply(listing);
}

static bool put_parameter(struct request *request) {
    struct editor editor = principal_editor(request);
    struct parameter_spec spec = {.component = request_variable(request, "component"),
                                  .policy.name = request_variable(request, "name")};
    if (!read_parameter(&request->body, &spec))
        return false;
    bool existed = spec.is_policy ? vhost_policy_named(request->vhost, POLICY_OPERATOR,
                                                       spec.policy.name) != NULL
                                  : vhost_spec(request->vhost)->limits.size > 0;
    return editor_put_parameter(&editor, request->vhost, &spec, &request->error) &&
           reply_when_stored(request, created_unless(existed), NULL);
}

static bool delete_parameter(struct request *request) {
    struct editor editor = principal_editor(request);
    struct amqp_bytes component = request_variable(request, "component"),
                      name = request_variable(request, "name");
    bool deleted = false;
    if (bytes_are(component, OPERATOR_POLICY_COMPONENT))
        deleted = editor_delete_policy(&editor, request->vhost, POLICY_OPERATOR, name);
    else if (bytes_are(component, LIMITS_COMPONENT) && bytes_are(name, "limits") &&
             vhost_spec(request->vhost)->limits.size > 0)
        deleted = editor_set_vhost_limits(&editor, request->vhost, (struct amqp_bytes){0},
                                          &request->error);
    return deleted ? reply_when_stored(request, STATUS_NO_CONTENT, NULL) : reply_not_found(request);
}

const struct api_route parameters_routes[] = {
    {PUT, API("cluster-name", put_cluster_name), ADMINISTRATOR},
    {GET, API("global-parameters", list_globals), POLICYMAKER},
    {GET, API("global-parameters/:name", get_global), POLICYMAKER},
    {PUT, API("global-parameters/:name", put_global), ADMINISTRATOR},
    {DELETE, API("global-parameters/:name", delete_global), ADMINISTRATOR},
    {GET, API("parameters", list_parameters)},
    {GET, API("parameters/:component", list_parameters)},
    {GET, API("parameters/:component/:vhost", list_parameters)},
    {GET, API("parameters/:component/:vhost/:name", list_parameters)},
    {PUT, API("parameters/:component/:vhost/:name", put_parameter), ADMINISTRATOR},
    {DELETE, API("parameters/:component/:vhost/:name", delete_parameter), ADMINISTRATOR},
    {.pattern = NULL},
};

#include "server/http/api.h"
#include "server/http/routes.h"

#define GET .method = EVHTTP_REQ_GET
#define PUT .method = EVHTTP_REQ_PUT, .json = true
#define POST .method = EVHTTP_REQ_POST
#define DELETE .method = EVHTTP_REQ_DELETE
#define AT(path, handler) .pattern = (path), .handle = (handler)
#define API(path, handler) AT("api/" path, handler)

#define ADMINISTRATOR .role = ROLE_ADMINISTRATOR
#define MONITORING .role = ROLE_MONITORING
#define POLICYMAKER .role = ROLE_POLICYMAKER
#define QUEUE(path, handler) API("queues/:vhost/:name" path, handler), .subject = SUBJECT_QUEUE
#define EXCHANGE(path, handler)                                                                    \
    API("exchanges/:vhost/:name" path, handler), .subject = SUBJECT_EXCHANGE
#define CHECK(path, handler) GET, API("health/checks/" path, handler)
#define TEST(path, handler)                                                                        \
    POST, API("test/" path, handler), ADMINISTRATOR, .json = true, .test = true

const struct http_route http_routes[] = {
    {GET, AT("metrics", get_metrics), MONITORING},
    {GET, AT("metrics/per-object", get_metrics_per_object), MONITORING},
    {GET, AT("", get_page_file), .open = true},
    {GET, AT(":name", get_page_file), .open = true},

    {POST, API("login", post_login), .json = true, .open = true},
    {GET, API("whoami", get_whoami)},
    {GET, API("overview", get_overview)},
    {GET, API("cluster-name", get_cluster_name)},
    {GET, API("nodes", list_nodes), MONITORING},
    {GET, API("nodes/:name", get_node), MONITORING},

    {GET, API("aliveness-test/:vhost", check_aliveness)},
    {CHECK("alarms", check_alarms)},
    {CHECK("local-alarms", check_alarms)},
    {CHECK("virtual-hosts", check_serving)},
    {CHECK("is-in-service", check_serving)},
    {CHECK("node-is-quorum-critical", check_serving)},
    {CHECK("ready-to-serve-clients", check_connection_limit)},
    {CHECK("below-node-connection-limit", check_connection_limit)},
    {CHECK("port-listener/:name", check_port)},
    {CHECK("protocol-listener/:name", check_protocol)},

    {GET, API("vhosts", list_vhosts)},
    {GET, API("vhosts/:vhost", get_vhost), ADMINISTRATOR},
    {PUT, API("vhosts/:vhost", put_vhost), ADMINISTRATOR, .subject = SUBJECT_NEW_VHOST},
    {DELETE, API("vhosts/:vhost", delete_vhost), ADMINISTRATOR},
    {GET, API("vhosts/:vhost/permissions", list_permissions), ADMINISTRATOR},
    {GET, API("vhosts/:vhost/connections", list_connections)},
    {GET, API("vhosts/:vhost/channels", list_channels)},

    {GET, API("users", list_users), ADMINISTRATOR},
    {GET, API("users/without-permissions", list_users_without_permissions), ADMINISTRATOR},
    {POST, API("users/bulk-delete", delete_users), ADMINISTRATOR, .json = true},
    {GET, API("users/:name", get_user), ADMINISTRATOR},
    {PUT, API("users/:name", put_user), ADMINISTRATOR},
    {DELETE, API("users/:name", delete_user), ADMINISTRATOR},
    {GET, API("users/:name/permissions", list_permissions), ADMINISTRATOR},
    {GET, API("permissions", list_permissions), ADMINISTRATOR},
    {GET, API("permissions/:vhost/:name", get_permission), ADMINISTRATOR},
    {PUT, API("permissions/:vhost/:name", put_permission), ADMINISTRATOR},
    {DELETE, API("permissions/:vhost/:name", delete_permission), ADMINISTRATOR},

    {GET, API("policies", list_policies)},
    {GET, API("policies/:vhost", list_policies)},
    {GET, API("policies/:vhost/:name", get_policy)},
    {PUT, API("policies/:vhost/:name", put_policy), POLICYMAKER},
    {DELETE, API("policies/:vhost/:name", delete_policy), POLICYMAKER},

    {GET, API("queues", list_queues)},
    {GET, API("queues/detailed", list_queues)},
    {GET, API("queues/:vhost", list_queues)},
    {PUT, API("queues/:vhost/:name", put_queue)},
    {GET, QUEUE("", get_queue)},
    {DELETE, QUEUE("", delete_queue), .needs = NEEDS_CONFIGURE},
    {DELETE, QUEUE("/contents", purge_queue), .needs = NEEDS_READ},
    {POST, QUEUE("/pause", pause_queue), .needs = NEEDS_CONFIGURE},
    {POST, QUEUE("/resume", resume_queue), .needs = NEEDS_CONFIGURE},
    {GET, QUEUE("/bindings", list_queue_bindings)},
    {POST, QUEUE("/get", take_messages), .needs = NEEDS_READ, .json = true},
    {GET, QUEUE("/messages", browse_messages), .needs = NEEDS_READ},
    {GET, QUEUE("/messages/:key", browse_message), .needs = NEEDS_READ},
    {GET, QUEUE("/messages/:key/body", browse_body), .needs = NEEDS_READ},
    {POST, QUEUE("/remove", remove_messages), .needs = NEEDS_READ},
    {POST, QUEUE("/move", move_messages), .needs = NEEDS_READ},
    {POST, QUEUE("/redrive", redrive_messages), .needs = NEEDS_READ},
    {POST, QUEUE("/import", import_messages), .needs = NEEDS_WRITE},

    {GET, API("exchanges", list_exchanges)},
    {GET, API("exchanges/:vhost", list_exchanges)},
    {PUT, API("exchanges/:vhost/:name", put_exchange)},
    {GET, EXCHANGE("", get_exchange)},
    {DELETE, EXCHANGE("", delete_exchange), .needs = NEEDS_CONFIGURE},
    {POST, EXCHANGE("/publish", publish_message), .needs = NEEDS_WRITE, .json = true},
    {GET, EXCHANGE("/bindings/source", list_bindings_from)},
    {GET, EXCHANGE("/bindings/destination", list_bindings_to)},

    {GET, API("bindings", list_bindings)},
    {GET, API("bindings/:vhost", list_bindings)},
    {GET, API("bindings/:vhost/e/:name/q/:other", list_bindings_between)},
    {GET, API("bindings/:vhost/e/:name/e/:other", list_bindings_between)},
    {POST, API("bindings/:vhost/e/:name/q/:other", post_binding), .json = true},
    {POST, API("bindings/:vhost/e/:name/e/:other", post_binding), .json = true},
    {GET, API("bindings/:vhost/e/:name/q/:other/:key", get_binding)},
    {GET, API("bindings/:vhost/e/:name/e/:other/:key", get_binding)},
    {DELETE, API("bindings/:vhost/e/:name/q/:other/:key", delete_binding)},
    {DELETE, API("bindings/:vhost/e/:name/e/:other/:key", delete_binding)},

    {GET, API("connections", list_connections)},
    {GET, API("connections/username/:other", list_connections)},
    {DELETE, API("connections/username/:other", delete_connections)},
    {GET, API("connections/:name", get_connection)},
    {DELETE, API("connections/:name", delete_connections)},
    {GET, API("connections/:name/channels", list_channels)},
    {GET, API("channels", list_channels)},
    {GET, API("channels/:name", get_channel)},
    {GET, API("consumers", list_consumers)},
    {GET, API("consumers/:vhost", list_consumers)},

    {GET, API("definitions", get_definitions), ADMINISTRATOR},
    {GET, API("definitions/:vhost", get_definitions), ADMINISTRATOR},
    {POST, API("definitions", post_definitions), ADMINISTRATOR, .json = true},
    {POST, API("definitions/:vhost", post_definitions), ADMINISTRATOR, .json = true},

    {GET, API("extensions", list_nothing)},
    {GET, API("feature-flags", list_nothing)},
    {GET, API("global-parameters", list_nothing)},
    {GET, API("operator-policies", list_nothing)},
    {GET, API("operator-policies/:vhost", list_nothing)},
    {GET, API("parameters", list_nothing)},
    {GET, API("parameters/:name", list_nothing)},
    {GET, API("topic-permissions", list_nothing)},
    {GET, API("user-limits", list_nothing)},
    {GET, API("vhost-limits", list_nothing)},
    {GET, API("vhost-limits/:vhost", list_nothing)},

    {TEST("crash", test_crash)},
    {TEST("restart", test_restart)},
    {TEST("reset", test_reset)},
    {TEST("advance-clock", test_advance_clock)},
    {TEST("drop-connections", test_drop_connections)},
    {TEST("block", test_block)},
    {TEST("unblock", test_unblock)},
    {TEST("nack-next", test_nack_next)},
    {TEST("wait", test_wait)},
    {.pattern = NULL},
};

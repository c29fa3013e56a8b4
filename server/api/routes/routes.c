#include "server/api/routes/routes.h"

#include "server/api/routes/table.h"

/* The first match counts, so /metrics comes before the page's /:file. */
const struct api_route *const all_routes[] = {
    metrics_routes,
    page_routes,
    login_routes,
    node_routes,
    vhosts_routes,
    users_routes,
    queues_routes,
    groups_routes,
    exchanges_routes,
    bindings_routes,
    clients_routes,
    consumers_routes,
    messages_routes,
    browse_routes,
    jobs_routes,
    definitions_routes,
    test_controls_routes,
    cluster_routes,
    compaction_routes,
    status_routes,
    attention_routes,
    paths_routes,
    drain_routes,
    policies_routes,
    limits_routes,
    parameters_routes,
    topic_permissions_routes,
    NULL,
};

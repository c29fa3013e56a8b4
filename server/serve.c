#include "server/serve.h"

#include <stdlib.h>

#include "base/clock.h"
#include "server/cluster/cluster.h"
#include "server/run/three_nodes.h"
#include "server/serve_node.h"
#include "server/service.h"

enum { SHUTDOWN_TIMEOUT_US = 2000 * 1000 };

static bool run_alone(struct server *server) {
    struct service *service = service_start(server, NULL);
    if (service == NULL)
        return false;
    if (server->settings->leave_cluster)
        cluster_remove_files(server->settings->data_dir);
    run_serving();
    while (!server->stopping)
        service_turn(service, UINT64_MAX);
    log_info("shutting down");
    uint64_t until_us = clock_monotonic_us() + SHUTDOWN_TIMEOUT_US;
    service_dismiss(service, SHUTDOWN_REASON);
    service_await_clients(service, until_us);
    return service_finish(service);
}

static int run_server(const struct settings *settings, const struct listener *listeners) {
    struct server server;
    bool is_node = settings->cluster != NULL || settings->nodes == RUN_THREE_NODES;
    bool succeeded = server_open(&server, settings, listeners) &&
                     (is_node ? serve_node(&server) : run_alone(&server));
    server_close(&server);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

int serve(const struct settings *settings, const struct listener *listeners) {
    return settings->nodes == RUN_THREE_NODES ? run_three_nodes(settings, listeners, run_server)
                                              : run_server(settings, listeners);
}

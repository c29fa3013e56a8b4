#include "server/serve_node.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "server/cluster/cluster.h"
#include "server/run/run.h"
#include "server/service.h"
#include "server/standby/standby.h"
#include "server/standby/tunnels.h"
#include "server/standby/visitors.h"

/* For the reply to an operator who has asked for a hand-over. */
enum { LAST_REPLY_US = 10 * 1000 };

struct cluster_node {
    struct server *server;
    struct cluster *cluster;
    struct replicator *rules;
    struct service *service; /* while it takes clients */
    struct visitors *visitors;
    struct tunnels *tunnels;
    bool has_announced;
};

static void receive_client(void *context, struct stream stream, const struct greeting *greeting) {
    const struct cluster_node *node = context;
    if (node->service == NULL)
        stream_close(stream);
    else if (greeting->purpose == PURPOSE_HTTP)
        visitors_add(node->visitors, stream);
    else
        tunnels_add(node->tunnels, greeting->from, stream);
}

static void take_clients(struct cluster_node *node, struct service *service) {
    node->service = service;
    tunnels_serve(node->tunnels, service != NULL ? service_connections(service) : NULL);
}

/* A real node is ready once it listens, as the first of three must not wait for the others to be
 * started. A test's command is run only when its cluster is whole. */
static void announce(struct cluster_node *node) {
    if (node->has_announced)
        return;
    struct cluster_report report = replicator_report(node->rules);
    node->has_announced = node->server->settings->nodes != RUN_THREE_NODES ||
                          (report.problem == NULL && report.in_sync_count == CLUSTER_SIZE);
    if (node->has_announced)
        run_serving();
}

/* A failed store leaves nothing to save, and waiting for its threads could take for ever. */
static void exit_if_failed(const struct cluster_node *node) {
    const char *fatal = replicator_fatal_error(node->rules);
    if (fatal == NULL)
        return;
    log_error("%s", fatal);
    _exit(EXIT_FAILURE);
}

/* The rules' own timer ends every wait within a beat. */
static void turn_without_broker(const struct cluster_node *node) {
    event_base_loop(node->server->base, EVLOOP_ONCE);
    exit_if_failed(node);
}

static uint64_t timeout_from_now(const struct cluster_node *node) {
    return clock_monotonic_us() + node->server->settings->cluster_timeout_ms * 1000;
}

static bool stand_by(struct cluster_node *node) {
    struct api_options api = server_api_options(node->server);
    api.node.cluster = node->cluster;
    struct standby *standby = standby_start(&api, &node->server->tls);
    if (standby == NULL)
        return false;
    while (!node->server->stopping && !replicator_may_serve(node->rules)) {
        announce(node);
        turn_without_broker(node);
        standby_review(standby);
    }
    standby_stop(standby);
    return true;
}

/* The last commit lowers the watermarks, so that the successor flags nothing in error. It does not
 * wait for the clients to close: they have another node to go to. */
static void hand_over(struct cluster_node *node, struct service *service, size_t successor) {
    bool is_stopping = node->server->stopping;
    for (uint64_t until_us = clock_monotonic_us() + LAST_REPLY_US;
         !is_stopping && clock_monotonic_us() < until_us;)
        service_turn(service, until_us);
    take_clients(node, NULL);
    if (is_stopping)
        replicator_leave(node->rules);
    replicator_stop_serving(node->rules);
    cluster_turn(node->cluster);
    service_dismiss(service, is_stopping ? SHUTDOWN_REASON : "the cluster's leader is changing");
    service_await_commit(service, timeout_from_now(node));
    replicator_resign(node->rules, successor);
    cluster_turn(node->cluster);
}

/* Returns whom an operator wants to lead instead, if that is why it returns. */
static size_t serve_clients(struct cluster_node *node) {
    size_t successor = NO_NODE;
    while (successor == NO_NODE && !node->server->stopping && replicator_may_serve(node->rules)) {
        announce(node);
        service_turn(node->service, UINT64_MAX);
        exit_if_failed(node);
        tunnels_review(node->tunnels);
        successor = cluster_take_handover(node->cluster);
    }
    return successor;
}

static void read_clock_offset(void *context, struct view *view) {
    (void)context;
    run_set_clock_offset_ms(view_clock_offset_ms(view));
}

static bool lead(struct cluster_node *node) {
    replica_read(cluster_replica(node->cluster), read_clock_offset, NULL);
    struct service *service = service_start(node->server, node->cluster);
    if (service == NULL)
        return !replicator_may_serve(node->rules); /* It has handed over a damaged store. */
    take_clients(node, service);
    replicator_attach_broker(node->rules);
    cluster_turn(node->cluster);
    log_info("serving the cluster's clients");
    size_t successor = serve_clients(node);
    if (replicator_may_serve(node->rules))
        hand_over(node, service, successor);
    take_clients(node, NULL);
    service_drop_clients(service);
    while (replicator_holds_batch(node->rules))
        turn_without_broker(node);
    service_finish(service);
    replicator_detach_broker(node->rules);
    return true;
}

/* It stays, with its etcd, until the others have settled how to go on without it. */
static void leave(struct cluster_node *node) {
    log_info("shutting down");
    replicator_leave(node->rules);
    replicator_resign(node->rules, NO_NODE);
    cluster_turn(node->cluster);
    for (uint64_t until_us = timeout_from_now(node);
         !replicator_has_left(node->rules) && clock_monotonic_us() < until_us;)
        turn_without_broker(node);
}

bool serve_node(struct server *server) {
    struct cluster_node node = {.server = server};
    node.cluster = cluster_open(
        &(struct cluster_options){server->base, server->settings, receive_client, &node});
    if (node.cluster == NULL)
        return false;
    node.rules = cluster_replicator(node.cluster);
    node.visitors = visitors_new(server->base, server->settings->data_dir);
    node.tunnels = tunnels_new(node.cluster);
    bool is_well = true;
    while (is_well && !server->stopping)
        is_well = replicator_may_serve(node.rules) ? lead(&node) : stand_by(&node);
    leave(&node);
    tunnels_free(node.tunnels);
    visitors_free(node.visitors);
    cluster_close(node.cluster);
    return is_well;
}

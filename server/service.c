#include "server/service.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "server/cluster/cluster.h"
#include "server/definitions/file.h"
#include "server/net/acceptor.h"
#include "server/run/run.h"

enum { SETTLE_TIMEOUT_US = 250 * 1000 };

struct service {
    struct server *server;
    struct cluster *cluster;
    struct loop loop;
    struct connections *connections;
    struct acceptor *amqp, *amqps;
    struct api *api;
    struct definitions_file *definitions;
    uint64_t reloads; /* of the server, as far as they have been applied */
};

struct broker_options broker_options_of(const struct settings *settings, struct auth *auth) {
    return (struct broker_options){
        .data_directory = settings->data_dir,
        .persist_all = settings->persist == PERSIST_ALL,
        .quorum_by_default = settings->default_queue_type == DEFAULT_QUORUM,
        .consumer_timeout_ms = settings->consumer_timeout_ms,
        .memory_limit = settings->memory_limit,
        .disk_reserve = settings->disk_reserve,
        .max_queues = settings->max_queues,
        .max_exchanges = settings->max_exchanges,
        .max_bindings = settings->max_bindings,
        .max_consumers = settings->max_consumers,
        .max_unacked = settings->max_unacked,
        .max_transaction_size = settings->max_transaction_size,
        .wall_ms = clock_wall_ms(),
        .monotonic_us = clock_monotonic_us(),
        .clock_offset_ms = run_clock_offset_ms(),
        .restore_access = auth_restore,
        .context = auth,
    };
}

/* What the settings create, an operator may since have changed, and a failover must not undo that.
 */
static bool apply_settings(struct service *service) {
    const struct settings *settings = service->server->settings;
    struct loop *loop = &service->loop;
    bool is_new = broker_is_new(loop->broker);
    if (!is_new && service->cluster != NULL &&
        replicator_epoch(cluster_replicator(service->cluster)) > 1) {
        auth_resume(loop->auth, loop->broker);
        return true;
    }
    struct amqp_error error;
    if (!auth_start(loop->auth, loop->broker, &error)) {
        log_error("%s", error.text);
        return false;
    }
    if (settings->definitions == NULL)
        return true;
    service->definitions = definitions_file_load(settings, loop->broker, loop->auth, is_new);
    return service->definitions != NULL;
}

static bool open_broker(struct service *service) {
    const struct settings *settings = service->server->settings;
    struct loop *loop = &service->loop;
    loop->auth = auth_new(settings);
    if (loop->auth == NULL) {
        log_error("cannot prepare for logins: %s", strerror(errno));
        return false;
    }
    if (service->cluster != NULL)
        auth_share_passwords(loop->auth,
                             (struct shared_passwords){cluster_knows_password,
                                                       cluster_note_password, service->cluster});
    struct broker_options options = broker_options_of(settings, loop->auth);
    options.leaves_cluster = settings->leave_cluster;
    options.replicas = service->cluster != NULL ? cluster_replicas(service->cluster) : NULL;
    struct store_error error;
    loop->broker = broker_open(&options, &error);
    if (loop->broker == NULL)
        log_error("%s", error.text);
    if (loop->broker == NULL || !apply_settings(service))
        return false;
    if (settings->guest_from_anywhere && auth_user_named(loop->auth, bytes_of("guest")) != NULL)
        log_warning("guest may log in from any address; give a real broker users of its own");
    return true;
}

static void set_time(void *loop) {
    loop_set_time(loop);
}

static bool holds_lease(void *cluster) {
    return cluster_holds_lease(cluster);
}

static bool start_listening(struct service *service) {
    struct server *server = service->server;
    struct loop *loop = &service->loop;
    int amqp = server->listeners[LISTENER_AMQP].fd;
    int amqps = server->listeners[LISTENER_AMQPS].fd;
    service->connections = connections_new(loop);
    if (amqp >= 0)
        service->amqp = acceptor_new(loop->base, amqp, NULL, connections_add, service->connections);
    if (amqps >= 0)
        service->amqps =
            acceptor_new(loop->base, amqps, &server->tls, connections_add, service->connections);
    struct api_options options = server_api_options(server);
    options.node.cluster = service->cluster;
    options.node.broker = loop->broker;
    options.node.auth = loop->auth;
    options.node.sessions = loop->sessions;
    options.set_time = set_time;
    options.time_context = loop;
    service->api = api_start(&options);
    return service->api != NULL;
}

struct service *service_start(struct server *server, struct cluster *cluster) {
    struct service *service = must_malloc(sizeof *service);
    *service = (struct service){.server = server,
                                .cluster = cluster,
                                .reloads = server->reloads,
                                .loop = {.base = server->base,
                                         .may_write = cluster != NULL ? holds_lease : NULL,
                                         .may_write_context = cluster}};
    struct loop *loop = &service->loop;
    if (open_broker(service)) {
        loop->sessions = sessions_new(server->settings, loop->broker, loop->auth);
        if (loop_start(loop) && start_listening(service))
            return service;
    }
    service_finish(service);
    return NULL;
}

static void apply_limits(struct service *service) {
    struct broker_options options =
        broker_options_of(service->server->settings, service->loop.auth);
    service->reloads = service->server->reloads;
    broker_set_limits(service->loop.broker, &options);
    if (service->api != NULL)
        api_apply_limits(service->api);
}

/* A failed store leaves nothing to save, and waiting for its threads could take for ever. */
void service_turn(struct service *service, uint64_t until_us) {
    bool has_output = connections_release_output(service->connections);
    bool has_reloaded = service->reloads != service->server->reloads;
    if (has_reloaded)
        apply_limits(service);
    if (!loop_turn(&service->loop, has_output || has_reloaded ? 0 : until_us))
        _exit(EXIT_FAILURE);
    if (service->api != NULL)
        api_end_turn(service->api);
}

struct connections *service_connections(const struct service *service) {
    return service->connections;
}

static void stop_listening(struct service *service) {
    acceptor_free(service->amqp);
    acceptor_free(service->amqps);
    api_stop(service->api);
    service->amqp = service->amqps = NULL;
    service->api = NULL;
}

static bool may_go_on(const struct service *service, uint64_t until_us) {
    return service->loop.now_us < until_us &&
           (service->cluster == NULL || replicator_may_serve(cluster_replicator(service->cluster)));
}

void service_await_commit(struct service *service, uint64_t until_us) {
    uint64_t batch = broker_sync(service->loop.broker);
    service_turn(service, 0);
    while (!broker_is_synced(service->loop.broker, batch) && may_go_on(service, until_us))
        service_turn(service, until_us);
}

void service_dismiss(struct service *service, const char *reason) {
    struct loop *loop = &service->loop;
    uint64_t until_us = loop->now_us + SETTLE_TIMEOUT_US;
    stop_listening(service);
    broker_stop(loop->broker);
    do
        service_await_commit(service, until_us);
    while (loop->was_active && may_go_on(service, until_us));
    sessions_close_all(loop->sessions, reason);
    service_turn(service, 0);
}

void service_await_clients(struct service *service, uint64_t until_us) {
    while (!connections_are_gone(service->connections) && may_go_on(service, until_us))
        service_turn(service, until_us);
}

void service_drop_clients(struct service *service) {
    stop_listening(service);
    connections_free(service->connections);
    service->connections = NULL;
    loop_stop(&service->loop);
}

bool service_finish(struct service *service) {
    struct loop *loop = &service->loop;
    service_drop_clients(service);
    sessions_free(loop->sessions);
    definitions_file_free(service->definitions);
    auth_free(loop->auth);
    bool committed = loop->broker == NULL || broker_close(loop->broker);
    free(service);
    return committed;
}

/* Putting a node's parts together, and taking them apart. */
#include "server/cluster/cluster.h"

#include <assert.h>
#include <openssl/ssl.h>
#include <stdlib.h>

#include "base/memory.h"
#include "server/cluster/state.h"

static_assert((int)NODE_COUNT == (int)CLUSTER_SIZE, "the settings and the store must agree");

static uint64_t random_id(void) {
    uint64_t id;
    arc4random_buf(&id, sizeof id);
    return id | 1;
}

static bool open_replica(struct cluster *cluster) {
    const struct settings *settings = cluster->options.settings;
    struct replica_options options = {
        .store = {.directory = settings->data_dir, .reserve = settings->disk_reserve},
        .node = settings->members.addresses[settings->members.self].name,
        .new_id = random_id(),
    };
    struct store_error error;
    cluster->replica = replica_open(&options, &error);
    if (cluster->replica == NULL)
        log_error("%s", error.text);
    return cluster->replica != NULL;
}

/* The program is looked for first, so that a missing one leaves the data directory as it was. */
static bool open_replica_and_own_etcd(struct cluster *cluster) {
    const struct settings *settings = cluster->options.settings;
    char *program = etcd_find_program(settings);
    if (program == NULL || !open_replica(cluster)) {
        free(program);
        return false;
    }
    cluster->etcd = etcd_process_new(program, &cluster->network, settings, &cluster->secret);
    if (cluster->etcd == NULL)
        return false;
    cluster->endpoints.items[cluster->endpoints.count++] = etcd_process_endpoint(cluster->etcd);
    cluster->keeper = etcd_keeper_new(&(struct etcd_keeper_options){
        .network = &cluster->network,
        .process = cluster->etcd,
        .replica = cluster->replica,
        .nonce = random_id(),
        .send = world_of(cluster).send,
        .context = cluster,
    });
    return true;
}

static void start_rules(struct cluster *cluster) {
    const struct network *network = &cluster->network;
    struct replicator_options options = {.self = network->nodes->self,
                                         .replica = cluster->replica,
                                         .nonce = random_id(),
                                         .timeout_us = network->timeout_us,
                                         .world = world_of(cluster)};
    cluster->dialer = dialer_new(network);
    for (size_t i = 0; i < CLUSTER_SIZE; i++) {
        options.names[i] = network->nodes->addresses[i].name;
        if (i != options.self)
            cluster->links[i] = link_new(network, cluster->dialer, i, link_events_of(cluster));
    }
    cluster->replicator = replicator_new(&options, cluster_now_us());
    cluster->view_key = view_key_new(&(struct view_key_options){
        network, &cluster->endpoints, cluster->options.settings->etcd_prefix, on_view, cluster});
    events_start(cluster);
}

static bool open_parts(struct cluster *cluster) {
    const struct settings *settings = cluster->options.settings;
    struct network *network = &cluster->network;
    if (!secret_load(&cluster->secret, settings->cluster_secret_file))
        return false;
    network->tls = secret_tls_context(&cluster->secret);
    network->background = network->tls != NULL ? background_new(network->base) : NULL;
    cluster->port =
        network->background != NULL ? peer_port_open(network, on_arrival, cluster) : NULL;
    if (cluster->port == NULL)
        return false;
    return settings->etcd != NULL
               ? etcd_endpoints_load(&cluster->endpoints, settings) && open_replica(cluster)
               : open_replica_and_own_etcd(cluster);
}

struct cluster *cluster_open(const struct cluster_options *options) {
    struct cluster *cluster = must_calloc(1, sizeof *cluster);
    cluster->options = *options;
    cluster->successor = NO_NODE;
    cluster->network = (struct network){.base = options->base,
                                        .nodes = &options->settings->members,
                                        .timeout_us = options->settings->cluster_timeout_ms * 1000};
    if (!open_parts(cluster)) {
        cluster_close(cluster);
        return NULL;
    }
    start_rules(cluster);
    return cluster;
}

/* The links go first, so that the others need not wait to learn that this node is gone. */
void cluster_close(struct cluster *cluster) {
    if (cluster == NULL)
        return;
    peer_port_close(cluster->port);
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        link_free(cluster->links[i]);
    etcd_process_free(cluster->etcd);
    background_free(cluster->network.background);
    events_stop(cluster);
    etcd_keeper_free(cluster->keeper);
    view_key_free(cluster->view_key);
    etcd_endpoints_free(&cluster->endpoints);
    dialer_free(cluster->dialer);
    replica_close(cluster->replica);
    replicator_free(cluster->replicator);
    SSL_CTX_free(cluster->network.tls);
    buffer_free(&cluster->encoded);
    free(cluster);
}

struct replicator *cluster_replicator(struct cluster *cluster) {
    return cluster->replicator;
}

struct replica *cluster_replica(struct cluster *cluster) {
    return cluster->replica;
}

const struct network *cluster_network(const struct cluster *cluster) {
    return &cluster->network;
}

struct dialer *cluster_dialer(struct cluster *cluster) {
    return cluster->dialer;
}

void cluster_request_handover(struct cluster *cluster, size_t successor) {
    cluster->successor = successor;
}

size_t cluster_take_handover(struct cluster *cluster) {
    size_t successor = cluster->successor;
    cluster->successor = NO_NODE;
    return successor;
}

void cluster_remove_files(const char *data_directory) {
    etcd_remove_files(data_directory);
}

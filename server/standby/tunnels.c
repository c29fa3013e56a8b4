#include "server/standby/tunnels.h"

#include <stdlib.h>

#include "base/memory.h"
#include "server/net/origin.h"

struct tunnels {
    struct cluster *cluster;
    struct connections *connections;
    struct slot {
        struct tunnels *all;
        struct tunnel *tunnel;
    } slots[CLUSTER_SIZE];
};

static void accept_client(void *context, struct substream *substream, struct amqp_bytes details) {
    struct connections *connections = ((struct slot *)context)->all->connections;
    struct session_origin origin;
    struct session_security security;
    if (connections != NULL && origin_decode(details, &origin, &security))
        connections_add_forwarded(connections, substream, &origin, &security);
    else
        substream_close(substream);
}

static void clear(void *context) {
    struct slot *slot = context;
    tunnel_free(slot->tunnel);
    slot->tunnel = NULL;
}

void tunnels_add(struct tunnels *tunnels, size_t standby, struct stream stream) {
    struct slot *slot = &tunnels->slots[standby];
    clear(slot);
    slot->all = tunnels;
    slot->tunnel = tunnel_new(cluster_network(tunnels->cluster)->base,
                              (struct tunnel_events){accept_client, clear, slot});
    tunnel_connect(slot->tunnel, stream);
}

void tunnels_review(struct tunnels *tunnels) {
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        if (tunnels->slots[i].tunnel != NULL &&
            !replicator_is_linked(cluster_replicator(tunnels->cluster), i))
            clear(&tunnels->slots[i]);
}

void tunnels_serve(struct tunnels *tunnels, struct connections *connections) {
    tunnels->connections = connections;
}

struct tunnels *tunnels_new(struct cluster *cluster) {
    struct tunnels *tunnels = must_malloc(sizeof *tunnels);
    *tunnels = (struct tunnels){.cluster = cluster};
    return tunnels;
}

void tunnels_free(struct tunnels *tunnels) {
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        clear(&tunnels->slots[i]);
    free(tunnels);
}

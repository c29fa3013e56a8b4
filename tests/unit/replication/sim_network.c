/* The links between the hosts, and etcd. */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/unit/replication/sim.h"

enum packet_kind { PACKET_MESSAGE, PACKET_CLOSE, PACKET_READ, PACKET_SWAP, PACKET_ANSWER };

struct packet {
    enum packet_kind kind;
    uint64_t due_us;
    size_t from, to;
    uint64_t tie; /* the connection, or for etcd the life of the host that asks */
    struct buffer bytes;
    struct cluster_view view;
};

static struct packet *packets;
static size_t packet_count, packet_capacity;
static uint64_t last_connection;

static void post(struct packet packet) {
    packets = array_grow(packets, packet_count, &packet_capacity, sizeof *packets);
    packets[packet_count++] = packet;
}

static bool is_cut(size_t a, size_t b) {
    return sim.cut_until_us[0 + 1 + 2 - a - b] > sim.now_us;
}

static void send_message(void *context, size_t peer, const struct peer_message *message) {
    const struct host *host = context;
    if (host->links[peer] == 0 || (!sim.is_calm && one_in(200)))
        return;
    for (int copies = !sim.is_calm && one_in(50) ? 2 : 1; copies > 0; copies--) {
        uint64_t delay_us = !sim.is_calm && one_in(50) ? random_below(2 * TIMEOUT_US) : 0;
        struct packet packet = {.kind = PACKET_MESSAGE,
                                .due_us = sim.now_us + delay_us,
                                .from = host->index,
                                .to = peer,
                                .tie = host->links[peer]};
        struct amqp_bytes bulk = peer_message_encode(&packet.bytes, message);
        put_bytes(&packet.bytes, bulk);
        post(packet);
    }
}

static void disconnect(void *context, size_t peer) {
    ((struct host *)context)->wants_disconnect[peer] = true;
}

static uint64_t etcd_due_us(void) {
    if (sim.etcd_slow_until_us > sim.now_us)
        return sim.etcd_slow_until_us + random_below(TIMEOUT_US);
    return sim.now_us + (!sim.is_calm && one_in(8) ? random_below(4 * TIMEOUT_US) : 0);
}

static void ask_etcd(const struct host *host, enum packet_kind kind, struct cluster_view view) {
    if (host->no_etcd_until_us <= sim.now_us)
        post((struct packet){kind, etcd_due_us(), host->index, host->index, host->life, {0}, view});
}

static void read_view(void *host) {
    ask_etcd(host, PACKET_READ, (struct cluster_view){0});
}

static void swap_view(void *host, const struct cluster_view *proposal) {
    ask_etcd(host, PACKET_SWAP, *proposal);
}

struct replicator_world network_world(struct host *host) {
    return (struct replicator_world){send_message, disconnect, read_view, swap_view, host};
}

static void set_link(struct host *host, size_t peer, uint64_t connection) {
    replicator_set_time(host->node, sim.now_us, sim.now_us / 1000);
    if (host->links[peer] != 0)
        replicator_link_changed(host->node, peer, false);
    host->links[peer] = connection;
    host->wants_disconnect[peer] = false;
    if (connection != 0)
        replicator_link_changed(host->node, peer, true);
}

static void post_close(const struct host *host, size_t peer) {
    post((struct packet){
        .kind = PACKET_CLOSE, .from = host->index, .to = peer, .tie = host->links[peer]});
}

/* A machine that loses power closes nothing. */
void network_drop_host(struct host *host) {
    bool closes = !one_in(3);
    for (size_t peer = 0; peer < CLUSTER_SIZE; peer++) {
        if (closes && host->links[peer] != 0)
            post_close(host, peer);
        host->links[peer] = 0;
    }
}

static void review_link(struct host *host, struct host *peer) {
    if (!host_runs(host))
        return;
    if (host->wants_disconnect[peer->index] && host->links[peer->index] != 0) {
        post_close(host, peer->index);
        set_link(host, peer->index, 0);
    }
    if (host->index < peer->index && host->links[peer->index] == 0 && host_runs(peer) &&
        !is_cut(host->index, peer->index) && one_in(4)) {
        set_link(host, peer->index, ++last_connection);
        set_link(peer, host->index, last_connection);
    }
}

static void serve_etcd(struct packet *packet) {
    if (packet->kind == PACKET_SWAP && packet->view.revision == sim.view.revision) {
        sim.view = packet->view;
        sim.view.revision++;
        trace("etcd: node%u leads epoch %" PRIu32 " with replicas %" PRIu64 ", %" PRIu64
              ", %" PRIu64,
              sim.view.leader, sim.view.epoch, sim.view.set[0], sim.view.set[1], sim.view.set[2]);
        check_set();
    }
    if (sim.is_calm || !one_in(8))
        post((struct packet){
            PACKET_ANSWER, etcd_due_us(), packet->to, packet->to, packet->tie, {0}, sim.view});
}

static void deliver(struct host *host, const struct packet *packet) {
    struct peer_message message;
    replicator_set_time(host->node, sim.now_us, sim.now_us / 1000);
    if (packet->kind == PACKET_ANSWER) {
        if (packet->tie == host->life)
            replicator_hear_etcd(host->node, &packet->view);
    } else if (packet->tie != host->links[packet->from]) {
        return;
    } else if (packet->kind == PACKET_CLOSE) {
        set_link(host, packet->from, 0);
    } else if (peer_message_decode(buffer_bytes(&packet->bytes), &message)) {
        replicator_receive(host->node, packet->from, &message);
    } else {
        violation("a message cannot be read");
    }
}

/* Returns false if it must wait. */
static bool handle(struct packet *packet) {
    struct host *host = &sim.hosts[packet->to];
    if (packet->due_us > sim.now_us)
        return false;
    if (packet->kind == PACKET_READ || packet->kind == PACKET_SWAP) {
        serve_etcd(packet);
    } else if (host->replica != NULL) {
        if (!host_runs(host) || (packet->from != packet->to && is_cut(packet->from, packet->to)))
            return false;
        deliver(host, packet);
    }
    buffer_free(&packet->bytes);
    return true;
}

void network_tick(void) {
    for (size_t a = 0; a < CLUSTER_SIZE; a++)
        for (size_t b = 0; b < CLUSTER_SIZE; b++)
            if (a != b)
                review_link(&sim.hosts[a], &sim.hosts[b]);
    struct packet *due = packets;
    size_t count = packet_count;
    packets = NULL;
    packet_count = packet_capacity = 0;
    for (size_t i = 0; i < count; i++)
        if (!handle(&due[i]))
            post(due[i]);
    free(due);
}

void network_free(void) {
    while (packet_count > 0)
        buffer_free(&packets[--packet_count].bytes);
    free(packets);
}

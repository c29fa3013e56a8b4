/* Carries what happens on the links and in etcd to the rules, and their wishes back. */
#include "base/memory.h"
#include "server/cluster/state.h"

enum { KEEPER_BEAT_US = 100 * 1000 };

static void set_time(struct cluster *cluster) {
    replicator_set_time(cluster->replicator, cluster_now_us(), clock_wall_ms());
}

/* A timer that is set to come sooner stays: one needless turn costs less than moving it often. */
void cluster_turn(struct cluster *cluster) {
    set_time(cluster);
    uint64_t next_us = replicator_turn(cluster->replicator);
    if (next_us >= cluster->timer_at_us)
        return;
    struct timeval wait = timeval_of(next_us - min_u64(next_us, cluster_now_us()) + 1000);
    cluster->timer_at_us = next_us;
    evtimer_add(&cluster->timer, &wait);
}

void schedule_turn(struct cluster *cluster) {
    event_active(&cluster->turn, EV_TIMEOUT, 0);
}

static void on_turn(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    cluster_turn(context);
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct cluster *cluster = context;
    cluster->timer_at_us = UINT64_MAX;
    schedule_turn(cluster);
}

static void on_replica_news(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct cluster *cluster = context;
    replica_clear_wake_fd(cluster->replica);
    cluster_turn(cluster);
}

static void on_keeper_beat(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct cluster *cluster = context;
    etcd_keeper_turn(cluster->keeper, cluster_now_us(), replicator_may_serve(cluster->replicator));
}

void events_start(struct cluster *cluster) {
    struct event_base *base = cluster->network.base;
    cluster->timer_at_us = UINT64_MAX;
    evtimer_assign(&cluster->turn, base, on_turn, cluster);
    evtimer_assign(&cluster->timer, base, on_timer, cluster);
    event_assign(&cluster->replica_news, base, replica_wake_fd(cluster->replica),
                 EV_READ | EV_PERSIST, on_replica_news, cluster);
    event_assign(&cluster->keeper_beat, base, -1, EV_PERSIST, on_keeper_beat, cluster);
    event_add(&cluster->replica_news, NULL);
    if (cluster->keeper != NULL)
        event_add(&cluster->keeper_beat, &(struct timeval){.tv_usec = KEEPER_BEAT_US});
    schedule_turn(cluster);
}

void events_stop(struct cluster *cluster) {
    struct event *events[] = {&cluster->turn, &cluster->timer, &cluster->replica_news,
                              &cluster->keeper_beat};
    for (size_t i = 0; i < ARRAY_COUNT(events) && event_initialized(events[i]); i++)
        event_del(events[i]);
}

static void send_message(void *context, size_t peer, const struct peer_message *message) {
    struct cluster *cluster = context;
    bool is_data = message->kind == PEER_JOIN || message->kind == PEER_UPDATE;
    cluster->encoded.size = 0;
    struct amqp_bytes bulk = peer_message_encode(&cluster->encoded, message);
    link_send(cluster->links[peer], is_data ? PURPOSE_DATA : PURPOSE_CONTROL,
              buffer_bytes(&cluster->encoded), bulk);
}

static void disconnect(void *context, size_t peer) {
    link_reset(((struct cluster *)context)->links[peer]);
}

static void read_view(void *context) {
    view_key_read(((struct cluster *)context)->view_key);
}

static void swap_view(void *context, const struct cluster_view *proposal) {
    view_key_swap(((struct cluster *)context)->view_key, proposal);
}

struct replicator_world world_of(struct cluster *cluster) {
    return (struct replicator_world){send_message, disconnect, read_view, swap_view, cluster};
}

void on_view(void *context, const struct cluster_view *view) {
    struct cluster *cluster = context;
    set_time(cluster);
    replicator_hear_etcd(cluster->replicator, view);
    schedule_turn(cluster);
}

static void on_link_changed(void *context, size_t peer, bool is_up) {
    struct cluster *cluster = context;
    set_time(cluster);
    replicator_link_changed(cluster->replicator, peer, is_up);
    if (cluster->keeper != NULL)
        etcd_keeper_hear(cluster->keeper, peer, NULL);
    if (is_up)
        passwords_tell_all(cluster, peer);
    schedule_turn(cluster);
}

/* A newer version may send kinds of message that this one can do without. */
static void on_message(void *context, size_t peer, struct amqp_bytes bytes) {
    struct cluster *cluster = context;
    struct peer_message message;
    if (!peer_message_decode(bytes, &message)) {
        log_debug("skipping an unknown message from %s",
                  cluster->network.nodes->addresses[peer].name);
    } else if (message.kind == PEER_PASSWORDS) {
        passwords_hear(cluster, message.passwords);
    } else if (message.kind != PEER_ETCD) {
        set_time(cluster);
        replicator_receive(cluster->replicator, peer, &message);
        schedule_turn(cluster);
    } else if (cluster->keeper != NULL) {
        etcd_keeper_hear(cluster->keeper, peer, &message.etcd);
    }
}

struct link_events link_events_of(struct cluster *cluster) {
    return (struct link_events){on_link_changed, on_message, cluster};
}

void on_arrival(void *context, struct stream stream, const struct greeting *greeting) {
    struct cluster *cluster = context;
    if (greeting->purpose == PURPOSE_CONTROL || greeting->purpose == PURPOSE_DATA)
        link_accept(cluster->links[greeting->from], stream, greeting);
    else
        cluster->options.receive_client(cluster->options.context, stream, greeting);
}

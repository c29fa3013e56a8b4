#include "server/api/stats.h"

#include <event2/event.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "server/api/rates.h"
#include "server/broker/channel/channel.h"

enum { DEPTHS_WANTED_MS = 60 * 1000 };

struct sampler {
    struct stats *stats;
    struct rates *rates;
    struct event *timer;
    /* A number that grows whenever one of the sampler's series moves. */
    uint64_t (*traffic)(const struct node *node);
    void (*sample)(struct stats *stats);
    uint64_t sampled_traffic;
    bool running;
};

/* Heartbeats keep the sampler of clients running, and should not cause a walk of all queues. */
struct stats {
    const struct node *node;
    struct sampler messages, clients;
    /* Depths take longer to find than counters, so they are sampled only for a while after somebody
     * asked for one. */
    uint64_t depths_wanted_until_ms;
};

/* Series */

enum series_kind { DEPTHS, MESSAGES, ROUTING, CHANNEL, TRAFFIC, CHURN, SERIES_KINDS_MAX = 8 };

/* A subject is an id that the broker gave, a hashed name, or 0 for the node. */
static uint64_t key_of(uint64_t subject, enum series_kind kind) {
    return subject * SERIES_KINDS_MAX + kind;
}

static uint64_t subject_named(struct amqp_bytes vhost, struct amqp_bytes name) {
    return key_hash_of(vhost).low ^ key_hash_of(name).high;
}

static uint64_t subject_of_vhost(struct amqp_bytes vhost) {
    return subject_named(vhost, bytes_of(""));
}

static struct series depth_series(uint64_t subject, const struct queue_counts *counts) {
    return (struct series){key_of(subject, DEPTHS), .levels = true,
                           .values = {
                               {"messages", counts->ready + counts->unacked},
                               {"messages_ready", counts->ready},
                               {"messages_unacknowledged", counts->unacked},
                           }};
}

static struct series message_series(uint64_t subject, const struct message_counters *counters) {
    return (struct series){key_of(subject, MESSAGES),
                           .values = {
                               {"publish", counters->published},
                               {"confirm", counters->confirmed},
                               {"return_unroutable", counters->returned},
                               {"drop_unroutable", counters->dropped_unroutable},
                               {"deliver", counters->delivered},
                               {"deliver_no_ack", counters->delivered_no_ack},
                               {"get", counters->got},
                               {"get_no_ack", counters->got_no_ack},
                               {"get_empty", counters->got_empty},
                               {"deliver_get", counters->delivered + counters->delivered_no_ack +
                                                   counters->got + counters->got_no_ack},
                               {"redeliver", counters->redelivered},
                               {"ack", counters->acked},
                           }};
}

static struct series channel_series(const struct channel_handle *handle) {
    struct channel_info info = channel_info(handle->channel);
    struct series series = message_series(0, &info.counters);
    const uint64_t ids[] = {session_info(handle->session)->id, handle->id};
    series.key =
        key_of(key_hash_of((struct amqp_bytes){(const uint8_t *)ids, sizeof ids}).low, CHANNEL);
    return series;
}

static struct series routing_series(const struct exchange_description *exchange) {
    uint64_t subject = subject_named(vhost_name(exchange->vhost), exchange->spec.name);
    return (struct series){key_of(subject, ROUTING),
                           .values = {{"publish_in", exchange->published_in},
                                      {"publish_out", exchange->published_out}}};
}

static struct series traffic_series(const struct session_info *info) {
    return (struct series){key_of(info->id, TRAFFIC), .values = {{"recv_oct", info->bytes_received},
                                                                 {"send_oct", info->bytes_sent}}};
}

static struct series churn_series(const struct node *node) {
    const struct session_totals *totals = sessions_totals(node->sessions);
    return (struct series){
        key_of(0, CHURN),
        .values = {
            {"connection_created", totals->connections_opened},
            {"connection_closed", totals->connections_opened - totals->connections},
            {"channel_created", totals->channels_opened},
            {"channel_closed", totals->channels_opened - totals->channels},
        }};
}

/* Sampling */

static bool sample(const struct sampler *sampler, struct series series) {
    return rates_sample(sampler->rates, &series);
}

struct vhost_walk {
    const struct sampler *sampler;
    struct totals totals;
    bool with_depths, moved;
};

static void sample_queue(void *context, struct queue *queue) {
    struct vhost_walk *walk = context;
    const struct message_counters *counters = queue_counters(queue);
    if (memcmp(counters, &(struct message_counters){0}, sizeof *counters) == 0)
        return;
    uint64_t id = queue_identity(queue)->id;
    totals_add_counters(&walk->totals, counters);
    if (!sample(walk->sampler, message_series(id, counters)) || !walk->with_depths)
        return;
    struct queue_counts counts = queue_counts(queue);
    sample(walk->sampler, depth_series(id, &counts));
    walk->moved = true;
}

static void sample_exchange(void *context, struct exchange *exchange) {
    struct exchange_description description = exchange_describe(exchange);
    sample(context, routing_series(&description));
}

static void sample_vhost(void *context, struct vhost *vhost) {
    const struct sampler *sampler = context;
    struct vhost_walk walk = {sampler, .with_depths = clock_monotonic_ms() <
                                                      sampler->stats->depths_wanted_until_ms};
    uint64_t subject = subject_of_vhost(vhost_name(vhost));
    vhost_each_queue(vhost, sample_queue, &walk);
    vhost_each_exchange(vhost, sample_exchange, context);
    sample(walk.sampler, message_series(subject, &walk.totals.counters));
    if (walk.moved) {
        struct totals totals = {0};
        add_vhost_totals(&totals, vhost);
        sample(walk.sampler, depth_series(subject, &totals.counts));
    }
}

static void sample_channel(void *context, const struct channel_handle *handle) {
    sample(context, channel_series(handle));
}

static void sample_messages(struct stats *stats) {
    const struct node *node = stats->node;
    sample(&stats->messages, message_series(0, &broker_stats(node->broker)->messages));
    topology_each_vhost(broker_topology(node->broker), sample_vhost, &stats->messages);
    for (struct session *session = sessions_first(node->sessions); session != NULL;
         session = session_next(session))
        session_each_channel(session, sample_channel, &stats->messages);
}

static uint64_t message_traffic(const struct node *node) {
    const struct message_counters *all = &broker_stats(node->broker)->messages;
    return all->published + all->confirmed + all->routed + all->delivered + all->delivered_no_ack +
           all->got + all->got_no_ack + all->got_empty + all->acked;
}

static void sample_clients(struct stats *stats) {
    sample(&stats->clients, churn_series(stats->node));
    for (struct session *session = sessions_first(stats->node->sessions); session != NULL;
         session = session_next(session))
        sample(&stats->clients, traffic_series(session_info(session)));
}

static uint64_t client_traffic(const struct node *node) {
    const struct session_totals *totals = sessions_totals(node->sessions);
    return totals->bytes_received + totals->bytes_sent + 2 * totals->connections_opened -
           totals->connections;
}

static void plan_tick(struct sampler *sampler) {
    evtimer_add(sampler->timer, &(struct timeval){.tv_sec = RATES_PERIOD_MS / 1000});
}

/* A period without traffic leaves both samples equal and every rate at 0, so it is the last. */
static void tick(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    (void)what;
    struct sampler *sampler = context;
    rates_tick(sampler->rates, clock_monotonic_ms());
    sampler->sample(sampler->stats);
    uint64_t traffic = sampler->traffic(sampler->stats->node);
    sampler->running = traffic != sampler->sampled_traffic;
    sampler->sampled_traffic = traffic;
    if (sampler->running)
        plan_tick(sampler);
}

static void notice_traffic(struct sampler *sampler) {
    if (sampler->running || sampler->traffic(sampler->stats->node) == sampler->sampled_traffic)
        return;
    sampler->running = true;
    rates_resume(sampler->rates, clock_monotonic_ms());
    plan_tick(sampler);
}

void stats_notice_traffic(struct stats *stats) {
    notice_traffic(&stats->messages);
    notice_traffic(&stats->clients);
}

struct stats *stats_new(struct event_base *base, const struct node *node) {
    struct stats *stats = must_malloc(sizeof *stats);
    *stats = (struct stats){
        .node = node,
        .messages = {stats, rates_new(), evtimer_new(base, tick, &stats->messages),
                     .traffic = message_traffic, .sample = sample_messages},
        .clients = {stats, rates_new(), evtimer_new(base, tick, &stats->clients),
                    .traffic = client_traffic, .sample = sample_clients},
    };
    return stats;
}

void stats_free(struct stats *stats) {
    event_free(stats->messages.timer);
    event_free(stats->clients.timer);
    rates_free(stats->messages.rates);
    rates_free(stats->clients.rates);
    free(stats);
}

/* Reporting */

static void add_series(const struct sampler *sampler, struct series series, json_t *object) {
    rates_add(sampler->rates, &series, clock_monotonic_ms(), object);
}

static void add_count(json_t *object, const char *key, uint64_t count) {
    json_int_t sum = json_integer_value(json_object_get(object, key)) + (json_int_t)count;
    json_object_set_new_nocheck(object, key, json_integer(sum));
}

static void add_depths(struct stats *stats, uint64_t subject, const struct queue_counts *counts,
                       json_t *object) {
    stats->depths_wanted_until_ms = clock_monotonic_ms() + DEPTHS_WANTED_MS;
    add_series(&stats->messages, depth_series(subject, counts), object);
    add_count(object, "messages_delayed", counts->delayed);
    add_count(object, "messages_parked", counts->parked);
}

static void add_message_stats(struct stats *stats, struct series series, json_t *object) {
    if (json_object_get(object, "message_stats") == NULL)
        json_object_set_new_nocheck(object, "message_stats", json_object());
    add_series(&stats->messages, series, json_object_get(object, "message_stats"));
}

void stats_put_queue(struct stats *stats, struct queue *queue, const struct queue_counts *counts,
                     json_t *object) {
    uint64_t id = queue_identity(queue)->id;
    add_depths(stats, id, counts, object);
    add_message_stats(stats, message_series(id, queue_counters(queue)), object);
}

void stats_put_exchange(struct stats *stats, const struct exchange_description *exchange,
                        json_t *object) {
    add_message_stats(stats, routing_series(exchange), object);
}

void stats_put_channel(struct stats *stats, const struct channel_handle *handle, json_t *object) {
    add_message_stats(stats, channel_series(handle), object);
}

void stats_put_connection(struct stats *stats, const struct session_info *info, json_t *object) {
    add_series(&stats->clients, traffic_series(info), object);
}

void stats_put_churn(struct stats *stats, json_t *object) {
    add_series(&stats->clients, churn_series(stats->node), object);
}

void stats_put_node_messages(struct stats *stats, json_t *object) {
    add_message_stats(stats, message_series(0, &broker_stats(stats->node->broker)->messages),
                      object);
}

void stats_add_vhost_depths(struct stats *stats, struct amqp_bytes vhost,
                            const struct queue_counts *counts, json_t *object) {
    add_depths(stats, subject_of_vhost(vhost), counts, object);
}

void stats_add_vhost_messages(struct stats *stats, struct amqp_bytes vhost,
                              const struct message_counters *counters, json_t *object) {
    add_message_stats(stats, message_series(subject_of_vhost(vhost), counters), object);
}

#include "server/api/sampling/series.h"

#include "server/broker/channel/channel.h"
#include "server/broker/queue/drops.h"

enum series_kind { DEPTHS, MESSAGES, ROUTING, CHANNEL, TRAFFIC, CHURN, SERIES_KINDS_MAX = 8 };

static uint64_t key_of(uint64_t subject, enum series_kind kind) {
    return subject * SERIES_KINDS_MAX + kind;
}

static uint64_t subject_named(struct amqp_bytes vhost, struct amqp_bytes name) {
    return key_hash_of(vhost).low ^ key_hash_of(name).high;
}

uint64_t subject_of_vhost(struct amqp_bytes vhost) {
    return subject_named(vhost, bytes_of(""));
}

static uint64_t deliveries_of(const struct message_counters *counters) {
    return counters->delivered + counters->delivered_no_ack + counters->got + counters->got_no_ack;
}

struct series depth_series(uint64_t subject, const struct queue_counts *counts) {
    return (struct series){key_of(subject, DEPTHS), .levels = true,
                           .values = {
                               {"messages", counts->ready + counts->unacked},
                               {"messages_ready", counts->ready},
                               {"messages_unacknowledged", counts->unacked},
                           }};
}

struct series message_series(uint64_t subject, const struct message_counters *counters) {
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
                               {"deliver_get", deliveries_of(counters)},
                               {"redeliver", counters->redelivered},
                               {"ack", counters->acked},
                           }};
}

struct series channel_series(const struct channel_handle *handle) {
    struct channel_info info = channel_info(handle->channel);
    struct series series = message_series(0, &info.counters);
    const uint64_t ids[] = {session_info(handle->session)->id, handle->id};
    series.key =
        key_of(key_hash_of((struct amqp_bytes){(const uint8_t *)ids, sizeof ids}).low, CHANNEL);
    return series;
}

struct series routing_series(const struct exchange_description *exchange) {
    uint64_t subject = subject_named(vhost_name(exchange->vhost), exchange->spec.name);
    return (struct series){key_of(subject, ROUTING),
                           .values = {{"publish_in", exchange->published_in},
                                      {"publish_out", exchange->published_out}}};
}

struct series traffic_series(const struct session_info *info) {
    return (struct series){key_of(info->id, TRAFFIC), .values = {{"recv_oct", info->bytes_received},
                                                                 {"send_oct", info->bytes_sent}}};
}

struct series churn_series(const struct node *node) {
    const struct session_totals *totals = sessions_totals(node->sessions);
    struct queue_churn queues = topology_queue_churn(broker_topology(node->broker));
    return (struct series){
        key_of(NODE_SUBJECT, CHURN),
        .values = {
            {"connection_created", totals->connections_opened},
            {"connection_closed", totals->connections_opened - totals->connections},
            {"channel_created", totals->channels_opened},
            {"channel_closed", totals->channels_opened - totals->channels},
            {"queue_declared", queues.declared},
            {"queue_created", queues.created},
            {"queue_deleted", queues.deleted},
        }};
}

struct reading reading_of(const struct queue_counts *counts,
                          const struct message_counters *counters, uint64_t now) {
    return (struct reading){now,
                            {
                                [READING_READY] = counts->ready,
                                [READING_UNACKED] = counts->unacked,
                                [READING_DELAYED] = counts->delayed,
                                [READING_PARKED] = counts->parked,
                                [READING_PUBLISHED] = counters->published,
                                [READING_DELIVERED] = deliveries_of(counters),
                                [READING_REDELIVERED] = counters->redelivered,
                                [READING_ACKED] = counters->acked,
                            }};
}

struct queue_state state_of_queue(const struct queue *queue, const struct queue_counts *counts) {
    struct queue_state state = {queue_identity(queue)->id, .ready = counts->ready};
    const struct drop_counts *drops = queue_drops(queue);
    for (size_t reason = 0; drops != NULL && reason < DROP_COUNT; reason++) {
        if (reason != DROP_DUPLICATE && reason != DROP_PURGED && reason != DROP_REMOVED)
            state.dropped += drops->dropped[reason];
    }
    return state;
}

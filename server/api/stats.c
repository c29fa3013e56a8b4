#include "server/api/stats.h"

#include "base/clock.h"
#include "server/api/rates.h"
#include "server/session/sessions.h"

/* With the subject, it makes the key of a series. */
enum series_kind { DEPTHS, MESSAGES, ROUTING, TRAFFIC, CHURN, SERIES_KINDS_MAX = 8 };

uint64_t subject_named(struct amqp_bytes vhost, struct amqp_bytes name) {
    return key_hash_of(vhost).low ^ key_hash_of(name).high;
}

static void put_series(struct request *request, uint64_t subject, enum series_kind kind,
                       const struct statistic *stats, size_t count, json_t *object) {
    struct series series = {.key = subject * SERIES_KINDS_MAX + kind,
                            .levels = kind == DEPTHS,
                            .age_ms = node_uptime_ms(request->node),
                            .now_ms = clock_monotonic_ms()};
    rates_put(request->rates, &series, stats, count, object);
}

static json_t *new_member(json_t *object, const char *key) {
    json_t *member = json_object();
    json_object_set_new_nocheck(object, key, member);
    return member;
}

void put_depths(struct request *request, uint64_t subject, const struct queue_counts *counts,
                json_t *object) {
    const struct statistic stats[] = {
        {"messages", counts->ready + counts->unacked},
        {"messages_ready", counts->ready},
        {"messages_unacknowledged", counts->unacked},
    };
    put_series(request, subject, DEPTHS, stats, ARRAY_COUNT(stats), object);
    set_count(object, "messages_delayed", counts->delayed);
    set_count(object, "messages_parked", counts->parked);
}

void put_message_stats(struct request *request, uint64_t subject,
                       const struct message_counters *counters, json_t *object) {
    const struct statistic stats[] = {
        {"publish", counters->published},
        {"confirm", counters->confirmed},
        {"return_unroutable", counters->returned},
        {"drop_unroutable", counters->dropped_unroutable},
        {"deliver", counters->delivered},
        {"deliver_no_ack", counters->delivered_no_ack},
        {"get", counters->got},
        {"get_no_ack", counters->got_no_ack},
        {"get_empty", counters->got_empty},
        {"deliver_get",
         counters->delivered + counters->delivered_no_ack + counters->got + counters->got_no_ack},
        {"redeliver", counters->redelivered},
        {"ack", counters->acked},
    };
    put_series(request, subject, MESSAGES, stats, ARRAY_COUNT(stats),
               new_member(object, "message_stats"));
}

void put_routing_stats(struct request *request, uint64_t subject, uint64_t in, uint64_t out,
                       json_t *object) {
    const struct statistic stats[] = {{"publish_in", in}, {"publish_out", out}};
    put_series(request, subject, ROUTING, stats, ARRAY_COUNT(stats),
               new_member(object, "message_stats"));
}

void put_traffic(struct request *request, uint64_t subject, uint64_t received, uint64_t sent,
                 json_t *object) {
    const struct statistic stats[] = {{"recv_oct", received}, {"send_oct", sent}};
    put_series(request, subject, TRAFFIC, stats, ARRAY_COUNT(stats), object);
}

void put_churn(struct request *request, json_t *object) {
    const struct session_totals *totals = sessions_totals(request->node->sessions);
    const struct statistic stats[] = {
        {"connection_created", totals->connections_opened},
        {"connection_closed", totals->connections_opened - totals->connections},
        {"channel_created", totals->channels_opened},
        {"channel_closed", totals->channels_opened - totals->channels},
    };
    put_series(request, 0, CHURN, stats, ARRAY_COUNT(stats), object);
}

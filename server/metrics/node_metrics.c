/* The metrics of the whole node. */
#include <inttypes.h>

#include "base/memory.h"
#include "base/version.h"
#include "server/broker/queue/queues.h"
#include "server/broker/topology/parameters.h"
#include "server/cluster/cluster.h"
#include "server/metrics/format.h"
#include "server/metrics/metrics.h"
#include "server/session/sessions.h"

#define PROTOCOL "{protocol=\"amqp091\"}"

struct metric {
    struct family family;
    uint64_t value;
};

static void write_metric(struct evbuffer *out, struct family family, const char *labels,
                         double value) {
    write_family(out, &family);
    write_sample(out, family.name, labels, value);
}

static void write_metrics(struct evbuffer *out, const struct metric *metrics, size_t count,
                          const char *labels) {
    for (size_t i = 0; i < count; i++)
        write_metric(out, metrics[i].family, labels, (double)metrics[i].value);
}

static void write_histogram(struct evbuffer *out, struct family family,
                            const struct histogram *histogram, double unit) {
    const char *name = family.name;
    evbuffer_add_printf(out, "# HELP %s %s\n# TYPE %s histogram\n", name, family.help, name);
    uint64_t below = 0;
    /* The last bucket may hold everything larger too. */
    for (size_t i = 0; i < HISTOGRAM_BUCKETS - 1; i++) {
        below += histogram->buckets[i];
        evbuffer_add_printf(out, "%s_bucket{le=\"%.15g\"} %" PRIu64 "\n", name,
                            (double)(histogram->first_bound << i) / unit, below);
    }
    write_sample(out, name, "_bucket{le=\"+Inf\"}", (double)histogram->count);
    write_sample(out, name, "_sum", (double)histogram->sum / unit);
    write_sample(out, name, "_count", (double)histogram->count);
}

static void write_identity(const struct node *node, struct evbuffer *out,
                           enum metrics_endpoint endpoint) {
    static const char *const endpoints[] = {"aggregated", "per-object", "detailed"};
    struct amqp_bytes name = bytes_of(node->name);
    struct pool pool = {0};
    struct buffer identity = {0};
    put_label(&identity, "rabbitmq_node", name);
    struct amqp_bytes given = node->broker != NULL
                                  ? topology_cluster_name(broker_topology(node->broker))
                                  : (struct amqp_bytes){0};
    put_label(&identity, "rabbitmq_cluster", given.size > 0 ? given : bytes_of(node->cluster_name));
    put_label(&identity, "rabbitmq_cluster_permanent_id", bytes_of(node->cluster_name));
    put_label(&identity, "rabbitmq_endpoint", bytes_of(endpoints[endpoint]));
    write_metric(out, (struct family){"rabbitmq_identity_info", "The node's name"},
                 finish_labels(&pool, identity), 1);
    pool_free(&pool);
    write_metric(out, (struct family){"rabbitmq_build_info", "The versions of API and wqd"},
                 "{rabbitmq_version=\"" RABBITMQ_VERSION "\",product_name=\"wqd\","
                 "product_version=\"" WQD_VERSION "\"}",
                 1);
}

static void write_messages(struct evbuffer *out, const struct broker_stats *stats) {
    const struct message_counters *all = &stats->messages;
#define GLOBAL(name, help, value)                                                                  \
    { {"rabbitmq_global_messages_" name "_total", help}, value }
    const struct metric of_protocol[] = {
        GLOBAL("received", "Messages published", all->published),
        GLOBAL("received_confirm", "Messages published with confirms on",
               stats->publishes.with_confirms),
        GLOBAL("routed", "Copies that reached a queue", all->routed),
        GLOBAL("confirmed", "Publishes confirmed", all->confirmed),
        GLOBAL("unroutable_dropped", "Unroutable messages dropped", all->dropped_unroutable),
        GLOBAL("unroutable_returned", "Unroutable messages returned", all->returned),
        GLOBAL("delivered", "Deliveries of every kind",
               all->delivered + all->delivered_no_ack + all->got + all->got_no_ack),
        GLOBAL("delivered_consume_manual_ack", "Deliveries to consumers that ack", all->delivered),
        GLOBAL("delivered_consume_auto_ack", "Deliveries to consumers that do not ack",
               all->delivered_no_ack),
        GLOBAL("delivered_get_manual_ack", "Gets that need an ack", all->got),
        GLOBAL("delivered_get_auto_ack", "Gets that need no ack", all->got_no_ack),
        GLOBAL("get_empty", "Gets that found no message", all->got_empty),
        GLOBAL("redelivered", "Deliveries marked as redelivered", all->redelivered),
        GLOBAL("acknowledged", "Messages acked", all->acked),
        {{"rabbitmq_global_publishers", "Open channels that have published"},
         stats->publishes.publishers},
        {{"rabbitmq_global_consumers", "Consumers"}, stats->consumers},
    };
    const uint64_t *dead = stats->dead_lettered;
    const struct metric deaths[] = {
        GLOBAL("dead_lettered_rejected", "Deaths by rejection", dead[DEATH_REJECTED]),
        GLOBAL("dead_lettered_expired", "Deaths by expiry", dead[DEATH_EXPIRED]),
        GLOBAL("dead_lettered_maxlen", "Deaths in a full queue", dead[DEATH_MAXLEN]),
        GLOBAL("dead_lettered_delivery_limit", "Deaths at the delivery limit",
               dead[DEATH_DELIVERY_LIMIT]),
    };
#undef GLOBAL
    write_metrics(out, of_protocol, ARRAY_COUNT(of_protocol), PROTOCOL);
    write_metrics(out, deaths, ARRAY_COUNT(deaths), "");
}

static void write_sizes(struct evbuffer *out, const struct broker_stats *stats) {
#define SIZES "rabbitmq_message_size_bytes"
    evbuffer_add_printf(out,
                        "# HELP " SIZES " Sizes of published bodies\n# TYPE " SIZES " histogram\n");
    uint64_t below = 0;
    for (size_t i = 0; i < SIZE_BOUND_COUNT; i++) {
        below += stats->publishes.by_size[i];
        evbuffer_add_printf(out,
                            SIZES "_bucket{protocol=\"amqp091\",le=\"%" PRIu64 "\"} %" PRIu64 "\n",
                            size_bounds[i], below);
    }
    double count = (double)(below + stats->publishes.by_size[SIZE_BOUND_COUNT]);
    write_sample(out, SIZES "_bucket", "{protocol=\"amqp091\",le=\"+Inf\"}", count);
    write_sample(out, SIZES "_sum", PROTOCOL, (double)stats->publishes.bytes);
    write_sample(out, SIZES "_count", PROTOCOL, count);
#undef SIZES
}

static void write_process(struct evbuffer *out) {
    struct process_stats process = process_stats();
    const struct metric metrics[] = {
        {{"rabbitmq_alarms_file_descriptor_limit", "1 while descriptors have run out"},
         process.open_files == 0 || process.open_files + 1 >= process.open_files_max},
        {{"rabbitmq_process_open_fds", "Open descriptors"}, process.open_files},
        {{"rabbitmq_process_max_fds", "The limit of descriptors"}, process.open_files_max},
        {{"rabbitmq_process_resident_memory_bytes", "Resident memory, without mapped files"},
         process.resident_bytes},
    };
    write_metrics(out, metrics, ARRAY_COUNT(metrics), "");
    write_metric(out, (struct family){"process_cpu_seconds_total", "Processor time used"}, "",
                 process.cpu_seconds);
}

static void write_disk(struct evbuffer *out, struct disk_usage disk, uint64_t reserve) {
    const struct metric metrics[] = {
        {{"rabbitmq_disk_space_available_bytes", "Free space on the disk"}, disk.free},
        {{"rabbitmq_disk_space_available_limit_bytes", "The disk reserve"}, reserve},
        {{"wqd_disk_file_bytes", "The size of the store's file"}, disk.file},
        {{"wqd_disk_live_bytes", "The part of that file in use"}, disk.live},
    };
    write_metrics(out, metrics, ARRAY_COUNT(metrics), "");
}

static void write_resources(const struct node *node, struct evbuffer *out,
                            const struct broker_stats *stats) {
    const struct session_totals *totals = sessions_totals(node->sessions);
    unsigned alarms = broker_alarms(node->broker);
    struct queue_churn churn = topology_queue_churn(broker_topology(node->broker));
    const struct metric metrics[] = {
        {{"rabbitmq_connections", "Open connections"}, totals->connections},
        {{"rabbitmq_connections_opened_total", "Connections opened"}, totals->connections_opened},
        {{"rabbitmq_connections_closed_total", "Connections closed"},
         totals->connections_opened - totals->connections},
        {{"rabbitmq_channels", "Open channels"}, totals->channels},
        {{"rabbitmq_channels_opened_total", "Channels opened"}, totals->channels_opened},
        {{"rabbitmq_channels_closed_total", "Channels closed"},
         totals->channels_opened - totals->channels},
        {{"rabbitmq_consumers", "Consumers"}, stats->consumers},
        {{"rabbitmq_queues", "Queues"}, topology_counts(broker_topology(node->broker)).queues},
        {{"rabbitmq_queues_declared_total", "Declarations of queues"}, churn.declared},
        {{"rabbitmq_queues_created_total", "Queues created"}, churn.created},
        {{"rabbitmq_queues_deleted_total", "Queues deleted"}, churn.deleted},
        {{"rabbitmq_alarms_memory_used_watermark", "1 while memory blocks publishers"},
         (alarms & ALARM_MEMORY) != 0},
        {{"rabbitmq_alarms_free_disk_space_watermark", "1 while the disk blocks publishers"},
         (alarms & ALARM_DISK) != 0},
        {{"rabbitmq_resident_memory_limit_bytes", "The memory budget"}, stats->memory_limit},
        {{"wqd_memory_used_bytes", "Memory counted against the budget"}, stats->memory_used},
        {{"wqd_compactions_total", "Times that the file was shrunk"}, stats->compactions},
        {{"wqd_draining", "1 while a drain has stopped all deliveries"},
         queues_are_draining(broker_queues(node->broker))},
        {{"wqd_connections_blocked", "Connections whose publish waits"}, totals->blocked},
        {{"wqd_received_bytes_total", "AMQP bytes received"}, totals->bytes_received},
        {{"wqd_sent_bytes_total", "AMQP bytes sent"}, totals->bytes_sent},
        {{"wqd_messages_damaged_total", "Damaged messages set aside"}, stats->damaged},
        {{"wqd_messages_duplicate_total", "Publishes dropped as duplicates"}, stats->duplicates},
        {{"wqd_messages_acked_before_written_total", "Messages that never needed the disk"},
         stats->acked_before_written},
    };
    write_metrics(out, metrics, ARRAY_COUNT(metrics), "");
    write_metric(out, (struct family){"rabbitmq_erlang_uptime_seconds", "Time since the start"}, "",
                 (double)node_uptime_ms(node) / 1e3);
    write_metric(
        out,
        (struct family){"wqd_longest_turn_seconds", "The longest recent turn of the event loop"},
        "", (double)stats->longest_turn_us / 1e6);
    write_histogram(out, (struct family){"wqd_commit_duration_seconds", "How long commits take"},
                    &stats->commit_us, 1e6);
    write_histogram(out, (struct family){"wqd_commit_batch_bytes", "How much commits hold"},
                    &stats->batch_bytes, 1);
}

void node_metrics_write(const struct node *node, enum metrics_endpoint endpoint,
                        struct evbuffer *out) {
    struct broker_stats stats = *broker_stats(node->broker);
    write_identity(node, out, endpoint);
    if (endpoint == ENDPOINT_DETAILED)
        return;
    write_messages(out, &stats);
    write_sizes(out, &stats);
    write_resources(node, out, &stats);
    write_disk(out,
               (struct disk_usage){.free = stats.disk_free_bytes,
                                   .file = stats.disk_file_bytes,
                                   .live = stats.disk_live_bytes},
               stats.disk_reserve);
    write_process(out);
}

void standby_metrics_write(const struct node *node, enum metrics_endpoint endpoint,
                           struct evbuffer *out) {
    write_identity(node, out, endpoint);
    if (endpoint == ENDPOINT_DETAILED)
        return;
    write_disk(out, replica_state(cluster_replica(node->cluster))->disk,
               node->settings->disk_reserve);
    write_process(out);
}

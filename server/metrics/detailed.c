#include "server/metrics/detailed.h"

#include "base/bytes.h"
#include "base/memory.h"

#define PREFIX "rabbitmq_"

static const struct {
    const char *name, *metrics;
} known[] = {
    {"queue_coarse_metrics",
     "queue_messages queue_messages_ready queue_messages_unacked queue_info"},
    {"queue_consumer_count", "queue_consumers queue_info"},
    {"queue_metrics",
     "queue_consumers queue_consumer_capacity queue_consumer_utilisation "
     "queue_process_memory_bytes queue_messages_persistent queue_messages_persistent_bytes "
     "queue_messages_bytes queue_messages_ready_bytes queue_messages_unacked_bytes "
     "queue_head_message_timestamp queue_info"},
    {"queue_delivery_metrics",
     "queue_get_ack_total queue_get_total queue_get_empty_total queue_messages_delivered_ack_total "
     "queue_messages_delivered_total queue_messages_redelivered_total queue_messages_acked_total"},
    {"connection_coarse_metrics",
     "connection_incoming_bytes_total connection_outgoing_bytes_total"},
    {"connection_metrics", "connection_channels"},
    {"channel_metrics", "channel_consumers channel_messages_unacked channel_messages_unconfirmed "
                        "channel_messages_uncommitted channel_acks_uncommitted consumer_prefetch"},
    {"channel_exchange_metrics",
     "channel_messages_published_total channel_messages_confirmed_total "
     "channel_messages_unroutable_returned_total channel_messages_unroutable_dropped_total"},
    {"channel_queue_metrics",
     "channel_get_ack_total channel_get_total channel_get_empty_total "
     "channel_messages_delivered_ack_total channel_messages_delivered_total "
     "channel_messages_redelivered_total channel_messages_acked_total"},
};

unsigned detailed_family(const char *name) {
    for (size_t i = 0; i < ARRAY_COUNT(known); i++) {
        if (strcmp(name, known[i].name) == 0)
            return 1U << i;
    }
    return 0;
}

bool detailed_includes(unsigned families, const char *metric) {
    if (!bytes_start_with(bytes_of(metric), bytes_of(PREFIX)))
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(known); i++) {
        if ((families >> i & 1) != 0 &&
            word_is_among(bytes_of(metric + strlen(PREFIX)), known[i].metrics))
            return true;
    }
    return false;
}

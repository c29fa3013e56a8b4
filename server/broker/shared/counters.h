/* What the parts of the broker count. */
#pragma once

#include "base/memory.h"
#include "storage/types.h"

struct tally {
    uint64_t count, bytes;
};

static inline void tally_add(struct tally *tally, struct tally more) {
    tally->count += more.count;
    tally->bytes += more.bytes;
}

/* Stops at zero, as the counts of a damaged store can be too low. */
static inline void tally_remove(struct tally *tally, struct tally less) {
    tally->count -= min_u64(less.count, tally->count);
    tally->bytes -= min_u64(less.bytes, tally->bytes);
}

struct message_counters {
    uint64_t published, confirmed, returned, dropped_unroutable, routed;
    uint64_t delivered, delivered_no_ack, got, got_no_ack, got_empty, redelivered, acked;
    uint64_t throttled; /* deliveries for which a limit made a consumer with room wait */
};

/* Why a message left the broker without an ack. The first are those of enum death_reason, for a
 * message that had no dead-letter queue to go to. */
enum drop_reason {
    DROP_REFUSED = DEATH_COUNT, /* by a full queue */
    DROP_DUPLICATE,
    DROP_UNROUTABLE, /* when its delay had ended */
    DROP_CYCLE,
    DROP_PURGED,
    DROP_REMOVED,
    DROP_QUEUE_DELETED,
    DROP_DAMAGED,
    DROP_COUNT
};

struct drop_counts {
    uint64_t dropped[DROP_COUNT];
    uint64_t parked[DEATH_COUNT];
};

enum { HISTOGRAM_BUCKETS = 16 };

/* Bucket i counts the values of at most `first_bound << i` that no lower bucket took. */
struct histogram {
    uint64_t first_bound, count, sum;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

static inline void histogram_add(struct histogram *histogram, uint64_t value) {
    histogram->count++;
    histogram->sum += value;
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
        if (value <= histogram->first_bound << i) {
            histogram->buckets[i]++;
            return;
        }
    }
}

enum { SIZE_BOUND_COUNT = 8 };

/* RabbitMQ's, by whose labels its dashboards pick the buckets. */
static const uint64_t size_bounds[SIZE_BOUND_COUNT] = {100,     1000,     10000,    100000,
                                                       1000000, 10000000, 50000000, 100000000};

struct publish_counters {
    uint64_t publishers; /* open channels that have published */
    uint64_t with_confirms, bytes;
    uint64_t by_size[SIZE_BOUND_COUNT + 1];
};

/* Each part of the broker fills in its own when broker_stats asks. */
struct broker_stats {
    uint64_t unacked; /* in all queues */
    struct message_counters messages;
    struct publish_counters publishes;
    uint64_t dead_lettered[DEATH_COUNT];
    struct drop_counts drops;
    uint64_t duplicates, damaged, compactions;
    uint64_t acked_before_written;
    uint64_t consumers;
    uint64_t memory_used, memory_limit;
    uint64_t disk_file_bytes, disk_live_bytes, disk_free_bytes, disk_reserve;
    uint64_t started_at;
    uint64_t longest_turn_us; /* in the last minute or two */
    uint32_t boot;
    struct histogram commit_us, batch_bytes;
};

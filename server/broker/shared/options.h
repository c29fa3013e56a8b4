/* What the broker is opened with. Every part of it reads the broker's one copy. */
#pragma once

#include "storage/types.h"

struct replicas;
struct store_hooks;

struct broker_options {
    const char *data_directory;
    const struct replicas *replicas; /* NULL for a broker that runs alone; outlives it */
    bool leaves_cluster;
    bool persist_all;
    bool quorum_by_default;       /* for a new vhost that names no queue type */
    uint64_t consumer_timeout_ms; /* for a queue that sets none; 0 for no limit */
    uint64_t memory_limit;
    uint64_t disk_reserve;
    uint64_t max_queues, max_exchanges, max_bindings;
    uint64_t max_consumers;        /* on a channel */
    uint64_t max_unacked;          /* on a channel; past it, deliveries wait */
    uint64_t max_transaction_size; /* bytes */
    uint64_t wall_ms, monotonic_us;
    uint64_t clock_offset_ms; /* added to every wall time, as if by broker_advance_clock */
    /* Gets the stored users and permissions while the broker opens. */
    void (*restore_access)(void *context, const struct definition *definition);
    void *context;
    const struct store_hooks *hooks; /* NULL outside simulations */
};

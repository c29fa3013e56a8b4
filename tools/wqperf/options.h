/* wqperf's command line. A count of 0 means no limit. */
#pragma once

#include "base/bytes.h"
#include "tools/common/flags.h"

#define GROUP_HEADER "group"

struct options {
    const char *uri, *queue, *queue_pattern, *exchange, *routing_key;
    uint64_t pattern_from, pattern_to;
    uint64_t producers, consumers, size;
    uint64_t seconds, producer_messages, consumer_messages, rate;
    uint64_t confirm_window; /* 0 for no confirms */
    uint64_t prefetch, ack_every;
    uint64_t delay_min_ms, delay_max_ms;
    uint64_t groups;
    uint64_t interval_seconds, stall_seconds;
    bool persistent, mandatory, auto_ack, predeclared, quorum, json;
    bool delete_queues, delete_queues_given;
    struct buffer queue_arguments; /* the caller frees it */
};

/* Returns FLAGS_PROCEED, or the status to exit with. */
int options_parse(struct options *options, int argc, char **argv);

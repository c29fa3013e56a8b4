/* What a listing of messages will read. */
#pragma once

#include "storage/view.h"
#include "tools/wqdump/options.h"

/* One subqueue, which owns the names of its queue or delaying exchange. */
struct part {
    struct scan scan; /* comes first, for scan_compare */
    struct amqp_bytes vhost, name;
    bool is_exchange;
};

/* What is published later is left out, so that a listing ends however fast a queue grows. */
struct plan {
    struct part *parts; /* by owner, and then in delivery order */
    size_t count, capacity;
    uint64_t messages;
    uint64_t now; /* on the broker's clock */
};

/* Fills a zeroed plan, which is to be freed in any case. False after a complaint. */
bool plan_make(struct plan *plan, const struct options *options);
void plan_free(struct plan *plan);

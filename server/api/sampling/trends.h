/* What has lately become of the queues that have a backlog or have dropped messages. Times are the
 * broker's. A zeroed set is empty. */
#pragma once

#include "server/api/sampling/records.h"

struct trends {
    struct records records;
    bool has_past; /* a round has ended, so a queue without a record was empty then */
};

struct queue_state {
    uint64_t id, ready;
    uint64_t dropped; /* since the broker started */
};

struct trend {
    uint64_t growth;     /* of the ready messages in the last 30 to 60 s; 0 if they are falling */
    uint64_t dropped_at; /* when it was last seen to drop one; 0 for never */
};

void trends_sample(struct trends *trends, struct queue_state state, uint64_t now);
/* As records_sweep. */
bool trends_end_round(struct trends *trends, size_t count);
struct trend trends_find(const struct trends *trends, struct queue_state state, uint64_t now);
void trends_free(struct trends *trends);

/* What the broker of a cluster's leader commits through. A broker that runs alone has none. */
#pragma once

#include "storage/store.h"

struct replicas {
    struct store *store; /* borrowed, with its boot begun; the broker only reads from it */

    /* As store_commit and store_take_commit, but a batch is done only when every node in sync has
     * it. It never fails. If this node has stopped leading it is never done. */
    void (*commit)(void *context, const struct batch *batch);
    bool (*take_commit)(void *context, struct commit_result *result);

    /* A leader that has been replaced may not know it yet, and its queues and keys are out of date.
     * Once `proven` has reached what `next_proof` gave, it still led at the time of asking. Each
     * commit brings a proof, and `hurry_proof` gets one without a commit. */
    uint64_t (*next_proof)(void *context);
    void (*hurry_proof)(void *context, uint64_t proof);
    uint64_t (*proven)(void *context);

    /* Returns true if another node takes over with a sound copy, and nothing more is committed. */
    bool (*report_damage)(void *context);
    void *context;
};

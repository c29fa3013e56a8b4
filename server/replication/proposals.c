/* Asking etcd. A swap that has no answer may still land, so a proposal stands, and is put again and
 * again, until a later revision is seen (F). */
#include "server/replication/state.h"

enum { BEATS_BETWEEN_READS = 10 };

void propose(struct replicator *node, const struct cluster_view *next) {
    node->proposal = *next;
    node->proposed_us = node->next_swap_us = node->now_us;
}

/* This node's member of etcd may be the one that is down or cut off, so the others help. */
static void put_proposal(struct replicator *node) {
    const struct replicator_world *world = &node->options.world;
    struct peer_message message = {.kind = PEER_PROPOSAL, .proposal = node->proposal};
    world->swap_view(world->context, &node->proposal);
    FOR_EACH_PEER (i, node)
        if (node->next_swap_us != node->proposed_us && peer_is_fresh(node, i))
            world->send(world->context, i, &message);
    /* Ever more seldom, or the repeats would keep an overloaded etcd from answering any of them. */
    uint64_t pause_us = min_u64((node->now_us - node->proposed_us) / 8, beats(node, BEATS_FRESH));
    node->next_swap_us = node->now_us + max_u64(pause_us, beats(node, 1) / 2);
}

void ask_etcd(struct replicator *node) {
    if (node->proposal.epoch != 0 && node->now_us >= node->next_swap_us)
        put_proposal(node);
    if (node->now_us < node->next_read_us)
        return;
    node->options.world.read_view(node->options.world.context);
    node->next_read_us =
        node->now_us + beats(node, replicator_is_lost(node) ? 2 : BEATS_BETWEEN_READS);
}

/* What a node knows of the others, and what it tells them. */
#include "server/replication/state.h"

bool peer_is_fresh(const struct replicator *node, size_t index) {
    const struct peer *peer = &node->peers[index];
    return peer->is_known && !has_passed(node, peer->heard_us, BEATS_FRESH);
}

bool is_member(const struct replicator *node, size_t index) {
    if (index == node->self)
        return node->view.set[index] == own_member(node)->replica;
    const struct peer *peer = &node->peers[index];
    return peer->is_known && node->view.set[index] == peer->status.replica;
}

bool is_standing(const struct replicator *node) {
    return node->proposal.epoch > node->view.epoch;
}

static uint64_t patience_with(const struct peer *peer, uint64_t usual) {
    return peer_has(peer, FLAG_RECOVERING) ? BEATS_RECOVERY : usual;
}

bool replicator_is_linked(const struct replicator *node, size_t peer) {
    return node->peers[peer].is_linked;
}

bool replicator_is_lost(const struct replicator *node) {
    if (is_leading(node))
        return false;
    size_t leader = node->view.leader;
    return node->view.revision == 0 || leader == node->self || node->leader_is_gone ||
           has_passed(node, node->answered_us, patience_with(&node->peers[leader], BEATS_TIMEOUT));
}

size_t replicator_serving_leader(const struct replicator *node) {
    if (is_leading(node))
        return node->leadership.is_serving ? node->self : NO_NODE;
    bool serves = !replicator_is_lost(node) && node->answered.epoch == node->view.epoch &&
                  peer_has(&node->peers[node->view.leader], FLAG_SERVES);
    return serves ? node->view.leader : NO_NODE;
}

static unsigned flag_if(bool condition, enum status_flag flag) {
    return condition ? flag : 0;
}

uint16_t own_flags(const struct replicator *node) {
    const struct replica_state *store = own_store(node);
    bool has_resigned = node->led_epoch != 0 && node->led_epoch == node->view.epoch;
    return (
        uint16_t)(flag_if(is_leading(node), FLAG_LEADS) |
                  flag_if(replicator_may_serve(node) && !node->has_broker, FLAG_RECOVERING) |
                  flag_if(node->leadership.is_serving, FLAG_SERVES) |
                  flag_if(replicator_is_lost(node), FLAG_LOST) |
                  flag_if(has_resigned || store->disk.exhausted || node->is_damaged, FLAG_YIELDS) |
                  flag_if(node->is_leaving, FLAG_LEAVING) |
                  flag_if(store->has_data, FLAG_HAS_DATA) |
                  flag_if(store->disk.exhausted, FLAG_FULL) |
                  flag_if(node->is_damaged, FLAG_DAMAGED));
}

bool replicator_may_serve(const struct replicator *node) {
    return node->leadership.has_booted;
}

void tell_everyone(struct replicator *node) {
    FOR_EACH_PEER (i, node)
        node->peers[i].must_tell = true;
}

static struct node_status own_status(struct replicator *node) {
    const struct leadership *leadership = &node->leadership;
    const struct replica_state *store = own_store(node);
    struct probe probe = {leadership->epoch, leadership->last_probe, node->now_us};
    return (struct node_status){
        .serial = ++node->serial,
        .nonce = node->options.nonce,
        .replica = own_member(node)->replica,
        .cluster = own_member(node)->cluster,
        .flags = node->told_flags,
        .view = node->view,
        .position = store->position,
        .committed = position_max(store->committed, leadership->committed),
        .probe = is_leading(node) ? probe : node->answered,
        .applied = node->inbox.applied,
        .room = store->disk.room,
        .wall_ms = node->wall_ms,
        .successor = node->successor,
        .format = STORE_FORMAT,
        .version = WQD_VERSION,
    };
}

void send_statuses(struct replicator *node) {
    uint16_t flags = own_flags(node);
    if (flags != node->told_flags || node->now_us >= node->next_beat_us) {
        node->told_flags = flags;
        node->next_beat_us = node->now_us + beats(node, 1);
        tell_everyone(node);
    }
    FOR_EACH_PEER (i, node) {
        struct peer *peer = &node->peers[i];
        if (!peer->must_tell || !peer->is_linked)
            continue;
        peer->must_tell = false;
        struct peer_message message = {.kind = PEER_STATUS, .status = own_status(node)};
        message.status.stream = is_leading(node) ? peer->feed.stream : node->inbox.stream;
        node->options.world.send(node->options.world.context, i, &message);
    }
}

/* A new link recovers from a cut at once, where TCP would go on backing off. */
void drop_silent_links(struct replicator *node) {
    FOR_EACH_PEER (i, node) {
        const struct peer *peer = &node->peers[i];
        if (peer->is_linked && has_passed(node, peer->heard_us, patience_with(peer, BEATS_LATE)))
            node->options.world.disconnect(node->options.world.context, i);
    }
}

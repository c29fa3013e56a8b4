/* Keeps this node's member of the nodes' own etcd running: founds that etcd with the others, joins
 * it anew after a lost disk, and makes room for another node that has lost its own.
 *
 * A member that came back blank under its old identity would have forgotten its votes. So only
 * three nodes that have never had an etcd found one, and any other blank node is added by a peer.
 */
#pragma once

#include "server/etcd/process.h"
#include "server/replication/messages.h"

struct etcd_keeper;

/* All of it is borrowed. */
struct etcd_keeper_options {
    const struct network *network;
    struct etcd_process *process;
    struct replica *replica;
    uint64_t nonce;
    void (*send)(void *context, size_t peer, const struct peer_message *message);
    void *context;
};

struct etcd_keeper *etcd_keeper_new(const struct etcd_keeper_options *options);
/* Free the network's background first. Accepts NULL. */
void etcd_keeper_free(struct etcd_keeper *keeper);
/* With a NULL status when the link to that peer has changed. */
void etcd_keeper_hear(struct etcd_keeper *keeper, size_t peer, const struct etcd_status *status);
/* Call it a few times a second. The node that leads wqd gives etcd's lead away, so that one failure
 * does not need two elections. */
void etcd_keeper_turn(struct etcd_keeper *keeper, uint64_t now_us, bool leads_wqd);

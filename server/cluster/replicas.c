/* The cluster as the leader's broker sees it. */
#include "server/cluster/state.h"

static void commit(void *context, const struct batch *batch) {
    struct cluster *cluster = context;
    replicator_commit(cluster->replicator, batch);
    cluster_turn(cluster);
}

static bool take_commit(void *context, struct commit_result *result) {
    return replicator_take_commit(((struct cluster *)context)->replicator, result);
}

static uint64_t next_proof(void *context) {
    return replicator_next_proof(((struct cluster *)context)->replicator);
}

/* The probe waits for the end of the broker's turn, to serve all its publishes. */
static void hurry_proof(void *context, uint64_t proof) {
    struct cluster *cluster = context;
    if (proof <= cluster->hurried_proof)
        return;
    cluster->hurried_proof = proof;
    replicator_hurry_proof(cluster->replicator, proof);
    schedule_turn(cluster);
}

static uint64_t proven(void *context) {
    return replicator_proven(((struct cluster *)context)->replicator);
}

static bool report_damage(void *context) {
    struct cluster *cluster = context;
    schedule_turn(cluster);
    return replicator_report_damage(cluster->replicator);
}

const struct replicas *cluster_replicas(struct cluster *cluster) {
    cluster->hurried_proof = 0;
    cluster->replicas = (struct replicas){
        .store = replica_store(cluster->replica),
        .commit = commit,
        .take_commit = take_commit,
        .next_proof = next_proof,
        .hurry_proof = hurry_proof,
        .proven = proven,
        .report_damage = report_damage,
        .context = cluster,
    };
    return &cluster->replicas;
}

bool cluster_holds_lease(const struct cluster *cluster) {
    return cluster_now_us() < replicator_lease_end(cluster->replicator);
}

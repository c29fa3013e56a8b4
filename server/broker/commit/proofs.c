/* What a cluster's leader must ask its replicas besides commits. See shared/replicas.h. */
#include "server/broker/commit/internal.h"

uint64_t commit_next_proof(const struct committer *committer) {
    const struct replicas *replicas = committer->replicas;
    return replicas != NULL ? replicas->next_proof(replicas->context) : 0;
}

bool commit_is_proven(const struct committer *committer, uint64_t proof) {
    return proof <= committer->proven;
}

void commit_hurry_proof(struct committer *committer, uint64_t proof) {
    if (!commit_is_proven(committer, proof))
        committer->replicas->hurry_proof(committer->replicas->context, proof);
}

void commit_require_proof(struct committer *committer) {
    if (committer->replicas != NULL)
        commit_edit(committer);
}

bool commit_yields_for_damage(struct committer *committer) {
    const struct replicas *replicas = committer->replicas;
    return replicas != NULL && replicas->report_damage(replicas->context);
}

void proofs_collect(struct committer *committer) {
    uint64_t proven = committer->replicas->proven(committer->replicas->context);
    if (proven <= committer->proven)
        return;
    committer->proven = proven;
    struct commit_participant *participant;
    STAILQ_FOREACH (participant, &committer->participants, link)
        if (participant->proven != NULL)
            participant->proven(participant);
}

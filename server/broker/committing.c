/* The committer, as the layers above the broker see it. */
#include "server/broker/broker.h"
#include "server/broker/commit/commit.h"

bool broker_is_new(const struct broker *broker) {
    return !store_was_defined(commit_store(broker_committer(broker)));
}

int broker_wake_fd(const struct broker *broker) {
    return store_wake_fd(commit_store(broker_committer(broker)));
}

void broker_collect(struct broker *broker) {
    commit_collect(broker_committer(broker));
}

void broker_wait(struct broker *broker, struct waiter *waiter) {
    commit_wait(broker_committer(broker), waiter);
}

void broker_cancel_wait(struct broker *broker, struct waiter *waiter) {
    commit_cancel_wait(broker_committer(broker), waiter);
}

uint64_t broker_sync(struct broker *broker) {
    return commit_sync(broker_committer(broker));
}

bool broker_is_synced(const struct broker *broker, uint64_t batch) {
    return commit_has_batch(broker_committer(broker), batch);
}

void broker_require_proof(struct broker *broker) {
    commit_require_proof(broker_committer(broker));
}

uint64_t broker_new_id(struct broker *broker) {
    return commit_new_id(broker_committer(broker));
}

bool broker_may_define(const struct broker *broker, struct amqp_error *error) {
    return disk_admits_definition(broker_committer(broker), error);
}

bool broker_has_room(struct broker *broker) {
    return commit_has_room(broker_committer(broker));
}

void broker_put_definition(struct broker *broker, const struct definition *definition) {
    commit_put_definition(broker_committer(broker), definition);
}

void broker_delete_definition(struct broker *broker, uint64_t id) {
    commit_delete_definition(broker_committer(broker), id);
}

unsigned broker_alarms(const struct broker *broker) {
    return commit_alarms(broker_committer(broker));
}

/* Each step of a publish that may have to wait keeps its result, so that the same call can be made
 * again. */
#include "server/broker/channel/internal.h"
#include "server/broker/queue/cold_keys.h"

enum { STAGE_STEP = BATCH_LIMIT / 2 };

void body_unstage(struct channels *channels, const struct message *message) {
    commit_add_command(channels->committer,
                       &(struct command){.kind = COMMAND_UNSTAGE, .id = message->body_id});
}

void pending_reset(struct channels *channels, struct pending_publish *pending) {
    if (pending->staged > 0)
        body_unstage(channels, pending->message);
    if (pending->is_routed)
        targets_release(&pending->targets);
    if (pending->probe != NULL)
        key_probe_abandon(pending->probe);
    message_release(pending->message);
    pending->message = NULL;
    pending->staged = 0;
    pending->is_routed = pending->is_probed = false;
}

void pending_begin(struct channels *channels, struct pending_publish *pending,
                   struct message *message) {
    if (pending->message == message)
        return;
    if (pending->message != NULL)
        pending_reset(channels, pending);
    pending->message = message_retain(message);
    message->id = message->body_id = commit_new_id(channels->committer);
}

bool pending_stage(struct channels *channels, struct pending_publish *pending) {
    struct message *message = pending->message;
    while (pending->staged < message->body.size) {
        size_t step = min_u64(message->body.size - pending->staged, STAGE_STEP);
        if (!disk_admits(channels->committer, step))
            return false;
        commit_add_command(channels->committer, &(struct command){.kind = COMMAND_STAGE,
                                                                  .message = message,
                                                                  .from = pending->staged,
                                                                  .to = pending->staged + step});
        pending->staged += step;
    }
    return true;
}

bool pending_has_warm_keys(struct pending_publish *pending, const struct targets *targets) {
    if (!pending->is_probed)
        pending->is_probed = targets_probe_key(targets, pending->message, &pending->probe);
    return pending->probe == NULL;
}

static void count_publish(struct channel *channel, uint64_t size) {
    struct publish_counters *counters = &channel->all->publishes;
    size_t bucket = 0;
    while (bucket < SIZE_BOUND_COUNT && size > size_bounds[bucket])
        bucket++;
    counters->by_size[bucket]++;
    counters->bytes += size;
    counters->with_confirms += channel->confirms.selected;
    counters->publishers += channel->counters.published++ == 0;
    channel->all->counters.published++;
}

struct enqueue_result publish_to(struct channel *channel, const struct targets *targets,
                                 struct message *message, bool mandatory) {
    struct channels *all = channel->all;
    struct enqueue_result result =
        targets_enqueue(targets, &(struct arrival){.message = message,
                                                   .after_commit = channel->transaction != NULL});
    queues_credit_work(all->queues, result.accepted);
    count_publish(channel, message->body.size);
    all->counters.routed += result.accepted;
    /* As with RabbitMQ's plugin, a duplicate that an exchange finds is returned if it is mandatory.
     */
    if (result.accepted + result.duplicates + result.refused > (mandatory ? result.filtered : 0))
        return result;
    if (mandatory) {
        all->counters.returned++;
        channel->counters.returned++;
        channel->events->returned(channel->context, message);
    } else {
        all->counters.dropped_unroutable++;
        channel->counters.dropped_unroutable++;
    }
    return result;
}

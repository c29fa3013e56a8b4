#include "tools/wqctl/migrate/mover.h"

#include <unistd.h>

#include "base/memory.h"
#include "tools/common/terminal.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/interruption.h"

void mover_disconnect(struct mover *mover) {
    if (mover->from.client != NULL)
        client_close(mover->from.client);
    if (mover->to != NULL)
        client_close(mover->to);
    bytes_free(mover->vhost);
    *mover = (struct mover){mover->source, mover->target, mover->moved, .total = mover->total};
}

static bool connect_to_source(struct mover *mover, const char *vhost) {
    if (mover->vhost.data != NULL && bytes_are(mover->vhost, vhost))
        return !mover->vhost_is_closed;
    mover_disconnect(mover);
    mover->vhost = bytes_copy(bytes_of(vhost));
    mover->from.client = peer_connect(mover->source, vhost);
    /* A container's port is easily mistaken for this machine's own. */
    bool is_loop = mover->from.client != NULL && peer_count_connections(mover->target) > 0;
    if (is_loop)
        complain("the source's AMQP port is the target's; check the URL, or give --amqp");
    mover->vhost_is_closed = mover->from.client == NULL || is_loop;
    return !mover->vhost_is_closed;
}

static bool connect_to_target(struct mover *mover, const char *vhost) {
    if (mover->to != NULL)
        return true;
    mover->to = peer_connect(mover->target, vhost);
    if (mover->to != NULL && peer_count_connections(mover->source) > 1)
        complain("the target's AMQP port is the source's; check the URL, or give --amqp");
    else if (mover->to != NULL)
        return client_call(mover->to, &(struct amqp_method){.id = AMQP_CONFIRM_SELECT},
                           AMQP_CONFIRM_SELECT_OK, NULL);
    return false;
}

static bool ask_for_counts(struct client *client, const char *role, const char *queue,
                           struct amqp_method *counts) {
    struct amqp_method declare = {
        .id = AMQP_QUEUE_DECLARE, .queue = bytes_of(queue), .passive = true};
    if (client_call(client, &declare, AMQP_QUEUE_DECLARE_OK, counts))
        return true;
    complain("the %s: %s", role, client_error(client));
    return false;
}

/* A closed connection gives back what it holds. */
static void give_up(struct mover *mover, struct backlog *backlog) {
    complain("stopped at queue '%s' in vhost '%s'", backlog->name, backlog->vhost);
    backlog->failed = true;
    mover_disconnect(mover);
}

void mover_count(struct mover *mover, struct backlog *backlog) {
    struct amqp_method counts;
    if (!connect_to_source(mover, backlog->vhost)) {
        backlog->failed = true;
    } else if (ask_for_counts(mover->from.client, "source", backlog->name, &counts)) {
        backlog->ready = counts.message_count;
        backlog->consumers = counts.consumer_count;
    } else if (strstr(client_error(mover->from.client), ": 404 ") != NULL) {
        backlog->obstacle = "deleted meanwhile";
        backlog->ready = backlog->consumers = 0;
        mover_disconnect(mover);
    } else {
        give_up(mover, backlog);
    }
}

static uint64_t room_under(uint64_t limit, uint64_t used) {
    return limit > used ? limit - used : 0;
}

/* RabbitMQ also shows a new queue's policy late, so the source's, which was copied, counts too. */
static uint64_t target_limit(const struct mover *mover, const struct backlog *backlog,
                             const json_t *queue, const char *key) {
    uint64_t limit = queue_limit(queue, key);
    return mover->target->is_wqd ? limit : min_u64(limit, queue_limit(backlog->queue, key));
}

/* A queue at its limit confirms a new message and drops its oldest, so it is given only what fits.
 * Returns false if that cannot be told. */
static bool find_room(struct mover *mover, const struct backlog *backlog, struct drain *drain) {
    for (int waited = 0; waited < STATISTICS_WAIT_S && !interrupted(); waited++, sleep(1)) {
        struct amqp_method counts = {0};
        if (mover->to != NULL && !ask_for_counts(mover->to, "target", backlog->name, &counts))
            return false;
        json_t *queue = peer_get(mover->target, "queues", backlog->vhost, backlog->name);
        if (queue == NULL)
            return false;
        uint64_t shown = field_count(queue, "messages_ready");
        uint64_t ready = mover->to != NULL ? counts.message_count : shown;
        uint64_t bytes = ready > 0 ? field_count(queue, "message_bytes_ready") : 0;
        uint64_t bytes_max = target_limit(mover, backlog, queue, "max-length-bytes");
        uint64_t room = room_under(target_limit(mover, backlog, queue, "max-length"), ready);
        json_decref(queue);
        drain->wanted = min_u64(backlog->ready, room);
        drain->sink->room_bytes = room_under(bytes_max, bytes);
        if (bytes_max == NO_LIMIT || ready == 0 || ready == shown)
            return true;
    }
    complain("cannot tell how many bytes the target's queue has room for");
    return false;
}

void mover_move(struct mover *mover, struct backlog *backlog) {
    const struct peer *target = mover->target;
    struct sink sink = {.store = target->is_other ? store_by_publishing : store_by_import,
                        .vhost = backlog->vhost,
                        .queue = backlog->name,
                        .call = &target->call,
                        .published = &mover->published,
                        .user = target->impersonates ? NULL : target->user};
    struct drain drain = {
        .source = &mover->from,
        .queue = backlog->name,
        .sink = &sink,
        .window = !mover->source->is_wqd && backlog_is_fragile(backlog) ? 1 : DRAIN_WINDOW,
        .by_get = json_is_true(field(backlog->queue, "auto_delete")),
        .cancels_cleanly = mover->source->is_wqd,
        .progress_before = mover->moved,
        .progress_total = mover->total,
    };
    bool going = (!target->is_other || connect_to_target(mover, backlog->vhost)) &&
                 find_room(mover, backlog, &drain);
    sink.client = mover->to;
    going = going && drain_queue(&drain);

    backlog->target_is_full = going && drain.wanted < backlog->ready;
    backlog->ready -= (uint32_t)sink.stored;
    backlog->moved += sink.stored;
    backlog->duplicates += sink.duplicates;
    backlog->readdressed += sink.readdressed;
    mover->moved += sink.stored;
    if (!going)
        give_up(mover, backlog);
}

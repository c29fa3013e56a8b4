/* A channel can hold millions of deliveries, so they go back in steps. Meanwhile their queues
 * deliver nothing that would overtake them. */
#include "server/broker/channel/internal.h"

void returns_begin(struct channel *channel, enum disposition disposition) {
    struct unacked_table *table = &channel->unacked;
    struct returns *returns = &channel->returns;
    uint64_t earlier = returns->count;
    size_t left_at_once = earlier > 0 ? 0 : BULK_THRESHOLD;
    for (size_t i = unacked_table_seek(table, channel->open_from); i < table->end; i++) {
        struct unacked *unacked = &table->items[i];
        if (!unacked_is_open(unacked))
            continue;
        if (left_at_once > 0) {
            left_at_once--;
            unacked_settle(channel, unacked, disposition);
        } else {
            unacked->is_returning = true;
            queue_expect_return(entry_queue(unacked->entry), true);
            returns->count++;
        }
    }
    channel->open_from = channel->last_tag + 1;
    if (returns->count == earlier)
        return;
    returns->disposition = disposition;
    returns->next_tag = 0;
    if (earlier == 0)
        TAILQ_INSERT_TAIL(&channel->all->returning, channel, returns.link);
}

void returns_continue(struct channel *channel, bool all) {
    struct committer *committer = channel->all->committer;
    struct unacked_table *table = &channel->unacked;
    struct returns *returns = &channel->returns;
    for (size_t i = unacked_table_seek(table, returns->next_tag); returns->count > 0; i++) {
        struct unacked *unacked = &table->items[i];
        if (unacked->entry == NULL || !unacked->is_returning)
            continue;
        returns->next_tag = unacked->tag;
        if (!all && !commit_take_bulk_step(committer))
            return;
        returns->count--;
        queue_expect_return(entry_queue(unacked->entry), false);
        unacked_settle(channel, unacked, returns->disposition);
    }
    TAILQ_REMOVE(&channel->all->returning, channel, returns.link);
    commit_note_progress(committer);
}

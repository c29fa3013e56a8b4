/* An unacked message keeps its body for a while, as most are settled soon. Past a budget the bodies
 * are left to the store. */
#include "server/broker/channel/internal.h"

static void drop_bodies(struct channel *channel) {
    struct unacked_table *table = &channel->unacked;
    bool is_disk_full = commit_alarms(channel->all->committer) & ALARM_DISK;
    for (size_t i = unacked_table_seek(table, channel->bodies_from); i < table->end; i++) {
        struct unacked *unacked = &table->items[i];
        struct entry *entry = unacked->entry;
        if (entry == NULL || entry_message(entry) == NULL || unacked->in_transaction)
            continue;
        if (!queue_is_deleted(entry_queue(entry))) {
            if (!entry_is(entry, ENTRY_WRITTEN) && is_disk_full)
                continue;
            unacked_write(unacked);
        }
        entry_drop_body(entry);
    }
    channel->bodies_from = channel->last_tag + 1;
    bodies_forget_channel(channel);
}

/* All go at once, so that those held for long cannot keep the budget from the rest. */
void bodies_note_delivery(struct channel *channel) {
    struct channels *all = channel->all;
    if (!channel->has_bodies)
        LIST_INSERT_HEAD(&all->with_bodies, channel, bodies_link);
    channel->has_bodies = true;
    if (!backlogs_hold_too_much(all->backlogs))
        return;
    while (!LIST_EMPTY(&all->with_bodies))
        drop_bodies(LIST_FIRST(&all->with_bodies));
}

void bodies_forget_channel(struct channel *channel) {
    if (channel->has_bodies)
        LIST_REMOVE(channel, bodies_link);
    channel->has_bodies = false;
}

void bodies_fetch(struct channel *channel, const struct unacked *first, uint64_t last_tag) {
    struct fetch *fetch = fetch_new(first->entry);
    if (fetch == NULL)
        return;
    const struct unacked *end = channel->unacked.items + channel->unacked.end;
    for (const struct unacked *unacked = first;
         unacked < end && unacked->tag <= last_tag && unacked - first < FETCH_COUNT_MAX; unacked++)
        if (unacked->entry != NULL && !fetch_add(fetch, unacked->entry))
            break;
    fetch_start(fetch);
}

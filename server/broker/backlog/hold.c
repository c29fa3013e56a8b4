#include "server/broker/backlog/hold.h"

#include "server/broker/backlog/internal.h"

void backlog_add_hold(struct backlog *backlog, struct hold *hold) {
    LIST_INSERT_HEAD(&backlog->holds, hold, link);
}

void backlog_hold_changed(struct backlog *backlog) {
    backlog_wake(backlog);
}

void backlog_remove_hold(struct backlog *backlog, struct hold *hold) {
    LIST_REMOVE(hold, link);
    backlog_wake(backlog);
}

bool backlog_is_releasing(const struct backlog *backlog) {
    return backlog->delayed != NULL && backlog->delayed->cache.is_loading;
}

uint64_t backlog_held_from(const struct backlog *backlog) {
    uint64_t earliest = UINT64_MAX;
    const struct hold *hold;
    LIST_FOREACH (hold, &backlog->holds, link)
        earliest = min_u64(earliest, hold->due_from);
    return earliest;
}

bool backlog_keeps_waiting(const struct backlog *backlog) {
    const struct hold *hold;
    LIST_FOREACH (hold, &backlog->holds, link)
        if (hold->keeps_waiting)
            return true;
    return false;
}

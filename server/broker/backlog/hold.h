/* Keeping delayed messages, and those that wait for room, where they are until a job has looked at
 * them. Otherwise one could slip from a part that the job has yet to read into one that it has. */
#pragma once

#include "server/broker/backlog/backlog.h"

/* Embed one. After changing a hold that is in force, call backlog_hold_changed. */
struct hold {
    uint64_t due_from; /* what is due then or later stays; UINT64_MAX for nothing */
    bool keeps_waiting;
    LIST_ENTRY(hold) link;
};

void backlog_add_hold(struct backlog *backlog, struct hold *hold);
void backlog_hold_changed(struct backlog *backlog);
void backlog_remove_hold(struct backlog *backlog, struct hold *hold);
/* Whether a release is under way, which may have begun before the hold. */
bool backlog_is_releasing(const struct backlog *backlog);
/* The earliest `due_from` of its holds. */
uint64_t backlog_held_from(const struct backlog *backlog);
bool backlog_keeps_waiting(const struct backlog *backlog);

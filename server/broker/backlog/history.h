/* A backlog's history: its finished messages, for as long as its settings keep them. They are only
 * in the store, and each is recorded in the batch that ends it. */
#pragma once

#include "server/broker/backlog/backlog.h"

/* Whether it is on. If not, the two calls that add to it do nothing. */
bool history_is_kept(const struct backlog *backlog);
/* For an entry that is about to end, with or without its message. `finish.at` is set here. */
void history_add_entry(const struct entry *entry, struct finish finish);
/* For a message that has just left the backlog. */
void history_add(struct backlog *backlog, const struct arrival *departed, struct finish finish);
void history_erase_message(struct backlog *backlog, uint64_t sequence);

/* As of the last commit. */
struct tally history_tally(const struct backlog *backlog);
/* Above the sequence number of each of its messages. */
uint64_t history_end(const struct backlog *backlog);
/* Whether purged messages have yet to be copied into it. */
bool history_awaits_purged(const struct backlog *backlog);

/* When it next has something to drop. The queue is woken when the answer changes. */
uint64_t history_next_trim(const struct backlog *backlog);
/* Has the next commit drop some of that. */
void history_start_trim(struct backlog *backlog);

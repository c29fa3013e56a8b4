/* A probe looks a deduplication key up on the reader thread, only to bring its pages into memory.
 * The answer that counts is asked for afterwards, with backlog_has_key, on the event thread, where
 * nothing can change before it is used. */
#pragma once

#include "server/broker/backlog/backlog.h"

struct entry;
struct key_probe;

/* Whether a lookup in this backlog may have to wait for the disk. */
bool backlog_keys_may_be_cold(const struct backlog *backlog);
void backlog_list_key(const struct backlog *backlog, struct key_hash key, struct key_list *keys);

/* Each of these two takes over `keys`. It starts no probe, and returns false, if there are none or
 * if recent probes say that this one would be wasted. */

/* Sets `*running` to the probe, and to NULL when it has ended and is freed. */
bool key_probe_start(struct backlogs *backlogs, struct key_list keys, struct key_probe **running);
/* Sets ENTRY_PROBED, and ENTRY_FETCHING until the probe ends and wakes the entry's queue. */
bool key_probe_start_for(struct entry *entry, struct key_list keys);

/* Sets `*running` to NULL now, and leaves it alone from here on. */
void key_probe_abandon(struct key_probe *probe);

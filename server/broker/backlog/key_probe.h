/* A probe looks a deduplication key up on the reader thread, only to bring its pages into memory.
 * The answer that counts is asked for afterwards, with backlog_has_key, on the event thread, where
 * nothing can change before it is used. */
#pragma once

#include "server/broker/backlog/backlog.h"

struct key_probe;

/* Whether a lookup in this backlog may have to wait for the disk. */
bool backlog_keys_may_be_cold(const struct backlog *backlog);

/* For up to `count` backlogs. NULL if recent probes say that this one would be wasted. */
struct key_probe *key_probe_new(struct backlogs *backlogs, struct key_hash key, size_t count);
void key_probe_add(struct key_probe *probe, const struct backlog *backlog);
/* Sets `*running` to the probe, and to NULL when it has ended and is freed. */
void key_probe_start(struct key_probe *probe, struct key_probe **running);
/* Sets that pointer to NULL now, and leaves it alone from here on. */
void key_probe_abandon(struct key_probe *probe);

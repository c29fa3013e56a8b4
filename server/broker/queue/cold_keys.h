/* Whatever is about to put a message into a deduplicating queue first has the reader thread touch
 * its key there, so that the lookup on the event thread does not wait for the disk. */
#pragma once

#include "server/broker/backlog/key_probe.h"
#include "server/broker/queue/route.h"

/* Adds the message's key if the queue would look it up, and it may be cold there. */
void queue_list_cold_key(const struct queue *queue, const struct message *message,
                         struct key_list *keys);
/* Starts a probe for a publish, as key_probe_start does. Returns false if none is needed. */
bool targets_probe_key(const struct targets *targets, const struct message *message,
                       struct key_probe **running);
/* Whether the entry may be dead-lettered now. If not, a probe is running. */
bool entry_letter_is_probed(struct entry *entry);
/* The same for a delivered entry that is about to be returned, perhaps for the last time. */
bool entry_return_is_probed(struct entry *entry);

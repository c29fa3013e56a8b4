/* What all channels share, for the rest of the broker. */
#pragma once

#include "server/broker/queue/queues.h"

struct channels;
struct queue;

/* All of these outlive the result. */
struct channels *channels_new(struct committer *committer, struct backlogs *backlogs,
                              struct queues *queues, const struct broker_options *options,
                              struct broker_clock *clock);
/* Gives up an import that is waiting, and finishes all returns. Comes before the last commit. */
void channels_stop(struct channels *channels);
void channels_free(struct channels *channels);
/* Requeues more of what channels have given back in bulk, or with `all` the whole rest. */
void channels_continue_returns(struct channels *channels, bool all);
bool channels_have_returns(const struct channels *channels);
/* Confirms are sent once a turn, so that one ack can cover many. */
void channels_send_confirms(struct channels *channels);
bool channels_have_confirms(const struct channels *channels);
/* The next `count` publishes in confirm mode are nacked and dropped. */
void channels_nack_next(struct channels *channels, uint64_t count);
/* Gives every consumer a new chance, after a drain or a change of limits. */
void channels_resume(struct channels *channels);
/* What their open transactions hold. */
uint64_t channels_memory(const struct channels *channels);
void channels_report(const struct channels *channels, struct broker_stats *stats);

/* Writes the queue's unacked messages that are only in memory. */
void channels_write_unacked(struct channels *channels, struct queue *queue);
/* Visits the entries of its unacked messages. */
void channels_each_unacked(struct channels *channels, struct queue *queue,
                           void (*visit)(void *context, struct entry *entry), void *context);

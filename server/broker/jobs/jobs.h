/* The message jobs that are under way, for the broker to drive. */
#pragma once

#include "server/broker/channel/channels.h"

struct jobs;

/* All of these outlive the result. */
struct jobs *jobs_new(struct committer *committer, struct channels *channels,
                      const struct broker_clock *clock);
/* Follows committer_stop. No job is told. */
void jobs_free(struct jobs *jobs);
/* Whether jobs_turn has a step to take. */
bool jobs_have_work(const struct jobs *jobs);
void jobs_turn(struct jobs *jobs);

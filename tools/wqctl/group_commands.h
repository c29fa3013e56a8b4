/* The commands for a queue's groups, whose rows are among those for listings and queues. */
#pragma once

#include "tools/wqctl/call.h"

int run_groups(const struct call *call);
/* Pauses, resumes or purges: the group that --group names, or else the whole queue. */
int run_on_queue_or_group(const struct call *call);

/* What a migration tells the operator. */
#pragma once

#include "tools/wqctl/migrate/backlog.h"
#include "tools/wqctl/migrate/peer.h"

/* Before messages move: the queues that need care. */
void report_cautions(const struct peer *source, const struct backlogs *backlogs);
/* The closing table. Returns whether the source is left with no message, and the target dropped
 * none. */
bool report_counts(const struct peer *source, const struct backlogs *backlogs,
                   const json_t *copied);

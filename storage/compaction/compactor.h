/* Decides when a store is compacted, and sees a compaction through. It works between the writer's
 * tasks, so it is the same for a broker that runs alone, a leader and a standby. Writer thread
 * only. Internal to storage/. */
#pragma once

#include "storage/writer.h"

/* Starts as all zeros. */
struct compactor {
    struct compaction_report report;
    uint64_t start_us; /* while the file is sparse, when it will have been for long enough */
    uint64_t live_when_sparse; /* when that wait began */
    uint64_t switch_patience_us;
};

/* Begins one unless one is running. */
void compactor_begin(struct compactor *compactor, struct writer *writer);
/* Call it after each of the writer's tasks, and by the monotonic time that it returns. */
uint64_t compactor_turn(struct compactor *compactor, struct writer *writer);

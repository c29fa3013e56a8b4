/* The two steps of a salvage: the intact records of the damaged file are gathered in a scratch
 * store, and their live messages then written to the new one as a broker would write them.
 * Internal to storage/check/. */
#pragma once

#include "storage/check/audit.h"

struct gathered {
    bool has_records;
    bool may_lack_state; /* so any message may have been delivered before */
    uint64_t last_id;    /* the highest that was seen */
};

/* Returns LMDB's status for `scratch`. */
int salvage_gather(const struct snapshot *source, MDB_env *scratch, struct findings *findings,
                   struct gathered *gathered);
/* Returns LMDB's status for either store. */
int salvage_rebuild(MDB_env *scratch, MDB_env *target, struct findings *findings,
                    const struct gathered *gathered);

/* LMDB trusts its file, so a damaged page can crash whichever thread reads it. */
#pragma once

#define DAMAGE_ADVICE "see wqdump --verify and --salvage"

/* From now on such a crash logs one line and exits with 1. A crash of a thread that is not using
 * the store is left as it is. `directory` outlives the process's stores. */
void damage_catch_crashes(const char *directory);

/* The rest is internal to storage/. */

/* The calling thread uses the store's pages between these two. They nest. */
void damage_guard_begin(void);
void damage_guard_end(void);

struct MDB_env;

/* For mdb_env_set_assert. It returns if crashes are not being caught. */
void damage_on_assertion(struct MDB_env *env, const char *text);
/* What to append to the text of an LMDB status: the advice if it shows damage, or else "". */
const char *damage_advice(int status);

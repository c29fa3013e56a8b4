/* The names in a data directory, as docs/storage-format.md gives them. */
#pragma once

#define CURRENT_FILE "CURRENT"
#define MEMBER_FILE "MEMBER"
#define GENERATION_PREFIX "generation-"
/* LMDB chooses these. */
#define DATA_FILE "data.mdb"
#define LOCK_FILE "lock.mdb"

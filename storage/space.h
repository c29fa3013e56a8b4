/* Holds disk space behind the end of the data file, so that a commit that was admitted can be
 * written, and acks can be when the disk is full. Internal to storage/. */
#pragma once

#include <lmdb.h>

#include "storage/store.h"

struct space {
    MDB_env *env;
    int fd;
    uint64_t reserve;
    uint64_t held; /* from the start of the file */
    uint64_t file_size;
};

void space_init(struct space *space, MDB_env *env, uint64_t reserve);
/* After a commit: holds the reserve and about `wanted` more, as far as the disk allows. */
struct disk_usage space_hold(struct space *space, uint64_t live, uint64_t wanted);
/* What the file system has free for us. */
uint64_t space_free(const struct space *space);
/* Gives back what is held past the end of the file, until the next space_hold. */
void space_release(struct space *space);
/* Whether a write failed with `status` for want of space. */
bool space_ran_out(const struct space *space, int status);

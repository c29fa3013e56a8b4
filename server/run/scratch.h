/* A temporary directory that is removed even if this process is killed. */
#pragma once

#include <sys/types.h>

/* The janitor is a process that removes the directory once `keep` is closed: here, and in every
 * fork that has not called exec. */
struct scratch {
    pid_t janitor;
    int keep;
};

/* Returns the directory's path, which the caller frees, or NULL after logging the cause. */
char *scratch_create(struct scratch *scratch);

/* Returns when the directory is gone. */
void scratch_remove(struct scratch *scratch);

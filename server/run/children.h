/* Child processes that never outlive the supervisor. */
#pragma once

#include <signal.h>
#include <stddef.h>
#include <sys/types.h>

enum { CHILDREN_MAX = 256 };

struct children {
    pid_t pids[CHILDREN_MAX];
    size_t count;
};

/* As fork, but the child has the signal mask `mask` and dies with its parent. Logs a failure. */
pid_t child_fork(const sigset_t *mask);

/* From now on, orphans among this process's descendants become its children. Lists those that it
 * has already, such as the `tee` of a shell's `> >(tee log)`. */
void children_adopt(struct children *inherited);

/* Ends every child but the inherited ones: SIGTERM, then SIGKILL. SIGCHLD must be blocked. */
void children_end(const struct children *inherited);

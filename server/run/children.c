#include "server/run/children.h"

#include "base/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Two seconds of grace, and five in all. Only a round in which no child ended is counted. */
enum { ROUND_NS = 50 * 1000 * 1000, GRACE_ROUNDS = 40, ROUNDS_MAX = 100 };

pid_t child_fork(const sigset_t *mask) {
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid < 0)
        log_error("cannot start a process: %s", strerror(errno));
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            _exit(EXIT_FAILURE);
        sigprocmask(SIG_SETMASK, mask, NULL);
    }
    return pid;
}

static bool contains(const struct children *children, pid_t pid) {
    for (size_t i = 0; i < children->count; i++) {
        if (children->pids[i] == pid)
            return true;
    }
    return false;
}

static void list_children(struct children *children, const struct children *except) {
    children->count = 0;
    FILE *file = fopen("/proc/thread-self/children", "re");
    if (file == NULL)
        return;
    char word[16];
    while (children->count < CHILDREN_MAX && fscanf(file, "%15s", word) == 1) {
        pid_t pid = (pid_t)strtol(word, NULL, 10);
        if (pid > 0 && !contains(except, pid))
            children->pids[children->count++] = pid;
    }
    fclose(file);
}

void children_adopt(struct children *inherited) {
    list_children(inherited, &(struct children){0});
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void children_end(const struct children *inherited) {
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    struct children warned = {0};
    /* A child that ends may leave children of its own, which the next round finds. */
    for (int round = 0; round < ROUNDS_MAX;) {
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
        struct children left;
        list_children(&left, inherited);
        if (left.count == 0)
            return;
        for (size_t i = 0; i < left.count; i++) {
            if (round >= GRACE_ROUNDS)
                kill(left.pids[i], SIGKILL);
            else if (!contains(&warned, left.pids[i]))
                kill(left.pids[i], SIGTERM);
        }
        warned = left;
        if (sigtimedwait(&child_ended, NULL, &(struct timespec){.tv_nsec = ROUND_NS}) < 0)
            round++;
    }
}

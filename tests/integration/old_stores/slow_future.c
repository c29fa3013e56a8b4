/* Preloaded into the wqd that writes the stores. The date is WQD_AHEAD_S seconds ahead, and the
 * writer is so slow that it reclaims one key a commit, which leaves purges unfinished. */
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { STEP_US = 4000, THREAD_NAME_SIZE = 16 };

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
int clock_gettime(clockid_t clock, struct timespec *time) {
    char thread[THREAD_NAME_SIZE] = "";
    prctl(PR_GET_NAME, thread);
    if (strcmp(thread, "wqd-writer") == 0)
        usleep(STEP_US);
    int status = (int)syscall(SYS_clock_gettime, clock, time);
    const char *ahead = getenv("WQD_AHEAD_S");
    if (clock == CLOCK_REALTIME && ahead != NULL)
        time->tv_sec += strtol(ahead, NULL, 10);
    return status;
}

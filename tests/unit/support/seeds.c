#include "tests/unit/support/seeds.h"

#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { FIXED_SEEDS = 60, NEW_SEEDS = 40, FAILURES_MAX = 10, SEED_SECONDS_MAX = 120 };

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static const char *scratch_directory(void) {
    if (access("/dev/shm", W_OK) == 0)
        return "/dev/shm";
    const char *temporary = getenv("TMPDIR");
    return temporary != NULL ? temporary : "/tmp";
}

/* In a process of its own, so that a crash or a leak names its seed too. */
static bool passes(seed_player *player, uint64_t seed, bool is_traced) {
    char directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%s/wqd-simulation-XXXXXX", scratch_directory());
    pid_t child = mkdtemp(directory) != NULL ? fork() : -1;
    if (child < 0) {
        perror(directory);
        exit(1);
    }
    if (child == 0) {
        alarm(SEED_SECONDS_MAX);
        player(seed, directory, is_traced);
        exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    if (WIFSIGNALED(status))
        fprintf(stderr, "%s\n", strsignal(WTERMSIG(status)));
    return status == 0;
}

static bool play(seed_player *player, uint64_t first, uint64_t last, const char *program) {
    printf("seeds %" PRIu64 " to %" PRIu64 "\n", first, last);
    fflush(stdout);
    unsigned failures = 0;
    uint64_t seed = first;
    for (; seed <= last && failures < FAILURES_MAX; seed++) {
        if (passes(player, seed, first == last))
            continue;
        fprintf(stderr, "FAILED; replay it with WQD_SEEDS=%" PRIu64 " %s\n", seed, program);
        failures++;
    }
    printf("%" PRIu64 " seeds, %u failed\n", seed - first, failures);
    return failures == 0;
}

int seeds_play(seed_player *player, const char *program) {
    const char *seeds = getenv("WQD_SEEDS");
    if (seeds == NULL) {
        uint64_t fresh = (uint64_t)time(NULL) * NEW_SEEDS;
        return !play(player, 1, FIXED_SEEDS, program) ||
               !play(player, fresh, fresh + NEW_SEEDS - 1, program);
    }
    char *rest;
    uint64_t first = strtoull(seeds, &rest, 10);
    uint64_t last = *rest == '-' ? strtoull(rest + 1, &rest, 10) : first;
    if (*rest != '\0' || first == 0 || last < first) {
        fprintf(stderr, "WQD_SEEDS is a seed from 1 up, or a range such as 1-10000\n");
        return 2;
    }
    return !play(player, first, last, program);
}

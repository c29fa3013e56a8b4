#include "server/run/scratch.h"

#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status;
    (void)type;
    (void)place;
    if (remove(path) != 0)
        log_warning("cannot remove %s: %s", path, strerror(errno));
    return 0;
}

static _Noreturn void be_janitor(const char *path, int keep[2]) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid(); /* Out of reach of a SIGKILL sent to the whole process group. */
    close(keep[1]);
    char nothing;
    while (read(keep[0], &nothing, 1) > 0)
        continue;
    _exit(nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) != 0);
}

static bool start_janitor(struct scratch *scratch, const char *path) {
    int keep[2];
    if (pipe2(keep, O_CLOEXEC) != 0)
        return false;
    *scratch = (struct scratch){.janitor = fork(), .keep = keep[1]};
    if (scratch->janitor == 0)
        be_janitor(path, keep);
    close(keep[0]);
    if (scratch->janitor < 0)
        close(keep[1]);
    return scratch->janitor > 0;
}

char *scratch_create(struct scratch *scratch) {
    const char *parent = getenv("TMPDIR");
    if (parent == NULL || *parent == '\0')
        parent = P_tmpdir;
    char *path;
    if (asprintf(&path, "%s/wqd-XXXXXX", parent) < 0)
        path = NULL;
    bool created = path != NULL && mkdtemp(path) != NULL;
    if (created && start_janitor(scratch, path))
        return path;
    log_error("cannot make a temporary directory in %s: %s", parent, strerror(errno));
    if (created)
        rmdir(path);
    free(path);
    return NULL;
}

void scratch_remove(struct scratch *scratch) {
    close(scratch->keep);
    waitpid(scratch->janitor, NULL, 0);
}

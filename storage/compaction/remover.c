#include "storage/compaction/remover.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

enum { STEP_SIZE = 8 << 20, READER_RETRY_US = 50 * 1000 };

struct removal {
    MDB_env *env; /* or NULL */
    int fd;       /* keeps the data file, which has no name any more */
    off_t size;
    pthread_t thread;
    atomic_bool must_hurry;
    SLIST_ENTRY(removal) link;
};

/* A reader shares this lock, and would crash if the file were cut under it. */
static bool await_readers(struct removal *removal) {
    while (flock(removal->fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || removal->must_hurry)
            return false;
        usleep(READER_RETRY_US);
    }
    return true;
}

/* The sync keeps the steps from piling up in the journal for a commit to pay, and the pause leaves
 * the disk to commits for half of the time. */
static void cut_down(struct removal *removal) {
    while (removal->size > STEP_SIZE && !removal->must_hurry) {
        uint64_t began_us = clock_monotonic_us();
        removal->size = (removal->size - 1) / STEP_SIZE * STEP_SIZE;
        if (ftruncate(removal->fd, removal->size) != 0 || fdatasync(removal->fd) != 0)
            return;
        struct timespec pause = timespec_of_us(clock_monotonic_us() - began_us);
        nanosleep(&pause, NULL);
    }
}

static void let_go(const struct removal *removal) {
    mdb_env_close(removal->env);
    if (removal->fd >= 0)
        close(removal->fd);
}

static void *run_removal(void *removal) {
    pthread_setname_np(pthread_self(), "wqd-remover");
    if (await_readers(removal))
        cut_down(removal);
    let_go(removal);
    return NULL;
}

static void forget_finished(struct remover *remover) {
    for (struct removal **next = &SLIST_FIRST(&remover->removals); *next != NULL;) {
        struct removal *removal = *next;
        if (pthread_tryjoin_np(removal->thread, NULL) == 0) {
            *next = SLIST_NEXT(removal, link);
            free(removal);
        } else {
            next = &SLIST_NEXT(removal, link);
        }
    }
}

void remover_remove(struct remover *remover, const struct directory *directory, uint64_t generation,
                    MDB_env *env) {
    char path[PATH_MAX];
    struct stat status;
    forget_finished(remover);
    generation_data_path(directory->path, generation, path);
    struct removal *removal = must_calloc(1, sizeof *removal);
    removal->env = env;
    removal->fd = open(path, O_WRONLY | O_CLOEXEC);
    directory_remove_generation(directory, generation);
    /* A file that has another name is somebody's copy. */
    if (removal->fd >= 0 && fstat(removal->fd, &status) == 0 && status.st_nlink == 0)
        removal->size = status.st_size;
    if (removal->size > STEP_SIZE && !remover->threadless &&
        pthread_create(&removal->thread, NULL, run_removal, removal) == 0) {
        SLIST_INSERT_HEAD(&remover->removals, removal, link);
        return;
    }
    let_go(removal);
    free(removal);
}

void remover_finish(struct remover *remover) {
    for (struct removal *removal; (removal = SLIST_FIRST(&remover->removals)) != NULL;) {
        SLIST_REMOVE_HEAD(&remover->removals, link);
        removal->must_hurry = true;
        pthread_join(removal->thread, NULL);
        free(removal);
    }
}

#include "server/auth/hasher.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/memory.h"

struct hasher {
    pthread_t thread;
    int wake_fd;
    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t changed;
    struct hash_job *job;
    bool done, stopping;
};

static void run_job(struct hash_job *job) {
    if (job->make)
        job->hash = password_hash_make(job->password, ROUNDS_SLOW);
    else
        job->matches = password_hash_matches(&job->hash, job->password);
}

static void *work(void *argument) {
    struct hasher *hasher = argument;
    pthread_mutex_lock(&hasher->lock);
    while (hasher->job != NULL || !hasher->stopping) {
        struct hash_job *job = hasher->job;
        if (job == NULL) {
            pthread_cond_wait(&hasher->changed, &hasher->lock);
            continue;
        }
        pthread_mutex_unlock(&hasher->lock);
        run_job(job);
        pthread_mutex_lock(&hasher->lock);
        hasher->job = NULL;
        hasher->done = true;
        eventfd_write(hasher->wake_fd, 1);
    }
    pthread_mutex_unlock(&hasher->lock);
    return NULL;
}

/* Signals are for the event thread. */
static int start_thread(struct hasher *hasher) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int fault = pthread_create(&hasher->thread, NULL, work, hasher);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return fault;
}

struct hasher *hasher_new(void) {
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0)
        return NULL;
    struct hasher *hasher = must_calloc(1, sizeof *hasher);
    hasher->wake_fd = wake_fd;
    pthread_mutex_init(&hasher->lock, NULL);
    pthread_cond_init(&hasher->changed, NULL);
    int fault = start_thread(hasher);
    if (fault == 0)
        return hasher;
    close(wake_fd);
    free(hasher);
    errno = fault;
    return NULL;
}

void hasher_free(struct hasher *hasher) {
    pthread_mutex_lock(&hasher->lock);
    hasher->stopping = true;
    pthread_cond_signal(&hasher->changed);
    pthread_mutex_unlock(&hasher->lock);
    pthread_join(hasher->thread, NULL);
    pthread_cond_destroy(&hasher->changed);
    pthread_mutex_destroy(&hasher->lock);
    close(hasher->wake_fd);
    free(hasher);
}

int hasher_wake_fd(const struct hasher *hasher) {
    return hasher->wake_fd;
}

void hasher_start(struct hasher *hasher, struct hash_job *job) {
    pthread_mutex_lock(&hasher->lock);
    hasher->job = job;
    pthread_cond_signal(&hasher->changed);
    pthread_mutex_unlock(&hasher->lock);
}

bool hasher_collect(struct hasher *hasher) {
    pthread_mutex_lock(&hasher->lock);
    eventfd_t count;
    eventfd_read(hasher->wake_fd, &count);
    bool done = hasher->done;
    hasher->done = false;
    pthread_mutex_unlock(&hasher->lock);
    return done;
}

#include "server/peer/background.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"

struct background {
    int finished[2]; /* a pipe, which carries the address of each job that has run */
    struct event *event;
    size_t running;
};

static void *run_job(void *context) {
    struct background_job *job = context;
    job->run(job);
    if (write(job->background->finished[1], (void *)&job, sizeof job) != sizeof job)
        abort();
    return NULL;
}

static void finish_job(evutil_socket_t fd, short what, void *context) {
    (void)what;
    struct background *background = context;
    struct background_job *job;
    if (read(fd, (void *)&job, sizeof job) != sizeof job)
        return;
    pthread_join(job->thread, NULL);
    background->running--;
    job->done(job);
}

struct background *background_new(struct event_base *base) {
    struct background *background = must_calloc(1, sizeof *background);
    if (pipe2(background->finished, O_CLOEXEC) != 0) {
        log_error("cannot start the event loop: %s", strerror(errno));
        free(background);
        return NULL;
    }
    background->event =
        event_new(base, background->finished[0], EV_READ | EV_PERSIST, finish_job, background);
    event_add(background->event, NULL);
    return background;
}

void background_free(struct background *background) {
    if (background == NULL)
        return;
    while (background->running > 0)
        finish_job(background->finished[0], EV_READ, background);
    event_free(background->event);
    close(background->finished[0]);
    close(background->finished[1]);
    free(background);
}

/* Signals are the event thread's. */
bool background_start(struct background *background, struct background_job *job) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigdelset(&all, SIGBUS);
    sigdelset(&all, SIGSEGV);
    job->background = background;
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool started = pthread_create(&job->thread, NULL, run_job, job) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    background->running += started;
    return started;
}

/* Runs calls that block, such as a name's look-up, each on a thread of its own. Whoever starts
 * them limits their number. */
#pragma once

#include <event2/event.h>
#include <pthread.h>
#include <stdbool.h>

struct background;

/* Embed one. `run` is called on the job's thread, and then `done` on the event thread. */
struct background_job {
    void (*run)(struct background_job *job);
    void (*done)(struct background_job *job);

    /* The rest is background.c's. */
    struct background *background;
    pthread_t thread;
};

/* Logs a failure, and returns NULL. */
struct background *background_new(struct event_base *base);
/* Waits for the jobs under way, and finishes them. Accepts NULL. */
void background_free(struct background *background);
/* False if no thread can be had. */
bool background_start(struct background *background, struct background_job *job);

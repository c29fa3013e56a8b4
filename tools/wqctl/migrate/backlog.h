/* A queue of the source, and what has become of its messages. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define NO_LIMIT UINT64_MAX

struct backlog {
    json_t *queue;            /* as the source's API lists it; owned */
    const char *vhost, *name; /* borrowed from it */
    const char *obstacle;     /* why its messages cannot move, or NULL */
    bool failed;              /* it is not tried again */
    bool target_is_full;
    uint32_t ready, consumers;
    uint64_t moved, duplicates, readdressed;
};

struct backlogs {
    struct backlog *items; /* by vhost, then name */
    size_t count, capacity;
};

/* Brings in a new listing of the source's queues. `copied` is the definitions file that the target
 * was given; a queue that is new and not in it has an obstacle. */
void backlogs_update(struct backlogs *backlogs, const json_t *queues, const json_t *copied);
void backlogs_free(struct backlogs *backlogs);

/* The lower of a queue's argument x-KEY and its policy's KEY, or NO_LIMIT. */
uint64_t queue_limit(const json_t *queue, const char *key);
bool queue_has_setting(const json_t *queue, const char *key);
/* Whether RabbitMQ would drop its messages after one or two killed runs. */
bool backlog_is_fragile(const struct backlog *backlog);

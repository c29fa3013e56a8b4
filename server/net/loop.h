/* The event loop, which gives the broker and the sessions their turns. */
#pragma once

#include <event2/event.h>

#include "server/session/session.h"

struct loop {
    struct event_base *base;
    struct broker *broker;
    struct auth *auth;
    struct sessions *sessions;
    /* If set, it is asked before each write to a client, and output is held while it says no. */
    bool (*may_write)(void *context);
    void *may_write_context;
    uint64_t now_us; /* monotonic, as of the last loop_set_time */
    bool was_active; /* in the last turn, some connection had input or output */

    /* The rest is loop.c's. */
    struct event *store_event, *auth_event, *timer_event;
    int timer_fd;
    uint64_t next_turn_us, timer_at_us, trim_at_us;
    uint64_t sampled_at_us, sampled_cpu_us;
};

/* The fields before `now_us` are the caller's to set and to free. Logs a failure. */
bool loop_start(struct loop *loop);
/* Harmless on a zeroed loop, after a failed start, and a second time. */
void loop_stop(struct loop *loop);
/* Reads the clocks, for the broker too. */
void loop_set_time(struct loop *loop);
/* Sleeps until there is work, or at most until `until_us`, and does it. Returns false, having
 * logged why, if the store has failed; nothing may be sent from then on. */
bool loop_turn(struct loop *loop, uint64_t until_us);

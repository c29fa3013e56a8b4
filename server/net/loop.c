#include "server/net/loop.h"

#include <errno.h>
#include <malloc.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "server/net/connection.h"

enum { MILLION = 1000 * 1000, TRIM_DELAY_US = 5 * MILLION, SAMPLE_SPACING_US = 1000 };

void loop_set_time(struct loop *loop) {
    loop->now_us = clock_monotonic_us();
    broker_set_time(loop->broker, clock_wall_ms(), loop->now_us);
}

static void on_wake(evutil_socket_t fd, short what, void *context) {
    (void)what;
    struct loop *loop = context;
    loop_set_time(loop);
    uint64_t expirations;
    if (fd == broker_wake_fd(loop->broker))
        broker_collect(loop->broker);
    else if (fd == auth_wake_fd(loop->auth))
        auth_collect(loop->auth);
    else if (read(fd, &expirations, sizeof expirations) > 0)
        loop->timer_at_us = UINT64_MAX;
}

static bool watch(struct loop *loop, int fd, struct event **event) {
    *event = fd < 0 ? NULL : event_new(loop->base, fd, EV_READ | EV_PERSIST, on_wake, loop);
    return *event != NULL && event_add(*event, NULL) == 0;
}

/* libevent's own timers are either too coarse to pace commits, or cost a system call a turn. */
bool loop_start(struct loop *loop) {
    loop->timer_at_us = loop->trim_at_us = UINT64_MAX;
    loop->sampled_cpu_us = clock_thread_cpu_us();
    sessions_set_clock(loop->sessions, clock_monotonic_us);
    loop->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (watch(loop, loop->timer_fd, &loop->timer_event) &&
        watch(loop, broker_wake_fd(loop->broker), &loop->store_event) &&
        watch(loop, auth_wake_fd(loop->auth), &loop->auth_event))
        return true;
    log_error("cannot start the event loop: %s", strerror(errno));
    return false;
}

void loop_stop(struct loop *loop) {
    if (loop->timer_event == NULL)
        return;
    event_free(loop->timer_event);
    close(loop->timer_fd);
    if (loop->store_event != NULL)
        event_free(loop->store_event);
    if (loop->auth_event != NULL)
        event_free(loop->auth_event);
    loop->timer_event = NULL;
}

/* A timer that is set to come sooner stays: one needless turn costs less than moving it often. */
static void wake_by(struct loop *loop, uint64_t deadline_us) {
    if (deadline_us >= loop->timer_at_us)
        return;
    struct itimerspec when = {.it_value = {.tv_sec = (time_t)(deadline_us / MILLION),
                                           .tv_nsec = (long)(deadline_us % MILLION * 1000)}};
    timerfd_settime(loop->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
    loop->timer_at_us = deadline_us;
}

/* free() returns only the top of the heap, so each burst would leave the process larger. Any turn
 * books a trim, except the one that trims, which lets an idle broker sleep. */
static void trim_heap(struct loop *loop) {
    if (loop->trim_at_us == UINT64_MAX) {
        loop->trim_at_us = loop->now_us + TRIM_DELAY_US;
    } else if (loop->trim_at_us <= loop->now_us) {
        malloc_trim(0);
        loop->trim_at_us = UINT64_MAX;
    }
}

/* Reading the CPU clock is a system call, so short turns share one. */
static void measure_turn(struct loop *loop) {
    uint64_t now_us = clock_monotonic_us();
    if (now_us - loop->sampled_at_us < SAMPLE_SPACING_US)
        return;
    uint64_t cpu_us = clock_thread_cpu_us();
    broker_note_turn(loop->broker, cpu_us - loop->sampled_cpu_us);
    loop->sampled_at_us = now_us;
    loop->sampled_cpu_us = cpu_us;
}

bool loop_turn(struct loop *loop, uint64_t until_us) {
    uint64_t deadline_us = min_u64(min_u64(loop->next_turn_us, loop->trim_at_us), until_us);
    bool due = deadline_us <= loop->now_us;
    if (!due)
        wake_by(loop, deadline_us);
    event_base_loop(loop->base, due ? EVLOOP_ONCE | EVLOOP_NONBLOCK : EVLOOP_ONCE);

    loop_set_time(loop);
    uint64_t broker_due_us = broker_turn(loop->broker);
    if (sessions_resume(loop->sessions, loop->now_us))
        broker_due_us = broker_turn(loop->broker);
    const char *fatal = broker_fatal_error(loop->broker);
    if (fatal != NULL) {
        log_error("%s", fatal);
        return false;
    }
    loop->was_active = sessions_each_changed(loop->sessions, connection_serve);
    loop->next_turn_us = min_u64(broker_due_us, sessions_next_turn(loop->sessions));
    trim_heap(loop);
    measure_turn(loop);
    return true;
}

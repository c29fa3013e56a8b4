/* The machine's clocks, which no test control moves. The broker is told its time instead. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline uint64_t clock_read_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static inline uint64_t clock_monotonic_us(void) {
    return clock_read_us(CLOCK_MONOTONIC);
}

static inline uint64_t clock_monotonic_ms(void) {
    return clock_monotonic_us() / 1000;
}

static inline uint64_t clock_thread_cpu_us(void) {
    return clock_read_us(CLOCK_THREAD_CPUTIME_ID);
}

static inline struct timespec timespec_of_us(uint64_t us) {
    return (struct timespec){.tv_sec = (time_t)(us / 1000000),
                             .tv_nsec = (long)(us % 1000000) * 1000};
}

/* Stops at UINT64_MAX, which means never. */
static inline uint64_t time_after(uint64_t time, uint64_t wait) {
    return wait < UINT64_MAX - time ? time + wait : UINT64_MAX;
}

/* Since 1970. */
static inline uint64_t clock_wall_ms(void) {
    return clock_read_us(CLOCK_REALTIME) / 1000;
}

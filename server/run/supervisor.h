/* The process that holds the ports, forks the broker, starts it again when a test control asks,
 * and runs the command of `wqd run`. It has one thread, which is what makes forking safe. */
#pragma once

#include "server/run/run.h"

/* A broker's process, and its ties to the supervisor if it has one. */
struct broker_process {
    const struct settings *settings;
    struct listener listeners[LISTENER_COUNT];
    int link;                  /* For reports; -1 without a supervisor. */
    uint64_t *clock_offset_ms; /* In memory that every broker of one supervisor shares. */
};

/* Completes `process` for each broker that it forks. Returns the status to exit with. */
int supervise(struct broker_process *process, run_broker *broker);

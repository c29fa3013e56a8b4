/* How the broker's process is run: by itself, or forked by a supervisor that holds its ports and
 * can start it again (`wqd run` and --test-controls). The broker is the same either way. */
#pragma once

#include "server/run/listeners.h"
#include "server/settings/settings.h"

/* Opens the store, calls run_serving, serves until SIGTERM or SIGINT, and returns an exit status.
 * The listeners are borrowed: never close them, nor call shutdown on them. */
typedef int run_broker(const struct settings *settings, const struct listener *listeners);

/* Opens the listeners and runs `broker`, once in this process or any number of times in children.
 * Call it before any thread or event base exists. Returns the status for main to return. The
 * settings that the broker sees hold the ports that were really bound. */
int run_main(struct settings *settings, run_broker *broker);

/* The rest is for the broker's event thread. */

/* Prints the address, logs that start-up is complete, and tells systemd or the supervisor. */
void run_serving(void);

enum run_control {
    RUN_CRASH,   /* SIGKILL, then recovery from the store. */
    RUN_RESTART, /* SIGTERM, then recovery from the store. */
    RUN_RESET,   /* Back to the store and the clock as they were at start. */
};

/* Ends this broker and has the supervisor start the next. The supervisor takes over `socket`, a
 * plain-text HTTP connection whose request has been read, and answers 204 once the next broker
 * serves. Stop watching the socket first, and never reply on it; its number stays yours to close.
 *
 * Returns true only for RUN_RESTART, with SIGTERM pending; false if there is no supervisor. */
bool run_hand_over(enum run_control control, int socket);

/* Ends this process with SIGKILL. A supervisor starts the next. */
void run_crash(void);

/* How far the test controls have advanced the clock. It outlives a crash and a restart. */
uint64_t run_clock_offset_ms(void);
void run_set_clock_offset_ms(uint64_t offset_ms);

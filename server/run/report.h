/* What a supervised broker tells its supervisor, over a socket pair. */
#pragma once

#include "server/run/run.h"

/* Either the broker serves, or it is ending because a request asked for `control`. */
struct report {
    bool serving;
    enum run_control control;
    int request; /* The request's socket, or -1. The receiver gets a copy of its own. */
};

bool report_send(int link, struct report report);

/* Never waits: false if no report is there. */
bool report_receive(int link, struct report *report);

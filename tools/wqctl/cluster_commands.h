#pragma once

#include "tools/wqctl/call.h"

/* `test failover`, which waits for the next leader as a hand-over does. */
int run_failover(const struct call *call);

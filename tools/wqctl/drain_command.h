/* `wqctl drain`: stops the broker's deliveries, and waits for what is unacked. */
#pragma once

#include "tools/wqctl/call.h"

int run_drain(const struct call *call);

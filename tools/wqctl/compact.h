/* `wqctl compact`, which starts a compaction and follows it to its end. */
#pragma once

#include "tools/wqctl/call.h"

int run_compact(const struct call *call);

/* wqctl migrate: the definitions and then the messages of one broker go to another. */
#pragma once

#include "tools/wqctl/call.h"

int run_migrate(const struct call *call);

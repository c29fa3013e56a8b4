/* `wqctl messages`: what wqdump lists, through the API. */
#pragma once

#include "tools/wqctl/call.h"

int run_messages(const struct call *call);

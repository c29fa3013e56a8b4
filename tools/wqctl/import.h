/* The import command: messages from a dump or from another broker, sent on in batches. */
#pragma once

#include "tools/wqctl/call.h"

int run_import(const struct call *call);

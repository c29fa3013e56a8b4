/* Makes a call of the command line, and checks it against its command. */
#pragma once

#include "tools/wqctl/call.h"

enum { CALL_PROCEED = -1 };

/* Returns CALL_PROCEED, or the exit status after a wrong call, --help or --version. */
int call_parse(struct call *call, int argc, char **argv);

/* Ctrl-C as a request, so that a transfer can end between two batches. */
#pragma once

#include <stdbool.h>

/* From now on the first SIGINT or SIGTERM is only noted. A second ends the program at once. */
void interruption_catch(void);
bool interrupted(void);

/* `wqd run --nodes 3`: a throwaway cluster on loopback, in the place of one broker. */
#pragma once

#include "server/run/run.h"

/* Runs `node` in three children until SIGTERM, and starts again any that is killed. The first has
 * the given listeners and data directory, and the others have folders within it. */
int run_three_nodes(const struct settings *settings, const struct listener *listeners,
                    run_broker *node);

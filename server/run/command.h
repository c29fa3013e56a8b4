/* The command of `wqd run`. */
#pragma once

#include "server/run/listeners.h"

/* Replaces this process with the command, whose environment says where the broker is. */
_Noreturn void command_exec(const struct settings *settings, const struct listener *listeners);

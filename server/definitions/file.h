/* The definitions file that the settings name. */
#pragma once

#include "server/auth/auth.h"

/* Loads it wholly or not at all, into the open batch. Returns false, having logged the cause. */
bool definitions_load_file(const struct settings *settings, struct broker *broker,
                           struct auth *auth);

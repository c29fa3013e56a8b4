/* Puts the parts of the broker together, runs them and takes them apart. */
#pragma once

#include "server/auth/auth.h"
#include "server/run/run.h"

run_broker serve;

struct broker_options broker_options_of(const struct settings *settings, struct auth *auth);

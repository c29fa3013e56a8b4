/* Puts the parts of the broker together, runs them and takes them apart. */
#pragma once

#include "server/run/run.h"

run_broker serve;

/* Runs this process in the way that the settings ask for. */
#pragma once

#include "server/run/run.h"

run_broker serve;

/* The handler that loads a definitions file. */
#pragma once

#include "server/api/request.h"

bool post_definitions(struct request *request);

/* A standby's HTTP requests. It answers those about itself, and passes the rest to the leader. */
#pragma once

#include "server/api/router.h"
#include "server/standby/forwards.h"
#include "server/standby/logins.h"

/* All of it is borrowed. */
struct standby_requests {
    struct forwards *forwards;
    struct standby_logins *logins;
    const struct api_route *const *routes;
};

/* A request's first step. */
bool standby_route(const struct standby_requests *requests, struct request *request);

/* The options that choose messages. */
#pragma once

#include "tools/wqctl/request.h"

struct date_text {
    char text[64];
};

/* The same date in UTC, as the broker may be in another time zone. Empty if it is no date. */
struct date_text date_for_broker(const char *typed);

bool call_has_filter(const struct call *call);
void request_add_filters(struct request *request);

/* The options that choose messages. */
#pragma once

#include "tools/wqctl/request.h"

struct date_text {
    char text[64];
};

/* The same date in UTC, as the broker may be in another time zone. Empty if it is no date. */
struct date_text date_for_broker(const char *typed);

bool call_has_filter(const struct call *call);
/* Whether the first argument is the name of a delaying exchange, and of no queue. It asks the
 * broker, and complains of nothing. */
bool call_names_only_a_delaying_exchange(const struct call *call);
/* How the filters name single messages, such as "3-1042" or "message_id=job-77"; or NULL. */
const char *call_message_name(const struct call *call);
void request_add_filters(struct request *request);

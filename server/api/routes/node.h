/* What the routes of the node lend to others. */
#pragma once

#include <jansson.h>

/* An array with a name for each enum broker_alarm that is set. */
json_t *alarm_names(unsigned alarms);

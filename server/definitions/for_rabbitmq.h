/* Fits the entries of an export to what RabbitMQ 4.2 takes without plugins from elsewhere. */
#pragma once

#include "server/definitions/report.h"

/* Zero one, give it the entries in the order of their lists, and end with fitting_finish. */
struct fitting {
    json_t *left_out; /* objects, whose "text" is a sentence */
    json_t *missing;  /* the users, queues and exchanges among them */
};

/* Takes keys out of `entry`, or returns false if all of it must be left out. */
bool fitting_take(struct fitting *fitting, enum list list, json_t *entry);
/* Returns the list of what was left out. It may be called again, and then gives an empty one. */
json_t *fitting_finish(struct fitting *fitting);

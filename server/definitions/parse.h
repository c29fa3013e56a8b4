#pragma once

#include "server/definitions/report.h"

/* As parse_object, but where an object repeats a key the first counts, as in RabbitMQ, with a
 * warning. */
json_t *definitions_parse(struct amqp_bytes text, struct report *report, struct amqp_error *error);

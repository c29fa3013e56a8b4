/* Readies a definitions file for loading, by its text alone: rewrites what old exporters wrote, and
 * takes out what RabbitMQ passes over and what wqd lacks. An entry that is taken out becomes null,
 * so that the others keep their numbers. */
#pragma once

#include "server/definitions/report.h"

/* Unless `vhost` is empty, every entry goes there. With `differences`, it also warns of what loads
 * but does not act as it does in RabbitMQ. */
void definitions_sift(json_t *file, struct amqp_bytes vhost, bool differences,
                      struct report *report);

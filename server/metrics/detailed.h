/* The families of metrics that a scrape of /metrics/detailed picks from. A set of them is a mask.
 */
#pragma once

#include <stdbool.h>

/* 0 for a name that is unknown, which RabbitMQ passes over too. */
unsigned detailed_family(const char *name);
/* `metric` is its name at the other endpoints. */
bool detailed_includes(unsigned families, const char *metric);

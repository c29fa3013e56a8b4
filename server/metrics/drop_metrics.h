/* The counters of dropped and parked messages, by reason: for the node, and with `per_object` for
 * each queue that has any. Their values are noted in one step, and written out a few at a time. */
#pragma once

#include "server/metrics/node.h"

struct drop_metrics;
struct evbuffer;

struct drop_metrics *drop_metrics_new(struct broker *broker, bool per_object);
void drop_metrics_free(struct drop_metrics *metrics);
/* Writes up to `count` more samples. Returns whether all are written. */
bool drop_metrics_write(struct drop_metrics *metrics, struct evbuffer *out, size_t count);

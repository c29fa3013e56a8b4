/* The counters of dropped and parked messages, by reason: for the node, and with `per_object` for
 * each queue that has any. Their values are noted in one step, and written out a few at a time. */
#pragma once

#include "server/metrics/node.h"

struct drop_metrics;
struct evbuffer;
struct exchange;
struct queue;

struct drop_metrics *drop_metrics_new(struct broker *broker);
/* Each adds the samples of one object to those of the node. */
void drop_metrics_note_queue(struct drop_metrics *metrics, const struct queue *queue);
void drop_metrics_note_exchange(struct drop_metrics *metrics, struct exchange *exchange);
void drop_metrics_free(struct drop_metrics *metrics);
/* Writes up to `count` more samples. Returns whether all are written. */
bool drop_metrics_write(struct drop_metrics *metrics, struct evbuffer *out, size_t count);

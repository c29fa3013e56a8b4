/* What Prometheus scrapes, as docs/monitoring.md lists it: first the metrics of the whole node, and
 * then those of its queues, channels and connections, either one by one or summed. */
#pragma once

#include <jansson.h>

#include "server/metrics/node.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct evbuffer;
struct object_metrics;

enum metrics_endpoint { ENDPOINT_AGGREGATED, ENDPOINT_PER_OBJECT, ENDPOINT_DETAILED };

/* The detailed endpoint gives only what is asked for. */
struct scrape {
    enum metrics_endpoint endpoint;
    unsigned families; /* see detailed.h */
    json_t *vhosts;    /* a set of names, which must outlast the scrape; NULL for all */
};

void node_metrics_write(const struct node *node, enum metrics_endpoint endpoint,
                        struct evbuffer *out);
/* In its place, for a node that runs no broker. */
void standby_metrics_write(const struct node *node, enum metrics_endpoint endpoint,
                           struct evbuffer *out);
/* Beside either, for a node of a cluster. */
void cluster_metrics_write(const struct node *node, struct evbuffer *out);

struct object_metrics *object_metrics_new(const struct node *node, struct scrape scrape);
void object_metrics_free(struct object_metrics *job);
/* Writes up to `count` more samples. Returns whether all are written. */
bool object_metrics_write(struct object_metrics *job, struct evbuffer *out, size_t count);

/* The Prometheus text format. */
#pragma once

#include <event2/buffer.h>

#include "base/pool.h"

/* It is a counter if its name ends in "_total", and otherwise a gauge. */
struct family {
    const char *name, *help;
};

void write_family(struct evbuffer *out, const struct family *family);
/* `labels` is empty, or from finish_labels. */
void write_sample(struct evbuffer *out, const char *name, const char *labels, double value);
void put_label(struct buffer *labels, const char *name, struct amqp_bytes value);
const char *finish_labels(struct pool *pool, struct buffer labels);

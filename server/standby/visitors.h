/* The leader's end of the HTTP requests that standbys pass on. Each is led to its own wqd.sock,
 * where a header from the standby says who really asks. */
#pragma once

#include "server/peer/stream.h"

struct visitors;

/* Borrows the path. */
struct visitors *visitors_new(struct event_base *base, const char *data_directory);
void visitors_free(struct visitors *visitors);
/* Takes over the stream. */
void visitors_add(struct visitors *visitors, struct stream stream);

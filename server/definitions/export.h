/* Writes a definitions file. Every entry is noted in one step, so the file is of one moment, and
 * becomes JSON a few at a time. */
#pragma once

#include "server/auth/auth.h"

struct exporter;

/* Of one vhost or, if that is NULL, of the whole broker. For RabbitMQ, what it would refuse is
 * named under "left_out" instead. */
struct exporter *export_new(struct topology *topology, struct auth *auth, struct vhost *vhost,
                            bool for_rabbitmq);
void export_free(struct exporter *job);
/* Appends up to `count` more entries. Returns whether the file is whole. */
bool export_write(struct exporter *job, struct buffer *out, size_t count);

/* Where a client's connection comes from, as the node that it dialled tells the leader. */
#pragma once

#include "server/session/session.h"

/* `security` is NULL without TLS. */
void origin_encode(struct buffer *out, const struct session_origin *origin,
                   const struct session_security *security);
/* Without TLS, `security->protocol` is NULL. Its names point into `bytes`. */
bool origin_decode(struct amqp_bytes bytes, struct session_origin *origin,
                   struct session_security *security);

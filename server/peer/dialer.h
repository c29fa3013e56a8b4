/* Makes connections to the other nodes: looks up the name, connects, proves the secret and greets.
 */
#pragma once

#include "server/peer/network.h"

struct dial;
struct dialer;

struct dialer *dialer_new(const struct network *network);
/* Cancel every dial, and free the network's background, first. Accepts NULL. */
void dialer_free(struct dialer *dialer);

/* Called once, from the event loop. It takes over the stream, unless `failure` says why there is
 * none. The dial is gone by then. */
typedef void dial_done(void *context, struct stream stream, const char *failure);

/* Copies the details. */
struct dial *dial_start(struct dialer *dialer, size_t to, enum purpose purpose,
                        struct amqp_bytes details, dial_done *done, void *context);
/* Accepts NULL. */
void dial_cancel(struct dial *dial);

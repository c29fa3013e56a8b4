/* The first TLS record on a connection between nodes, which says what it is for. */
#pragma once

#include "base/bytes.h"
#include "server/settings/nodes.h"

enum { GREETING_SIZE_MAX = 16 << 10 };

enum purpose {
    PURPOSE_CONTROL, /* small messages, which must never wait behind large ones */
    PURPOSE_DATA,
    PURPOSE_AMQP, /* a tunnel for clients' connections */
    PURPOSE_HTTP, /* a client's request */
    PURPOSE_COUNT,
};

struct greeting {
    enum purpose purpose;
    size_t from, to;
    struct amqp_bytes details; /* as the purpose has them */
};

void greeting_encode(struct buffer *out, const struct node_list *nodes,
                     const struct greeting *greeting);
/* Returns NULL, or why this node cannot accept it. The details point into `bytes`. */
const char *greeting_decode(struct amqp_bytes bytes, const struct node_list *nodes,
                            struct greeting *greeting);

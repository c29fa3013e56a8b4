/* What a node needs to reach the others. Everything in this folder belongs to the event thread. */
#pragma once

#include "server/peer/background.h"
#include "server/peer/greeting.h"
#include "server/peer/stream.h"

/* All of it is borrowed. */
struct network {
    struct event_base *base;
    struct background *background;
    SSL_CTX *tls;
    const struct node_list *nodes;
    uint64_t timeout_us; /* for making a connection */
};

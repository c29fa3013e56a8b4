/* A connection that consumes, and checks each message. */
#pragma once

#include "tools/wqperf/load.h"

/* `consumer->client` is open. Deliveries start when its output is next written. */
bool consumer_start(struct load *load, struct consumer *consumer);
void consumer_handle(struct load *load, struct consumer *consumer, const struct incoming *incoming);
/* Acks what it has taken, so that a prefetch count under --multi-ack-every cannot stall it. */
void consumer_ack(struct consumer *consumer);
/* Harmless a second time. Deliveries may come until `subscriptions` is 0. */
void consumer_cancel(struct consumer *consumer);

/* A connection that publishes. */
#pragma once

#include "tools/wqperf/load.h"

/* `producer->client` is open. */
bool producer_start(struct load *load, struct producer *producer);
void producer_free(struct producer *producer);
bool producer_is_done(const struct load *load, const struct producer *producer);
/* Adds a batch to its output. Returns when it next could with no word from the broker. */
uint64_t producer_publish(struct load *load, struct producer *producer);
void producer_handle(struct load *load, struct producer *producer, const struct incoming *incoming);

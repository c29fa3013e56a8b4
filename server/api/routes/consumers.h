/* The rows of consumers, which a queue's and a channel's replies hold too. */
#pragma once

#include "server/api/listing.h"

struct listing *new_consumer_listing(struct request *request);
/* A consumer_visitor, whose context is such a listing. */
void add_consumer(void *context, const struct consumer_info *consumer);

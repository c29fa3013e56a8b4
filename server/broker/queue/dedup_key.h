/* The key by which a queue knows a duplicate. */
#pragma once

#include "storage/message.h"
#include "storage/types.h"

/* False if the message has none. */
bool dedup_key_of(const struct message *message, struct key_hash *key);
bool dedup_key_in(struct amqp_bytes headers, struct key_hash *key);

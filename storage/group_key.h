/* A group's key is a header's value as text, so 42 and "42" name one group. Safe on any thread. */
#pragma once

#include "protocol/table.h"
#include "storage/group_types.h"

enum { GROUP_KEY_MAX = 255 };

struct group_key {
    uint8_t data[GROUP_KEY_MAX];
    size_t size;
};

static inline struct amqp_bytes group_key_bytes(const struct group_key *key) {
    return (struct amqp_bytes){key->data, key->size};
}

/* The text of a scalar, in the value or in `room`; empty for void. False for a table or an array.
 */
bool group_key_of(struct amqp_value value, struct group_key *room, struct amqp_bytes *key);
/* The empty key gives the id of no group. */
struct group_id group_id_of(struct amqp_bytes key);
/* Whether the id is only a hash of the key. */
bool group_id_is_hashed(struct group_id id);
/* The key that `id` stands for. A hashed one is looked for among the headers in a message's
 * `properties`, which may be empty, and is cut to GROUP_KEY_MAX. */
struct group_key group_key_find(struct group_id id, struct amqp_bytes properties);

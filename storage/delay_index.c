#include "storage/delay_index.h"

#include "protocol/properties.h"

static struct key prefix_of(struct key index, struct amqp_bytes message_id) {
    return key_plus(index, key_hash_of(message_id).low, 8);
}

bool delay_index_key(struct key index, struct amqp_bytes properties, const struct place *place,
                     struct key *key) {
    struct amqp_value message_id;
    if (!properties_find(properties, bytes_of("message_id"), &message_id))
        return false;
    *key = key_delayed(prefix_of(index, message_id.bytes), place->due_at, place->sequence);
    return true;
}

bool delay_index_seek(struct db *db, struct key index, struct amqp_bytes message_id,
                      struct place *place) {
    struct key prefix = prefix_of(index, message_id);
    struct key from = key_delayed(prefix, place->due_at, place->sequence);
    struct item item;
    struct owner_key at;
    bool found = db_seek(db, &prefix, &from, &item);
    while (found && !owner_key_parse(item.key, &at))
        found = db_seek_after(db, &prefix, item.key, &item);
    if (found) {
        place->due_at = at.due_at;
        place->sequence = at.sequence;
    }
    return found;
}

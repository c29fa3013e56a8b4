#include "storage/delay_index.h"

#include "protocol/properties.h"
#include "storage/runs.h"

static uint64_t hash_of(struct amqp_bytes message_id) {
    return key_hash_of(message_id).low & ~RUN_BIT;
}

static struct key suffix_of(uint64_t hash, const struct place *place) {
    return key_delayed(key_plus((struct key){0}, hash, 8), place->due_at, place->sequence);
}

bool delay_index_suffix(struct amqp_bytes properties, const struct place *place,
                        struct key *suffix) {
    struct amqp_value message_id;
    if (!properties_find(properties, bytes_of("message_id"), &message_id))
        return false;
    *suffix = suffix_of(hash_of(message_id.bytes), place);
    return true;
}

bool delay_index_seek(struct db *db, struct key index, struct amqp_bytes message_id,
                      struct place *place) {
    uint64_t hash = hash_of(message_id);
    struct key from = suffix_of(hash, place);
    struct run_walk walk;
    struct owner_key at;
    const struct run_head *head;
    run_walk_begin(&walk, db, &index, &from);
    while ((head = run_walk_peek(&walk)) != NULL && !owner_key_parse(key_bytes(&head->key), &at))
        run_walk_step(&walk, db);
    bool found = head != NULL && at.hash.low == hash;
    if (found) {
        place->due_at = at.due_at;
        place->sequence = at.sequence;
    }
    run_walk_end(&walk);
    return found;
}

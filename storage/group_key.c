#include "storage/group_key.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "protocol/properties.h"
#include "storage/types.h"

/* An id is a short key's length and the key itself, so that order numbers which follow each other
 * share pages of the store. For a longer key it is this byte, and a hash. */
enum { HASHED = 0xFF };

enum { DOUBLE_DIGITS = 17 };

/* With as few digits as tell it from its neighbours. */
static int print_real(char *text, size_t size, double real, bool is_float) {
    int length = 0;
    for (int digits = is_float ? 6 : 15; digits <= DOUBLE_DIGITS; digits++) {
        length = snprintf(text, size, "%.*g", digits, real);
        if ((is_float ? strtof(text, NULL) : strtod(text, NULL)) == real)
            break;
    }
    return length;
}

bool group_key_of(struct amqp_value value, struct group_key *room, struct amqp_bytes *key) {
    if (value_to_text(value, key))
        return true;
    char *text = (char *)room->data;
    struct cursor cursor = cursor_over(value.bytes);
    int64_t integer;
    double real;
    int length = 0;
    if (value.type == 't')
        length = snprintf(text, sizeof room->data, take_u8(&cursor) != 0 ? "true" : "false");
    else if (value.type == 'T')
        length = snprintf(text, sizeof room->data, "%" PRIu64, take_u64(&cursor));
    else if (value_to_integer(value, &integer))
        length = snprintf(text, sizeof room->data, "%" PRId64, integer);
    else if (value_to_double(value, &real))
        length = print_real(text, sizeof room->data, real, value.type == 'f');
    room->size = (size_t)length;
    *key = group_key_bytes(room);
    return length > 0 || value.type == 'V';
}

struct group_id group_id_of(struct amqp_bytes key) {
    struct group_id id = {{(uint8_t)key.size}};
    if (key.size >= sizeof id.bytes) {
        struct key_hash hash = key_hash_of(key);
        set_number(id.bytes, hash.high, 8);
        set_number(id.bytes + 8, hash.low, 8);
        id.bytes[0] = HASHED;
    } else if (key.size > 0) {
        memcpy(id.bytes + 1, key.data, key.size);
    }
    return id;
}

bool group_id_is_hashed(struct group_id id) {
    return id.bytes[0] >= sizeof id.bytes;
}

static struct group_key copy_of(struct amqp_bytes text) {
    struct group_key key = {.size = min_u64(text.size, GROUP_KEY_MAX)};
    memcpy(key.data, text.data, key.size);
    return key;
}

struct group_key group_key_find(struct group_id id, struct amqp_bytes properties) {
    if (!group_id_is_hashed(id))
        return copy_of((struct amqp_bytes){id.bytes + 1, id.bytes[0]});
    struct cursor headers = cursor_over(properties_headers(properties));
    struct group_key room;
    struct amqp_bytes text;
    for (struct amqp_field header; table_next(&headers, &header);)
        if (group_key_of(header.value, &room, &text) &&
            group_id_compare(group_id_of(text), id) == 0)
            return copy_of(text);
    return (struct group_key){0};
}

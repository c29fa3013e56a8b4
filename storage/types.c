#include "storage/types.h"

#include <stdarg.h>
#include <stdio.h>
#include <xxhash.h>

bool store_fail(struct store_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return false;
}

const char *death_reason_name(enum death_reason reason) {
    static const char *const names[] = {
        [DEATH_REJECTED] = "rejected",
        [DEATH_EXPIRED] = "expired",
        [DEATH_MAXLEN] = "maxlen",
        [DEATH_DELIVERY_LIMIT] = "delivery_limit",
    };
    return names[reason];
}

const char *message_state_name(enum message_state state) {
    static const char *const names[] = {
        [MESSAGE_READY] = "ready",   [MESSAGE_UNACKED] = "unacked",   [MESSAGE_DELAYED] = "delayed",
        [MESSAGE_PARKED] = "parked", [MESSAGE_FINISHED] = "finished",
    };
    return names[state];
}

void holder_encode(struct buffer *out, const struct holder *holder) {
    put_short_string(out, holder->consumer_tag);
    put_short_string(out, holder->peer);
    put_short_string(out, holder->user);
}

struct holder holder_decode(struct amqp_bytes encoded) {
    struct cursor cursor = cursor_over(encoded);
    struct holder holder;
    holder.consumer_tag = take_short_string(&cursor);
    holder.peer = take_short_string(&cursor);
    holder.user = take_short_string(&cursor);
    return holder;
}

struct key_hash key_hash_of(struct amqp_bytes key) {
    XXH128_hash_t hash = XXH3_128bits(key.data, key.size);
    return (struct key_hash){hash.high64, hash.low64};
}

#include "storage/finish.h"

enum { TIME_SIZE = 6 };

const char *finish_outcome_name(enum finish_outcome outcome) {
    static const char *const names[FINISH_COUNT] = {
        [FINISH_ACKED] = "acked",
        [FINISH_REJECTED] = "rejected",
        [FINISH_EXPIRED] = "expired",
        [FINISH_DROPPED] = "dropped",
        [FINISH_DELIVERY_LIMIT] = "delivery_limit",
        [FINISH_PURGED] = "purged",
        [FINISH_REMOVED] = "removed",
        [FINISH_MOVED] = "moved",
    };
    return names[outcome];
}

void finish_encode(struct buffer *out, const struct finish *finish) {
    put_u8(out, (uint8_t)finish->outcome);
    set_number(buffer_extend(out, TIME_SIZE), finish->at, TIME_SIZE);
    put_u16(out, (uint16_t)finish->holder.encoded.size);
    put_bytes(out, finish->holder.encoded);
    if (finish->holder.encoded.size > 0)
        set_number(buffer_extend(out, TIME_SIZE), finish->holder.since, TIME_SIZE);
    put_bytes(out, finish->went_to);
}

bool finish_decode(struct amqp_bytes encoded, struct finish *finish) {
    if (encoded.size == 0)
        return false;
    struct cursor cursor = cursor_over(encoded);
    uint8_t outcome = take_u8(&cursor);
    finish->outcome = outcome < FINISH_COUNT ? (enum finish_outcome)outcome : FINISH_ACKED;
    finish->at = take_number(&cursor, TIME_SIZE);
    finish->holder.encoded = take_bytes(&cursor, take_u16(&cursor));
    finish->holder.since = finish->holder.encoded.size > 0 ? take_number(&cursor, TIME_SIZE) : 0;
    finish->went_to = take_bytes(&cursor, cursor.left);
    return outcome < FINISH_COUNT && !cursor.overrun;
}

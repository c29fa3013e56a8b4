#include "storage/keys.h"

static bool take_block(struct cursor *cursor, struct owner_key *parsed) {
    parsed->subqueue.number = take_u16(cursor);
    parsed->sequence = take_u64(cursor);
    parsed->count = take_u8(cursor);
    uint8_t part = take_u8(cursor);
    parsed->part = part == PART_STATE ? PART_STATE : PART_MESSAGES;
    return part <= PART_STATE && parsed->count > 0 && parsed->count - 1 <= parsed->sequence &&
           parsed->sequence < UINT64_MAX;
}

bool owner_key_parse(struct amqp_bytes key, struct owner_key *parsed) {
    struct cursor cursor = cursor_over(key);
    *parsed = (struct owner_key){0};
    if (take_u8(&cursor) != AREA_OWNER)
        return false;
    parsed->key_space = take_u32(&cursor);
    parsed->subqueue.owner = take_u64(&cursor);
    parsed->section = (enum section)take_u8(&cursor);
    switch (parsed->section) {
    case SECTION_BLOCK:
        return take_block(&cursor, parsed) && cursor_done(&cursor);
    case SECTION_SUBQUEUE:
        parsed->subqueue.number = take_u16(&cursor);
        return cursor_done(&cursor) && parsed->subqueue.number <= SUBQUEUE_LAST;
    case SECTION_DELAYED:
    case SECTION_DELAY_INDEX:
        parsed->subqueue.number = SUBQUEUE_DELAYED;
        parsed->schedule = take_u64(&cursor);
        if (cursor.left > 0 && *cursor.next & RUN_BIT >> 56)
            take_u64(&cursor);
        if (parsed->section == SECTION_DELAY_INDEX)
            parsed->hash.low = take_u64(&cursor);
        parsed->due_at = take_u64(&cursor);
        parsed->sequence = take_u64(&cursor);
        return cursor_done(&cursor);
    case SECTION_GROUPS:
        return !cursor.overrun;
    case SECTION_KEY:
        parsed->hash.high = take_u64(&cursor);
        parsed->hash.low = take_u64(&cursor);
        return cursor_done(&cursor);
    }
    return false;
}

#include "storage/replica/effects.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"

/* In place of a value's size. */
#define DELETED UINT32_MAX

static struct amqp_bytes key_at(const uint8_t *start) {
    return (struct amqp_bytes){start + 1, *start};
}

static int by_key(const void *left, const void *right) {
    return bytes_compare(key_at(*(const uint8_t *const *)left),
                         key_at(*(const uint8_t *const *)right));
}

void keys_sort(struct buffer *keys) {
    const uint8_t **starts = NULL;
    size_t count = 0;
    size_t capacity = 0;
    for (struct cursor list = cursor_over(buffer_bytes(keys)); list.left > 0;) {
        const uint8_t *start = list.next;
        take_short_string(&list);
        if (list.overrun)
            break;
        starts = array_grow((void *)starts, count, &capacity, sizeof *starts);
        starts[count++] = start;
    }
    if (count > 1)
        qsort((void *)starts, count, sizeof *starts, by_key);
    struct buffer sorted = {0};
    for (size_t i = 0; i < count; i++)
        if (i == 0 || by_key(&starts[i - 1], &starts[i]) != 0)
            put_short_string(&sorted, key_at(starts[i]));
    free((void *)starts);
    buffer_free(keys);
    *keys = sorted;
}

void effects_put(struct buffer *effects, struct item item) {
    put_short_string(effects, item.key);
    put_long_string(effects, item.value);
}

bool effects_put_current(struct buffer *effects, struct db *db, struct amqp_bytes key,
                         struct item *item) {
    struct key stored = key_copy(key);
    item->key = key;
    if (db_get(db, &stored, &item->value)) {
        effects_put(effects, *item);
        return true;
    }
    put_short_string(effects, key);
    put_u32(effects, DELETED);
    return false;
}

void effects_apply(struct db *db, struct amqp_bytes effects) {
    for (struct cursor cursor = cursor_over(effects); cursor.left > 0 && db->status == 0;) {
        struct key key = key_copy(take_short_string(&cursor));
        uint32_t size = take_u32(&cursor);
        struct amqp_bytes value = take_bytes(&cursor, size == DELETED ? 0 : size);
        if (cursor.overrun || key.size == 0 || key.size == KEY_SIZE_MAX) {
            db->status = EBADMSG;
        } else if (size == DELETED) {
            /* It may have come and gone while this store was behind. A third may have it still,
             * and catch up from this one's journal. */
            db_note_touched(db, &key);
            db_delete(db, &key);
        } else {
            uint8_t *room = db_reserve(db, &key, size);
            if (room != NULL && size > 0)
                memcpy(room, value.data, size);
        }
    }
}

/* Writes and deletes delayed messages. They arrive in any order of due time, so each has a key of
 * its own, and another in the index if it has a `message_id`. */
#include <stdlib.h>

#include "base/memory.h"
#include "storage/delay_index.h"
#include "storage/edit.h"
#include "storage/runs.h"

struct schedule {
    struct subqueue_id subqueue;
    struct key messages, index;
};

static struct key suffix_of(const struct change *change) {
    return key_delayed((struct key){0}, change->time, change->sequence);
}

static bool index_suffix_of(const struct change *change, struct amqp_bytes properties,
                            struct key *suffix) {
    return delay_index_suffix(
        properties, &(struct place){.due_at = change->time, .sequence = change->sequence}, suffix);
}

static int by_due_time(const void *left, const void *right) {
    const struct change *a = *(const struct change *const *)left;
    const struct change *b = *(const struct change *const *)right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

static int by_key(const void *left, const void *right) {
    return bytes_compare(key_bytes(left), key_bytes(right));
}

static void put_messages(struct edit *edit, const struct schedule *schedule,
                         const struct change **changes, size_t count, struct key *suffixes) {
    qsort((void *)changes, count, sizeof(const struct change *), by_due_time);
    for (size_t i = 0; i < count; i++)
        suffixes[i] = suffix_of(changes[i]);
    struct key prefix = runs_choose(&edit->db, &schedule->messages, suffixes, count);
    for (size_t i = 0; i < count; i++) {
        struct record record = edit_prepare_record(edit, changes[i]);
        struct key key = key_join(prefix, key_bytes(&suffixes[i]));
        uint8_t *room = db_reserve(&edit->db, &key, record_size(&record));
        if (room != NULL)
            record_write(room, &record, schedule->subqueue, changes[i]->sequence);
    }
    runs_merge(&edit->db, &schedule->messages, count);
}

static void put_index_entries(struct db *db, const struct key *index,
                              const struct change *const *changes, size_t count,
                              struct key *suffixes) {
    size_t indexed = 0;
    for (size_t i = 0; i < count; i++)
        indexed += index_suffix_of(changes[i], changes[i]->message->properties, &suffixes[indexed]);
    qsort(suffixes, indexed, sizeof *suffixes, by_key);
    struct key prefix = runs_choose(db, index, suffixes, indexed);
    for (size_t i = 0; i < indexed; i++) {
        struct key key = key_join(prefix, key_bytes(&suffixes[i]));
        db_put_checksummed(db, &key, (struct amqp_bytes){0});
    }
    runs_merge(db, index, indexed);
}

static void delete_message(struct edit *edit, const struct schedule *schedule,
                           const struct change *change) {
    struct key suffix = suffix_of(change);
    struct key key;
    struct amqp_bytes stored;
    struct record record;
    if (!runs_get(&edit->db, &schedule->messages, &suffix, &key, &stored))
        return;
    bool is_indexed = record_read(stored, schedule->subqueue, change->sequence, &record) &&
                      index_suffix_of(change, record.parts.properties, &suffix);
    if (change->flags & CHANGE_SET_ASIDE)
        edit_set_aside(edit, schedule->subqueue, change->sequence, stored);
    else
        edit_release_record(edit, stored, schedule->subqueue, change->sequence);
    db_delete(&edit->db, &key);
    if (is_indexed && runs_get(&edit->db, &schedule->index, &suffix, &key, &stored))
        db_delete(&edit->db, &key);
}

void edit_apply_delayed(struct edit *edit, const struct batch_subqueue *subqueue,
                        uint32_t key_space, const struct change **changes, size_t count) {
    struct schedule schedule = {subqueue->id,
                                key_schedule(key_space, subqueue->id.owner, subqueue->schedule),
                                key_delay_index(key_space, subqueue->id.owner, subqueue->schedule)};
    if (!(changes[0]->flags & CHANGE_APPEND)) {
        for (size_t i = 0; i < count; i++)
            delete_message(edit, &schedule, changes[i]);
        return;
    }
    struct key *suffixes = must_malloc(count * sizeof *suffixes);
    put_messages(edit, &schedule, changes, count, suffixes);
    put_index_entries(&edit->db, &schedule.index, changes, count, suffixes);
    free(suffixes);
}

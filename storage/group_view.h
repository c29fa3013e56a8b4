/* Reading a queue's index of groups. A damaged record of it is the view's fault. */
#pragma once

#include "storage/view.h"

/* False, with a zeroed summary, if the owner has never had a group. */
bool view_group_summary(struct view *view, uint64_t owner, bool spilled,
                        struct group_summary *summary);
/* False, with the record of an empty group, if there is none. */
bool view_group(struct view *view, const struct group_index *index, struct group_id id,
                struct group_record *record);
/* Moves `id` on to the next group that has a record. Begin with a zeroed one. */
bool view_next_group(struct view *view, const struct group_index *index, struct group_id *id,
                     struct group_record *record);

struct group_turn {
    uint64_t stamp;
    struct group_id id;
};

/* Moves `turn` on to the next of that priority. */
bool view_next_turn(struct view *view, const struct group_index *index, uint8_t priority,
                    struct group_turn *turn);

/* Finds up to `count` long groups, the longest first to within a factor of two, and returns how
 * many. The last has at least `*length_min` messages. */
size_t view_longest_groups(struct view *view, const struct group_index *index, struct group_id *ids,
                           size_t count, uint64_t *length_min);

/* Moves `number` down to the next subqueue in which the group has messages. Begin with UINT16_MAX.
 */
bool view_next_group_subqueue(struct view *view, const struct group_index *index,
                              struct group_id id, uint16_t *number);
/* Gives the first `count` sequence numbers, from `from` on, that the group has in that subqueue.
 * Returns how many there were. */
size_t view_group_members(struct view *view, const struct group_index *index, struct group_id id,
                          uint16_t number, uint64_t from, uint64_t *sequences, size_t count);

/* scan.c: the messages of a grouped subqueue */

struct pick {
    struct stored_message found; /* its place says which to read; with no message, it is damaged */
    bool is_read;
};

/* Reads the first, and then the others in the order of the store until they take `size` bytes. The
 * caller releases their messages. */
void view_pick(struct view *view, struct pick *picks, size_t count, size_t size);

struct ready_message {
    uint64_t sequence, enqueued_at, expiration_ms;
    struct copy_terms terms;
};

/* Visits the sound messages that are not unacked, from there up to the sequence number `end`, until
 * `visit` returns false. It reads no large body. */
void view_ready(struct view *view, struct place from, uint64_t end,
                bool (*visit)(void *context, const struct ready_message *found), void *context);

static inline struct place group_place(const struct group_index *index, uint16_t number,
                                       uint64_t sequence) {
    return (struct place){{index->owner, number}, sequence, .spilled = index->spilled};
}

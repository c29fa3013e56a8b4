#include "storage/group_view.h"

#include "storage/group_records.h"
#include "storage/view_internal.h"

static struct key prefix_in(const struct view *view, const struct group_index *index) {
    return key_group_index(index->spilled ? view->meta.boot : KEY_SPACE_DURABLE, index->owner,
                           index->generation);
}

static bool is_found(struct view *view, enum lookup lookup) {
    if (lookup == LOOKUP_DAMAGED)
        store_fail(&view->fault, "the index of a queue's groups is damaged");
    return lookup == LOOKUP_FOUND;
}

bool view_group_summary(struct view *view, uint64_t owner, bool spilled,
                        struct group_summary *summary) {
    struct key key =
        key_section(spilled ? view->meta.boot : KEY_SPACE_DURABLE, owner, SECTION_GROUPS);
    return is_found(view, group_summary_get(&view->db, &key, summary));
}

bool view_group(struct view *view, const struct group_index *index, struct group_id id,
                struct group_record *record) {
    struct key key = key_group(prefix_in(view, index), id);
    return is_found(view, group_record_get(&view->db, &key, record));
}

bool view_next_group(struct view *view, const struct group_index *index, struct group_id *id,
                     struct group_record *record) {
    struct key prefix = key_plus(prefix_in(view, index), GROUP_PART_GROUP, 1);
    struct key past_members = key_plus(key_group(prefix_in(view, index), *id), UINT16_MAX, 2);
    struct item item;
    if (!db_seek(&view->db, &prefix, &past_members, &item))
        return false;
    /* Members without their group: a purge has dropped this index, and it is being reclaimed. */
    if (item.key.size != key_group(prefix_in(view, index), *id).size)
        return false;
    *id = group_id_ending(item.key);
    return is_found(view, group_record_read(item, record) ? LOOKUP_FOUND : LOOKUP_DAMAGED);
}

static bool next_marker(struct view *view, const struct key *prefix, struct amqp_bytes after,
                        struct item *item) {
    struct amqp_bytes payload;
    return db_seek_after(&view->db, prefix, after, item) &&
           is_found(view, item_payload(*item, &payload) ? LOOKUP_FOUND : LOOKUP_DAMAGED);
}

bool view_next_turn(struct view *view, const struct group_index *index, uint8_t priority,
                    struct group_turn *turn) {
    struct key turns = key_group_turns(prefix_in(view, index), priority);
    struct key after = key_group_turn(turns, turn->stamp, turn->id);
    struct item item;
    if (!next_marker(view, &turns, key_bytes(&after), &item))
        return false;
    *turn = (struct group_turn){number_after(item.key, &turns, 8), group_id_ending(item.key)};
    return true;
}

size_t view_longest_groups(struct view *view, const struct group_index *index, struct group_id *ids,
                           size_t count, uint64_t *length_min) {
    struct key prefix = key_plus(prefix_in(view, index), GROUP_PART_LENGTH, 1);
    struct item item = {.key = key_bytes(&prefix)};
    size_t found = 0;
    while (found < count && next_marker(view, &prefix, item.key, &item)) {
        ids[found++] = group_id_ending(item.key);
        *length_min = UINT64_C(1) << 63 >> number_after(item.key, &prefix, 1) % 64;
    }
    return found;
}

bool view_next_group_subqueue(struct view *view, const struct group_index *index,
                              struct group_id id, uint16_t *number) {
    return group_next_subqueue(&view->db, key_group(prefix_in(view, index), id), number);
}

size_t view_group_members(struct view *view, const struct group_index *index, struct group_id id,
                          uint16_t number, uint64_t from, uint64_t *sequences, size_t count) {
    struct key prefix = key_group_members(key_group(prefix_in(view, index), id), number);
    struct members members;
    size_t found = 0;
    while (found < count && is_found(view, members_find(&view->db, &prefix, from, &members))) {
        for (size_t i = 0; i < members.count && found < count; i++)
            if (members.sequences[i] >= from)
                sequences[found++] = members.sequences[i];
        if (members.bound == MEMBERS_TAIL)
            break;
        from = members.bound + 1;
    }
    return found;
}

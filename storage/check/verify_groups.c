/* Checks a queue's index of groups against its messages. */
#include <inttypes.h>

#include "storage/check/verify_internal.h"
#include "storage/group_records.h"

/* What the records of an index add up to, and what it lists. */
struct sums {
    uint64_t groups, records, members, backoffs, turns, lengths;
};

static bool exists(struct db *db, struct key key) {
    struct amqp_bytes value;
    return db_get(db, &key, &value);
}

void check_group_member(struct check *check, uint32_t key_space, struct subqueue_id subqueue,
                        uint64_t sequence, const struct record *record) {
    struct db *db = &check->view->db;
    struct key key = key_section(key_space, subqueue.owner, SECTION_GROUPS);
    struct group_summary summary;
    struct members members;
    if (group_summary_get(db, &key, &summary) == LOOKUP_DAMAGED)
        return;
    key = key_group_index(key_space, subqueue.owner, summary.generation);
    key = key_group_members(key_group(key, record->terms.group), subqueue.number);
    if (members_find(db, &key, sequence, &members) == LOOKUP_DAMAGED)
        return;
    for (size_t i = 0; i < members.count; i++)
        if (members.sequences[i] == sequence)
            return;
    audit_damaged_message(&check->audit, subqueue, sequence, record->id,
                          "is missing from its group, and will never be delivered");
}

static uint64_t count_members(struct db *db, struct key group) {
    uint64_t count = 0;
    for (uint16_t number = UINT16_MAX; group_next_subqueue(db, group, &number);) {
        struct key prefix = key_group_members(group, number);
        struct members members = {0};
        for (uint64_t from = 0; members.bound != MEMBERS_TAIL &&
                                members_find(db, &prefix, from, &members) == LOOKUP_FOUND;
             from = members.bound + 1)
            count += members.count;
    }
    return count;
}

static bool is_sound(struct db *db, struct key index, struct item item, struct sums *sums) {
    struct group_id id = group_id_ending(item.key);
    struct key group = key_group(index, id);
    struct group_record record;
    if (!group_record_read(item, &record))
        return false;
    sums->records++;
    sums->groups += record.count > 0;
    sums->members += record.count;
    sums->backoffs += record.backoffs;
    sums->turns -= record.level != GROUP_LEVEL_NONE;
    sums->lengths -= record.count >= GROUP_LONG;
    uint16_t number = UINT16_MAX;
    uint16_t level = record.backoffs > 0                       ? GROUP_LEVEL_NONE
                     : group_next_subqueue(db, group, &number) ? subqueue_priority(number)
                                                               : GROUP_LEVEL_EMPTY;
    return record.level == level && record.count == count_members(db, group) &&
           (level == GROUP_LEVEL_NONE ||
            exists(db, key_group_turn(key_group_turns(index, level), record.stamp, id))) &&
           (record.count < GROUP_LONG || exists(db, key_group_length(index, record.count, id)));
}

void check_groups(struct check *check, uint32_t key_space, uint64_t owner,
                  const struct grouped_counts *counts) {
    struct db *db = &check->view->db;
    struct key key = key_section(key_space, owner, SECTION_GROUPS);
    struct group_summary summary;
    if (group_summary_get(db, &key, &summary) == LOOKUP_DAMAGED)
        return;
    struct key index = key_group_index(key_space, owner, summary.generation);
    size_t record_key_size = key_group(index, (struct group_id){0}).size;
    struct sums sums = {0};
    bool sound = true;
    for (struct item item = {.key = key_bytes(&index)};
         db_seek_after(db, &index, item.key, &item);) {
        uint64_t part = number_after(item.key, &index, 1);
        sums.turns += part == GROUP_PART_TURN;
        sums.lengths += part == GROUP_PART_LENGTH;
        if (part == GROUP_PART_GROUP && item.key.size == record_key_size)
            sound &= is_sound(db, index, item, &sums);
    }
    if (!sound || sums.turns != 0 || sums.lengths != 0 || sums.groups != summary.groups ||
        sums.records != summary.records)
        audit_problem(&check->audit, "%s: the index of its groups contradicts itself",
                      audit_label(&check->audit, owner).text);
    if (counts != NULL && (sums.members != counts->members || sums.backoffs != counts->backoffs))
        audit_problem(&check->audit,
                      "%s: its groups count %" PRIu64 " messages and %" PRIu64
                      " backoffs, but have %" PRIu64 " and %" PRIu64,
                      audit_label(&check->audit, owner).text, sums.members, sums.backoffs,
                      counts->members, counts->backoffs);
}

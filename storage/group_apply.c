/* Keeps each queue's index of groups in step with its messages. The writer does this, as it may
 * wait for a cold page: the event thread can add to a group without knowing anything of it. */
#include <stdlib.h>

#include "base/memory.h"
#include "storage/edit.h"
#include "storage/group_key.h"
#include "storage/group_records.h"

/* A commit deletes at least this many of the records that a rate limit no longer needs. */
enum { SPENT_DELETED_MIN = 16 };

/* A message that joins a group or leaves it. In the delayed subqueue, one that it waits for. */
struct step {
    uint64_t order; /* whether it leaves, then its subqueue, then its sequence number */
    uint64_t sequence;
    const struct message *message; /* of an append */
    uint16_t number;
    bool leaves;
};

/* One index, while the batch's groups are of it. */
struct indexing {
    struct edit *edit;
    struct db *db;
    struct key summary_key, prefix;
    struct group_summary summary;
    uint64_t horizon;
    size_t group_count;
};

/* Writing on would hide messages for good. */
static bool is_found(struct db *db, enum lookup lookup) {
    if (lookup == LOOKUP_DAMAGED && db->status == 0)
        db->status = MDB_CORRUPTED;
    return lookup == LOOKUP_FOUND;
}

/* New members have higher numbers than all the others. */
static void add_members(struct db *db, const struct key *prefix, const struct step *steps,
                        size_t count) {
    struct members tail;
    is_found(db, members_find(db, prefix, MEMBERS_TAIL, &tail));
    for (size_t i = 0; i < count; i++) {
        if (tail.count == MEMBERS_MAX) {
            tail.bound = tail.sequences[MEMBERS_MAX - 1];
            members_put(db, prefix, &tail);
            tail.bound = MEMBERS_TAIL;
            tail.count = 0;
        }
        tail.sequences[tail.count++] = steps[i].sequence;
    }
    members_put(db, prefix, &tail);
}

/* Returns how many of them were members. */
static size_t remove_members(struct db *db, const struct key *prefix, const struct step *steps,
                             size_t count) {
    struct members members;
    size_t removed = 0;
    for (size_t i = 0;
         i < count && is_found(db, members_find(db, prefix, steps[i].sequence, &members));) {
        size_t kept = 0;
        for (size_t j = 0; j < members.count; j++) {
            while (i < count && steps[i].sequence < members.sequences[j])
                i++;
            if (i == count || steps[i].sequence != members.sequences[j])
                members.sequences[kept++] = members.sequences[j];
        }
        while (i < count && steps[i].sequence <= members.bound)
            i++;
        removed += members.count - kept;
        members.count = kept;
        members_put(db, prefix, &members);
    }
    return removed;
}

static int by_order(const void *left, const void *right) {
    uint64_t a = ((const struct step *)left)->order;
    uint64_t b = ((const struct step *)right)->order;
    return (a > b) - (a < b);
}

static void take_steps(struct db *db, struct key group, struct group_record *record,
                       struct step *steps, size_t count) {
    qsort(steps, count, sizeof *steps, by_order);
    for (size_t start = 0, end = 0; start < count; start = end) {
        const struct step *first = &steps[start];
        while (end < count && steps[end].number == first->number &&
               steps[end].leaves == first->leaves)
            end++;
        size_t size = end - start;
        struct key prefix = key_group_members(group, first->number);
        if (first->number == SUBQUEUE_DELAYED && first->leaves) {
            record->backoffs -= (uint32_t)min_u64(size, record->backoffs);
        } else if (first->number == SUBQUEUE_DELAYED) {
            record->backoffs += (uint32_t)size;
        } else if (first->leaves) {
            record->count -= min_u64(remove_members(db, &prefix, first, size), record->count);
        } else {
            add_members(db, &prefix, first, size);
            record->count += size;
        }
    }
}

static void choose_turn(struct indexing *indexing, const struct batch_group *group, struct key key,
                        struct group_record *record) {
    uint16_t number = UINT16_MAX;
    uint16_t level = GROUP_LEVEL_NONE;
    if (record->backoffs == 0 && record->count > 0 &&
        group_next_subqueue(indexing->db, key, &number))
        level = subqueue_priority(number);
    if (group->is_loaded)
        record->stamp = group->stamp;
    else if (level != record->level)
        record->stamp = max_u64(record->stamp, group->stamp);
    if (record->count + record->backoffs == 0 && record->stamp > group->horizon)
        level = GROUP_LEVEL_EMPTY;
    record->level = level;
}

static void put_marker(struct db *db, struct key key, bool exists) {
    if (exists)
        db_put_checksummed(db, &key, (struct amqp_bytes){0});
    else
        db_delete(db, &key);
}

static void put_turn(struct indexing *indexing, struct group_id id,
                     const struct group_record *record, bool exists) {
    struct key turns = key_group_turns(indexing->prefix, record->level);
    if (record->level != GROUP_LEVEL_NONE)
        put_marker(indexing->db, key_group_turn(turns, record->stamp, id), exists);
}

static void put_length(struct indexing *indexing, struct group_id id, uint64_t count, bool exists) {
    if (count >= GROUP_LONG)
        put_marker(indexing->db, key_group_length(indexing->prefix, count, id), exists);
}

static bool needs_record(const struct group_record *record) {
    return record->count + record->backoffs > 0 || record->level == GROUP_LEVEL_EMPTY;
}

static void replace_record(struct indexing *indexing, struct group_id id,
                           const struct group_record *old, const struct group_record *record) {
    struct group_summary *summary = &indexing->summary;
    struct key key = key_group(indexing->prefix, id);
    if (needs_record(record))
        group_record_put(indexing->db, &key, record, &indexing->edit->scratch);
    else if (needs_record(old))
        db_delete(indexing->db, &key);
    if (old->level != record->level || old->stamp != record->stamp) {
        put_turn(indexing, id, old, false);
        put_turn(indexing, id, record, true);
    }
    if (group_length_class(old->count) != group_length_class(record->count)) {
        put_length(indexing, id, old->count, false);
        put_length(indexing, id, record->count, true);
    }
    summary->groups += (uint64_t)(record->count > 0) - (old->count > 0);
    summary->records += (uint64_t)needs_record(record) - needs_record(old);
    summary->last_stamp = max_u64(summary->last_stamp, record->stamp);
}

/* Empty if the message is gone. */
static struct amqp_bytes properties_of(const struct indexing *indexing,
                                       const struct group_index *index, const struct step *step) {
    if (step->message != NULL)
        return step->message->properties;
    struct edit *edit = indexing->edit;
    struct block *block = &edit->block;
    struct subqueue_id subqueue = {index->owner, step->number};
    struct key blocks = key_blocks(edit_key_space(edit, index->spilled), subqueue);
    struct record record;
    if (step->leaves || !block_find(&edit->db, &blocks, step->sequence, edit->meta.boot, block) ||
        block->first > step->sequence ||
        !record_read(block_record(block, step->sequence - block->first), subqueue, step->sequence,
                     &record))
        return (struct amqp_bytes){0};
    return record.parts.properties;
}

static void apply_group(struct indexing *indexing, const struct batch_group *group,
                        struct step *steps, size_t count) {
    struct key key = key_group(indexing->prefix, group->id);
    struct group_record old;
    is_found(indexing->db, group_record_get(indexing->db, &key, &old));
    struct group_key name = {.size = old.key.size};
    if (name.size > 0)
        memcpy(name.data, old.key.data, name.size);
    for (size_t i = 0; i < count && name.size == 0 && group_id_is_hashed(group->id); i++)
        name = group_key_find(group->id, properties_of(indexing, &group->index, &steps[i]));
    struct group_record record = old;
    record.key = group_key_bytes(&name);
    take_steps(indexing->db, key, &record, steps, count);
    choose_turn(indexing, group, key, &record);
    replace_record(indexing, group->id, &old, &record);
    indexing->horizon = max_u64(indexing->horizon, group->horizon);
    indexing->group_count++;
}

/* An empty group keeps its record for as long as its rate limit would hold a message back. */
static void delete_spent(struct indexing *indexing) {
    struct key turns = key_group_turns(indexing->prefix, GROUP_LEVEL_EMPTY);
    struct item item;
    for (size_t left = SPENT_DELETED_MIN + 2 * indexing->group_count;
         left > 0 && db_seek(indexing->db, &turns, &turns, &item); left--) {
        struct group_record old = {.level = GROUP_LEVEL_EMPTY,
                                   .stamp = number_after(item.key, &turns, 8)};
        struct amqp_bytes payload;
        if (old.stamp > indexing->horizon ||
            !is_found(indexing->db, item_payload(item, &payload) ? LOOKUP_FOUND : LOOKUP_DAMAGED))
            return;
        replace_record(indexing, group_id_ending(item.key), &old,
                       &(struct group_record){.level = GROUP_LEVEL_NONE});
    }
}

static struct indexing begin_index(struct edit *edit, uint64_t owner, bool spilled) {
    uint32_t key_space = edit_key_space(edit, spilled);
    struct indexing indexing = {.edit = edit,
                                .db = &edit->db,
                                .summary_key = key_section(key_space, owner, SECTION_GROUPS)};
    is_found(&edit->db, group_summary_get(&edit->db, &indexing.summary_key, &indexing.summary));
    indexing.prefix = key_group_index(key_space, owner, indexing.summary.generation);
    return indexing;
}

static void end_index(struct indexing *indexing) {
    if (indexing->group_count == 0)
        return;
    delete_spent(indexing);
    group_summary_put(indexing->db, &indexing->summary_key, &indexing->summary);
}

struct key edit_renew_groups(struct edit *edit, uint64_t owner, bool spilled) {
    struct indexing indexing = begin_index(edit, owner, spilled);
    group_summary_put(&edit->db, &indexing.summary_key,
                      &(struct group_summary){.generation = indexing.summary.generation + 1,
                                              .last_stamp = indexing.summary.last_stamp});
    return indexing.prefix;
}

static bool is_step(const struct change *change) {
    return change->group != 0 && change->flags & (CHANGE_APPEND | CHANGE_REJOINS | CHANGE_SETTLED);
}

/* The steps by group. Those of group `i` end at `ends[i]`. */
static struct step *list_steps(const struct batch *batch, size_t *ends) {
    for (size_t i = 0; i < batch->change_count; i++)
        ends[batch->changes[i].group] += is_step(&batch->changes[i]);
    for (size_t i = 0; i < batch->group_count; i++)
        ends[i + 1] += ends[i];
    struct step *steps = must_calloc(ends[batch->group_count] + 1, sizeof *steps);
    for (size_t i = 0; i < batch->change_count; i++) {
        const struct change *change = &batch->changes[i];
        if (!is_step(change))
            continue;
        uint16_t number = batch->subqueues[change->subqueue].id.number;
        bool leaves = change->flags & CHANGE_SETTLED;
        steps[ends[change->group - 1]++] = (struct step){
            .order = (uint64_t)leaves << 63 | (uint64_t)number << 48 | change->sequence,
            .sequence = change->sequence,
            .message = change->message,
            .number = number,
            .leaves = leaves,
        };
    }
    return steps;
}

void edit_apply_groups(struct edit *edit, const struct batch *batch) {
    if (batch->group_count == 0)
        return;
    size_t *ends = must_calloc(batch->group_count + 1, sizeof *ends);
    struct step *steps = list_steps(batch, ends);
    struct indexing indexing = {0};
    uint64_t owner = 0;
    for (size_t i = 0, start = 0; i < batch->group_count; start = ends[i++]) {
        const struct batch_group *group = &batch->groups[i];
        if (ends[i] == start && !group->must_write)
            continue;
        if (indexing.db == NULL || group->index.owner != owner) {
            end_index(&indexing);
            owner = group->index.owner;
            indexing = begin_index(edit, owner, group->index.spilled);
        }
        /* Otherwise a purge has followed in this batch. */
        if (group->index.generation == indexing.summary.generation)
            apply_group(&indexing, group, steps + start, ends[i] - start);
    }
    end_index(&indexing);
    free(steps);
    free(ends);
}

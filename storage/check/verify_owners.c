/* Checks each owner's messages against their checksums, its counts and its deduplication keys. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "storage/block.h"
#include "storage/body.h"
#include "storage/check/verify_internal.h"
#include "storage/delay_index.h"
#include "storage/runs.h"

struct tally {
    bool has_record;
    bool is_partial; /* damage hides part of the truth */
    struct subqueue_record stored;
    uint64_t count, bytes, unacked;
    uint64_t end; /* one past the highest sequence number */
};

/* One owner in one key space. */
struct owner {
    struct check *check;
    uint32_t key_space;
    uint64_t id;
    bool is_dead;
    bool has_groups, has_damage;
    struct grouped_counts grouped;
    struct tally subqueues[SUBQUEUE_LAST + 1];
    size_t subqueue_end; /* past those that it has */
    struct block block;
};

/* A message that was purged keeps its claim on a body until it is reclaimed. */
static void check_message(struct owner *owner, struct subqueue_id subqueue, uint64_t sequence,
                          struct amqp_bytes bytes, bool is_live) {
    struct check *check = owner->check;
    struct tally *tally = &owner->subqueues[subqueue.number];
    struct record record;
    bool sound = record_read(bytes, subqueue, sequence, &record);
    if (sound && record.flags & RECORD_CHUNKED)
        check_claim(check, record.body_id);
    check->claims_are_partial |= !sound;
    if (!is_live)
        return;
    tally->count++;
    bool is_finished = subqueue.number == SUBQUEUE_FINISHED;
    tally->bytes += is_finished ? record_stored_size(&record) : record.parts.body.size;
    tally->is_partial |= !sound;
    owner->has_damage |= !sound;
    owner->grouped.members += subqueue_is_grouped(subqueue.number);
    owner->grouped.backoffs += sound && record.terms.blocks_group;
    if (sound && subqueue_is_grouped(subqueue.number))
        check_group_member(check, owner->key_space, subqueue, sequence, &record);
    if (!sound)
        audit_damaged_message(&check->audit, subqueue, sequence, record_claimed_id(bytes),
                              "is damaged");
    else if (record.flags & RECORD_CHUNKED &&
             !body_read(&check->view->db, record.body_id, NULL, record.parts.body.size))
        audit_damaged_message(&check->audit, subqueue, sequence, record.id, "has a damaged body");
    else if (owner->key_space == KEY_SPACE_DURABLE && !is_finished)
        check->audit.findings->messages++;
}

static void check_block(struct owner *owner, struct item item, const struct owner_key *at) {
    struct check *check = owner->check;
    struct view *view = check->view;
    struct block *block = &owner->block;
    struct tally *tally = &owner->subqueues[at->subqueue.number];
    struct key blocks = key_blocks(at->key_space, at->subqueue);
    if (owner_key_first(at) < tally->end)
        audit_problem(&check->audit, "%s: overlaps the block before it",
                      audit_key_label(&check->audit, item.key).text);
    tally->end = at->sequence + 1;
    if (!block_find(&view->db, &blocks, at->sequence, view->meta.boot, block))
        return;
    if (block->state_was_lost) {
        audit_problem(&check->audit, "%s: what was delivered and acked is lost",
                      audit_key_label(&check->audit, item.key).text);
        tally->is_partial = check->claims_are_partial = owner->has_damage = true;
    }
    bool purged = false;
    uint64_t same_until = 0;
    for (size_t i = 0; i < block->count; i++) {
        uint64_t sequence = block->first + i;
        if (sequence >= same_until)
            purged = owner->is_dead || view_is_purged(view, &blocks, sequence, &same_until);
        if (block->slots[i].status != SLOT_SETTLED && !(purged && block->state_was_lost))
            check_message(owner, at->subqueue, sequence, block_record(block, i), !purged);
        tally->unacked += !purged && block->slots[i].status == SLOT_HELD;
    }
}

static void check_state(struct owner *owner, struct item item) {
    struct key messages = key_copy(item.key);
    messages.data[messages.size - 1] = PART_MESSAGES;
    if (!db_get(&owner->check->view->db, &messages, &item.value))
        audit_problem(&owner->check->audit, "%s: its messages are missing",
                      audit_key_label(&owner->check->audit, item.key).text);
}

static void check_subqueue_record(struct owner *owner, struct item item, struct tally *tally) {
    tally->has_record = subqueue_record_read(item, owner->check->view->meta.boot, &tally->stored);
    tally->is_partial |= !tally->has_record;
    if (!tally->has_record)
        check_note_damage(owner->check, item);
}

static bool is_missing_from_index(struct db *db, const struct owner_key *at,
                                  struct amqp_bytes bytes) {
    struct key index = key_delay_index(at->key_space, at->subqueue.owner, at->schedule);
    struct place place = {.due_at = at->due_at, .sequence = at->sequence};
    struct record record;
    struct key suffix;
    return record_read(bytes, at->subqueue, at->sequence, &record) &&
           delay_index_suffix(record.parts.properties, &place, &suffix) &&
           !runs_get(db, &index, &suffix, &(struct key){0}, &bytes);
}

/* A message that was set aside leaves its entry behind, which a search passes over. */
static void check_index_entry(struct owner *owner, struct item item, const struct owner_key *at) {
    struct check *check = owner->check;
    struct key messages = key_schedule(at->key_space, owner->id, at->schedule);
    struct key suffix = key_delayed((struct key){0}, at->due_at, at->sequence);
    struct key set_aside = key_plus(key_id(AREA_SET_ASIDE, owner->id), SUBQUEUE_DELAYED, 2);
    set_aside = key_plus(set_aside, at->sequence, 8);
    struct amqp_bytes value;
    if (check_is_dead(check, key_delay_index(at->key_space, owner->id, at->schedule)))
        return;
    if (!item_payload(item, &value))
        check_note_damage(check, item);
    else if (!runs_get(&check->view->db, &messages, &suffix, &(struct key){0}, &value) &&
             !db_get(&check->view->db, &set_aside, &value))
        audit_problem(&check->audit, "%s: its message is missing",
                      audit_key_label(&check->audit, item.key).text);
}

static void check_delayed(struct owner *owner, struct item item, const struct owner_key *at) {
    struct tally *tally = &owner->subqueues[SUBQUEUE_DELAYED];
    bool is_live =
        !owner->is_dead &&
        !check_is_dead(owner->check, key_schedule(at->key_space, owner->id, at->schedule));
    if (is_live && tally->has_record && at->schedule != tally->stored.schedule)
        audit_problem(&owner->check->audit, "%s: is in no schedule, and will never be due",
                      audit_key_label(&owner->check->audit, item.key).text);
    if (is_live && !tally->is_partial && at->sequence >= tally->stored.undated_end &&
        is_missing_from_index(&owner->check->view->db, at, item.value))
        audit_problem(&owner->check->audit, "%s: is missing from the index",
                      audit_key_label(&owner->check->audit, item.key).text);
    if (is_live && at->sequence >= tally->end)
        tally->end = at->sequence + 1;
    check_message(owner, at->subqueue, at->sequence, item.value, is_live);
}

/* Whether the message that a stored key names exists, if only until a purge is reclaimed. */
static bool names_a_message(struct owner *owner, const struct key_record *record) {
    struct view *view = owner->check->view;
    struct block *block = &owner->block;
    if (owner->key_space != KEY_SPACE_DURABLE || record->subqueue == SUBQUEUE_DELAYED)
        return true;
    struct key blocks =
        key_blocks(KEY_SPACE_DURABLE, (struct subqueue_id){owner->id, record->subqueue});
    return block_find(&view->db, &blocks, record->sequence, view->meta.boot, block) &&
           block->first <= record->sequence &&
           block->slots[record->sequence - block->first].status != SLOT_SETTLED;
}

static void check_key(struct owner *owner, struct item item) {
    struct check *check = owner->check;
    struct key key = key_copy(item.key);
    struct key_record record;
    if (key_record_get(&check->view->db, &key, &record) != LOOKUP_FOUND) {
        check_note_damage(check, item);
        return;
    }
    struct key window = key_window(record.open_until, item.key);
    if (record.open_until != 0 ? !db_get(&check->view->db, &window, &item.value)
                               : !names_a_message(owner, &record))
        audit_problem(&check->audit, "%s: its %s is missing",
                      audit_key_label(&check->audit, item.key).text,
                      record.open_until != 0 ? "window" : "message");
}

static void check_group_item(struct owner *owner, struct item item) {
    struct amqp_bytes payload;
    owner->has_groups = true;
    if (!item_payload(item, &payload))
        check_note_damage(owner->check, item);
}

static void check_item(struct owner *owner, struct item item, const struct owner_key *at) {
    owner->subqueue_end = max_u64(owner->subqueue_end, at->subqueue.number + 1U);
    if (at->section == SECTION_BLOCK && at->part == PART_MESSAGES)
        check_block(owner, item, at);
    else if (at->section == SECTION_DELAYED)
        check_delayed(owner, item, at);
    else if (owner->is_dead)
        return;
    else if (at->section == SECTION_BLOCK)
        check_state(owner, item);
    else if (at->section == SECTION_DELAY_INDEX)
        check_index_entry(owner, item, at);
    else if (at->section == SECTION_SUBQUEUE)
        check_subqueue_record(owner, item, &owner->subqueues[at->subqueue.number]);
    else if (at->section == SECTION_GROUPS)
        check_group_item(owner, item);
    else
        check_key(owner, item);
}

static void compare_count(struct owner *owner, size_t subqueue, const char *what, uint64_t stored,
                          uint64_t found) {
    if (stored != found)
        audit_problem(
            &owner->check->audit, "%s: lane %zu counts %" PRIu64 " %s, but holds %" PRIu64,
            audit_label(&owner->check->audit, owner->id).text, subqueue, stored, what, found);
}

/* The size of a message that was set aside is not known, so its bytes stay in the count. */
static void compare_counts(struct owner *owner) {
    struct audit *audit = &owner->check->audit;
    struct key set_aside = key_id(AREA_SET_ASIDE, owner->id);
    struct item item;
    bool bytes_are_exact = !db_seek(&owner->check->view->db, &set_aside, &set_aside, &item);
    for (size_t subqueue = 0; subqueue < owner->subqueue_end; subqueue++) {
        const struct tally *tally = &owner->subqueues[subqueue];
        if (tally->is_partial)
            continue;
        compare_count(owner, subqueue, "messages", tally->stored.count, tally->count);
        compare_count(owner, subqueue, "unacked messages", tally->stored.unacked, tally->unacked);
        if (bytes_are_exact)
            compare_count(owner, subqueue, "bytes", tally->stored.bytes, tally->bytes);
        if (tally->has_record && tally->end > tally->stored.next_sequence)
            audit_problem(audit, "%s: lane %zu has messages past its end",
                          audit_label(audit, owner->id).text, subqueue);
    }
}

static void finish_owner(struct owner *owner) {
    struct audit *audit = &owner->check->audit;
    if (!owner->is_dead && owner->has_groups)
        check_groups(owner->check, owner->key_space, owner->id,
                     owner->has_damage ? NULL : &owner->grouped);
    if (owner->is_dead || owner->key_space != KEY_SPACE_DURABLE)
        return;
    const struct definition *definition = audit_definition(audit, owner->id);
    if (definition == NULL ||
        (definition->kind != DEFINITION_QUEUE && definition->kind != DEFINITION_EXCHANGE))
        audit_problem(audit, "%s has records, but no definition",
                      audit_label(audit, owner->id).text);
    compare_counts(owner);
}

static void begin_owner(struct owner *owner, const struct owner_key *at) {
    owner->key_space = at->key_space;
    owner->id = at->subqueue.owner;
    owner->is_dead =
        (at->key_space != KEY_SPACE_DURABLE && at->key_space < owner->check->view->meta.boot) ||
        check_is_dead(owner->check, key_owner(at->key_space, owner->id));
    owner->has_groups = owner->has_damage = false;
    owner->grouped = (struct grouped_counts){0};
    memset(owner->subqueues, 0, owner->subqueue_end * sizeof *owner->subqueues);
    owner->subqueue_end = 0;
}

void check_owners(struct check *check) {
    struct owner *owner = must_calloc(1, sizeof *owner);
    owner->check = check;
    bool begun = false;
    struct key area = key_area(AREA_OWNER);
    for (struct item item = {0}; check_next(check, &area, &item);) {
        struct owner_key at;
        if (!owner_key_parse(item.key, &at) || at.subqueue.number > SUBQUEUE_LAST) {
            check_note_damage(check, item);
            continue;
        }
        if (!begun || at.key_space != owner->key_space || at.subqueue.owner != owner->id) {
            if (begun)
                finish_owner(owner);
            begin_owner(owner, &at);
            begun = true;
        }
        check_item(owner, item, &at);
    }
    if (begun && check->view->db.status == 0)
        finish_owner(owner);
    free(owner);
}

/* Copies the records that pass their checksums out of a file that LMDB cannot be trusted with. */
#include <stdlib.h>

#include "base/memory.h"
#include "storage/block.h"
#include "storage/check/salvage_internal.h"

enum { COMMIT_BYTES = 8 << 20, PAGE_BYTES = 4096 };

struct gathering {
    struct audit audit;
    struct gathered *gathered;
    MDB_env *env;
    struct db db;
    size_t uncommitted;
    uint64_t doubtful;
    struct block block;
};

static bool note_record(struct gathering *gathering, struct amqp_bytes bytes,
                        struct subqueue_id subqueue, uint64_t sequence) {
    struct record record;
    if (!record_read(bytes, subqueue, sequence, &record))
        return false;
    if (record.id > gathering->gathered->last_id)
        gathering->gathered->last_id = record.id;
    return true;
}

/* One sound message proves a block's key. A block with a false key could hide a true one. */
static bool is_intact(struct gathering *gathering, struct item item) {
    struct owner_key at;
    struct amqp_bytes payload;
    bool owned = owner_key_parse(item.key, &at);
    if (owned && at.section == SECTION_DELAYED)
        return note_record(gathering, item.value, at.subqueue, at.sequence);
    if (!owned || at.section != SECTION_BLOCK || at.part == PART_STATE)
        return item_payload(item, &payload);
    struct block *block = &gathering->block;
    block->count = at.count;
    block->messages = item.value;
    bool proven = false;
    for (size_t i = 0; i < at.count; i++)
        proven |=
            note_record(gathering, block_record(block, i), at.subqueue, owner_key_first(&at) + i);
    return proven;
}

static bool is_spilled(struct amqp_bytes key) {
    struct owner_key at;
    return owner_key_parse(key, &at) && at.key_space != KEY_SPACE_DURABLE;
}

/* The first copy of a key wins. Returns whether this is it. */
static bool keep(struct gathering *gathering, struct item item) {
    struct db *db = &gathering->db;
    struct key key = key_copy(item.key);
    struct amqp_bytes kept;
    uint8_t *room = db_get(db, &key, &kept) ? NULL : db_reserve(db, &key, item.value.size);
    if (room == NULL)
        return false;
    gathering->gathered->has_records = true;
    memcpy(room, item.value.data, item.value.size);
    gathering->uncommitted += item.value.size + PAGE_BYTES;
    if (gathering->uncommitted >= COMMIT_BYTES && db_commit(db)) {
        db_begin(db, gathering->env, true);
        gathering->uncommitted = 0;
    }
    return true;
}

static void gather_item(void *context, struct item item) {
    struct gathering *gathering = context;
    struct audit *audit = &gathering->audit;
    if (is_spilled(item.key) || item.key.data[0] == AREA_JOURNAL)
        return;
    if (is_intact(gathering, item)) {
        audit_note_definition(audit, item);
        keep(gathering, item);
        return;
    }
    struct owner_key at;
    bool owned = owner_key_parse(item.key, &at);
    gathering->gathered->may_lack_state |=
        !owned ? item.key.data[0] != AREA_BODY : at.part == PART_STATE;
    audit_problem(audit, "%s: is damaged, and was left behind",
                  audit_key_label(audit, item.key).text);
}

/* An old copy of a page can lead to a value whose place was since reused: that is no damage. */
static void gather_stray(void *context, struct item item, bool doubtful) {
    struct gathering *gathering = context;
    if (!doubtful)
        gather_item(gathering, item);
    else if (!is_spilled(item.key) && is_intact(gathering, item))
        gathering->doubtful += keep(gathering, item);
}

static void note_fault(void *context, const struct page_fault *fault) {
    struct gathering *gathering = context;
    gathering->gathered->may_lack_state |= fault->hides_items;
    audit_page_fault(&gathering->audit, fault);
}

static void note_progress(void *context, uint64_t done, uint64_t total) {
    audit_progress(&((struct gathering *)context)->audit, "pages read:", done, total);
}

int salvage_gather(const struct snapshot *source, MDB_env *scratch, struct findings *findings,
                   struct gathered *gathered) {
    struct gathering *gathering = must_calloc(1, sizeof *gathering);
    gathering->audit.findings = findings;
    gathering->gathered = gathered;
    gathering->env = scratch;
    db_begin(&gathering->db, scratch, true);
    struct page_visitor visitor = {gather_item, gather_stray, note_fault, note_progress, gathering};
    if (!pages_walk(source, &visitor))
        gathered->may_lack_state = true;
    if (gathering->doubtful > 0)
        audit_problem(&gathering->audit,
                      "some records come from pages that may be out of date: acked messages, and "
                      "deleted or changed users, permissions and queues, may be back as they were");
    db_commit(&gathering->db);
    int status = gathering->db.status;
    audit_free(&gathering->audit);
    free(gathering);
    return status;
}

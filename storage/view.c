#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "storage/block.h"
#include "storage/replica/journal.h"
#include "storage/view_internal.h"

/* A compaction can remove a generation between reading its name and opening it. */
enum { OPEN_ATTEMPTS = 3 };

void view_read_meta(struct view *view) {
    view->fault.text[0] = '\0';
    if (meta_get(&view->db, &view->meta) != LOOKUP_FOUND && view->db.status == 0)
        store_fail(&view->fault, "the store's boot record is missing or damaged");
}

void view_begin(struct view *view, MDB_env *env) {
    db_begin(&view->db, env, false);
    view_read_meta(view);
}

static bool find_generation(struct view *view, struct store_error *error) {
    return directory_current(view->directory, &view->generation, error) &&
           (view->generation != 0 ||
            store_fail(error, "there is no wqd store in %s", view->directory->path));
}

struct view *view_locate(const char *path, struct store_error *error) {
    struct view *view = must_calloc(1, sizeof *view);
    view->directory = must_malloc(sizeof *view->directory);
    if (directory_visit(view->directory, path, &view->mode, error) && find_generation(view, error))
        return view;
    view_close(view);
    return NULL;
}

bool view_map(struct view *view, struct store_error *error) {
    for (int attempt = 1;; attempt++) {
        view->env = generation_open(view->directory, view->generation, view->mode, error);
        if (view->env != NULL || attempt == OPEN_ATTEMPTS || !find_generation(view, error))
            return view->env != NULL;
    }
}

/* Everything but the transaction. */
static struct view *attach(const char *path, struct store_error *error) {
    struct view *view = view_locate(path, error);
    if (view == NULL || view_map(view, error))
        return view;
    view_close(view);
    return NULL;
}

struct view *view_open(const char *directory, struct store_error *error) {
    struct view *view = attach(directory, error);
    if (view == NULL)
        return NULL;
    view_begin(view, view->env);
    /* A damaged journal must not keep anyone from the messages. */
    struct db db = view->db;
    if (!journal_marks_partial(&db))
        return view;
    store_fail(error, PARTIAL_STORE, directory);
    view_close(view);
    return NULL;
}

void view_close(struct view *view) {
    if (view == NULL)
        return;
    db_abort(&view->db);
    mdb_env_close(view->env);
    directory_close(view->directory);
    free(view->directory);
    free(view);
}

uint32_t view_boot(const struct view *view) {
    return view->meta.boot;
}

uint64_t view_clock_offset_ms(const struct view *view) {
    return view->meta.clock_offset_ms;
}

const char *view_fault(const struct view *view) {
    if (view->fault.text[0] != '\0')
        return view->fault.text;
    return view->db.status != 0 ? mdb_strerror(view->db.status) : NULL;
}

void view_definitions(struct view *view, uint64_t after_id,
                      bool (*visit)(void *context, const struct definition *definition),
                      void *context) {
    struct key prefix = key_area(AREA_DEFINITION);
    struct key after = key_id(AREA_DEFINITION, after_id);
    struct item item = {.key = key_bytes(&after)};
    while (db_seek_after(&view->db, &prefix, item.key, &item)) {
        struct definition definition;
        char id[MESSAGE_ID_TEXT_SIZE];
        if (!definition_read(item, &definition)) {
            store_fail(&view->fault, "definition %s is damaged",
                       message_id_format(definition.id, id));
            return;
        }
        if (!visit(context, &definition))
            return;
    }
}

void view_subqueues(struct view *view, uint64_t owner,
                    void (*visit)(void *context, uint16_t number,
                                  const struct subqueue_record *record),
                    void *context) {
    struct key prefix = key_section(KEY_SPACE_DURABLE, owner, SECTION_SUBQUEUE);
    struct item item = {.key = key_bytes(&prefix)};
    while (db_seek_after(&view->db, &prefix, item.key, &item)) {
        struct owner_key at;
        struct subqueue_record record;
        char id[MESSAGE_ID_TEXT_SIZE];
        if (!owner_key_parse(item.key, &at) ||
            !subqueue_record_read(item, view->meta.boot, &record)) {
            store_fail(&view->fault, "the counts of queue %s are damaged",
                       message_id_format(owner, id));
            return;
        }
        if (at.subqueue.number != SUBQUEUE_FINISHED)
            visit(context, at.subqueue.number, &record);
    }
}

struct history_counts view_history(struct view *view, uint64_t owner, bool spilled) {
    struct key key = key_history_record(spilled ? view->meta.boot : KEY_SPACE_DURABLE, owner);
    struct key notes = key_id(AREA_PURGE_NOTE, owner);
    struct item item = {.key = key_bytes(&key)};
    struct subqueue_record record;
    char id[MESSAGE_ID_TEXT_SIZE];
    if (!db_get(&view->db, &key, &item.value))
        return (struct history_counts){0};
    if (!subqueue_record_read(item, view->meta.boot, &record)) {
        store_fail(&view->fault, "the counts of queue %s are damaged",
                   message_id_format(owner, id));
        return (struct history_counts){0};
    }
    return (struct history_counts){record.count, record.bytes, record.oldest_at,
                                   record.next_sequence, db_seek(&view->db, &notes, &notes, &item)};
}

bool view_is_purged(struct view *view, const struct key *blocks, uint64_t sequence, uint64_t *end) {
    struct key ranges = key_dead_ranges(*blocks);
    struct key ending_here = key_plus(ranges, sequence, 8);
    struct item item = {.key = key_bytes(&ending_here)};
    uint64_t nearest_start = UINT64_MAX;
    while (db_seek_after(&view->db, &ranges, item.key, &item)) {
        struct cursor key = cursor_over(item.key);
        take_bytes(&key, ranges.size);
        uint64_t to = take_u64(&key);
        uint64_t from = 0;
        if (!item_number(item, &from) || to <= sequence)
            continue;
        if (from <= sequence) {
            *end = to;
            return true;
        }
        if (from < nearest_start)
            nearest_start = from;
    }
    *end = nearest_start;
    return false;
}

bool view_find_key(struct view *view, uint64_t owner, bool spilled, struct key_hash hash,
                   struct key_record *record) {
    uint32_t key_space = spilled ? view->meta.boot : KEY_SPACE_DURABLE;
    struct key key = key_deduplication(key_space, owner, hash);
    if (key_record_get(&view->db, &key, record) != LOOKUP_FOUND)
        return false;
    if (record->open_until != 0 || record->subqueue == SUBQUEUE_DELAYED)
        return true;
    struct key blocks = key_blocks(key_space, (struct subqueue_id){owner, record->subqueue});
    uint64_t end = 0;
    if (view_is_purged(view, &blocks, record->sequence, &end))
        return false;
    /* A damaged message is set aside with its key unknown, and must not keep a resend out. Those of
     * a queue that is not stored may be only in memory. */
    struct block block;
    return spilled || (block_find(&view->db, &blocks, record->sequence, view->meta.boot, &block) &&
                       block.first <= record->sequence &&
                       block.slots[record->sequence - block.first].status != SLOT_SETTLED);
}

bool store_backup(const char *directory, const char *new_directory, struct store_error *error) {
    struct view *source = view_open(directory, error);
    if (source == NULL)
        return false;
    db_abort(&source->db);
    struct directory target;
    bool claimed = directory_claim_empty(&target, new_directory, error);
    bool copied = claimed && generation_copy(&target, 1, source->env, error);
    if (claimed && !copied)
        directory_remove_generation(&target, 1);
    copied = copied && directory_switch(&target, 1, error);
    directory_close(&target);
    view_close(source);
    return copied;
}

uint64_t store_backup_size(const char *new_directory) {
    char path[PATH_MAX];
    struct stat status;
    generation_data_path(new_directory, 1, path);
    return stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

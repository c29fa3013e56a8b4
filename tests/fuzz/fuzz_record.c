/* Any keys and values as a store: they are verified, read, turned into JSON and reclaimed.
 *
 * An input is a series of items: a treatment (1 byte), a key (short string) and a value (2 bytes of
 * length, then its bytes). The treatments supply the checksums, which a fuzzer cannot guess. */
#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "storage/check/verify.h"
#include "storage/edit.h"
#include "storage/filter.h"
#include "storage/message_json.h"
#include "storage/view_internal.h"

enum treatment { AS_IT_IS, CHECKSUMMED, AS_MESSAGES, TREATMENTS };
enum { BODY_SIZE_MAX = 1 << 20, RECLAIM_STEPS_MAX = 100000 };

static struct edit edit;

/* Nothing is ever committed, and the files are gone at once. */
static MDB_env *scratch_store(void) {
    static MDB_env *env;
    if (env != NULL)
        return env;
    char path[] = "/tmp/wqd-fuzz-XXXXXX";
    struct directory directory;
    struct store_error error;
    bool made = mkdtemp(path) != NULL && directory_claim(&directory, path, &error) &&
                directory_prepare(&directory, 1, &error);
    assert(made);
    env = generation_open(&directory, 1, GENERATION_CREATE, &error);
    assert(env != NULL);
    directory_remove_generation(&directory, 1);
    directory_close(&directory);
    rmdir(path);
    return env;
}

/* Writing what was read gives the same bytes, and the right checksum. */
static void rewrite(uint8_t *room, struct amqp_bytes bytes, struct subqueue_id subqueue,
                    uint64_t sequence) {
    struct record record;
    if (record_claimed_id(bytes) == 0)
        return;
    record_read(bytes, subqueue, sequence, &record);
    if (record.parts.body.size > BODY_SIZE_MAX)
        return;
    assert(record_size(&record) == bytes.size);
    record_write(room, &record, subqueue, sequence);
    assert(memcmp(room + CHECKSUM_SIZE, bytes.data + CHECKSUM_SIZE, bytes.size - CHECKSUM_SIZE) ==
           0);
    assert(record_read((struct amqp_bytes){room, bytes.size}, subqueue, sequence, &record));
}

static void rewrite_messages(uint8_t *room, struct item item) {
    struct owner_key at;
    if (!owner_key_parse(item.key, &at))
        return;
    if (at.section == SECTION_DELAYED)
        rewrite(room, item.value, at.subqueue, at.sequence);
    edit.block.count = at.count;
    edit.block.messages = item.value;
    for (size_t i = 0; i < at.count; i++) {
        struct amqp_bytes bytes = block_record(&edit.block, i);
        uint8_t *copy = must_malloc(bytes.size + 1);
        if (bytes.size > 0) {
            memcpy(copy, bytes.data, bytes.size);
            rewrite(copy, bytes, at.subqueue, owner_key_first(&at) + i);
            memcpy(room + (bytes.data - item.value.data), copy, bytes.size);
        }
        free(copy);
    }
}

/* The value gets an allocation of its own, in which ASan sees what it cannot in LMDB's pages. */
static void put_item(enum treatment treatment, struct item item) {
    struct key key = key_copy(item.key);
    uint8_t *exact = must_malloc(item.value.size + 1);
    if (item.value.size > 0)
        memcpy(exact + 1, item.value.data, item.value.size);
    item.value.data = exact + 1;
    struct owner_key at;
    if (owner_key_parse(item.key, &at) && at.part == PART_STATE) {
        edit.block.count = at.count;
        block_state_decode(&edit.block, item.value, 1);
    }
    uint8_t *room = treatment == CHECKSUMMED ? NULL : db_reserve(&edit.db, &key, item.value.size);
    if (room != NULL)
        memcpy(room, item.value.data, item.value.size);
    if (room != NULL && treatment == AS_MESSAGES)
        rewrite_messages(room, item);
    if (treatment == CHECKSUMMED)
        db_put_checksummed(&edit.db, &key, item.value);
    free(exact);
}

static bool read_message(void *filter, struct stored_message *found) {
    if (found->message == NULL)
        return true;
    struct death death;
    struct amqp_error error;
    message_last_death(found->message, &death);
    filter_matches(filter, found);
    json_t *object = stored_message_to_json(found);
    assert(object != NULL);
    struct message *again = message_from_json(object, &error);
    assert(again == NULL || (bytes_equal(again->body, found->message->body) &&
                             bytes_equal(again->routing_key, found->message->routing_key)));
    message_release(again);
    json_decref(object);
    message_release(found->message);
    return true;
}

static void read_subqueues(struct view *view) {
    struct filter filter = {0};
    struct store_error error;
    filter_add(&filter, "header", "n=1", &error);
    struct key area = key_area(AREA_OWNER);
    struct owner_key at;
    for (struct item item = {.key = key_bytes(&area)};
         db_seek_after(&view->db, &area, item.key, &item);) {
        if (!owner_key_parse(item.key, &at))
            continue;
        struct key_record key;
        struct scan scan = {.subqueue = at.subqueue,
                            .schedule = at.schedule,
                            .with_spilled = true,
                            .sequence_end = UINT64_MAX};
        if (at.section == SECTION_KEY)
            view_find_key(view, at.subqueue.owner, at.key_space != KEY_SPACE_DURABLE, at.hash,
                          &key);
        else if (at.section == SECTION_SUBQUEUE)
            view_scan(view, &scan, read_message, &filter);
        if (at.section == SECTION_DELAYED)
            view_scan(view, &scan, read_message, &filter);
    }
}

static bool read_definition(void *file, const struct definition *definition) {
    definitions_json_add(file, definition);
    return true;
}

static void take_problem(void *context, const char *text) {
    (void)context;
    assert(text[0] != '\0');
}

static void read_all(void) {
    struct view view = {.db = edit.db};
    view_read_meta(&view);
    view_verify(&view, &(struct findings){.problem = take_problem});
    read_subqueues(&view);
    json_t *file = definitions_json_new();
    view_definitions(&view, 0, read_definition, file);
    json_decref(file);
    edit.meta = view.meta;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    bool begun = db_begin(&edit.db, scratch_store(), true);
    assert(begun);
    for (struct cursor input = cursor_over((struct amqp_bytes){data, size}); input.left > 0;) {
        enum treatment treatment = (enum treatment)(take_u8(&input) % TREATMENTS);
        struct item item = {.key = take_short_string(&input)};
        item.value = take_bytes(&input, take_u16(&input));
        if (input.overrun)
            break;
        if (item.key.size > 0 && item.key.size < KEY_SIZE_MAX)
            put_item(treatment, item);
    }
    read_all();
    edit.has_garbage = true;
    edit.next_window_end = 0;
    for (size_t steps = 0; edit.has_garbage && edit.db.status == 0; steps++) {
        assert(steps < RECLAIM_STEPS_MAX);
        edit_reclaim(&edit, UINT32_MAX, (struct allowance){3, UINT64_MAX});
    }
    db_abort(&edit.db);
    edit_free(&edit);
    return 0;
}

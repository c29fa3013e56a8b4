/* A damaged store: what a broker reads of it, what verify says and what salvage saves. */
#include <stdio.h>
#include <unistd.h>

#include "protocol/table.h"
#include "storage/check/salvage.h"
#include "storage/page_layout.h"
#include "tests/unit/storage/harm.h"

#define JOBS "queue 'jobs' in vhost '/'"

/* Leaves the shelf open on the new store, and returns the report. */
static const char *salvage(struct shelf *shelf) {
    static char report[SHELF_TEXT_SIZE];
    struct store_error error;
    struct findings findings = shelf_findings(shelf);
    char name[32];
    snprintf(name, sizeof name, "salvaged%llx", (unsigned long long)shelf->last_id);
    shelf_close(shelf);
    if (!store_salvage(shelf->directory, shelf_path(shelf, name), &findings, &error))
        fail_msg("%s", error.text);
    memcpy(report, shelf->text, sizeof report);
    shelf_move_to(shelf, name);
    assert_string_equal(shelf_verify(shelf), "");
    shelf_restart(shelf);
    return report;
}

static void set_aside(struct shelf *shelf, uint64_t sequence) {
    shelf->unverified = true;
    shelf_change(shelf, shelf->jobs, sequence, CHANGE_SETTLED | CHANGE_SET_ASIDE);
    shelf->jobs->record.count--;
}

static struct key block_key(const struct shelf *shelf, uint64_t last, size_t count,
                            enum block_part part) {
    return key_block(key_blocks(KEY_SPACE_DURABLE, shelf->jobs->id), last, count, part);
}

static void one_wrong_bit_costs_one_message(void **state) {
    struct shelf *shelf = *state;
    shelf_publish(shelf, shelf->jobs, 5, 100);
    shelf_commit(shelf);
    harm_byte_at(shelf, "<body 5 part 1>");
    assert_string_equal(shelf_verify(shelf),
                        JOBS ": message 1-5 is damaged (position 2 of lane 0)\n");
    shelf_restart(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-1 2! 3-4");
    assert_int_equal(shelf->found[2].damaged_id, 0x100000005);
    set_aside(shelf, 2);
    shelf_commit(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-1 3-4");
    assert_string_equal(
        shelf_verify(shelf),
        JOBS ": message 1-5 was damaged, and has been set aside (position 2 of lane 0)\n");
}

static void no_byte_of_a_block_can_change_unnoticed(void **state) {
    struct shelf *shelf = *state;
    shelf_publish(shelf, shelf->jobs, 2, 20);
    shelf_commit(shelf);
    struct buffer file = harm_read(shelf);
    struct key key = block_key(shelf, 1, 2, PART_MESSAGES);
    uint8_t *start = memmem(file.data, file.size, key.data, key.size);
    uint8_t *end = memmem(file.data, file.size, "<body 4 part 0>", 15);
    assert_true(start != NULL && end > start);
    for (uint8_t *at = start - sizeof(struct node_header); at < end + 20; at++) {
        *at ^= 0x10;
        harm_write(shelf, buffer_bytes(&file));
        assert_string_not_equal(shelf_verify(shelf), "");
        *at ^= 0x10;
    }
    buffer_free(&file);
}

static void a_damaged_chunk_is_blamed_on_its_message(void **state) {
    struct shelf *shelf = *state;
    shelf_publish(shelf, shelf->jobs, 3, LARGE);
    shelf_commit(shelf);
    harm_byte_at(shelf, "<body 4 part 600>");
    assert_string_equal(shelf_verify(shelf),
                        JOBS ": message 1-4 has a damaged body (position 1 of lane 0)\n");
    assert_contains(salvage(shelf), JOBS ": message 1-4 is damaged, and was left behind");
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0 2");
}

/* LMDB would free as many pages as the scrambled header says. */
static void a_block_on_a_scrambled_page_can_be_set_aside_without_more_harm(void **state) {
    struct shelf *shelf = *state;
    shelf_publish(shelf, shelf->jobs, 9, 1200);
    shelf_commit(shelf);
    harm_page_at(shelf, bytes_of("<body 7 part 0>"));
    assert_contains(shelf_verify(shelf),
                    "has a damaged header; it holds " JOBS ", positions 3 to 5");
    shelf_restart(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-2 3! 4! 5! 6-8");
    for (uint64_t sequence = 3; sequence <= 5; sequence++)
        set_aside(shelf, sequence);
    shelf_commit(shelf);
    for (size_t i = 0; i < 4; i++) {
        shelf_publish(shelf, shelf->jobs, 6, 1200);
        shelf_commit(shelf);
    }
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-2 6-32");
    assert_null(strstr(shelf_verify(shelf), "page"));
}

static void lost_state_brings_messages_back_flagged_and_frees_no_shared_body(void **state) {
    struct shelf *shelf = *state;
    struct shelf_subqueue *other = shelf_add_queue(shelf, "other");
    struct message *shared = shelf_message(shelf, LARGE);
    shelf_append(shelf, shelf->jobs, message_retain(shared), 0);
    shelf_append(shelf, other, shared, 0);
    shelf_publish(shelf, shelf->jobs, 1, 10);
    shelf_settle(shelf, shelf->jobs, 0, LARGE);
    shelf_commit(shelf);
    harm_value(shelf, block_key(shelf, 1, 2, PART_STATE));
    assert_contains(shelf_verify(shelf),
                    JOBS ", positions 0 to 1 of lane 0: what was delivered and acked is lost");
    shelf_restart(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-1");
    assert_true(shelf->found[0].redelivered && shelf->found[1].redelivered);
    shelf->unverified = true;
    shelf_change(shelf, shelf->jobs, 0, CHANGE_SETTLED);
    shelf_commit(shelf);
    assert_string_equal(shelf_scan(shelf, other), "0");
}

static void wrong_counts_are_named_and_salvage_counts_afresh(void **state) {
    struct shelf *shelf = *state;
    shelf_publish(shelf, shelf->jobs, 3, 10);
    shelf->jobs->record =
        (struct subqueue_record){.next_sequence = 2, .count = 2, .bytes = 31, .unacked = 1};
    shelf->unverified = true;
    shelf_commit(shelf);
    assert_string_equal(shelf_verify(shelf),
                        JOBS ": lane 0 counts 2 messages, but holds 3\n" JOBS
                             ": lane 0 counts 1 unacked messages, but holds 0\n" JOBS
                             ": lane 0 counts 31 bytes, but holds 30\n" JOBS
                             ": lane 0 has messages past its end\n");
    harm_value(shelf, key_subqueue_record(shelf->jobs->id));
    assert_string_equal(shelf_verify(shelf), JOBS ", the counts of lane 0: is damaged\n");
    assert_contains(salvage(shelf), "lane 0 has lost its counts");
    assert_int_equal(shelf->jobs->record.count, 3);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-2");
    assert_true(shelf->found[2].redelivered); /* The mark went with the counts. */
}

static void wrong_references_to_bodies_are_named(void **state) {
    struct shelf *shelf = *state;
    shelf_publish(shelf, shelf->jobs, 1, LARGE);
    shelf_commit(shelf);
    uint64_t id = shelf->last_id;
    harm_put_number(shelf, key_chunk(id, 0), 2);
    assert_string_equal(shelf_verify(shelf),
                        "the large body 1-3: counts 2 references, but has 1\n");
    harm_delete(shelf, key_chunk(id, 0));
    harm_put_number(shelf, key_chunk(id + 1, 1), 0);
    assert_string_equal(shelf_verify(shelf), "the large body 1-3: counts 0 references, but has 1\n"
                                             "the large body 1-4: belongs to nothing\n");
    assert_string_equal(salvage(shelf), "");
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0");
}

static void a_missing_block_is_missed_by_its_state_its_key_and_the_counts(void **state) {
    struct shelf *shelf = *state;
    shelf_publish(shelf, shelf->jobs, 2, 10);
    shelf_hold(shelf, shelf->jobs, 0, "worker");
    batch_add_command(&shelf->batch,
                      &(struct command){.kind = COMMAND_PUT_KEY, .subqueue = shelf->jobs->id});
    shelf_commit(shelf);
    harm_delete(shelf, block_key(shelf, 1, 2, PART_MESSAGES));
    assert_contains(shelf_verify(shelf),
                    "the state of positions 0 to 1 of lane 0: its messages are missing");
    assert_contains(shelf->text, "a deduplication key: its message is missing");
    assert_contains(shelf->text, "counts 2 messages, but holds 0");
    assert_string_equal(salvage(shelf), JOBS ": 2 of the 2 messages of lane 0 are lost\n");
}

static bool list_name(void *names, const struct definition *definition) {
    put_bytes(names, table_text(definition->fields, "name"));
    put_u8(names, ' ');
    return true;
}

static void messages_outlive_their_definitions(void **state) {
    struct shelf *shelf = *state;
    shelf_publish(shelf, shelf->jobs, 3, 10);
    uint64_t vhost = shelf_define(shelf, DEFINITION_VHOST, "name", "shop", NULL);
    uint64_t user = shelf_define(shelf, DEFINITION_USER, "name", "ann", NULL);
    shelf_define(shelf, DEFINITION_QUEUE, "vhost", "shop", "name", "orders", NULL);
    shelf_define(shelf, DEFINITION_PERMISSION, "vhost", "/", "user", "ann", NULL);
    shelf_define(shelf, DEFINITION_BINDING, "vhost", "/", "source", "amq.direct", "destination",
                 "jobs", "destination_type", "queue", NULL);
    shelf_commit(shelf);
    harm_value(shelf, key_id(AREA_DEFINITION, shelf->jobs->id.owner));
    harm_delete(shelf, key_id(AREA_DEFINITION, vhost));
    harm_delete(shelf, key_id(AREA_DEFINITION, user));
    harm_delete(shelf, key_area(AREA_META));
    assert_string_equal(shelf_verify(shelf),
                        "definition 1-2: is damaged\n"
                        "queue 'orders' in vhost 'shop': its vhost is missing\n"
                        "the permission of user 'ann' in vhost '/': its user is missing\n"
                        "a binding to 'jobs' in vhost '/': its destination is missing\n"
                        "the queue with id 1-2 has records, but no definition\n"
                        "the store's boot record is missing or damaged\n");
    assert_contains(salvage(shelf), "its messages are now in queue 'salvaged-1-2' in vhost '/'");
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-2");
    assert_int_equal(store_boot(shelf->store), 2);
    struct buffer names = {0};
    view_definitions(store_begin_view(shelf->store), 0, list_name, &names);
    store_end_view(shelf->store);
    assert_true(bytes_are(buffer_bytes(&names), "/ shop salvaged-1-2 orders "));
    buffer_free(&names);
}

static void salvaging_a_sound_store_keeps_what_a_restart_would(void **state) {
    struct shelf *shelf = *state;
    shelf->hooks.reclaim_budget = 1;
    struct shelf_subqueue *delayed =
        shelf_add_subqueue(shelf, shelf->jobs->id.owner, SUBQUEUE_DELAYED);
    struct key_hash live = {1, 1};
    struct key_hash windowed = {2, 2};
    shelf_publish(shelf, shelf->jobs, 100, 200);
    shelf_append(shelf, shelf->jobs, shelf_message(shelf, 10), CHANGE_SPILLED);
    shelf_append(shelf, shelf->jobs, shelf_message(shelf, LARGE), CHANGE_KEYED)->key = live;
    shelf_append(shelf, delayed, shelf_message(shelf, 10), 0)->time = 777;
    batch_add_command(&shelf->batch, &(struct command){.kind = COMMAND_PUT_KEY,
                                                       .subqueue = shelf->jobs->id,
                                                       .hash = windowed,
                                                       .key.open_until = 9});
    shelf_hold(shelf, shelf->jobs, 0, "worker");
    shelf_settle(shelf, shelf->jobs, 1, 200);
    shelf->jobs->record.mark = 3;
    shelf_purge(shelf, shelf->jobs, 4, 99, 200);
    shelf_commit(shelf);
    assert_string_equal(salvage(shelf), "");
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0 2-3 99 101");
    assert_true(shelf->found[0].redelivered && shelf->found[0].deliveries == 1);
    assert_true(shelf->found[1].redelivered && !shelf->found[2].redelivered);
    assert_string_equal(shelf_scan(shelf, delayed), "0");
    assert_int_equal(shelf->found[0].place.due_at, 777);
    struct key_record key;
    struct view *view = store_begin_view(shelf->store);
    assert_true(view_find_key(view, delayed->id.owner, false, live, &key) && key.sequence == 101);
    assert_true(view_find_key(view, delayed->id.owner, false, windowed, &key) &&
                key.open_until == 9);
    store_end_view(shelf->store);
}

enum { BACKLOG = 600, ACKED = 50, ROUNDS = 30 };

/* Enough for a tree of two levels. */
static struct buffer backlog_file(struct shelf *shelf) {
    shelf->unverified = true;
    for (size_t i = 0; i < BACKLOG; i++) {
        shelf_publish(shelf, shelf->jobs, 1, i % 100 == 99 ? LARGE : 100);
        shelf_commit(shelf);
    }
    for (uint64_t sequence = 0; sequence < ACKED; sequence++)
        shelf_settle(shelf, shelf->jobs, sequence, 100);
    shelf_commit(shelf);
    assert_string_equal(shelf_verify(shelf), "");
    return harm_read(shelf);
}

static struct meta_page newest_meta(const struct buffer *file) {
    struct meta_page metas[2];
    memcpy(&metas[0], file->data, sizeof *metas);
    memcpy(&metas[1], file->data + metas[0].free_tree.page_size, sizeof *metas);
    return metas[metas[1].transaction > metas[0].transaction];
}

static bool skip_message(void *context, struct stored_message *found) {
    (void)context;
    message_release(found->message);
    return true;
}

static void noise_in_a_key_is_a_fault_and_not_the_end_of_the_queue(void **state) {
    struct shelf *shelf = *state;
    struct buffer file = backlog_file(shelf);
    struct key key = block_key(shelf, 300, 1, PART_MESSAGES);
    for (uint8_t *at; (at = memmem(file.data, file.size, key.data, key.size)) != NULL;) {
        at[0] = 0xee;
        at[-2] = 200; /* Its size. */
    }
    harm_write(shelf, buffer_bytes(&file));
    shelf_restart(shelf);
    struct view *view = store_begin_view(shelf->store);
    view_scan(view, &(struct scan){.subqueue = shelf->jobs->id, .sequence_end = UINT64_MAX},
              skip_message, NULL);
    bool has_fault = view_fault(view) != NULL;
    store_end_view(shelf->store);
    assert_true(has_fault);
    buffer_free(&file);
}

static void a_lost_root_page_loses_no_message_and_revives_none(void **state) {
    struct shelf *shelf = *state;
    struct buffer file = backlog_file(shelf);
    struct meta_page meta = newest_meta(&file);
    assert_true(meta.main_tree.depth > 1);
    memset(file.data + meta.main_tree.root * meta.free_tree.page_size, 0, meta.free_tree.page_size);
    harm_write(shelf, buffer_bytes(&file));
    assert_contains(shelf_verify(shelf), "is damaged; it leads to the whole store");
    assert_null(strstr(salvage(shelf), "out of date"));
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "50-599");
    buffer_free(&file);
}

static void lost_headers_lose_no_message(void **state) {
    struct shelf *shelf = *state;
    struct buffer file = backlog_file(shelf);
    memset(file.data, 0, 2 * (size_t)newest_meta(&file).free_tree.page_size);
    harm_write(shelf, buffer_bytes(&file));
    assert_string_equal(shelf_verify(shelf), "both headers of the data file are damaged\n");
    assert_contains(salvage(shelf), "may be out of date");
    assert_contains(shelf_scan(shelf, shelf->jobs), "-599");
    assert_true(shelf->found_count >= BACKLOG - ACKED);
    buffer_free(&file);
}

static void half_a_file_gives_a_good_part_of_its_messages(void **state) {
    struct shelf *shelf = *state;
    struct buffer file = backlog_file(shelf);
    harm_write(shelf, (struct amqp_bytes){file.data, file.size / 2 + 100});
    assert_contains(shelf_verify(shelf), "the file, which was cut short");
    salvage(shelf);
    assert_null(strchr(shelf_scan(shelf, shelf->jobs), '!'));
    assert_in_range(shelf->found_count, BACKLOG / 4, BACKLOG - ACKED - 1);
    buffer_free(&file);
}

static void a_file_of_noise_makes_no_store(void **state) {
    struct shelf *shelf = *state;
    struct buffer file = harm_read(shelf);
    struct store_error error;
    harm_scramble(file.data, file.size, &(uint64_t){1});
    harm_write(shelf, buffer_bytes(&file));
    struct findings findings = shelf_findings(shelf);
    assert_false(store_salvage(shelf->directory, shelf_path(shelf, "new"), &findings, &error));
    assert_contains(error.text, "is readable");
    assert_int_equal(rmdir(shelf_path(shelf, "new")), 0);
    buffer_free(&file);
}

/* Whatever is hit: verify lives, passes only a store that is whole, and salvage makes a sound one
 * with no wrong message. */
static void random_damage_is_found_and_survived(void **state) {
    struct shelf *shelf = *state;
    struct buffer file = backlog_file(shelf);
    size_t page_size = newest_meta(&file).free_tree.page_size;
    size_t noticed = 0;
    for (uint64_t round = 1; round <= ROUNDS; round++) {
        uint64_t seed = round;
        struct buffer harmed = {0};
        put_bytes(&harmed, buffer_bytes(&file));
        size_t hits = 1 + round % 4;
        for (size_t hit = 0; hit < hits; hit++) {
            size_t page = harm_random(&seed) % (file.size / page_size);
            size_t size = round % 3 == 0 ? page_size : 1 + harm_random(&seed) % 8;
            size_t room = round % 3 == 1 ? 64 : page_size - size + 1;
            harm_scramble(harmed.data + page * page_size + harm_random(&seed) % room, size, &seed);
        }
        shelf_move_to(shelf, "data");
        harm_write(shelf, buffer_bytes(&harmed));
        buffer_free(&harmed);
        bool passed = shelf_verify(shelf)[0] == '\0';
        noticed += !passed;
        shelf->last_id = round;
        salvage(shelf);
        assert_null(strchr(shelf_scan(shelf, shelf->jobs), '!'));
        if (passed)
            assert_string_equal(shelf->text, "50-599");
        assert_true(shelf->found_count >= BACKLOG - ACKED - hits * 30);
    }
    assert_true(noticed > ROUNDS / 2);
    buffer_free(&file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SHELF_TEST(one_wrong_bit_costs_one_message),
        SHELF_TEST(no_byte_of_a_block_can_change_unnoticed),
        SHELF_TEST(a_damaged_chunk_is_blamed_on_its_message),
        SHELF_TEST(a_block_on_a_scrambled_page_can_be_set_aside_without_more_harm),
        SHELF_TEST(lost_state_brings_messages_back_flagged_and_frees_no_shared_body),
        SHELF_TEST(wrong_counts_are_named_and_salvage_counts_afresh),
        SHELF_TEST(wrong_references_to_bodies_are_named),
        SHELF_TEST(a_missing_block_is_missed_by_its_state_its_key_and_the_counts),
        SHELF_TEST(messages_outlive_their_definitions),
        SHELF_TEST(salvaging_a_sound_store_keeps_what_a_restart_would),
        SHELF_TEST(noise_in_a_key_is_a_fault_and_not_the_end_of_the_queue),
        SHELF_TEST(a_lost_root_page_loses_no_message_and_revives_none),
        SHELF_TEST(lost_headers_lose_no_message),
        SHELF_TEST(half_a_file_gives_a_good_part_of_its_messages),
        SHELF_TEST(a_file_of_noise_makes_no_store),
        SHELF_TEST(random_damage_is_found_and_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A damaged store: what a broker reads of it, what verify says and what salvage saves. */
#include <stdio.h>
#include <unistd.h>

#include "protocol/table.h"
#include "storage/check/salvage.h"
#include "storage/page_layout.h"
#include "tests/unit/storage/harm.h"

#define JOBS "queue 'jobs' in vhost '/'"

/* Leaves the fixture open on the new store, and returns the report. */
static const char *salvage(struct store_fixture *fixture) {
    static char report[FIXTURE_TEXT_SIZE];
    struct store_error error;
    struct findings findings = fixture_findings(fixture);
    char name[32];
    snprintf(name, sizeof name, "salvaged%llx", (unsigned long long)fixture->last_id);
    fixture_close(fixture);
    if (!store_salvage(fixture->directory, fixture_path(fixture, name), &findings, &error))
        fail_msg("%s", error.text);
    memcpy(report, fixture->text, sizeof report);
    fixture_move_to(fixture, name);
    assert_string_equal(fixture_verify(fixture), "");
    fixture_restart(fixture);
    return report;
}

static void set_aside(struct store_fixture *fixture, uint64_t sequence) {
    fixture->unverified = true;
    fixture_change(fixture, fixture->jobs, sequence, CHANGE_SETTLED | CHANGE_SET_ASIDE);
    fixture->jobs->record.count--;
}

static struct key block_key(const struct store_fixture *fixture, uint64_t last, size_t count,
                            enum block_part part) {
    return key_block(key_blocks(KEY_SPACE_DURABLE, fixture->jobs->id), last, count, part);
}

static void one_wrong_bit_costs_one_message(void **state) {
    struct store_fixture *fixture = *state;
    fixture_publish(fixture, fixture->jobs, 5, 100);
    fixture_commit(fixture);
    harm_byte_at(fixture, "<body 5 part 1>");
    assert_string_equal(fixture_verify(fixture),
                        JOBS ": message 1-5 is damaged (position 2 of lane 0)\n");
    fixture_restart(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-1 2! 3-4");
    assert_int_equal(fixture->found[2].damaged_id, 0x100000005);
    set_aside(fixture, 2);
    fixture_commit(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-1 3-4");
    assert_string_equal(
        fixture_verify(fixture),
        JOBS ": message 1-5 was damaged, and has been set aside (position 2 of lane 0)\n");
}

static void no_byte_of_a_block_can_change_unnoticed(void **state) {
    struct store_fixture *fixture = *state;
    fixture_publish(fixture, fixture->jobs, 2, 20);
    fixture_commit(fixture);
    struct buffer file = harm_read(fixture);
    struct key key = block_key(fixture, 1, 2, PART_MESSAGES);
    uint8_t *start = memmem(file.data, file.size, key.data, key.size);
    uint8_t *end = memmem(file.data, file.size, "<body 4 part 0>", 15);
    assert_true(start != NULL && end > start);
    for (uint8_t *at = start - sizeof(struct node_header); at < end + 20; at++) {
        *at ^= 0x10;
        harm_write(fixture, buffer_bytes(&file));
        assert_string_not_equal(fixture_verify(fixture), "");
        *at ^= 0x10;
    }
    buffer_free(&file);
}

static void a_damaged_chunk_is_blamed_on_its_message(void **state) {
    struct store_fixture *fixture = *state;
    fixture_publish(fixture, fixture->jobs, 3, LARGE);
    fixture_commit(fixture);
    harm_byte_at(fixture, "<body 4 part 600>");
    assert_string_equal(fixture_verify(fixture),
                        JOBS ": message 1-4 has a damaged body (position 1 of lane 0)\n");
    assert_contains(salvage(fixture), JOBS ": message 1-4 is damaged, and was left behind");
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0 2");
}

/* LMDB would free as many pages as the scrambled header says. */
static void a_block_on_a_scrambled_page_can_be_set_aside_without_more_harm(void **state) {
    struct store_fixture *fixture = *state;
    fixture_publish(fixture, fixture->jobs, 9, 1200);
    fixture_commit(fixture);
    harm_page_at(fixture, bytes_of("<body 7 part 0>"));
    assert_contains(fixture_verify(fixture),
                    "has a damaged header; it holds " JOBS ", positions 3 to 5");
    fixture_restart(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-2 3! 4! 5! 6-8");
    for (uint64_t sequence = 3; sequence <= 5; sequence++)
        set_aside(fixture, sequence);
    fixture_commit(fixture);
    for (size_t i = 0; i < 4; i++) {
        fixture_publish(fixture, fixture->jobs, 6, 1200);
        fixture_commit(fixture);
    }
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-2 6-32");
    assert_null(strstr(fixture_verify(fixture), "page"));
}

static void lost_state_brings_messages_back_flagged_and_frees_no_shared_body(void **state) {
    struct store_fixture *fixture = *state;
    struct fixture_subqueue *other = fixture_add_queue(fixture, "other");
    struct message *shared = fixture_message(fixture, LARGE);
    fixture_append(fixture, fixture->jobs, message_retain(shared), 0);
    fixture_append(fixture, other, shared, 0);
    fixture_publish(fixture, fixture->jobs, 1, 10);
    fixture_settle(fixture, fixture->jobs, 0, LARGE);
    fixture_commit(fixture);
    harm_value(fixture, block_key(fixture, 1, 2, PART_STATE));
    assert_contains(fixture_verify(fixture),
                    JOBS ", positions 0 to 1 of lane 0: what was delivered and acked is lost");
    fixture_restart(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-1");
    assert_true(fixture->found[0].redelivered && fixture->found[1].redelivered);
    fixture->unverified = true;
    fixture_change(fixture, fixture->jobs, 0, CHANGE_SETTLED);
    fixture_commit(fixture);
    assert_string_equal(fixture_scan(fixture, other), "0");
}

static void wrong_counts_are_named_and_salvage_counts_afresh(void **state) {
    struct store_fixture *fixture = *state;
    fixture_publish(fixture, fixture->jobs, 3, 10);
    fixture->jobs->record =
        (struct subqueue_record){.next_sequence = 2, .count = 2, .bytes = 31, .unacked = 1};
    fixture->unverified = true;
    fixture_commit(fixture);
    assert_string_equal(fixture_verify(fixture),
                        JOBS ": lane 0 counts 2 messages, but holds 3\n" JOBS
                             ": lane 0 counts 1 unacked messages, but holds 0\n" JOBS
                             ": lane 0 counts 31 bytes, but holds 30\n" JOBS
                             ": lane 0 has messages past its end\n");
    harm_value(fixture, key_subqueue_record(fixture->jobs->id));
    assert_string_equal(fixture_verify(fixture), JOBS ", the counts of lane 0: is damaged\n");
    assert_contains(salvage(fixture), "lane 0 has lost its counts");
    assert_int_equal(fixture->jobs->record.count, 3);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-2");
    assert_true(fixture->found[2].redelivered); /* The mark went with the counts. */
}

static void wrong_references_to_bodies_are_named(void **state) {
    struct store_fixture *fixture = *state;
    fixture_publish(fixture, fixture->jobs, 1, LARGE);
    fixture_commit(fixture);
    uint64_t id = fixture->last_id;
    harm_put_number(fixture, key_chunk(id, 0), 2);
    assert_string_equal(fixture_verify(fixture),
                        "the large body 1-3: counts 2 references, but has 1\n");
    harm_delete(fixture, key_chunk(id, 0));
    harm_put_number(fixture, key_chunk(id + 1, 1), 0);
    assert_string_equal(fixture_verify(fixture),
                        "the large body 1-3: counts 0 references, but has 1\n"
                        "the large body 1-4: belongs to nothing\n");
    assert_string_equal(salvage(fixture), "");
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0");
}

static void a_missing_block_is_missed_by_its_state_its_key_and_the_counts(void **state) {
    struct store_fixture *fixture = *state;
    fixture_publish(fixture, fixture->jobs, 2, 10);
    fixture_hold(fixture, fixture->jobs, 0, "worker");
    batch_add_command(&fixture->batch,
                      &(struct command){.kind = COMMAND_PUT_KEY, .subqueue = fixture->jobs->id});
    fixture_commit(fixture);
    harm_delete(fixture, block_key(fixture, 1, 2, PART_MESSAGES));
    assert_contains(fixture_verify(fixture),
                    "the state of positions 0 to 1 of lane 0: its messages are missing");
    assert_contains(fixture->text, "a deduplication key: its message is missing");
    assert_contains(fixture->text, "counts 2 messages, but holds 0");
    assert_string_equal(salvage(fixture), JOBS ": 2 of the 2 messages of lane 0 are lost\n");
}

static bool list_name(void *names, const struct definition *definition) {
    put_bytes(names, table_text(definition->fields, "name"));
    put_u8(names, ' ');
    return true;
}

static void messages_outlive_their_definitions(void **state) {
    struct store_fixture *fixture = *state;
    fixture_publish(fixture, fixture->jobs, 3, 10);
    uint64_t vhost = fixture_define(fixture, DEFINITION_VHOST, "name", "shop", NULL);
    uint64_t user = fixture_define(fixture, DEFINITION_USER, "name", "ann", NULL);
    fixture_define(fixture, DEFINITION_QUEUE, "vhost", "shop", "name", "orders", NULL);
    fixture_define(fixture, DEFINITION_PERMISSION, "vhost", "/", "user", "ann", NULL);
    fixture_define(fixture, DEFINITION_BINDING, "vhost", "/", "source", "amq.direct", "destination",
                   "jobs", "destination_type", "queue", NULL);
    fixture_commit(fixture);
    harm_value(fixture, key_id(AREA_DEFINITION, fixture->jobs->id.owner));
    harm_delete(fixture, key_id(AREA_DEFINITION, vhost));
    harm_delete(fixture, key_id(AREA_DEFINITION, user));
    harm_delete(fixture, key_area(AREA_META));
    assert_string_equal(fixture_verify(fixture),
                        "definition 1-2: is damaged\n"
                        "queue 'orders' in vhost 'shop': its vhost is missing\n"
                        "the permission of user 'ann' in vhost '/': its user is missing\n"
                        "a binding to 'jobs' in vhost '/': its destination is missing\n"
                        "the queue with id 1-2 has records, but no definition\n"
                        "the store's boot record is missing or damaged\n");
    assert_contains(salvage(fixture), "its messages are now in queue 'salvaged-1-2' in vhost '/'");
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-2");
    assert_int_equal(store_boot(fixture->store), 2);
    struct buffer names = {0};
    view_definitions(store_begin_view(fixture->store), 0, list_name, &names);
    store_end_view(fixture->store);
    assert_true(bytes_are(buffer_bytes(&names), "/ shop salvaged-1-2 orders "));
    buffer_free(&names);
}

static void salvaging_a_sound_store_keeps_what_a_restart_would(void **state) {
    struct store_fixture *fixture = *state;
    fixture->hooks.reclaim_budget = 1;
    struct fixture_subqueue *delayed =
        fixture_add_subqueue(fixture, fixture->jobs->id.owner, SUBQUEUE_DELAYED);
    struct key_hash live = {1, 1};
    struct key_hash windowed = {2, 2};
    fixture_publish(fixture, fixture->jobs, 100, 200);
    fixture_append(fixture, fixture->jobs, fixture_message(fixture, 10), CHANGE_SPILLED);
    fixture_append(fixture, fixture->jobs, fixture_message(fixture, LARGE), CHANGE_KEYED)->key =
        live;
    fixture_append(fixture, delayed, fixture_message(fixture, 10), 0)->time = 777;
    batch_add_command(&fixture->batch, &(struct command){.kind = COMMAND_PUT_KEY,
                                                         .subqueue = fixture->jobs->id,
                                                         .hash = windowed,
                                                         .key.open_until = 9});
    fixture_hold(fixture, fixture->jobs, 0, "worker");
    fixture_settle(fixture, fixture->jobs, 1, 200);
    fixture->jobs->record.watermark = 3;
    fixture_purge(fixture, fixture->jobs, 4, 99, 200);
    fixture_commit(fixture);
    assert_string_equal(salvage(fixture), "");
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0 2-3 99 101");
    assert_true(fixture->found[0].redelivered && fixture->found[0].deliveries == 1);
    assert_true(fixture->found[1].redelivered && !fixture->found[2].redelivered);
    assert_string_equal(fixture_scan(fixture, delayed), "0");
    assert_int_equal(fixture->found[0].place.due_at, 777);
    struct key_record key;
    struct view *view = store_begin_view(fixture->store);
    assert_true(view_find_key(view, delayed->id.owner, false, live, &key) && key.sequence == 101);
    assert_true(view_find_key(view, delayed->id.owner, false, windowed, &key) &&
                key.open_until == 9);
    store_end_view(fixture->store);
}

enum { BACKLOG = 600, ACKED = 50, ROUNDS = 30 };

/* Enough for a tree of two levels. */
static struct buffer backlog_file(struct store_fixture *fixture) {
    fixture->unverified = true;
    for (size_t i = 0; i < BACKLOG; i++) {
        fixture_publish(fixture, fixture->jobs, 1, i % 100 == 99 ? LARGE : 100);
        fixture_commit(fixture);
    }
    for (uint64_t sequence = 0; sequence < ACKED; sequence++)
        fixture_settle(fixture, fixture->jobs, sequence, 100);
    fixture_commit(fixture);
    assert_string_equal(fixture_verify(fixture), "");
    return harm_read(fixture);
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
    struct store_fixture *fixture = *state;
    struct buffer file = backlog_file(fixture);
    struct key key = block_key(fixture, 300, 1, PART_MESSAGES);
    for (uint8_t *at; (at = memmem(file.data, file.size, key.data, key.size)) != NULL;) {
        at[0] = 0xee;
        at[-2] = 200; /* Its size. */
    }
    harm_write(fixture, buffer_bytes(&file));
    fixture_restart(fixture);
    struct view *view = store_begin_view(fixture->store);
    view_scan(view, &(struct scan){.subqueue = fixture->jobs->id, .sequence_end = UINT64_MAX},
              skip_message, NULL);
    bool has_fault = view_fault(view) != NULL;
    store_end_view(fixture->store);
    assert_true(has_fault);
    buffer_free(&file);
}

static void a_lost_root_page_loses_no_message_and_revives_none(void **state) {
    struct store_fixture *fixture = *state;
    struct buffer file = backlog_file(fixture);
    struct meta_page meta = newest_meta(&file);
    assert_true(meta.main_tree.depth > 1);
    memset(file.data + meta.main_tree.root * meta.free_tree.page_size, 0, meta.free_tree.page_size);
    harm_write(fixture, buffer_bytes(&file));
    assert_contains(fixture_verify(fixture), "is damaged; it leads to the whole store");
    assert_null(strstr(salvage(fixture), "out of date"));
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "50-599");
    buffer_free(&file);
}

static void lost_headers_lose_no_message(void **state) {
    struct store_fixture *fixture = *state;
    struct buffer file = backlog_file(fixture);
    memset(file.data, 0, 2 * (size_t)newest_meta(&file).free_tree.page_size);
    harm_write(fixture, buffer_bytes(&file));
    assert_string_equal(fixture_verify(fixture), "both headers of the data file are damaged\n");
    assert_contains(salvage(fixture), "may be out of date");
    assert_contains(fixture_scan(fixture, fixture->jobs), "-599");
    assert_true(fixture->found_count >= BACKLOG - ACKED);
    buffer_free(&file);
}

static void half_a_file_gives_a_good_part_of_its_messages(void **state) {
    struct store_fixture *fixture = *state;
    struct buffer file = backlog_file(fixture);
    harm_write(fixture, (struct amqp_bytes){file.data, file.size / 2 + 100});
    assert_contains(fixture_verify(fixture), "the file, which was cut short");
    salvage(fixture);
    assert_null(strchr(fixture_scan(fixture, fixture->jobs), '!'));
    assert_in_range(fixture->found_count, BACKLOG / 4, BACKLOG - ACKED - 1);
    buffer_free(&file);
}

static void a_file_of_noise_makes_no_store(void **state) {
    struct store_fixture *fixture = *state;
    struct buffer file = harm_read(fixture);
    struct store_error error;
    harm_scramble(file.data, file.size, &(uint64_t){1});
    harm_write(fixture, buffer_bytes(&file));
    struct findings findings = fixture_findings(fixture);
    assert_false(
        store_salvage(fixture->directory, fixture_path(fixture, "new"), &findings, &error));
    assert_contains(error.text, "is readable");
    assert_int_equal(rmdir(fixture_path(fixture, "new")), 0);
    buffer_free(&file);
}

/* Whatever is hit: verify lives, passes only a store that is whole, and salvage makes a sound one
 * with no wrong message. */
static void random_damage_is_found_and_survived(void **state) {
    struct store_fixture *fixture = *state;
    struct buffer file = backlog_file(fixture);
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
        fixture_move_to(fixture, "data");
        harm_write(fixture, buffer_bytes(&harmed));
        buffer_free(&harmed);
        bool passed = fixture_verify(fixture)[0] == '\0';
        noticed += !passed;
        fixture->last_id = round;
        salvage(fixture);
        assert_null(strchr(fixture_scan(fixture, fixture->jobs), '!'));
        if (passed)
            assert_string_equal(fixture->text, "50-599");
        assert_true(fixture->found_count >= BACKLOG - ACKED - hits * 30);
    }
    assert_true(noticed > ROUNDS / 2);
    buffer_free(&file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(one_wrong_bit_costs_one_message),
        STORE_TEST(no_byte_of_a_block_can_change_unnoticed),
        STORE_TEST(a_damaged_chunk_is_blamed_on_its_message),
        STORE_TEST(a_block_on_a_scrambled_page_can_be_set_aside_without_more_harm),
        STORE_TEST(lost_state_brings_messages_back_flagged_and_frees_no_shared_body),
        STORE_TEST(wrong_counts_are_named_and_salvage_counts_afresh),
        STORE_TEST(wrong_references_to_bodies_are_named),
        STORE_TEST(a_missing_block_is_missed_by_its_state_its_key_and_the_counts),
        STORE_TEST(messages_outlive_their_definitions),
        STORE_TEST(salvaging_a_sound_store_keeps_what_a_restart_would),
        STORE_TEST(noise_in_a_key_is_a_fault_and_not_the_end_of_the_queue),
        STORE_TEST(a_lost_root_page_loses_no_message_and_revives_none),
        STORE_TEST(lost_headers_lose_no_message),
        STORE_TEST(half_a_file_gives_a_good_part_of_its_messages),
        STORE_TEST(a_file_of_noise_makes_no_store),
        STORE_TEST(random_damage_is_found_and_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

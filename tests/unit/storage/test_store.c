/* The store as a whole: its directory, failed commits, threads, compaction and backup. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/storage/harm.h"

static void write_file(struct shelf *shelf, const char *name, const char *text) {
    FILE *file = fopen(shelf_path(shelf, name), "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static bool exists(struct shelf *shelf, const char *name) {
    return access(shelf_path(shelf, name), F_OK) == 0;
}

/* Neither a broker nor any reader takes it. */
static void assert_refused(struct shelf *shelf, const char *reason) {
    struct store_error error;
    struct findings findings = shelf_findings(shelf);
    assert_false(shelf_try_open(shelf, &error));
    assert_contains(error.text, reason);
    assert_null(view_open(shelf->directory, &error));
    assert_contains(error.text, reason);
    assert_false(store_verify(shelf->directory, &findings, &error));
    assert_contains(error.text, reason);
}

static void a_new_store_is_private_and_undefined(void **state) {
    struct shelf *shelf = *state;
    struct stat status;
    shelf_move_to(shelf, "deep/down");
    shelf_restart(shelf);
    assert_int_equal(store_boot(shelf->store), 1);
    assert_false(store_was_defined(shelf->store));
    assert_int_equal(stat(shelf->directory, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
    uint64_t id = shelf_define(shelf, DEFINITION_VHOST, "name", "/", NULL);
    batch_add_command(&shelf->batch,
                      &(struct command){.kind = COMMAND_DELETE_DEFINITION, .id = id});
    shelf_commit(shelf);
    shelf_restart(shelf);
    assert_true(store_was_defined(shelf->store));
}

static void a_boot_comes_after_every_id_that_was_used(void **state) {
    struct shelf *shelf = *state;
    shelf_restart(shelf);
    assert_int_equal(store_boot(shelf->store), 2);
    shelf->last_id += 1ULL << 32;
    shelf_commit(shelf);
    shelf_restart(shelf);
    assert_int_equal(store_boot(shelf->store), 4);
}

static void a_second_writer_is_refused(void **state) {
    struct shelf *shelf = *state;
    struct store_error error;
    assert_null(store_open(&(struct store_options){.directory = shelf->directory}, &error));
    assert_contains(error.text, "in use by another wqd");
    shelf_publish(shelf, shelf->jobs, 1, 10);
    shelf_commit(shelf);
}

static void a_newer_format_is_refused_untouched(void **state) {
    struct shelf *shelf = *state;
    struct buffer before = harm_read(shelf);
    write_file(shelf, "data/CURRENT", "format 2\nanything\n");
    assert_refused(shelf, "has format 2");
    struct buffer after = harm_read(shelf);
    assert_true(bytes_equal(buffer_bytes(&before), buffer_bytes(&after)));
    buffer_free(&before);
    buffer_free(&after);
}

static void a_vanished_file_is_never_a_new_store(void **state) {
    struct shelf *shelf = *state;
    harm_write(shelf, bytes_of(""));
    assert_refused(shelf, "data.mdb is missing or empty");
    assert_int_equal(unlink(shelf_path(shelf, "data/generation-1/data.mdb")), 0);
    assert_refused(shelf, "data.mdb is missing or empty");
    assert_false(exists(shelf, "data/generation-1/data.mdb"));
    write_file(shelf, "data/CURRENT", "");
    assert_refused(shelf, "CURRENT is damaged");
    assert_int_equal(unlink(shelf_path(shelf, "data/CURRENT")), 0);
    assert_refused(shelf, "CURRENT is missing");
}

static void a_creation_that_was_cut_short_starts_over(void **state) {
    struct shelf *shelf = *state;
    harm_write(shelf, bytes_of("half a header"));
    assert_int_equal(unlink(shelf_path(shelf, "data/CURRENT")), 0);
    write_file(shelf, "data/CREATING", "");
    shelf_restart(shelf);
    assert_int_equal(store_boot(shelf->store), 1);
    assert_false(exists(shelf, "data/CREATING"));
}

static int fail_with(void *status) {
    return *(int *)status;
}

static void a_failed_commit_changes_nothing_and_can_be_repeated(void **state) {
    struct shelf *shelf = *state;
    static int status;
    shelf->hooks.before_commit = fail_with;
    shelf->hooks.context = &status;
    shelf_publish(shelf, shelf->jobs, 4, LARGE);
    shelf_commit(shelf);
    shelf_settle(shelf, shelf->jobs, 0, LARGE);
    shelf_purge(shelf, shelf->jobs, 1, 3, LARGE);
    shelf_publish(shelf, shelf->jobs, 2, LARGE);
    status = ENOSPC;
    assert_int_equal(shelf_try_commit(shelf), COMMIT_NO_SPACE);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-3");
    status = 0;
    shelf_commit(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "3-5");
    status = EIO;
    assert_int_equal(shelf_try_commit(shelf), COMMIT_FATAL);
    assert_contains(shelf->result.error.text, strerror(EIO));
}

static void room_is_held_on_disk_before_it_is_promised(void **state) {
    struct shelf *shelf = *state;
    shelf->batch.room_wanted = 8 << 20;
    shelf_commit(shelf);
    assert_true(shelf->result.disk.room >= 8 << 20);
    assert_false(shelf->result.disk.exhausted);
    assert_true(shelf->result.disk.file < 1 << 20);
}

struct counting {
    struct store_read read;
    struct scan scan;
    size_t count;
};

static bool count_message(void *count, struct stored_message *found) {
    *(size_t *)count += found->message != NULL;
    message_release(found->message);
    return true;
}

static void count_subqueue(struct store_read *read, struct view *view) {
    struct counting *counting = (struct counting *)read;
    view_scan(view, &counting->scan, count_message, &counting->count);
}

static void reads_on_their_thread_see_every_commit_taken_through_compactions(void **state) {
    struct shelf *shelf = *state;
    shelf->hooks.threadless = false;
    shelf_restart(shelf);
    for (size_t round = 0; round < 20; round++) {
        struct counting counting = {
            .read.run = count_subqueue,
            .scan = {.subqueue = shelf->jobs->id, .sequence_end = UINT64_MAX}};
        store_start_read(shelf->store, &counting.read);
        shelf_publish(shelf, shelf->jobs, 10, 100);
        shelf->batch.compact = round % 4 == 0;
        shelf_commit(shelf);
        while (store_take_read(shelf->store) == NULL) {
            struct pollfd wake = {.fd = store_wake_fd(shelf->store), .events = POLLIN};
            assert_int_equal(poll(&wake, 1, 20000), 1);
            store_clear_wake_fd(shelf->store);
        }
        assert_string_equal(counting.read.fault.text, "");
        assert_true(counting.count == round * 10 || counting.count == round * 10 + 10);
    }
}

static void compaction_gives_space_back_and_keeps_what_lives(void **state) {
    struct shelf *shelf = *state;
    shelf_publish(shelf, shelf->jobs, 2000, 1000);
    shelf_hold(shelf, shelf->jobs, 0, "worker");
    shelf_commit(shelf);
    shelf_purge(shelf, shelf->jobs, 1, 1999, 1000);
    shelf_reclaim(shelf);
    assert_true(shelf->result.disk.file > 2000000);
    shelf->batch.compact = true;
    shelf_commit(shelf);
    assert_true(shelf->result.compacted && shelf->result.disk.file < 200000);
    assert_false(exists(shelf, "data/generation-1"));
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0 1999");
    assert_int_equal(shelf->found[0].state, MESSAGE_UNACKED);
    assert_string_equal(shelf_verify(shelf), "");
    shelf_restart(shelf);
    shelf_publish(shelf, shelf->jobs, 1, 10);
    shelf_commit(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0 1999-2000");
}

static void what_a_crashed_compaction_left_is_removed(void **state) {
    struct shelf *shelf = *state;
    shelf_publish(shelf, shelf->jobs, 3, 10);
    shelf->batch.compact = true;
    shelf_commit(shelf);
    assert_int_equal(mkdir(shelf_path(shelf, "data/generation-1"), 0700), 0);
    assert_int_equal(mkdir(shelf_path(shelf, "data/generation-3"), 0700), 0);
    write_file(shelf, "data/generation-1/data.mdb", "old");
    write_file(shelf, "data/generation-3/data.mdb", "unfinished");
    write_file(shelf, "data/CURRENT.next", "format 1\ngeneration-3\n");
    shelf_restart(shelf);
    assert_false(exists(shelf, "data/generation-1") || exists(shelf, "data/generation-3"));
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-2");
}

static void a_compaction_that_cannot_start_leaves_the_commit_good(void **state) {
    struct shelf *shelf = *state;
    write_file(shelf, "data/generation-2", "in the way");
    shelf_publish(shelf, shelf->jobs, 3, 10);
    shelf->batch.compact = true;
    assert_int_equal(shelf_try_commit(shelf), COMMIT_DONE);
    assert_false(shelf->result.compacted);
    assert_contains(shelf->result.error.text, "generation-2");
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-2");
}

static void a_backup_opens_as_a_store_and_overwrites_nothing(void **state) {
    struct shelf *shelf = *state;
    struct store_error error;
    shelf_publish(shelf, shelf->jobs, 5, LARGE);
    shelf_settle(shelf, shelf->jobs, 1, LARGE);
    shelf_commit(shelf);
    shelf_close(shelf);
    assert_true(store_backup(shelf->directory, shelf_path(shelf, "copy"), &error));
    assert_false(store_backup(shelf->directory, shelf_path(shelf, "copy"), &error));
    assert_contains(error.text, "is not empty");
    assert_false(store_backup(shelf->directory, shelf->directory, &error));
    shelf_move_to(shelf, "copy");
    assert_string_equal(shelf_verify(shelf), "");
    shelf_restart(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0 2-4");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SHELF_TEST(a_new_store_is_private_and_undefined),
        SHELF_TEST(a_boot_comes_after_every_id_that_was_used),
        SHELF_TEST(a_second_writer_is_refused),
        SHELF_TEST(a_newer_format_is_refused_untouched),
        SHELF_TEST(a_vanished_file_is_never_a_new_store),
        SHELF_TEST(a_creation_that_was_cut_short_starts_over),
        SHELF_TEST(a_failed_commit_changes_nothing_and_can_be_repeated),
        SHELF_TEST(room_is_held_on_disk_before_it_is_promised),
        SHELF_TEST(reads_on_their_thread_see_every_commit_taken_through_compactions),
        SHELF_TEST(compaction_gives_space_back_and_keeps_what_lives),
        SHELF_TEST(what_a_crashed_compaction_left_is_removed),
        SHELF_TEST(a_compaction_that_cannot_start_leaves_the_commit_good),
        SHELF_TEST(a_backup_opens_as_a_store_and_overwrites_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The store as a whole: its directory, failed commits, threads, compaction and backup. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/storage/harm.h"

static void write_file(struct store_fixture *fixture, const char *name, const char *text) {
    FILE *file = fopen(fixture_path(fixture, name), "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static bool exists(struct store_fixture *fixture, const char *name) {
    return access(fixture_path(fixture, name), F_OK) == 0;
}

/* Neither a broker nor any reader takes it. */
static void assert_refused(struct store_fixture *fixture, const char *reason) {
    struct store_error error;
    struct findings findings = fixture_findings(fixture);
    assert_false(fixture_try_open(fixture, &error));
    assert_contains(error.text, reason);
    assert_null(view_open(fixture->directory, &error));
    assert_contains(error.text, reason);
    assert_false(store_verify(fixture->directory, &findings, &error));
    assert_contains(error.text, reason);
}

static void a_new_store_is_private_and_undefined(void **state) {
    struct store_fixture *fixture = *state;
    struct stat status;
    fixture_move_to(fixture, "deep/down");
    fixture_restart(fixture);
    assert_int_equal(store_boot(fixture->store), 1);
    assert_false(store_was_defined(fixture->store));
    assert_int_equal(stat(fixture->directory, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
    uint64_t id = fixture_define(fixture, DEFINITION_VHOST, "name", "/", NULL);
    batch_add_command(&fixture->batch,
                      &(struct command){.kind = COMMAND_DELETE_DEFINITION, .id = id});
    fixture_commit(fixture);
    fixture_restart(fixture);
    assert_true(store_was_defined(fixture->store));
}

static void a_boot_comes_after_every_id_that_was_used(void **state) {
    struct store_fixture *fixture = *state;
    fixture_restart(fixture);
    assert_int_equal(store_boot(fixture->store), 2);
    fixture->last_id += 1ULL << 32;
    fixture_commit(fixture);
    fixture_restart(fixture);
    assert_int_equal(store_boot(fixture->store), 4);
}

static void a_second_writer_is_refused(void **state) {
    struct store_fixture *fixture = *state;
    struct store_error error;
    assert_null(store_open(&(struct store_options){.directory = fixture->directory}, &error));
    assert_contains(error.text, "in use by another wqd");
    fixture_publish(fixture, fixture->jobs, 1, 10);
    fixture_commit(fixture);
}

static void a_newer_format_is_refused_untouched(void **state) {
    struct store_fixture *fixture = *state;
    struct buffer before = harm_read(fixture);
    write_file(fixture, "data/CURRENT", "format 3\nanything\n");
    assert_refused(fixture, "has format 3");
    struct buffer after = harm_read(fixture);
    assert_true(bytes_equal(buffer_bytes(&before), buffer_bytes(&after)));
    buffer_free(&before);
    buffer_free(&after);
}

static void a_vanished_file_is_never_a_new_store(void **state) {
    struct store_fixture *fixture = *state;
    harm_write(fixture, bytes_of(""));
    assert_refused(fixture, "data.mdb is missing or empty");
    assert_int_equal(unlink(fixture_path(fixture, "data/generation-1/data.mdb")), 0);
    assert_refused(fixture, "data.mdb is missing or empty");
    assert_false(exists(fixture, "data/generation-1/data.mdb"));
    write_file(fixture, "data/CURRENT", "");
    assert_refused(fixture, "CURRENT is damaged");
    assert_int_equal(unlink(fixture_path(fixture, "data/CURRENT")), 0);
    assert_refused(fixture, "CURRENT is missing");
}

static void a_creation_that_was_cut_short_starts_over(void **state) {
    struct store_fixture *fixture = *state;
    harm_write(fixture, bytes_of("half a header"));
    assert_int_equal(unlink(fixture_path(fixture, "data/CURRENT")), 0);
    write_file(fixture, "data/CREATING", "");
    fixture_restart(fixture);
    assert_int_equal(store_boot(fixture->store), 1);
    assert_false(exists(fixture, "data/CREATING"));
}

static int fail_with(void *status) {
    return *(int *)status;
}

static void a_failed_commit_changes_nothing_and_can_be_repeated(void **state) {
    struct store_fixture *fixture = *state;
    static int status;
    fixture->hooks.before_commit = fail_with;
    fixture->hooks.context = &status;
    fixture_publish(fixture, fixture->jobs, 4, LARGE);
    fixture_commit(fixture);
    fixture_settle(fixture, fixture->jobs, 0, LARGE);
    fixture_purge(fixture, fixture->jobs, 1, 3, LARGE);
    fixture_publish(fixture, fixture->jobs, 2, LARGE);
    status = ENOSPC;
    assert_int_equal(fixture_try_commit(fixture), COMMIT_NO_SPACE);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-3");
    status = 0;
    fixture_commit(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "3-5");
    status = EIO;
    assert_int_equal(fixture_try_commit(fixture), COMMIT_FATAL);
    assert_contains(fixture->result.error.text, strerror(EIO));
}

static void room_is_held_on_disk_before_it_is_promised(void **state) {
    struct store_fixture *fixture = *state;
    fixture->batch.room_wanted = 8 << 20;
    fixture_commit(fixture);
    assert_true(fixture->result.disk.room >= 8 << 20);
    assert_false(fixture->result.disk.exhausted);
    assert_true(fixture->result.disk.file < 1 << 20);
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
    struct store_fixture *fixture = *state;
    fixture->hooks.threadless = false;
    fixture_restart(fixture);
    for (size_t round = 0; store_compaction(fixture->store).count < 5; round++) {
        struct counting counting = {
            .read.run = count_subqueue,
            .scan = {.subqueue = fixture->jobs->id, .sequence_end = UINT64_MAX}};
        store_start_read(fixture->store, &counting.read);
        fixture_publish(fixture, fixture->jobs, 10, 100);
        store_compact(fixture->store);
        fixture_commit(fixture);
        while (store_take_read(fixture->store) == NULL) {
            struct pollfd wake = {.fd = store_wake_fd(fixture->store), .events = POLLIN};
            assert_int_equal(poll(&wake, 1, 20000), 1);
            store_clear_wake_fd(fixture->store);
        }
        assert_string_equal(counting.read.fault.text, "");
        assert_true(counting.count == round * 10 || counting.count == round * 10 + 10);
    }
}

static void compaction_gives_space_back_and_keeps_what_lives(void **state) {
    struct store_fixture *fixture = *state;
    fixture_publish(fixture, fixture->jobs, 2000, 1000);
    fixture_hold(fixture, fixture->jobs, 0, "worker");
    fixture_commit(fixture);
    fixture_purge(fixture, fixture->jobs, 1, 1999, 1000);
    fixture_reclaim(fixture);
    assert_true(fixture->result.disk.file > 2000000);
    struct compaction_report report = fixture_compact(fixture);
    assert_true(report.count == 1 && report.file_before > 2000000 && report.file_after < 200000);
    assert_false(exists(fixture, "data/generation-1"));
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0 1999");
    assert_int_equal(fixture->found[0].state, MESSAGE_UNACKED);
    assert_string_equal(fixture_verify(fixture), "");
    fixture_restart(fixture);
    fixture_publish(fixture, fixture->jobs, 1, 10);
    fixture_commit(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0 1999-2000");
}

static void what_a_crashed_compaction_left_is_removed(void **state) {
    struct store_fixture *fixture = *state;
    fixture_publish(fixture, fixture->jobs, 3, 10);
    fixture_commit(fixture);
    fixture_compact(fixture);
    assert_int_equal(mkdir(fixture_path(fixture, "data/generation-1"), 0700), 0);
    assert_int_equal(mkdir(fixture_path(fixture, "data/generation-3"), 0700), 0);
    write_file(fixture, "data/generation-1/data.mdb", "old");
    write_file(fixture, "data/generation-3/data.mdb", "unfinished");
    write_file(fixture, "data/CURRENT.next", "format 1\ngeneration-3\n");
    fixture_restart(fixture);
    assert_false(exists(fixture, "data/generation-1") || exists(fixture, "data/generation-3"));
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-2");
}

static void a_compaction_that_cannot_start_leaves_the_commit_good(void **state) {
    struct store_fixture *fixture = *state;
    write_file(fixture, "data/generation-2", "in the way");
    fixture_publish(fixture, fixture->jobs, 3, 10);
    struct compaction_report report = fixture_compact(fixture);
    assert_int_equal(report.count, 0);
    assert_contains(report.error.text, "generation-2");
    fixture_commit(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-2");
}

static void a_backup_opens_as_a_store_and_overwrites_nothing(void **state) {
    struct store_fixture *fixture = *state;
    struct store_error error;
    fixture_publish(fixture, fixture->jobs, 5, LARGE);
    fixture_settle(fixture, fixture->jobs, 1, LARGE);
    fixture_commit(fixture);
    fixture_close(fixture);
    assert_true(store_backup(fixture->directory, fixture_path(fixture, "copy"), &error));
    assert_false(store_backup(fixture->directory, fixture_path(fixture, "copy"), &error));
    assert_contains(error.text, "is not empty");
    assert_false(store_backup(fixture->directory, fixture->directory, &error));
    fixture_move_to(fixture, "copy");
    assert_string_equal(fixture_verify(fixture), "");
    fixture_restart(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0 2-4");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_new_store_is_private_and_undefined),
        STORE_TEST(a_boot_comes_after_every_id_that_was_used),
        STORE_TEST(a_second_writer_is_refused),
        STORE_TEST(a_newer_format_is_refused_untouched),
        STORE_TEST(a_vanished_file_is_never_a_new_store),
        STORE_TEST(a_creation_that_was_cut_short_starts_over),
        STORE_TEST(a_failed_commit_changes_nothing_and_can_be_repeated),
        STORE_TEST(room_is_held_on_disk_before_it_is_promised),
        STORE_TEST(reads_on_their_thread_see_every_commit_taken_through_compactions),
        STORE_TEST(compaction_gives_space_back_and_keeps_what_lives),
        STORE_TEST(what_a_crashed_compaction_left_is_removed),
        STORE_TEST(a_compaction_that_cannot_start_leaves_the_commit_good),
        STORE_TEST(a_backup_opens_as_a_store_and_overwrites_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

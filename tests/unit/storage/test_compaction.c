/* Changes a store under a compaction, and stops that at each of its syncs and calls on the
 * directory, which this program takes over. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/storage/store_fixture.h"

enum { STEPS_MIN = 10 };

static unsigned steps_left; /* 0 when none is to fail */
static bool kills;

static bool may_step(void) {
    if (steps_left == 0 || --steps_left > 0)
        return true;
    if (kills)
        raise(SIGKILL);
    errno = EIO;
    return false;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int fsync(int fd) {
    (void)fd;
    return may_step() ? 0 : -1;
}

int fdatasync(int fd) {
    return fsync(fd);
}

int mkdirat(int fd, const char *path, mode_t mode) {
    return may_step() ? (int)syscall(SYS_mkdirat, fd, path, mode) : -1;
}

int renameat(int from_fd, const char *from, int to_fd, const char *to) {
    return may_step() ? (int)syscall(SYS_renameat2, from_fd, from, to_fd, to, 0) : -1;
}

int unlinkat(int fd, const char *path, int flags) {
    return may_step() ? (int)syscall(SYS_unlinkat, fd, path, flags) : -1;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static void stock(struct store_fixture *fixture) {
    fixture_publish(fixture, fixture->jobs, 50, LARGE);
    fixture_commit(fixture);
    fixture_purge(fixture, fixture->jobs, 2, 49, LARGE);
    fixture_reclaim(fixture);
    fixture->hooks.unsynced = false;
    fixture->hooks.slice_size = LARGE;
    fixture_restart(fixture);
}

/* Returns whether it came as far as `step`. */
static bool compact_until(struct store_fixture *fixture, unsigned step) {
    steps_left = step;
    fixture_compact(fixture);
    bool has_come = steps_left == 0;
    steps_left = 0;
    return has_come;
}

static void assert_whole_after_a_restart(struct store_fixture *fixture) {
    assert_string_equal(fixture_verify(fixture), "");
    fixture_restart(fixture);
    assert_string_equal(fixture_scan(fixture, fixture->jobs), "0-1 49");
}

static void a_kill_at_any_step_of_a_compaction_loses_nothing(void **state) {
    struct store_fixture *fixture = *state;
    stock(fixture);
    unsigned step = 0;
    for (int status = SIGKILL; status != 0;) {
        fixture_close(fixture);
        step++;
        pid_t child = fork();
        if (child == 0) {
            kills = true;
            fixture_restart(fixture);
            compact_until(fixture, step);
            _exit(store_compaction(fixture->store).count != 1);
        }
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
        assert_whole_after_a_restart(fixture);
    }
    assert_true(step > STEPS_MIN);
}

/* Unless the failure is fatal, later commits must go where a restart will look for them. */
static void a_failure_at_any_step_of_a_compaction_loses_nothing(void **state) {
    struct store_fixture *fixture = *state;
    stock(fixture);
    unsigned step = 1;
    for (; compact_until(fixture, step); step++) {
        if (fixture_try_commit(fixture) == COMMIT_FATAL)
            fixture_restart(fixture);
        uint64_t sequence = fixture_publish(fixture, fixture->jobs, 1, 10);
        fixture_commit(fixture);
        fixture_restart(fixture);
        fixture_scan(fixture, fixture->jobs);
        assert_int_equal(fixture->found[fixture->found_count - 1].place.sequence, sequence);
        fixture_settle(fixture, fixture->jobs, sequence, 10);
        fixture_commit(fixture);
        assert_whole_after_a_restart(fixture);
    }
    assert_true(step > STEPS_MIN && store_compaction(fixture->store).count == 1);
}

/* One queue is behind the walk for most of the time, and one ahead of it. */
static void what_is_committed_between_any_two_slices_is_in_the_copy(void **state) {
    struct store_fixture *fixture = *state;
    struct fixture_subqueue *queues[] = {fixture->jobs, fixture_add_queue(fixture, "later")};
    char expected[64];
    fixture->hooks.slice_size = 8192;
    fixture_publish(fixture, queues[0], 200, 1000);
    fixture_publish(fixture, queues[1], 200, 1000);
    fixture_commit(fixture);
    store_compact(fixture->store);
    unsigned rounds = 0;
    for (; store_step_compaction(fixture->store); rounds++) {
        assert_true(rounds < 200);
        for (size_t i = 0; i < 2; i++) {
            fixture_settle(fixture, queues[i], rounds, 1000);
            fixture_publish(fixture, queues[i], 1, rounds % 8 == 0 ? LARGE : 1000);
        }
        fixture_commit(fixture);
    }
    assert_true(rounds > 20 && store_compaction(fixture->store).count == 1);
    assert_string_equal(fixture_verify(fixture), "");
    fixture_restart(fixture);
    snprintf(expected, sizeof expected, "%u-%u", rounds, 199 + rounds);
    assert_string_equal(fixture_scan(fixture, queues[0]), expected);
    assert_string_equal(fixture_scan(fixture, queues[1]), expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(what_is_committed_between_any_two_slices_is_in_the_copy),
        STORE_TEST(a_kill_at_any_step_of_a_compaction_loses_nothing),
        STORE_TEST(a_failure_at_any_step_of_a_compaction_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

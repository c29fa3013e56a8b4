/* Stops a compaction at each of its calls on the directory, which this program takes over. */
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
    fixture_restart(fixture);
}

/* Returns whether it came as far as `step`. */
static bool compact_until(struct store_fixture *fixture, unsigned step) {
    steps_left = step;
    fixture->batch.compact = true;
    store_commit(fixture->store, &fixture->batch);
    store_take_commit(fixture->store, true, &fixture->result);
    fixture->batch.compact = false;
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
            _exit(!fixture->result.compacted);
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
        if (fixture->result.status == COMMIT_FATAL)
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
    assert_true(step > STEPS_MIN && fixture->result.compacted);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_kill_at_any_step_of_a_compaction_loses_nothing),
        STORE_TEST(a_failure_at_any_step_of_a_compaction_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

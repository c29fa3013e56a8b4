/* Stops a compaction at each of its calls on the directory, which this program takes over. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/storage/shelf.h"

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

static void stock(struct shelf *shelf) {
    shelf_publish(shelf, shelf->jobs, 50, LARGE);
    shelf_commit(shelf);
    shelf_purge(shelf, shelf->jobs, 2, 49, LARGE);
    shelf_reclaim(shelf);
    shelf->hooks.unsynced = false;
    shelf_restart(shelf);
}

/* Returns whether it came as far as `step`. */
static bool compact_until(struct shelf *shelf, unsigned step) {
    steps_left = step;
    shelf->batch.compact = true;
    store_commit(shelf->store, &shelf->batch);
    store_take_commit(shelf->store, true, &shelf->result);
    shelf->batch.compact = false;
    bool has_come = steps_left == 0;
    steps_left = 0;
    return has_come;
}

static void assert_whole_after_a_restart(struct shelf *shelf) {
    assert_string_equal(shelf_verify(shelf), "");
    shelf_restart(shelf);
    assert_string_equal(shelf_scan(shelf, shelf->jobs), "0-1 49");
}

static void a_kill_at_any_step_of_a_compaction_loses_nothing(void **state) {
    struct shelf *shelf = *state;
    stock(shelf);
    unsigned step = 0;
    for (int status = SIGKILL; status != 0;) {
        shelf_close(shelf);
        step++;
        pid_t child = fork();
        if (child == 0) {
            kills = true;
            shelf_restart(shelf);
            compact_until(shelf, step);
            _exit(!shelf->result.compacted);
        }
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
        assert_whole_after_a_restart(shelf);
    }
    assert_true(step > STEPS_MIN);
}

/* Unless the failure is fatal, later commits must go where a restart will look for them. */
static void a_failure_at_any_step_of_a_compaction_loses_nothing(void **state) {
    struct shelf *shelf = *state;
    stock(shelf);
    unsigned step = 1;
    for (; compact_until(shelf, step); step++) {
        if (shelf->result.status == COMMIT_FATAL)
            shelf_restart(shelf);
        uint64_t sequence = shelf_publish(shelf, shelf->jobs, 1, 10);
        shelf_commit(shelf);
        shelf_restart(shelf);
        shelf_scan(shelf, shelf->jobs);
        assert_int_equal(shelf->found[shelf->found_count - 1].place.sequence, sequence);
        shelf_settle(shelf, shelf->jobs, sequence, 10);
        shelf_commit(shelf);
        assert_whole_after_a_restart(shelf);
    }
    assert_true(step > STEPS_MIN && shelf->result.compacted);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SHELF_TEST(a_kill_at_any_step_of_a_compaction_loses_nothing),
        SHELF_TEST(a_failure_at_any_step_of_a_compaction_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

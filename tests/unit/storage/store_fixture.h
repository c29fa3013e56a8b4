/* A real store in a temporary directory, and as much of a broker's bookkeeping as keeps it sound.
 * Every commit is verified. Messages go by their place, and their bodies follow from their ids. */
#pragma once

#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>

#include "storage/check/verify.h"
#include "storage/store.h"

#include <cmocka.h>

#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_set_up, fixture_tear_down)
#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        const char *whole = (text);                                                                \
        if (strstr(whole, part) == NULL)                                                           \
            fail_msg("'%s' is not in: %s", part, whole);                                           \
    } while (0)

enum {
    FIXTURE_SUBQUEUES = 8,
    FIXTURE_FOUND_MAX = 4096,
    FIXTURE_TEXT_SIZE = 1 << 16,
    LARGE = 20000
};

struct fixture_subqueue {
    struct subqueue_id id;
    struct subqueue_record record;
    bool in_batch;
    uint32_t index;
};

struct store_fixture {
    char root[64];
    char directory[128];
    struct store_hooks hooks;
    struct store *store; /* NULL while it is closed */
    struct batch batch;
    struct commit_result result; /* of the last commit */
    bool unverified;             /* for tests that make it unsound */
    uint64_t last_id;
    struct fixture_subqueue subqueues[FIXTURE_SUBQUEUES];
    size_t subqueue_count;
    struct fixture_subqueue *jobs; /* subqueue 0 of the queue "jobs" */

    struct stored_message found[FIXTURE_FOUND_MAX]; /* by the last fixture_scan */
    size_t found_count;
    char text[FIXTURE_TEXT_SIZE];
};

/* Leaves the store open, with the vhost "/" and the queue "jobs". */
int fixture_set_up(void **state);
int fixture_tear_down(void **state);

/* A path under the temporary directory, valid until the next call. */
const char *fixture_path(const struct store_fixture *fixture, const char *name);
/* Closes the store, and from now on means the one in that directory. */
void fixture_move_to(struct store_fixture *fixture, const char *name);
bool fixture_try_open(struct store_fixture *fixture, struct store_error *error);
void fixture_close(struct store_fixture *fixture);
/* Opens the store anew, and takes the subqueues' records from it. */
void fixture_restart(struct store_fixture *fixture);

uint64_t fixture_define(struct store_fixture *fixture, enum definition_kind kind,
                        ...); /* names and texts, NULL */
struct fixture_subqueue *fixture_add_queue(struct store_fixture *fixture, const char *name);
struct fixture_subqueue *fixture_add_subqueue(struct store_fixture *fixture, uint64_t owner,
                                              uint16_t number);

struct message *fixture_message(struct store_fixture *fixture, size_t size);
/* Each change is valid until the next is added. */
struct change *fixture_change(struct store_fixture *fixture, struct fixture_subqueue *subqueue,
                              uint64_t sequence, uint8_t flags);
struct change *fixture_append(struct store_fixture *fixture, struct fixture_subqueue *subqueue,
                              struct message *message, uint8_t flags);
/* Returns the first sequence number. */
uint64_t fixture_publish(struct store_fixture *fixture, struct fixture_subqueue *subqueue,
                         size_t count, size_t size);
void fixture_hold(struct store_fixture *fixture, struct fixture_subqueue *subqueue,
                  uint64_t sequence, const char *tag);
/* These take messages that are not held, each of `size` bytes. */
void fixture_settle(struct store_fixture *fixture, struct fixture_subqueue *subqueue,
                    uint64_t sequence, size_t size);
void fixture_purge(struct store_fixture *fixture, struct fixture_subqueue *subqueue, uint64_t from,
                   uint64_t to, size_t size);

/* After a failure the batch is kept. */
enum commit_status fixture_try_commit(struct store_fixture *fixture);
void fixture_commit(struct store_fixture *fixture);
/* Commits until no garbage is left, and returns how often. */
size_t fixture_reclaim(struct store_fixture *fixture);
/* Runs one compaction to its end, whichever that is. */
struct compaction_report fixture_compact(struct store_fixture *fixture);

/* Fills `found`, checks each body against its id, and returns the sequence numbers, such as
 * "0-4 6 7! 9", in which "!" marks damage. */
const char *fixture_scan(struct store_fixture *fixture, const struct fixture_subqueue *subqueue);
size_t fixture_count_keys(struct store_fixture *fixture, char area);
/* Findings that collect their lines in `text`. */
struct findings fixture_findings(struct store_fixture *fixture);
/* Closes the store and checks it from outside. Returns the problems, a line each. */
const char *fixture_verify(struct store_fixture *fixture);

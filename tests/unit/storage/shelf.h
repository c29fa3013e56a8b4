/* A real store in a temporary directory, and as much of a broker's bookkeeping as keeps it sound.
 * Every commit is verified. Messages go by their place, and their bodies follow from their ids. */
#pragma once

#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>

#include "storage/check/verify.h"
#include "storage/store.h"

#include <cmocka.h>

#define SHELF_TEST(test) cmocka_unit_test_setup_teardown(test, shelf_set_up, shelf_tear_down)
#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        const char *whole = (text);                                                                \
        if (strstr(whole, part) == NULL)                                                           \
            fail_msg("'%s' is not in: %s", part, whole);                                           \
    } while (0)

enum { SHELF_SUBQUEUES = 8, SHELF_FOUND_MAX = 4096, SHELF_TEXT_SIZE = 1 << 16, LARGE = 20000 };

struct shelf_subqueue {
    struct subqueue_id id;
    struct subqueue_record record;
    bool in_batch;
    uint32_t index;
};

struct shelf {
    char root[64];
    char directory[128];
    struct store_hooks hooks;
    struct store *store; /* NULL while it is closed */
    struct batch batch;
    struct commit_result result; /* of the last commit */
    bool unverified;             /* for tests that make it unsound */
    uint64_t last_id;
    struct shelf_subqueue subqueues[SHELF_SUBQUEUES];
    size_t subqueue_count;
    struct shelf_subqueue *jobs; /* subqueue 0 of the queue "jobs" */

    struct stored_message found[SHELF_FOUND_MAX]; /* by the last shelf_scan */
    size_t found_count;
    char text[SHELF_TEXT_SIZE];
};

/* Leaves the store open, with the vhost "/" and the queue "jobs". */
int shelf_set_up(void **state);
int shelf_tear_down(void **state);

/* A path under the temporary directory, valid until the next call. */
const char *shelf_path(const struct shelf *shelf, const char *name);
/* Closes the store, and from now on means the one in that directory. */
void shelf_move_to(struct shelf *shelf, const char *name);
bool shelf_try_open(struct shelf *shelf, struct store_error *error);
void shelf_close(struct shelf *shelf);
/* Opens the store anew, and takes the subqueues' records from it. */
void shelf_restart(struct shelf *shelf);

uint64_t shelf_define(struct shelf *shelf, enum definition_kind kind,
                      ...); /* names and texts, NULL */
struct shelf_subqueue *shelf_add_queue(struct shelf *shelf, const char *name);
struct shelf_subqueue *shelf_add_subqueue(struct shelf *shelf, uint64_t owner, uint16_t number);

struct message *shelf_message(struct shelf *shelf, size_t size);
/* Each change is valid until the next is added. */
struct change *shelf_change(struct shelf *shelf, struct shelf_subqueue *subqueue, uint64_t sequence,
                            uint8_t flags);
struct change *shelf_append(struct shelf *shelf, struct shelf_subqueue *subqueue,
                            struct message *message, uint8_t flags);
/* Returns the first sequence number. */
uint64_t shelf_publish(struct shelf *shelf, struct shelf_subqueue *subqueue, size_t count,
                       size_t size);
void shelf_hold(struct shelf *shelf, struct shelf_subqueue *subqueue, uint64_t sequence,
                const char *tag);
/* These take messages that are not held, each of `size` bytes. */
void shelf_settle(struct shelf *shelf, struct shelf_subqueue *subqueue, uint64_t sequence,
                  size_t size);
void shelf_purge(struct shelf *shelf, struct shelf_subqueue *subqueue, uint64_t from, uint64_t to,
                 size_t size);

/* After a failure the batch is kept. */
enum commit_status shelf_try_commit(struct shelf *shelf);
void shelf_commit(struct shelf *shelf);
/* Commits until no garbage is left, and returns how often. */
size_t shelf_reclaim(struct shelf *shelf);

/* Fills `found`, checks each body against its id, and returns the sequence numbers, such as
 * "0-4 6 7! 9", in which "!" marks damage. */
const char *shelf_scan(struct shelf *shelf, const struct shelf_subqueue *subqueue);
size_t shelf_count_keys(struct shelf *shelf, char area);
/* Findings that collect their lines in `text`. */
struct findings shelf_findings(struct shelf *shelf);
/* Closes the store and checks it from outside. Returns the problems, a line each. */
const char *shelf_verify(struct shelf *shelf);

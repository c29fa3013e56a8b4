/* The broker on a disk that is slow or full, with a clock that jumps, and with clients that ask for
 * much at once. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <lmdb.h>
#include <stdio.h>

#include "base/memory.h"
#include "protocol/properties.h"
#include "protocol/table.h"
#include "server/broker/channel/channel.h"
#include "server/broker/commit/commit.h"
#include "server/broker/jobs/job.h"
#include "storage/keys.h"
#include "storage/store.h"
#include "tests/unit/support/bare_broker.h"

enum { KIB = 1024, MIB = 1024 * KIB, TURNS = 40 };

static struct store *store;
static uint64_t now_ms, confirmed, failures, delivered;
static off_t disk_size;
static bool reads_fail;
static struct channel *channels[4];

/* Stands in for the C library's, so that the store sees a disk of `disk_size`. */
int fallocate(int fd, int mode, off_t offset, off_t len) {
    (void)fd, (void)mode;
    errno = ENOSPC;
    return offset + len <= disk_size ? 0 : -1;
}

/* Stands in for LMDB's, so that a read can fail. */
int mdb_cursor_get(MDB_cursor *cursor, MDB_val *key, MDB_val *data, MDB_cursor_op op) {
    int (*real)(MDB_cursor *, MDB_val *, MDB_val *, MDB_cursor_op);
    *(void **)&real = dlsym(RTLD_NEXT, "mdb_cursor_get");
    return reads_fail && op == MDB_SET_KEY && *(const uint8_t *)key->mv_data == AREA_OWNER
               ? EIO
               : real(cursor, key, data, op);
}

static void note_store(void *context, struct store *opened) {
    (void)context;
    store = opened;
}

static void note_confirm(void *context, uint64_t tag, bool multiple, bool accepted) {
    (void)context, (void)multiple;
    confirmed = accepted ? tag : confirmed;
}

static void turn_after(uint64_t milliseconds) {
    now_ms += milliseconds;
    broker_set_time(bare_broker, bare_options.wall_ms + now_ms, now_ms * 1000);
    broker_collect(bare_broker);
    broker_turn(bare_broker);
}

/* The commit and the reads that are under way take this long. */
static void run_disk(uint64_t milliseconds) {
    store_step_writer(store);
    while (store_step_reader(store))
        continue;
    turn_after(milliseconds);
}

static void settle(void) {
    for (int i = 0; i < TURNS; i++)
        run_disk(1);
}

static void note_failure(void *context, const struct amqp_error *error) {
    (void)context, (void)error;
    failures++;
}

static bool note_delivery(void *context, const struct delivery *delivery) {
    (void)context;
    delivered = delivery->tag;
    return true;
}

static int start(void **state) {
    static const struct store_hooks hooks = {
        .unsynced = true, .threadless = true, .stepped = true, .opened = note_store};
    static const struct channel_events events = {
        .deliver = note_delivery, .confirm = note_confirm, .failed = note_failure};
    if (bare_prepare(state) != 0)
        return 1;
    now_ms = confirmed = failures = delivered = 0;
    disk_size = (off_t)1024 * MIB;
    bare_options.hooks = &hooks;
    bare_options.memory_limit = (uint64_t)8 * MIB;
    bare_options.disk_reserve = (uint64_t)4 * MIB;
    bare_options.max_transaction_size = (uint64_t)6 * MIB;
    bare_options.max_unacked = 1000;
    bare_options.max_consumers = 1;
    bare_open();
    struct vhost_spec spec = {.name = bytes_of("/")};
    struct channel_identity identity = {.vhost =
                                            topology_put_vhost(bare_topology(), &spec, &refusal)};
    for (size_t i = 0; i < ARRAY_COUNT(channels); i++)
        channels[i] = channel_open(broker_channels(bare_broker), &identity, &events, NULL);
    settle();
    return 0;
}

static int finish(void **state) {
    for (size_t i = 0; i < ARRAY_COUNT(channels); i++)
        channel_close(channels[i]);
    if (broker_fatal_error(bare_broker) != NULL) {
        broker_close(bare_broker);
        bare_broker = NULL;
    }
    return bare_finish(state);
}

/* Sends a persistent message. OUTCOME_LATER means that an alarm has kept it out. */
static enum outcome publish(struct channel *channel, const char *exchange, const char *key,
                            const char *headers, size_t size) {
    struct buffer encoded = {0};
    struct amqp_properties properties = {.present = AMQP_DELIVERY_MODE,
                                         .delivery_mode = AMQP_PERSISTENT};
    if (headers != NULL) {
        properties.present |= AMQP_HEADERS;
        properties.headers = table_of("%s", headers);
    }
    properties_encode(&encoded, &properties);
    struct message *message = message_new(&(struct message_parts){
        bytes_of(exchange), bytes_of(key), buffer_bytes(&encoded), .body.size = size});
    buffer_free(&encoded);
    memset(message_body_buffer(message), 'x', size);
    for (int i = 0; i < TURNS; i++) {
        enum outcome outcome = channel_publish(channel, message, false, &refusal);
        if (outcome != OUTCOME_LATER)
            return outcome;
        run_disk(1);
    }
    message_release(message);
    return OUTCOME_LATER;
}

static void given_job(size_t size) {
    assert_int_equal(publish(channels[0], "", "jobs", NULL, size), OUTCOME_DONE);
}

/* The tag of what basic.get took, or 0 if it has to wait. */
static uint64_t get(struct channel *channel, struct queue *queue) {
    struct delivery delivery;
    if (channel_get(channel, queue, false, &delivery, &refusal) != OUTCOME_DONE)
        return 0;
    assert_non_null(delivery.message);
    message_release(delivery.message);
    return delivery.tag;
}

static void given_fanout(const char *exchange, int queues) {
    for (int i = 0; i < queues; i++) {
        char name[32];
        snprintf(name, sizeof name, "copy-%d", i);
        given_queue(name, "{}");
        given_binding(exchange, name, "", "{}");
    }
}

static uint64_t ready_in(const char *name) {
    return queue_counts(vhost_queue_named(bare_vhost(), bytes_of(name))).ready;
}

/* A crash would otherwise lose both the task and what its worker published in its place. */
static void an_ack_in_a_transaction_sends_no_confirm_early(void **state) {
    (void)state;
    struct queue *jobs = given_queue("jobs", "{}");
    given_queue("results", "{}");
    struct channel *worker = channels[1];
    assert_true(channel_select_confirms(channels[0], &refusal));
    assert_true(channel_select_transactions(worker, &refusal));
    given_job(10);
    assert_int_equal(channel_settle(worker, get(worker, jobs), false, DISPOSITION_ACK, &refusal),
                     OUTCOME_DONE);
    assert_int_equal(publish(worker, "", "results", NULL, 10), OUTCOME_DONE);
    assert_int_equal(channel_commit(worker, &refusal), OUTCOME_DONE);
    turn_after(1);
    assert_int_equal(confirmed, 0);
    settle();
    assert_int_equal(confirmed, 1);
}

static bool commits_after(uint64_t microseconds) {
    broker_set_time(bare_broker, bare_options.wall_ms + now_ms, now_ms * 1000 + microseconds);
    broker_turn(bare_broker);
    return commit_sealed(broker_committer(bare_broker)) != NULL;
}

static void ack(uint64_t tag) {
    assert_int_equal(channel_settle(channels[1], tag, false, DISPOSITION_ACK, &refusal),
                     OUTCOME_DONE);
}

static void messages_that_are_acked_at_once_cause_no_commit_and_delay_none(void **state) {
    (void)state;
    struct queue *jobs = given_queue("jobs", "{}");
    given_job(10);
    uint64_t stored = get(channels[1], jobs);
    settle();
    given_job(10);
    for (uint64_t at = 600; at <= 3000; at += 600) {
        assert_false(commits_after(at));
        ack(get(channels[1], jobs));
        given_job(10);
    }
    ack(stored);
    assert_false(commits_after(3900));
    ack(get(channels[1], jobs));
    assert_true(commits_after(4000));
    now_ms += 4;
}

static void a_get_is_answered_however_long_commits_take(void **state) {
    (void)state;
    struct queue *jobs = given_queue("jobs", "{}");
    given_queue("busy", "{}");
    given_job(10);
    settle();
    int commits = 0;
    for (; commits < TURNS && get(channels[1], jobs) == 0; commits++) {
        assert_int_equal(publish(channels[0], "", "busy", NULL, 10), OUTCOME_DONE);
        turn_after(1);
        assert_int_equal(publish(channels[0], "", "busy", NULL, 10), OUTCOME_DONE);
        turn_after(900);
        run_disk(1);
    }
    assert_in_range(commits, 1, 2);
}

static void a_message_over_the_head_budget_is_got_however_slow_the_read(void **state) {
    (void)state;
    struct queue *jobs = given_queue("jobs", "{}");
    given_job((size_t)3 * MIB);
    settle();
    int steps = 0;
    for (; steps < TURNS && get(channels[1], jobs) == 0; steps++)
        run_disk(300);
    assert_in_range(steps, 1, 4);
}

static void open_transactions_share_the_memory_limit(void **state) {
    (void)state;
    given_queue("jobs", "{}");
    for (size_t i = 0; i < ARRAY_COUNT(channels); i++)
        assert_true(channel_select_transactions(channels[i], &refusal));
    assert_int_equal(publish(channels[0], "", "jobs", NULL, (size_t)4 * MIB), OUTCOME_DONE);
    assert_int_equal(publish(channels[1], "", "jobs", NULL, 4 * MIB - KIB), OUTCOME_DONE);
    assert_int_equal(publish(channels[2], "", "jobs", NULL, MIB), OUTCOME_FAILED);
    assert_non_null(strstr(refusal.text, "memory-limit"));
    assert_int_equal(publish(channels[3], "", "jobs", NULL, KIB), OUTCOME_DONE);
}

static void a_transaction_counts_every_copy_that_it_would_write(void **state) {
    (void)state;
    given_fanout("amq.fanout", 100);
    assert_true(channel_select_transactions(channels[0], &refusal));
    int taken = 0;
    while (publish(channels[0], "amq.fanout", "", NULL, 3000) == OUTCOME_DONE)
        taken++;
    assert_in_range(taken, 19, 21);
    assert_non_null(strstr(refusal.text, "max-transaction-size"));
}

static void assert_copies_wait_for_room(uint64_t expected) {
    disk_size = (off_t)16 * MIB;
    turn_after(60000);
    for (int i = 0; i < 3; i++)
        settle();
    assert_int_equal(broker_alarms(bare_broker), ALARM_DISK);
    assert_in_range(broker_stats(bare_broker)->disk_live_bytes, 0, disk_size - MIB);
    disk_size *= 10;
    for (int i = 0; i < TURNS; i++)
        run_disk(500);
    assert_int_equal(ready_in("copy-9"), expected);
}

static void dead_letters_stop_before_they_use_up_the_reserve(void **state) {
    (void)state;
    given_queue("jobs", "{'x-message-ttl': 50000, 'x-dead-letter-exchange': 'amq.fanout'}");
    given_fanout("amq.fanout", 10);
    disk_size = (off_t)16 * MIB;
    for (int i = 0; i < 600; i++)
        given_job(3000);
    assert_copies_wait_for_room(600);
}

static void delayed_messages_stop_before_they_use_up_the_reserve(void **state) {
    (void)state;
    given_exchange("later", "x-delayed-message", "{'x-delayed-type': 'fanout'}");
    given_fanout("later", 10);
    disk_size = (off_t)16 * MIB;
    for (int i = 0; i < 600; i++)
        assert_int_equal(publish(channels[0], "later", "", "{'x-delay': 50000}", 3000),
                         OUTCOME_DONE);
    assert_copies_wait_for_room(600);
}

static void declares_stop_before_they_use_up_the_reserve(void **state) {
    (void)state;
    static uint8_t note[64 * KIB];
    struct buffer arguments = {0};
    table_put_text(&arguments, "note", (struct amqp_bytes){note, sizeof note});
    disk_size = (off_t)8 * MIB;
    char name[32];
    struct queue_spec spec = {.arguments = buffer_bytes(&arguments), .durable = true};
    int declared = 0;
    do {
        run_disk(1);
        spec.name = (struct amqp_bytes){(const uint8_t *)name,
                                        (size_t)snprintf(name, sizeof name, "q%d", declared)};
    } while (vhost_declare_queue(bare_vhost(), &spec, NULL, &refusal) && ++declared < 128);
    assert_in_range(declared, 48, 96);
    assert_non_null(strstr(refusal.text, "the disk is full"));
    spec.durable = false;
    assert_non_null(vhost_declare_queue(bare_vhost(), &spec, NULL, &refusal));
    given_queue("q0", "{}");
    buffer_free(&arguments);
}

static void a_delay_ends_on_time_after_the_clock_is_set_back(void **state) {
    (void)state;
    given_exchange("later", "x-delayed-message", "{'x-delayed-type': 'fanout'}");
    given_fanout("later", 1);
    for (uint64_t round = 1; round <= 2; round++) {
        assert_int_equal(publish(channels[0], "later", "", "{'x-delay': 1000}", 10), OUTCOME_DONE);
        settle();
        assert_int_equal(ready_in("copy-0"), round - 1);
        turn_after(1000);
        settle();
        assert_int_equal(ready_in("copy-0"), round);
        bare_options.wall_ms -= 60 * 1000;
        turn_after(1);
    }
}

static void a_step_of_the_wall_clock_times_no_consumer_out(void **state) {
    (void)state;
    struct queue *jobs = given_queue("jobs", "{'x-consumer-timeout': 60000}");
    given_job(10);
    assert_int_not_equal(get(channels[1], jobs), 0);
    bare_options.wall_ms += 3600 * 1000;
    turn_after(59 * 1000);
    assert_int_equal(failures, 0);
    bare_options.wall_ms -= 2 * 3600 * 1000;
    turn_after(2 * 1000);
    assert_int_equal(failures, 1);
}

static void a_key_that_cannot_be_read_stops_the_broker(void **state) {
    (void)state;
    static const char key[] = "{'x-deduplication-header': 'key'}";
    given_queue("jobs", "{'x-message-deduplication': true}");
    assert_int_equal(publish(channels[0], "", "jobs", key, 10), OUTCOME_DONE);
    settle();
    assert_int_equal(confirmed, 0);
    channel_select_confirms(channels[1], &refusal);
    reads_fail = true;
    publish(channels[1], "", "jobs", key, 10);
    reads_fail = false;
    settle();
    assert_non_null(broker_fatal_error(bare_broker));
    assert_int_equal(confirmed, 0);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, start, finish)

static void note_matched(void *matched, const struct job_result *result) {
    *(uint64_t *)matched = result->matched;
}

static bool look(void *context, const struct stored_message *found) {
    (void)context, (void)found;
    return true;
}

/* `*matched` is UINT64_MAX until it has finished. */
static void start_job(enum job_action action, struct queue *queue, uint64_t *matched) {
    *matched = UINT64_MAX;
    job_start(broker_jobs(bare_broker), &(struct job_request){.action = action,
                                                              .queue = queue,
                                                              .found = look,
                                                              .finished = note_matched,
                                                              .context = matched});
}

static void only_a_change_to_the_same_queue_waits_for_a_long_job(void **state) {
    (void)state;
    enum { MANY = 40000 };
    struct queue *jobs = given_queue("jobs", "{}");
    struct queue *small = given_queue("small", "{}");
    assert_int_equal(publish(channels[0], "", "small", NULL, 1), OUTCOME_DONE);
    for (int i = 0; i < MANY; i++)
        given_job(1);
    uint64_t first, second, looked, removed;
    start_job(JOB_REMOVE, jobs, &first);
    start_job(JOB_REMOVE, jobs, &second);
    start_job(JOB_BROWSE, small, &looked);
    start_job(JOB_REMOVE, small, &removed);
    for (int i = 0; i < TURNS && (looked == UINT64_MAX || removed == UINT64_MAX); i++)
        run_disk(1);
    assert_true(looked <= 1 && removed == 1 && first == UINT64_MAX && second == UINT64_MAX);
    settle();
    assert_true(first == MANY && second == 0);
}

static void given_jobs(const char *headers, int count) {
    for (int i = 0; i < count; i++)
        assert_int_equal(publish(channels[0], "", "jobs", headers, 1), OUTCOME_DONE);
}

static void given_worker(struct queue *queue) {
    struct consumer_options options = {.tag = bytes_of("worker")};
    assert_true(channel_consume(channels[1], queue, &options, &refusal));
    channel_start_consumers(channels[1]);
}

static void a_removed_message_is_not_read_back_into_its_group(void **state) {
    (void)state;
    struct queue *jobs = given_queue("jobs", "{'x-group-header': 'tenant'}");
    /* These crowd the memory, so that the group gives up its messages once it is idle. */
    given_fanout("amq.fanout", 14);
    assert_int_equal(publish(channels[0], "amq.fanout", "", NULL, 60000), OUTCOME_DONE);
    given_jobs("{'tenant': 'ada'}", 1);
    given_jobs("{'tenant': 'ada', 'bad': 'yes'}", 1);
    given_jobs("{'tenant': 'ada'}", 1);
    settle();
    uint64_t removed = 0;
    struct job_request request = {
        .action = JOB_REMOVE, .queue = jobs, .finished = note_matched, .context = &removed};
    assert_true(filter_add(&request.filter, "header", "bad=yes", &(struct store_error){0}));
    job_start(broker_jobs(bare_broker), &request);
    for (int i = 0; i < TURNS && ready_in("jobs") == 3; i++)
        run_disk(1);
    turn_after(1000);
    given_worker(jobs);
    for (int i = 0; i < TURNS; i++) {
        store_step_reader(store);
        turn_after(1);
    }
    settle();
    assert_int_equal(removed, 1);
    assert_int_equal(delivered, 2);
}

/* Two groups ack in alternate commits, so the worker is always waiting for one of them. */
static void busy_groups_do_not_suspend_the_length_limit(void **state) {
    (void)state;
    static const char flood[] = "{'tenant': 'flood'}";
    struct queue *jobs = given_queue(
        "jobs", "{'x-group-header': 'tenant', 'x-group-concurrency': 1, 'x-max-length': 200}");
    given_jobs("{'tenant': 'ada'}", 50);
    given_jobs("{'tenant': 'ben'}", 50);
    given_jobs(flood, 1);
    given_worker(jobs);
    settle();
    assert_int_equal(delivered, 3);
    channel_settle(channels[1], 1, false, DISPOSITION_ACK, &refusal);
    turn_after(1);
    channel_settle(channels[1], 2, false, DISPOSITION_ACK, &refusal);
    given_jobs(flood, 500);
    for (uint64_t tag = 4; tag < 64; tag++) {
        run_disk(10);
        assert_int_equal(delivered, tag);
        channel_settle(channels[1], tag, false, DISPOSITION_ACK, &refusal);
    }
    assert_in_range(queue_counts(jobs).ready_bytes, 100, 200);
}

static void a_worker_of_groups_catches_up_with_a_publisher_that_never_pauses(void **state) {
    (void)state;
    static const char *const tenants[] = {"{'tenant': 'ada'}", "{'tenant': 'ben'}"};
    struct queue *jobs = given_queue("jobs", "{'x-group-header': 'tenant'}");
    uint64_t published = 0;
    for (; published < 60; published++)
        publish(channels[0], "", "jobs", tenants[published % 2], 2000);
    given_worker(jobs);
    for (int i = 0; i < TURNS; i++) {
        run_disk(1);
        while (store_step_reader(store))
            turn_after(0);
        for (int j = 0; j < 4; j++)
            publish(channels[0], "", "jobs", tenants[published++ % 2], 2000);
    }
    assert_int_equal(delivered, published);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(an_ack_in_a_transaction_sends_no_confirm_early),
        TEST(messages_that_are_acked_at_once_cause_no_commit_and_delay_none),
        TEST(a_get_is_answered_however_long_commits_take),
        TEST(a_message_over_the_head_budget_is_got_however_slow_the_read),
        TEST(open_transactions_share_the_memory_limit),
        TEST(a_transaction_counts_every_copy_that_it_would_write),
        TEST(dead_letters_stop_before_they_use_up_the_reserve),
        TEST(delayed_messages_stop_before_they_use_up_the_reserve),
        TEST(declares_stop_before_they_use_up_the_reserve),
        TEST(a_delay_ends_on_time_after_the_clock_is_set_back),
        TEST(a_step_of_the_wall_clock_times_no_consumer_out),
        TEST(a_key_that_cannot_be_read_stops_the_broker),
        TEST(only_a_change_to_the_same_queue_waits_for_a_long_job),
        TEST(a_removed_message_is_not_read_back_into_its_group),
        TEST(busy_groups_do_not_suspend_the_length_limit),
        TEST(a_worker_of_groups_catches_up_with_a_publisher_that_never_pauses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

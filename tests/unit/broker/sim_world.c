#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "protocol/table.h"
#include "server/broker/topology/policy.h"
#include "tests/unit/broker/sim.h"

enum { REST_TURNS_MAX = 20000, REST_PATIENCE_US = 3000000, SOON_US = 1000 };

struct simulation sim;

static unsigned short chance[3];
static bool is_tracing;
static struct store_hooks hooks = {.unsynced = true, .threadless = true, .stepped = true};

static void print_line(const char *format, va_list arguments) {
    fprintf(stderr, "step %" PRIu64 " at %" PRIu64 " ms: ", sim.step, sim.now_us / 1000);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void sim_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    _exit(1);
}

void trace(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (is_tracing)
        print_line(format, arguments);
    va_end(arguments);
}

unsigned below(unsigned bound) {
    return (unsigned)(erand48(chance) * bound);
}

bool one_in(unsigned count) {
    return below(count) == 0;
}

uint64_t now_ms(void) {
    return UINT64_C(1700000000000) + sim.now_us / 1000;
}

struct vhost *sim_vhost(void) {
    return topology_vhost_named(broker_topology(sim.broker), bytes_of("/"));
}

struct queue *queue_of(const struct family *family, enum side side) {
    return vhost_queue_named(sim_vhost(), bytes_of(family->names[side]));
}

static uint64_t sometimes(unsigned odds, unsigned least, unsigned spread) {
    return one_in(odds) ? least + below(spread) : QUEUE_UNSET;
}

static void choose_limits(struct family *family) {
    struct queue_settings *rules = &family->rules;
    rules->message_ttl_ms = sometimes(family->has_policy ? 2 : 5, 0, one_in(4) ? 1 : 2000);
    rules->max_length = sometimes(family->has_policy ? 2 : 4, 1, one_in(2) ? 4 : 30);
    rules->overflow = sim.is_careful
                          ? OVERFLOW_REJECT_PUBLISH
                          : (enum overflow)(one_in(2) ? 0 : below(rules->quorum ? 2 : 3));
    family->longest_ttl_ms = max_u64(family->longest_ttl_ms, rules->message_ttl_ms);
}

static void choose_family(struct family *family, unsigned number) {
    struct queue_settings *rules = &family->rules;
    snprintf(family->names[SIDE_WORK], sizeof family->names[0], "work%c", (char)('0' + number));
    snprintf(family->names[SIDE_DEAD], sizeof family->names[0], "dead%c", (char)('0' + number));
    family->durable = number == 0 || !one_in(5);
    family->is_in_fanout = !one_in(4);
    rules->quorum = family->durable && one_in(6);
    rules->max_priority = !rules->quorum && one_in(3) ? 3 : 0;
    rules->has_dead_letter_exchange = !one_in(3);
    family->has_policy = one_in(3);
    choose_limits(family);
    rules->delivery_limit = sometimes(rules->quorum ? 1 : 3, 0, 3);
    rules->consumer_timeout_ms = sometimes(5, 1, 1500);
    rules->retry_type = (enum retry_type)(one_in(3) ? 1 + below(3) : 0);
    rules->retry_min_ms = 1 + below(one_in(2) ? 5 : 300);
    rules->retry_max_ms = 900;
    rules->single_active_consumer = one_in(8);
    rules->isolates_poison = rules->delivery_limit != QUEUE_UNSET && one_in(2);
    family->has_groups = sim.tenant_count > 1 && !one_in(4);
    /* The model has a copy durable or not for all its life. */
    sim.is_all_persistent |= family->has_groups && family->has_policy;
    groups_choose(family);
    rules->deduplicate = one_in(3);
    rules->deduplication_window_ms = rules->deduplicate && one_in(2) ? 1 + below(1500) : 0;
}

static void put_limit(struct buffer *table, const char *name, uint64_t limit) {
    if (limit != QUEUE_UNSET)
        table_put_integer(table, name, (int64_t)limit);
}

/* A policy's keys may keep the "x-" too. */
static void put_limits(struct buffer *table, const struct queue_settings *rules) {
    static const char *const overflows[] = {"drop-head", "reject-publish", "reject-publish-dlx"};
    table_put_text(table, "x-overflow", bytes_of(overflows[rules->overflow]));
    put_limit(table, "x-message-ttl", rules->message_ttl_ms);
    put_limit(table, "x-max-length", rules->max_length);
}

static void put_policy(const struct family *family) {
    struct buffer definition = {0};
    if (family->has_policy)
        put_limits(&definition, &family->rules);
    groups_put_policy(&definition, family);
    struct amqp_bytes name = bytes_of(family->names[SIDE_WORK]);
    struct policy_spec spec = {name, .pattern = name, .definition = buffer_bytes(&definition)};
    struct amqp_error error;
    REQUIRE(vhost_put_policy(sim_vhost(), &spec, &error), "%s", error.text);
    buffer_free(&definition);
}

void family_change_policy(struct family *family) {
    choose_limits(family);
    groups_choose(family);
    groups_forget(family);
    put_policy(family);
    EACH_COPY (copy)
        if (copy->family == family && (copy->task->way == WAY_DELAY || copy->may_be_moved))
            model_allow_new_ttl(copy);
}

void family_lift_limits(struct family *family) {
    family->pace.limit = family->pace.group_limit = QUEUE_UNSET;
    put_policy(family);
}

static void put_arguments(struct buffer *table, const struct family *family) {
    static const char *const retry_types[] = {"disabled", "failed", "returned", "all"};
    const struct queue_settings *rules = &family->rules;
    table_put_text(table, "x-queue-type", bytes_of(rules->quorum ? "quorum" : "classic"));
    if (!family->has_policy)
        put_limits(table, rules);
    if (sim.is_careful)
        table_put_text(table, "x-dead-letter-strategy", bytes_of("at-least-once"));
    put_limit(table, "x-delivery-limit", rules->delivery_limit);
    put_limit(table, "x-consumer-timeout", rules->consumer_timeout_ms);
    if (rules->max_priority > 0)
        put_limit(table, "x-max-priority", rules->max_priority);
    if (rules->has_dead_letter_exchange) {
        table_put_text(table, "x-dead-letter-exchange", bytes_of(sim.has_tap ? "amq.direct" : ""));
        table_put_text(table, "x-dead-letter-routing-key", bytes_of(family->names[SIDE_DEAD]));
    }
    if (rules->retry_type != RETRY_DISABLED) {
        table_put_text(table, "x-delayed-retry-type", bytes_of(retry_types[rules->retry_type]));
        put_limit(table, "x-delayed-retry-min", rules->retry_min_ms);
        put_limit(table, "x-delayed-retry-max", rules->retry_max_ms);
    }
    if (rules->isolates_poison)
        table_put_text(table, "x-poison-detection", bytes_of("isolate"));
    if (rules->single_active_consumer)
        table_put_flag(table, "x-single-active-consumer", true);
    if (rules->deduplicate)
        table_put_flag(table, "x-message-deduplication", true);
    if (rules->deduplication_window_ms > 0)
        put_limit(table, "x-deduplication-window", rules->deduplication_window_ms);
}

static void bind_queue(const char *queue, const char *exchange, const char *key) {
    struct binding_spec spec = {
        .source = bytes_of(exchange), .destination = bytes_of(queue), .routing_key = bytes_of(key)};
    struct amqp_error error;
    REQUIRE(vhost_bind(sim_vhost(), &spec, NULL, &error), "%s", error.text);
}

void family_declare(const struct family *family) {
    struct buffer arguments = {0};
    sim_history_put_arguments(&arguments);
    size_t common_size = arguments.size;
    put_arguments(&arguments, family);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct queue_spec spec = {.name = bytes_of(family->names[side]),
                                  .durable = family->durable};
        struct amqp_error error;
        spec.arguments =
            (struct amqp_bytes){arguments.data, side == SIDE_WORK ? arguments.size : common_size};
        REQUIRE(vhost_declare_queue(sim_vhost(), &spec, NULL, &error), "%s", error.text);
    }
    buffer_free(&arguments);
    if (family->is_in_fanout)
        bind_queue(family->names[SIDE_WORK], "amq.fanout", "");
    if (family->durable) {
        bind_queue(family->names[SIDE_WORK], "hash", "1");
        bind_queue(family->names[SIDE_WORK], "later", family->names[SIDE_WORK]);
        bind_queue(family->names[SIDE_WORK], "later", "all");
    }
    if (sim.has_tap) {
        bind_queue(family->names[SIDE_DEAD], "amq.direct", family->names[SIDE_DEAD]);
        bind_queue("tap", "amq.direct", family->names[SIDE_DEAD]);
    }
}

static void declare_exchange(const char *name, const char *type, struct amqp_bytes arguments) {
    struct exchange_spec spec = {bytes_of(name), bytes_of(type), arguments, .durable = true};
    struct amqp_error error;
    REQUIRE(vhost_declare_exchange(sim_vhost(), &spec, &error), "%s", error.text);
}

struct queue *tap_queue(void) {
    return vhost_queue_named(sim_vhost(), bytes_of("tap"));
}

static void declare_tap(void) {
    struct buffer arguments = {0};
    put_limits(&arguments, &(struct queue_settings){.message_ttl_ms = QUEUE_UNSET,
                                                    .max_length = 2,
                                                    .overflow = OVERFLOW_REJECT_PUBLISH});
    struct queue_spec spec = {bytes_of("tap"), buffer_bytes(&arguments), .durable = true};
    struct amqp_error error;
    REQUIRE(vhost_declare_queue(sim_vhost(), &spec, NULL, &error), "%s", error.text);
    buffer_free(&arguments);
}

static void declare_all(void) {
    struct amqp_error error;
    topology_put_vhost(broker_topology(sim.broker), &(struct vhost_spec){.name = bytes_of("/")},
                       &error);
    struct buffer delaying = {0};
    table_put_text(&delaying, "x-delayed-type", bytes_of("direct"));
    declare_exchange("later", "x-delayed-message", buffer_bytes(&delaying));
    buffer_free(&delaying);
    declare_exchange("hash", "x-consistent-hash", (struct amqp_bytes){0});
    if (sim.has_tap)
        declare_tap();
    EACH_FAMILY (family) {
        put_policy(family);
        family_declare(family);
    }
}

static int before_commit(void *context) {
    (void)context;
    trace("the writer commits, with errno %d", sim.commit_errno);
    return sim.commit_errno;
}

static void note_store(void *context, struct store *store) {
    (void)context;
    sim.store = store;
}

static void open_broker(void) {
    struct store_error error;
    sim.commit_errno = 0;
    sim.options.wall_ms = now_ms();
    sim.options.monotonic_us = sim.now_us;
    sim.broker = broker_open(&sim.options, &error);
    REQUIRE(sim.broker != NULL, "%s", error.text);
    REQUIRE(broker_stats(sim.broker)->memory_used == 0, "a start has read messages");
}

void world_begin(uint64_t seed, const char *directory, bool is_traced) {
    static const uint64_t memory_limits[] = {128 << 10, 128 << 10, 1 << 20, 16 << 20};
    static const unsigned tenant_counts[] = {1, 1, 1, 3, 8, TENANTS_MAX};
    uint64_t mixed = seed * UINT64_C(0x9E3779B97F4A7C15) >> 16;
    memcpy(chance, &mixed, sizeof chance);
    is_tracing = is_traced;
    log_configure(is_traced ? LOG_LEVEL_INFO : LOG_LEVEL_ERROR + 1, LOG_FORMAT_TEXT);
    bool has_large = one_in(25);
    hooks.reclaim_budget = one_in(2) ? 1000 : (1 + below(4)) * (has_large ? 100 : 1);
    hooks.slice_size = has_large ? 1U << 20 : 1024U << below(6);
    hooks.before_commit = before_commit;
    hooks.opened = note_store;
    sim.step = 1;
    sim.now_us = 1000000;
    sim.options = (struct broker_options){.data_directory = directory,
                                          .max_consumers = 1,

                                          .max_transaction_size = UINT32_MAX,
                                          .hooks = &hooks};
    sim.has_crowds = one_in(15);
    sim.has_tap = one_in(3);
    sim.is_careful = sim.has_tap && one_in(2);
    sim.large_odds = has_large ? 15 : UINT_MAX;
    sim.options.max_unacked = one_in(5) ? 1 + below(20) : UINT32_MAX;
    sim.options.disk_reserve = one_in(2) ? 0 : 256 << 10;
    sim.options.persist_all = one_in(10);
    sim.options.memory_limit = memory_limits[below(ARRAY_COUNT(memory_limits))];
    sim.tenant_count = tenant_counts[below(ARRAY_COUNT(tenant_counts))];
    for (unsigned i = 0; i < FAMILY_COUNT; i++)
        choose_family(&sim.families[i], i);
    sim_history_choose();
    open_broker();
    declare_all();
    step_end();
    world_rest();
}

/* What a call sets off counts as a step of its own, as a promise for the call does not cover it. */
void step_end(void) {
    model_widen();
    sim.step++;
    clients_take_events();
    if (sim.job.is_finished)
        model_finish_job();
    delay_job_take_answer();
    model_widen();
    if (sim.sync_batch_step != 0 && broker_is_synced(sim.broker, sim.sync_batch)) {
        model_note_synced(sim.sync_batch_step);
        sim.sync_batch_step = 0;
    }
    sim.step++;
}

void world_pass_time(uint64_t microseconds) {
    sim.now_us += microseconds;
    broker_set_time(sim.broker, now_ms(), sim.now_us);
    step_end();
}

uint64_t world_turn(void) {
    trace("turn");
    uint64_t next_us = broker_turn(sim.broker);
    step_end();
    return next_us;
}

void world_collect(void) {
    trace("collect");
    broker_collect(sim.broker);
    step_end();
    const char *fatal = broker_fatal_error(sim.broker);
    if (fatal == NULL)
        return;
    REQUIRE(strstr(fatal, strerror(EIO)) != NULL, "the broker gave up: %s", fatal);
    world_restart(true);
}

void world_ask_for_sync(void) {
    sim.sync_batch = broker_sync(sim.broker);
    sim.sync_batch_step = sim.step - 1;
}

/* Clients can keep the memory alarm on with what they hold, so it excuses those that it blocks. */
static const char *who_waits(void) {
    unsigned alarms = broker_alarms(sim.broker);
    EACH_CLIENT (client) {
        bool is_blocked = alarms & ALARM_MEMORY && client->call.kind != CALL_GET &&
                          client->call.kind != CALL_SETTLE;
        if (client->call.kind != CALL_NONE && !is_blocked)
            return "a call";
        if (client->unconfirmed > 0)
            return "a confirm";
    }
    if (alarms & ALARM_DISK)
        return "the disk alarm";
    if (sim.job.running != NULL || delay_job_is_running())
        return "a repair";
    return broker_is_busy(sim.broker) ? "background work" : NULL;
}

static bool resume_clients(void) {
    bool resumed = false;
    EACH_CLIENT (client) {
        resumed |= client->is_woken;
        if (client->is_woken)
            client_call(client);
    }
    return resumed;
}

void world_rest(void) {
    uint64_t deadline_us = sim.now_us + REST_PATIENCE_US;
    sim.commit_errno = 0;
    world_collect();
    for (unsigned turns = 0; turns < REST_TURNS_MAX; turns++) {
        uint64_t next_us = world_turn();
        bool has_written = store_step_writer(sim.store);
        bool has_read = store_step_reader(sim.store);
        if (has_written || has_read)
            world_collect();
        if (resume_clients() || has_written || has_read || next_us <= sim.now_us)
            continue;
        const char *waiting = who_waits();
        if (waiting == NULL && broker_is_synced(sim.broker, broker_sync(sim.broker))) {
            model_note_synced(sim.step - 1);
            return;
        }
        REQUIRE(next_us <= deadline_us + SOON_US, "%s waits for ever",
                waiting != NULL ? waiting : "a commit");
        world_pass_time(next_us - sim.now_us);
    }
    sim_fail("the broker never comes to rest");
}

/* In a crash nothing more reaches the store, whatever the closing does. */
void world_stop(bool is_crash) {
    trace(is_crash ? "crash" : "shutdown");
    sim.commit_errno = is_crash ? EIO : 0;
    if (sim.job.running != NULL)
        job_cancel(sim.job.running);
    sim.job.running = NULL;
    delay_job_cancel();
    sim.sync_batch_step = 0;
    broker_stop(sim.broker);
    EACH_CLIENT (client)
        if (client->channel != NULL)
            client_close(client, true);
    /* A failure that the writer has met already makes it a crash after all. */
    if (broker_close(sim.broker) && !is_crash)
        model_note_synced(sim.step);
    else
        is_crash = true;
    sim.broker = NULL;
    check_store_after_stop(is_crash);
}

void world_restart(bool is_crash) {
    world_stop(is_crash);
    sim.now_us += one_in(4) ? below(2000000) : 1000;
    open_broker();
    EACH_FAMILY (family) {
        REQUIRE((queue_of(family, SIDE_WORK) != NULL) == family->durable,
                "a restart has lost %s, or kept it though it is not durable", family->names[0]);
        put_policy(family); /* The crash may have taken its last change back. */
        if (!family->durable)
            family_declare(family);
        groups_renew(family);
    }
    sim.entered = count_copies();
    sim.entered_maybe = 0;
    model_note_synced(sim.step);
    step_end();
}

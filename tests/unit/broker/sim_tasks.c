#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "protocol/properties.h"
#include "protocol/table.h"
#include "tests/unit/broker/sim.h"

enum { STAGED_SIZE = (4 << 20) + 5000, KEY_COUNT = 6 };

/* A task's body is the part of this that starts at its number. */
static struct amqp_bytes body_of(const struct task *task) {
    static uint8_t noise[STAGED_SIZE + TASKS_MAX];
    static size_t filled;
    for (; filled < task->number + task->size; filled++)
        noise[filled] = (uint8_t)(filled * filled * 2654435761U >> 23);
    return (struct amqp_bytes){noise + task->number, task->size};
}

/* Many to a block, about a block, in chunks, and too large for one batch. */
static size_t choose_size(void) {
    if (one_in(sim.large_odds))
        return STAGED_SIZE - (one_in(2) ? 0 : below(3 << 20));
    if (!one_in(3))
        return below(200);
    if (!one_in(4))
        return below(4500);
    return 4000 + below(20000);
}

static void add_copy(struct task *task, struct family *family) {
    struct copy *copy = task->copies[family - sim.families] = &sim.copies[sim.copy_count++];
    bool is_keyed = task->key != 0 && family->rules.deduplicate;
    *copy = (struct copy){
        .task = task,
        .family = family,
        .is_durable = family->durable && (task->persistent || is_keyed || family->rules.quorum ||
                                          family->has_groups || sim.options.persist_all),
        .fate.places = UNBORN,
    };
}

static struct family *hashed_family(unsigned key, const char *text) {
    struct targets targets = {0};
    struct family *found = NULL;
    vhost_route(sim_vhost(), bytes_of("hash"), &(struct route){.routing_key = bytes_of(text)},
                &targets);
    EACH_FAMILY (family)
        if (targets.count == 1 && targets.items[0].queue == queue_of(family, SIDE_WORK))
            found = family;
    free(targets.items);
    REQUIRE(found != NULL && (sim.hashed[key] == NULL || sim.hashed[key] == found),
            "the key %s has left its queue", text);
    return sim.hashed[key] = found;
}

/* For one family or, with NULL, for each that is durable. */
static void add_delayed_copies(struct task *task, struct message_parts *parts,
                               const struct family *only_for) {
    task->key = 0;
    task->delay_ms = 1 + below(one_in(2) ? 5 : 1500);
    parts->exchange = bytes_of("later");
    if (only_for == NULL)
        parts->routing_key = bytes_of("all");
    /* The model has a copy durable or not for all its life. */
    task->persistent |= only_for == NULL || only_for->rules.quorum || only_for->has_groups;
    EACH_FAMILY (family)
        if (only_for == NULL ? family->durable : family == only_for)
            add_copy(task, family);
}

static void choose_way(struct task *task, struct message_parts *parts) {
    static const enum way ways[] = {WAY_DIRECT, WAY_DIRECT, WAY_DIRECT, WAY_DIRECT, WAY_DIRECT,
                                    WAY_FANOUT, WAY_FANOUT, WAY_HASH,   WAY_DELAY,  WAY_NOWHERE};
    static const char *const keys[HASH_KEY_COUNT] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    struct family *family = &sim.families[one_in(2) ? 0 : below(FAMILY_COUNT)];
    unsigned key = below(HASH_KEY_COUNT);
    task->way = ways[below(ARRAY_COUNT(ways))];
    if (task->way == WAY_DELAY && !family->durable)
        task->way = WAY_DIRECT;
    parts->routing_key = bytes_of(family->names[SIDE_WORK]);
    switch (task->way) {
    case WAY_DIRECT:
        add_copy(task, family);
        break;
    case WAY_FANOUT:
        parts->exchange = bytes_of("amq.fanout");
        EACH_FAMILY (bound)
            if (bound->is_in_fanout)
                add_copy(task, bound);
        break;
    case WAY_HASH:
        parts->exchange = bytes_of("hash");
        parts->routing_key = bytes_of(keys[key]);
        add_copy(task, hashed_family(key, keys[key]));
        break;
    case WAY_DELAY:
        add_delayed_copies(task, parts, one_in(3) ? NULL : family);
        break;
    case WAY_NOWHERE:
        parts->routing_key = bytes_of("nowhere");
        break;
    }
}

bool task_has_message_id(const struct task *task) {
    return task->number % 4 != 0;
}

static void put_properties(struct buffer *out, const struct task *task) {
    struct buffer headers = {0};
    char expiration[24];
    char number[24];
    table_put_integer(&headers, "task", (int64_t)task->number);
    table_put_integer(&headers, "group", (int64_t)(task->number % GROUP_COUNT));
    if (task->tenant != 0)
        table_put_text(&headers, "tenant", tenant_key(task->tenant));
    if (task->key != 0)
        table_put_integer(&headers, "x-deduplication-header", task->key);
    if (task->delay_ms != 0)
        table_put_integer(&headers, "x-delay", (int64_t)task->delay_ms);
    snprintf(expiration, sizeof expiration, "%" PRIu64, task->expiration_ms);
    snprintf(number, sizeof number, "%zu", task->number);
    struct amqp_properties properties = {
        .present = AMQP_HEADERS | AMQP_DELIVERY_MODE | AMQP_PRIORITY,
        .headers = buffer_bytes(&headers),
        .delivery_mode = task->persistent ? AMQP_PERSISTENT : 1,
        .priority = task->priority,
        .expiration = bytes_of(expiration),
        .message_id = bytes_of(number),
    };
    if (task_has_message_id(task))
        properties.present |= AMQP_MESSAGE_ID;
    if (task->expiration_ms != MESSAGE_NEVER_EXPIRES)
        properties.present |= AMQP_EXPIRATION;
    properties_encode(out, &properties);
    buffer_free(&headers);
}

struct task *task_new(struct message **message, struct family *only_for) {
    if (sim.task_count == TASKS_MAX)
        return NULL;
    struct task *task = &sim.tasks[sim.task_count];
    task->number = sim.task_count++;
    task->size = choose_size();
    task->priority = (uint8_t)(one_in(2) ? 0 : below(7));
    task->persistent = sim.is_all_persistent || !one_in(4);
    task->tenant = one_in(3) ? 1 : below(sim.tenant_count + 1);
    task->mandatory = one_in(2);
    task->expiration_ms = one_in(30) ? below(3) * 400 : MESSAGE_NEVER_EXPIRES;
    task->key = one_in(3) ? 1 + below(KEY_COUNT) : 0;
    struct message_parts parts = {.body = body_of(task)};
    if (only_for != NULL)
        add_copy(task, only_for);
    else
        choose_way(task, &parts);
    struct buffer properties = {0};
    put_properties(&properties, task);
    parts.properties = buffer_bytes(&properties);
    *message = message_new(&parts);
    buffer_free(&properties);
    return task;
}

struct task *task_of(const struct message *message) {
    REQUIRE(message != NULL, "a message is damaged");
    size_t number = (size_t)table_integer(properties_headers(message->properties), "task");
    REQUIRE(number < sim.task_count && bytes_equal(message->body, body_of(&sim.tasks[number])),
            "task %zu is not as it was published", number);
    return &sim.tasks[number];
}

struct copy *copy_of(const struct message *message, const struct family *family) {
    const struct task *task = task_of(message);
    struct copy *copy = task->copies[family - sim.families];
    REQUIRE(copy != NULL, "task %zu was never routed to %s", task->number, family->names[0]);
    return copy;
}

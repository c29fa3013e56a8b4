/* What the manual promises of groups, rate limits and poison isolation. */
#include <inttypes.h>
#include <stdio.h>

#include "protocol/table.h"
#include "server/broker/queue/delivery.h"
#include "tests/unit/broker/sim.h"

/* A family's deliveries, since its limits last started afresh. */
static struct record {
    struct turn {
        unsigned tenant;
        uint64_t at, synced_step;
    } * turns;
    size_t count, capacity;
    uint64_t last_at;
    bool has_given_up; /* waiting for a consumer that holds nothing */
} records[FAMILY_COUNT];

static struct record *record_for(const struct family *family) {
    return &records[family - sim.families];
}

void groups_choose(struct family *family) {
    bool is_on = family->has_groups && !(family->has_policy && one_in(4));
    family->rules.group_header = bytes_of(is_on ? "tenant" : "");
    family->rules.group_concurrency =
        family->has_groups && one_in(2) ? 1 + (one_in(2) ? 0 : below(3)) : QUEUE_UNSET;
    family->pace.limit = one_in(10) ? 1 + below(20) : QUEUE_UNSET;
    family->pace.group_limit = family->has_groups && one_in(4) ? 1 + below(5) : QUEUE_UNSET;
    family->pace.period_ms = 1 + below(one_in(2) ? 20 : 1000);
}

static void put_limit(struct buffer *definition, const char *name, uint64_t limit) {
    if (limit != QUEUE_UNSET)
        table_put_integer(definition, name, (int64_t)limit);
}

void groups_put_policy(struct buffer *definition, const struct family *family) {
    if (family->rules.group_header.size > 0)
        table_put_text(definition, "group-header", family->rules.group_header);
    put_limit(definition, "group-concurrency", family->rules.group_concurrency);
    put_limit(definition, "rate-limit", family->pace.limit);
    put_limit(definition, "group-rate-limit", family->pace.group_limit);
    put_limit(definition, "rate-period", family->pace.period_ms);
}

/* Every other one is too long to be its own id. */
struct amqp_bytes tenant_key(unsigned tenant) {
    static char key[64];
    snprintf(key, sizeof key, tenant % 2 ? "%u" : "the tenant with the number %u", tenant);
    return bytes_of(tenant != 0 ? key : "");
}

unsigned tenant_of(const struct copy *copy) {
    bool is_enqueued_later = copy->task->way == WAY_DELAY || copy->may_be_moved;
    return copy->family->has_groups && copy->family->has_policy && is_enqueued_later &&
                   copy->task->tenant != 0
               ? TENANT_UNKNOWN
               : copy->tenant;
}

bool keeps_its_place(const struct copy *copy) {
    return !copy->family->has_policy && copy->family->rules.group_concurrency == 1 &&
           copy->tenant != 0;
}

void groups_forget(const struct family *family) {
    record_for(family)->count = 0;
}

void group_set_paused(struct family *family, unsigned tenant, bool is_paused) {
    struct amqp_error error;
    trace("tenant %u of %s is %s", tenant, family->names[SIDE_WORK],
          is_paused ? "paused" : "resumed");
    family->is_paused[tenant] = is_paused;
    REQUIRE(
        queue_set_group_paused(queue_of(family, SIDE_WORK), tenant_key(tenant), is_paused, &error),
        "%s", error.text);
}

void groups_renew(const struct family *family) {
    groups_forget(family);
    record_for(family)->has_given_up = false;
    for (unsigned tenant = 0; family->has_groups && tenant <= sim.tenant_count; tenant++)
        group_set_paused(&sim.families[family - sim.families], tenant, family->is_paused[tenant]);
}

void groups_note_suspect(const struct family *family) {
    /* After a backoff it is ready only later, and is waited for only from then. */
    if (family->rules.retry_type == RETRY_DISABLED)
        record_for(family)->has_given_up = false;
}

/* The deliveries to a tenant or, with TENANT_UNKNOWN, to all in the last so many milliseconds. */
static uint64_t count_recent(const struct family *family, unsigned tenant, uint64_t span_ms) {
    const struct record *record = record_for(family);
    uint64_t count = 0;
    for (size_t i = record->count; i-- > 0 && now_ms() - record->turns[i].at <= span_ms;)
        count += tenant == TENANT_UNKNOWN || record->turns[i].tenant == tenant;
    return count;
}

static void check_limits(const struct copy *copy, unsigned tenant) {
    const struct family *family = copy->family;
    const struct pace *pace = &family->pace;
    REQUIRE(count_recent(family, TENANT_UNKNOWN, pace->period_ms) < pace->limit,
            COPY_FORMAT " is past the queue's rate limit", COPY_ARGS(copy));
    if (tenant == TENANT_UNKNOWN || (tenant == 0 && family->rules.group_header.size == 0))
        return;
    REQUIRE(!family->is_paused[tenant], COPY_FORMAT " is of a paused group", COPY_ARGS(copy));
    if (tenant == 0)
        return;
    REQUIRE(count_recent(family, tenant, pace->period_ms) < pace->group_limit,
            COPY_FORMAT " is past its group's rate limit", COPY_ARGS(copy));
    uint64_t unacked = 0;
    EACH_COPY (other)
        unacked += other->family == family && tenant_of(other) == tenant &&
                   other->fate.places == QUEUED && other->fate.holder != NULL;
    REQUIRE(unacked < family->rules.group_concurrency,
            COPY_FORMAT " is past its group's concurrency", COPY_ARGS(copy));
}

static bool has_group_limits(const struct family *family) {
    for (unsigned tenant = 0; tenant <= sim.tenant_count; tenant++)
        if (family->is_paused[tenant])
            return true;
    return family->has_policy || family->rules.group_concurrency != QUEUE_UNSET ||
           family->pace.group_limit != QUEUE_UNSET;
}

/* Priorities come first, and no group has two turns while another waits for one. */
static void check_fairness(const struct copy *copy, unsigned tenant) {
    const struct family *family = copy->family;
    const struct record *record = record_for(family);
    bool has_had_turn[TENANT_UNKNOWN + 1] = {false};
    size_t since = record->count;
    for (; since > 0 && record->turns[since - 1].tenant != tenant; since--)
        has_had_turn[record->turns[since - 1].tenant] = true;
    bool has_one_rank = !family->rules.quorum && family->rules.max_priority == 0;
    uint64_t waiting_by = since > 0 && has_one_rank ? record->turns[since - 1].synced_step : 0;
    EACH_COPY (other) {
        if (other->family != family || other->tenant == tenant || other->fate.places != QUEUED ||
            other->fate.position == 0 || other->was_delivered)
            continue;
        REQUIRE(rank_of(other) <= rank_of(copy) || other->task->born_step > sim.synced_step,
                COPY_FORMAT " has overtaken the more urgent task %zu", COPY_ARGS(copy),
                other->task->number);
        REQUIRE(has_had_turn[other->tenant] || other->task->born_step > waiting_by,
                COPY_FORMAT " has taken the turn of task %zu", COPY_ARGS(copy),
                other->task->number);
    }
}

static bool holds_any(const struct client *client) {
    EACH (held, client->held, client->held_count)
        if (held->consumer == client->consumer)
            return true;
    return false;
}

static void check_isolation(struct client *client, const struct copy *copy, uint64_t returns) {
    const struct queue_settings *rules = &copy->family->rules;
    struct record *record = record_for(copy->family);
    bool is_idle = !holds_any(client);
    bool is_suspect = rules->isolates_poison && returns == rules->delivery_limit;
    REQUIRE(is_idle || now_ms() >= client->isolated_until, "client %u gets more beside a suspect",
            client->number);
    client->isolated_until = is_idle && is_suspect ? now_ms() + ISOLATION_MS : 0;
    if (is_idle || !is_suspect)
        return;
    record->has_given_up |= now_ms() >= record->last_at + ISOLATION_MS;
    REQUIRE(record->has_given_up, COPY_FORMAT " has its last delivery in company", COPY_ARGS(copy));
}

void check_turn(struct client *client, uint64_t consumer, const struct copy *copy,
                uint64_t returns) {
    struct record *record = record_for(copy->family);
    unsigned tenant = tenant_of(copy);
    check_limits(copy, tenant);
    if (copy->family->has_groups && !has_group_limits(copy->family))
        check_fairness(copy, tenant);
    if (consumer != 0)
        check_isolation(client, copy, returns);
    record->turns =
        array_grow(record->turns, record->count, &record->capacity, sizeof *record->turns);
    record->turns[record->count++] =
        (struct turn){tenant, now_ms(), has_group_limits(copy->family) ? 0 : sim.synced_step};
    record->last_at = now_ms();
}

/* A limit may keep a little more than its share of the period between two deliveries. */
static bool may_be_throttled(const struct family *family, uint64_t limit, uint64_t last_at) {
    return limit != QUEUE_UNSET &&
           now_ms() - last_at <= (family->pace.period_ms * 103 / 100 + 3) / limit + 1;
}

static bool may_share_group(const struct copy *copy, const struct copy *other) {
    return other->family == copy->family && other->task->tenant == copy->task->tenant;
}

bool may_be_held_back(const struct copy *copy) {
    const struct family *family = copy->family;
    const struct record *record = record_for(family);
    unsigned tenant = tenant_of(copy);
    if (may_be_throttled(family, family->pace.limit, record->last_at) ||
        (family->is_paused[0] && (tenant == 0 || tenant == TENANT_UNKNOWN)))
        return true;
    if (tenant == 0)
        return false;
    uint64_t unacked = 0;
    uint64_t last_at = 0;
    bool may_back_off = false;
    EACH_COPY (other) {
        if (!may_share_group(copy, other))
            continue;
        last_at = max_u64(last_at, other->delivered_at);
        /* One that is over its limit frees the group only when it has become a dead letter. */
        unacked +=
            other->fate.places & QUEUED &&
            (other->fate.holder != NULL || other->fate.returns > family->rules.delivery_limit);
        may_back_off |=
            other->fate.places & QUEUED && other->fate.not_before != 0 && other->fate.returns > 0;
    }
    return family->is_paused[copy->task->tenant] || unacked >= family->rules.group_concurrency ||
           (may_back_off && (family->has_policy || family->rules.group_concurrency == 1)) ||
           may_be_throttled(family, family->pace.group_limit, last_at);
}

bool may_be_kept_from(const struct client *client) {
    const struct family *family = client->consumes;
    if (!family->rules.isolates_poison || !holds_any(client))
        return false;
    if (now_ms() < client->isolated_until)
        return true;
    EACH_COPY (copy)
        if (copy->family == family && copy->fate.places & QUEUED && copy->fate.holder == NULL &&
            (copy->fate.returns == family->rules.delivery_limit || copy->fate.may_be_reset))
            return true;
    return false;
}

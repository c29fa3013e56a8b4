/* The promises, as clients see them. */
#include <inttypes.h>

#include "protocol/properties.h"
#include "protocol/table.h"
#include "server/broker/backlog/backlog.h"
#include "server/broker/queue/drops.h"
#include "tests/unit/broker/sim.h"

unsigned rank_of(const struct copy *copy) {
    const struct queue_settings *rules = &copy->family->rules;
    uint8_t priority = copy->task->priority;
    if (rules->quorum)
        return priority > 4;
    return priority < rules->max_priority ? priority : rules->max_priority;
}

/* A requeued message has its old position, so this holds for those too. */
static void check_order(const struct copy *copy) {
    EACH_COPY (other) {
        const struct fate *fate = &other->fate;
        if (other->family != copy->family || fate->places != QUEUED || fate->holder != NULL ||
            fate->position == 0 || tenant_of(other) != tenant_of(copy) ||
            tenant_of(copy) == TENANT_UNKNOWN)
            continue;
        bool is_ahead = rank_of(other) == rank_of(copy)
                            ? fate->position < copy->fate.position
                            : rank_of(other) > rank_of(copy) && !copy->family->rules.quorum;
        REQUIRE(!is_ahead, COPY_FORMAT " has overtaken task %zu", COPY_ARGS(copy),
                other->task->number);
    }
}

static void check_flag(struct copy *copy, enum side side, const struct delivery *delivery) {
    REQUIRE(delivery->redelivered || copy->delivered_ids[side] != delivery->message->id,
            COPY_FORMAT " came again, and is not flagged as redelivered", COPY_ARGS(copy));
    REQUIRE(!delivery->redelivered || copy->was_delivered || copy->has_crashed,
            COPY_FORMAT " is flagged as redelivered, with no crash to excuse it", COPY_ARGS(copy));
    copy->delivered_ids[side] = delivery->message->id;
    copy->was_delivered = true;
    copy->delivered_at = now_ms();
}

static void check_rules(const struct copy *copy, struct fate *fate,
                        const struct delivery *delivery) {
    const struct queue_settings *rules = &copy->family->rules;
    const struct message *message = delivery->message;
    uint64_t returns =
        (uint64_t)table_integer(properties_headers(delivery->properties), "x-delivery-count");
    if (fate->may_be_reset && returns == 0)
        fate->returns = fate->not_before = 0;
    REQUIRE(returns == fate->returns && returns <= rules->delivery_limit,
            COPY_FORMAT " claims %" PRIu64 " returns, after %" PRIu64, COPY_ARGS(copy), returns,
            fate->returns);
    REQUIRE(now_ms() >= fate->not_before, COPY_FORMAT " is early", COPY_ARGS(copy));
    uint64_t lifetime = min_u64(copy->longest_ttl_ms, message->expiration_ms);
    REQUIRE(lifetime == 0 || now_ms() - message->enqueued_at <= lifetime,
            COPY_FORMAT " has expired", COPY_ARGS(copy));
}

void check_delivery(struct client *client, const struct held *held,
                    const struct delivery *delivery) {
    struct copy *copy = held->copy;
    enum side side = held->side;
    struct fate fate = copy->fate;
    unsigned place = side == SIDE_WORK ? QUEUED : DEAD;
    trace("client %u gets task %zu from %s", client->number, copy->task->number,
          copy->family->names[side]);
    REQUIRE(fate.places & place && fate.holder == NULL, COPY_FORMAT " should not be ready in %s",
            COPY_ARGS(copy), copy->family->names[side]);
    REQUIRE(!queue_settings(queue_of(copy->family, side))->paused, "a paused queue delivers");
    check_flag(copy, side, delivery);
    if (side == SIDE_WORK) {
        check_rules(copy, &fate, delivery);
        check_order(copy);
        check_turn(client, held->consumer, copy, fate.returns);
    }
    /* No consumer may see a part of a transaction that a crash could still take back. */
    if (copy->task->is_transactional)
        model_note_synced(copy->task->born_step);
    fate.places = place;
    fate.holder = client;
    fate.may_be_reset = false;
    fate.not_before = 0;
    copy->awaits_job = false;
    fate_set(copy, fate);
}

/* A confirm vouches for the commit, unless every stored copy has been acked outside a transaction,
 * in a queue with no history. * A duplicate counts as stored, for it vouches for the first. */
void check_confirm(const struct task *task, bool accepted) {
    bool is_routed = false;
    bool may_be_routed = false;
    trace("task %zu is %s", task->number, accepted ? "confirmed" : "nacked");
    REQUIRE(accepted || task->is_refused, "task %zu is nacked for no reason", task->number);
    for (size_t i = 0; i < FAMILY_COUNT; i++) {
        const struct copy *copy = task->copies[i];
        may_be_routed |= copy != NULL;
        if (copy == NULL || copy->may_miss)
            continue;
        is_routed = true;
        if (accepted && copy->is_durable && (!copy->was_acked || sim.history != HISTORY_OFF))
            model_note_synced(task->born_step);
    }
    REQUIRE(task->was_returned ? task->mandatory && !is_routed : !task->mandatory || may_be_routed,
            "task %zu was returned in error, or not returned", task->number);
}

static bool is_overdue(const struct held *held, unsigned excuses) {
    return held->side == SIDE_WORK && held->copy->fate.places & QUEUED &&
           !(held->copy->fate.places & excuses) &&
           now_ms() - held->since > held->copy->family->rules.consumer_timeout_ms;
}

void check_timeout(const struct client *client) {
    EACH (held, client->held, client->held_count)
        if (held->side == SIDE_WORK && is_overdue(held, 0))
            return;
    sim_fail("client %u was timed out early", client->number);
}

static void check_client_at_rest(const struct client *client) {
    if (client->channel == NULL || client->has_failed)
        return;
    EACH (held, client->held, client->held_count)
        REQUIRE(!is_overdue(held, GONE), "client %u holds " COPY_FORMAT " past its timeout",
                client->number, COPY_ARGS(held->copy));
    bool is_limited = client->prefetch != 0 &&
                      (!client->no_ack || channel_info(client->channel).global_prefetch != 0);
    bool has_room = (client->no_ack || client->held_count < sim.options.max_unacked) &&
                    (!is_limited || client->held_count < client->prefetch);
    if (client->consumes == NULL || !client->is_writable || !has_room)
        return;
    struct queue *queue = queue_of(client->consumes, client->side);
    const struct queue_settings *settings = queue_settings(queue);
    struct queue_counts counts = queue_counts(queue);
    bool is_work = client->side == SIDE_WORK;
    if (counts.ready == 0 || settings->paused || (is_work && may_be_kept_from(client)) ||
        (settings->single_active_consumer && counts.consumers > 1))
        return;
    uint64_t excused = 0;
    EACH_COPY (copy)
        excused += is_work && copy->family == client->consumes && copy->fate.holder == NULL &&
                   copy->fate.places & QUEUED && may_be_held_back(copy);
    REQUIRE(counts.ready <= excused, "client %u is idle beside ready messages", client->number);
}

static void check_count(const struct family *family, unsigned place, bool is_held, uint64_t count) {
    uint64_t least = 0;
    uint64_t most = 0;
    EACH_COPY (copy) {
        if (copy->family == family && (copy->fate.holder != NULL) == is_held) {
            least += copy->fate.places == place;
            most += (copy->fate.places & place) != 0;
        }
    }
    REQUIRE(least <= count && count <= most,
            "%s counts %" PRIu64 " %s in place %#x, not from %" PRIu64 " to %" PRIu64,
            family->names[SIDE_WORK], count, is_held ? "unacked" : "waiting", place, least, most);
}

static void check_limits(const struct family *family, const struct queue_counts *counts) {
    uint64_t stored = 0;
    EACH_COPY (copy)
        stored += copy->family == family && copy->sighting.place == QUEUED &&
                  copy->sighting.state == MESSAGE_READY;
    REQUIRE(stored <= counts->ready, "%s stores more than its length", family->names[SIDE_WORK]);
    REQUIRE(counts->ready == 0 || now_ms() - counts->oldest_enqueued_at <= family->longest_ttl_ms,
            "%s keeps an expired message at its head", family->names[SIDE_WORK]);
}

static uint64_t count_in(struct queue *queue) {
    struct backlog_counts counts = backlog_counts(queue_backlog(queue));
    return counts.ready.count + counts.unacked.count + counts.delayed + counts.parked;
}

uint64_t count_copies(void) {
    uint64_t count = sim.has_tap ? count_in(tap_queue()) : 0;
    count += exchange_describe(vhost_exchange_named(sim_vhost(), bytes_of("later"))).delayed;
    /* There one message can stand for several copies, which lie side by side here. */
    for (size_t i = 1; i < sim.copy_count; i++)
        count += sim.copies[i].sighting.place == IN_EXCHANGE &&
                 sim.copies[i].task == sim.copies[i - 1].task;
    EACH_FAMILY (family)
        count += count_in(queue_of(family, SIDE_WORK)) + count_in(queue_of(family, SIDE_DEAD));
    return count;
}

/* Every copy is still there, was acked, or was dropped for a reason that is counted. */
static void check_balance(void) {
    const struct broker_stats stats = *broker_stats(sim.broker);
    uint64_t entered = sim.entered;
    for (size_t reason = 0; sim.has_tap && reason < DEATH_COUNT; reason++)
        entered += stats.dead_lettered[reason];
    uint64_t known = count_copies() + stats.messages.acked + stats.messages.delivered_no_ack +
                     stats.messages.got_no_ack;
    for (size_t reason = 0; reason < DROP_COUNT; reason++)
        known += stats.drops.dropped[reason];
    REQUIRE(entered <= known && known <= entered + sim.entered_maybe,
            "%" PRIu64 " copies came in, and %" PRIu64 " are there, acked or counted as dropped",
            entered, known);
    const struct drop_counts *tap = sim.is_careful ? queue_drops(tap_queue()) : NULL;
    REQUIRE(tap == NULL || tap->dropped[DROP_REFUSED] == 0,
            "a full queue has dropped a dead letter that was to arrive at least once");
}

static void check_age(const struct family *family, const struct queue_counts *counts) {
    REQUIRE((counts->ready > 0) == (counts->oldest_enqueued_at != 0), "%s has the wrong age",
            family->names[SIDE_WORK]);
}

void check_at_rest(void) {
    check_store_at_rest();
    check_balance();
    EACH_CLIENT (client)
        check_client_at_rest(client);
    EACH_FAMILY (family) {
        struct queue_counts work = queue_counts(queue_of(family, SIDE_WORK));
        struct queue_counts dead = queue_counts(queue_of(family, SIDE_DEAD));
        check_limits(family, &work);
        check_age(family, &work);
        check_age(family, &dead);
        check_count(family, QUEUED, false, work.ready + work.delayed);
        check_count(family, QUEUED, true, work.unacked);
        check_count(family, PARKED, false, work.parked);
        check_count(family, DEAD, false, dead.ready);
        check_count(family, DEAD, true, dead.unacked);
    }
    step_end();
}

/* A message that was given back keeps its place in memory, but not its body. */
void check_idle_memory(void) {
    uint64_t allowed = sim.options.memory_limit / 8;
    EACH_COPY (copy)
        allowed += copy->was_delivered ? 128 : 0;
    uint64_t used = broker_stats(sim.broker)->memory_used;
    REQUIRE(used <= allowed, "an idle backlog takes %" PRIu64 " bytes of memory", used);
}

void check_drained(void) {
    EACH_COPY (copy)
        REQUIRE(copy->fate.places & (GONE | UNBORN) && copy->sighting.place == 0,
                COPY_FORMAT " never arrived", COPY_ARGS(copy));
    const struct broker_stats *stats = broker_stats(sim.broker);
    REQUIRE(stats->memory_used == 0 && broker_alarms(sim.broker) == 0,
            "an empty broker uses %" PRIu64 " bytes of memory, with alarms %#x", stats->memory_used,
            broker_alarms(sim.broker));
}

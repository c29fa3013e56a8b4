/* What happens in a run. Each seed weighs the operations differently, and leaves some out. */
#include <errno.h>

#include "server/broker/queue/internal.h"
#include "tests/unit/broker/sim.h"

enum { OPERATIONS_MIN = 100, OPERATIONS_SPREAD = 1500, LONGEST_WAIT_US = 2000000 };
/* Of the longest waits: enough for a delay, a backoff and a TTL to run out, and then a rest. */
enum { IDLE_ROUNDS = 4 };

static struct family *any_family(void) {
    return &sim.families[one_in(2) ? 0 : below(FAMILY_COUNT)];
}

static enum side any_side(void) {
    return one_in(4) ? SIDE_DEAD : SIDE_WORK;
}

static void publish(struct client *client) {
    for (unsigned left = one_in(8) ? below(25) : 1; left > 0 && client->call.kind == CALL_NONE;
         left--) {
        client->call.task = task_new(&client->call.message, NULL);
        if (client->call.task == NULL)
            return;
        client->call.kind = CALL_PUBLISH;
        client_call(client);
    }
}

static void import(struct client *client) {
    EACH_CLIENT (other)
        if (other->call.kind == CALL_IMPORT)
            return;
    client->call.family = any_family();
    client->call.task = task_new(&client->call.message, client->call.family);
    if (client->call.task == NULL)
        return;
    client->call.kind = CALL_IMPORT;
    client_call(client);
}

static void get(struct client *client) {
    client->call = (struct call){.kind = CALL_GET, .family = any_family()};
    client->call.side = any_side();
    client->call.no_ack = one_in(4);
    client_call(client);
}

static void settle_with(struct client *client, enum disposition disposition) {
    const struct held *held = &client->held[below((unsigned)client->held_count)];
    if (client->held_count == 0 || held->has_disposition)
        return;
    client->call = (struct call){.kind = CALL_SETTLE, .tag = held->tag, .disposition = disposition};
    client->call.multiple = one_in(3);
    if (client->call.multiple && one_in(4))
        client->call.tag = 0;
    client_call(client);
}

static void ack(struct client *client) {
    settle_with(client, DISPOSITION_ACK);
}

static void discard(struct client *client) {
    settle_with(client, DISPOSITION_DISCARD);
}

static void requeue(struct client *client) {
    settle_with(client, one_in(2) ? DISPOSITION_REJECT_REQUEUE : DISPOSITION_NACK_REQUEUE);
}

static void recover(struct client *client) {
    size_t kept = 0;
    trace("client %u recovers", client->number);
    channel_recover(client->channel);
    EACH (held, client->held, client->held_count) {
        if (held->has_disposition)
            client->held[kept++] = *held;
        else
            model_settle(held, DISPOSITION_NACK_REQUEUE, true);
    }
    client->held_count = kept;
    step_end();
}

static void end_transaction(struct client *client) {
    struct amqp_error error;
    if (client->mode != MODE_TRANSACTION)
        return;
    if (!one_in(6)) {
        client->call.kind = CALL_COMMIT;
        client_call(client);
        return;
    }
    trace("client %u rolls back", client->number);
    channel_rollback(client->channel, &error);
    client->sent_count = 0;
    EACH (held, client->held, client->held_count)
        held->has_disposition = false;
    step_end();
}

static void subscribe(struct client *client, struct family *family, enum side side, bool no_ack) {
    static const uint16_t prefetches[] = {0, 1, 3, 20};
    struct consumer_options options = {.tag = bytes_of("tag"), .no_ack = no_ack};
    struct amqp_error error;
    trace("client %u consumes %s", client->number, family->names[side]);
    client->consumes = family;
    client->consumer++;
    client->isolated_until = 0;
    client->side = side;
    client->no_ack = no_ack;
    client->prefetch = prefetches[below(ARRAY_COUNT(prefetches))];
    channel_set_prefetch(client->channel, PREFETCH_NEW_CONSUMERS, 0);
    channel_set_prefetch(client->channel, one_in(4) ? PREFETCH_CHANNEL : PREFETCH_NEW_CONSUMERS,
                         client->prefetch);
    REQUIRE(channel_consume(client->channel, queue_of(family, side), &options, &error), "%s",
            error.text);
    channel_start_consumers(client->channel);
    step_end();
}

static void consume_or_cancel(struct client *client) {
    if (client->consumes == NULL) {
        struct family *family = any_family();
        enum side side = any_side();
        subscribe(client, family, side, one_in(6));
    } else if (one_in(3)) {
        trace("client %u cancels", client->number);
        channel_cancel(client->channel, bytes_of("tag"));
        client->consumes = NULL;
        step_end();
    }
}

static void read_output(struct client *client) {
    client->is_writable = true;
    channel_set_writable(client->channel, true);
    step_end();
}

static void die(struct client *client) {
    client_close(client, false);
}

static void turn(void) {
    world_turn();
}

static void step_writer(void) {
    if (store_step_writer(sim.store) && one_in(8))
        check_store_is_sound();
}

static void step_reader(void) {
    if (store_step_reader(sim.store))
        trace("the reader reads");
}

/* Unlike the other threads it is not run at a rest, so a compaction spans much else. */
static void step_compaction(void) {
    if (one_in(8))
        store_compact(sim.store);
    for (unsigned steps = 1 + below(4); steps > 0 && store_step_compaction(sim.store); steps--)
        trace("the compaction takes a step");
    struct compaction_report report = store_compaction(sim.store);
    REQUIRE(report.error.text[0] == '\0', "a compaction has failed: %s", report.error.text);
}

static void tick(void) {
    world_pass_time(below(1500));
}

static void wait_long(void) {
    world_pass_time(below(one_in(2) ? 100000 : 900000));
}

static void inspect(void) {
    world_rest();
    check_at_rest();
}

static void purge(void) {
    struct family *family = any_family();
    enum side side = any_side();
    trace("purge %s", family->names[side]);
    queue_purge(queue_of(family, side));
    model_purge(family, side);
    groups_forget(family);
    step_end();
}

static void delete_and_declare(void) {
    struct family *family = any_family();
    /* The model cannot tell where a new ring sends these. */
    EACH_CLIENT (client)
        if (client->call.kind == CALL_PUBLISH && client->call.task->way == WAY_HASH)
            die(client);
    trace("delete %s and its dead letters", family->names[SIDE_WORK]);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct amqp_error error;
        uint64_t ready;
        REQUIRE(
            vhost_delete_queue(sim_vhost(), bytes_of(family->names[side]), 0, NULL, &ready, &error),
            "%s", error.text);
    }
    family_declare(family);
    groups_renew(family);
    model_delete(family);
    step_end();
}

static bool note_browsed(void *context, const struct stored_message *found) {
    (void)context;
    copy_of(found->message, sim.job.family)->awaits_job = false;
    return true;
}

static void note_finished(void *context, const struct job_result *result) {
    (void)context;
    REQUIRE(!result->failed || result->error.code == AMQP_NOT_FOUND, "%s", result->error.text);
    sim.job.is_finished = true;
}

static void start_job(void) {
    static const char *const groups[GROUP_COUNT] = {"group=0", "group=1", "group=2"};
    struct store_error error;
    struct job_request request = {
        .action = sim.job.action,
        .queue = queue_of(sim.job.family, sim.job.side),
        .target = bytes_of(sim.job.family->names[!sim.job.side]),
        .dry_run = sim.job.dry_run,
        .found = note_browsed,
        .finished = note_finished,
    };
    if (sim.job.group < GROUP_COUNT)
        filter_add(&request.filter, "header", groups[sim.job.group], &error);
    trace("job %d of group %u in %s", request.action, sim.job.group,
          sim.job.family->names[sim.job.side]);
    sim.job.running = job_start(broker_jobs(sim.broker), &request);
    model_start_job();
    step_end();
}

static void job(void) {
    if (sim.job.running == NULL) {
        sim.job.action = (enum job_action)below(4);
        sim.job.family = any_family();
        sim.job.side = (enum side)below(SIDE_COUNT);
        sim.job.group = below(GROUP_COUNT + 1);
        sim.job.dry_run = one_in(10);
        start_job();
    } else if (one_in(8)) {
        trace("cancel the job");
        job_cancel(sim.job.running);
        sim.job.running = NULL;
    }
}

static void pause_or_resume(void) {
    struct queue *queue = queue_of(any_family(), SIDE_WORK);
    queue_set_paused(queue, !queue_settings(queue)->paused && one_in(2));
    step_end();
}

static void pause_or_resume_group(void) {
    struct family *family = any_family();
    unsigned tenant = below(sim.tenant_count + 1);
    if (family->has_groups)
        group_set_paused(family, tenant, !family->is_paused[tenant] && one_in(2));
    step_end();
}

static void outwait_isolation(void) {
    if (sim.families[0].rules.isolates_poison)
        world_pass_time(ISOLATION_MS * 1000 - 500000 + below(1000000));
}

static void change_policy_of(struct family *family) {
    trace("change the policy of %s", family->names[SIDE_WORK]);
    family_change_policy(family);
    /* What a running job was sure to do may now be kept from it by a limit or a deadline. */
    EACH_COPY (copy)
        copy->awaits_job &= copy->family != family;
    step_end();
}

static void change_policy(void) {
    struct family *family = any_family();
    if (family->has_policy)
        change_policy_of(family);
}

/* These two stand for busy queues outside the model, which use up the turn or fill the batch. */
static void spend_work_budget(void) {
    broker_queues(sim.broker)->work_budget = below(3);
}

static void crowd_batch(void) {
    if (!sim.has_crowds)
        return;
    trace("the batch is crowded");
    commit_call_writer(broker_committer(sim.broker));
    struct batch *batch = commit_edit(broker_committer(sim.broker));
    if (batch->weight < BATCH_LIMIT)
        batch->weight += 2 * BATCH_LIMIT;
}

static void fill_or_free_disk(void) {
    sim.commit_errno =
        sim.commit_errno == 0 && one_in(3) && sim.history != HISTORY_WHOLE ? ENOSPC : 0;
}

static void break_disk(void) {
    sim.commit_errno = EIO;
}

static void crash(void) {
    world_restart(true);
}

static void shut_down(void) {
    world_restart(false);
}

static const struct operation {
    unsigned weight;
    bool is_vital;
    void (*by_client)(struct client *client);
    void (*by_world)(void);
} operations[] = {
    {100, true, .by_client = publish},
    {5, false, .by_client = import},
    {40, false, .by_client = get},
    {4, false, .by_client = recover},
    {50, false, .by_client = ack},
    {25, false, .by_client = discard},
    {40, false, .by_client = requeue},
    {50, true, .by_client = end_transaction},
    {25, false, .by_client = consume_or_cancel},
    {15, true, .by_client = read_output},
    {8, false, .by_client = die},
    {120, true, .by_world = turn},
    {90, true, .by_world = step_writer},
    {90, true, .by_world = step_reader},
    {12, false, .by_world = step_compaction},
    {90, true, .by_world = world_collect},
    {60, true, .by_world = tick},
    {10, false, .by_world = wait_long},
    {15, false, .by_world = world_ask_for_sync},
    {5, false, .by_world = inspect},
    {4, false, .by_world = purge},
    {2, false, .by_world = delete_and_declare},
    {10, false, .by_world = job},
    {15, false, .by_world = delay_job_start},
    {3, false, .by_world = pause_or_resume},
    {6, false, .by_world = pause_or_resume_group},
    {3, false, .by_world = outwait_isolation},
    {6, false, .by_world = change_policy},
    {6, false, .by_world = sim_history_erase},
    {20, false, .by_world = spend_work_budget},
    {6, false, .by_world = crowd_batch},
    {8, false, .by_world = fill_or_free_disk},
    {1, false, .by_world = break_disk},
    {4, false, .by_world = crash},
    {1, false, .by_world = shut_down},
};

static void play(const struct operation *operation) {
    if (operation->by_world != NULL) {
        operation->by_world();
        return;
    }
    struct client *client = &sim.clients[below(CLIENT_COUNT)];
    if (client->channel == NULL)
        client_open(client);
    if (client->has_failed || operation->by_client == die)
        die(client);
    else if (client->is_woken)
        client_call(client);
    else if (client->call.kind == CALL_NONE)
        operation->by_client(client);
}

static void take_all(struct client *client, struct family *family, enum side side) {
    client_open(client);
    subscribe(client, family, side, true);
    for (world_rest(); !client->is_writable; world_rest())
        read_output(client);
    check_at_rest();
    die(client);
}

static bool holds_any(const struct family *family, enum side side) {
    struct queue_counts counts = queue_counts(queue_of(family, side));
    return counts.ready + counts.delayed + counts.parked > 0;
}

static bool is_all_drained(void) {
    EACH_FAMILY (family)
        if (holds_any(family, SIDE_WORK) || holds_any(family, SIDE_DEAD))
            return false;
    return exchange_describe(vhost_exchange_named(sim_vhost(), bytes_of("later"))).delayed == 0;
}

/* A redrive moves nothing into a queue that would expire it at once. */
static bool refuses_redrive(const struct family *family) {
    return family->rules.message_ttl_ms == 0 && !family->rules.has_dead_letter_exchange;
}

static void drain_once(struct family *family) {
    if (queue_counts(queue_of(family, SIDE_WORK)).parked > 0) {
        while (family->has_policy && refuses_redrive(family))
            change_policy_of(family);
        sim.job = (struct job_plan){.action = refuses_redrive(family) ? JOB_REMOVE : JOB_REDRIVE,
                                    .family = family,
                                    .group = GROUP_COUNT};
        start_job();
    }
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (holds_any(family, side))
            take_all(&sim.clients[0], family, side);
}

static uint64_t count_waiting(void) {
    uint64_t count = 0;
    EACH_FAMILY (family)
        count += backlog_excess(queue_backlog(queue_of(family, SIDE_WORK))).count;
    return count;
}

/* Each message that expires can let in one that has waited for room, whose TTL then begins. */
static void let_time_run_out(void) {
    for (int rounds = 0; rounds < IDLE_ROUNDS; rounds++) {
        uint64_t waiting = count_waiting();
        world_rest();
        world_pass_time(LONGEST_WAIT_US);
        if (count_waiting() != waiting)
            rounds = 0;
    }
}

static void finish(void) {
    inspect();
    EACH_FAMILY (family) {
        queue_set_paused(queue_of(family, SIDE_WORK), false);
        family_lift_limits(family);
        for (unsigned tenant = 0; tenant <= sim.tenant_count; tenant++)
            if (family->is_paused[tenant])
                group_set_paused(family, tenant, false);
    }
    EACH_CLIENT (client)
        if (client->channel != NULL)
            die(client);
    let_time_run_out();
    inspect();
    check_idle_memory();
    for (unsigned rounds = 0; !is_all_drained(); rounds++) {
        REQUIRE(rounds < TASKS_MAX, "the queues cannot be drained");
        world_pass_time(LONGEST_WAIT_US);
        world_rest();
        EACH_FAMILY (family)
            drain_once(family);
    }
    if (sim.has_tap)
        queue_purge(tap_queue());
    inspect();
    check_drained();
    world_stop(false);
}

void operations_play(void) {
    static const unsigned emphases[] = {0, 1, 1, 2, 5};
    unsigned bounds[ARRAY_COUNT(operations)];
    unsigned total = 0;
    for (size_t i = 0; i < ARRAY_COUNT(operations); i++)
        bounds[i] = total +=
            operations[i].weight * emphases[operations[i].is_vital +
                                            below(ARRAY_COUNT(emphases) - operations[i].is_vital)];
    for (unsigned left = OPERATIONS_MIN + below(OPERATIONS_SPREAD); left > 0; left--) {
        size_t chosen = 0;
        for (unsigned lot = below(total); lot >= bounds[chosen];)
            chosen++;
        play(&operations[chosen]);
    }
    finish();
}

#include "server/api/sampling/sampler.h"

#include <event2/event.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "server/broker/topology/walk.h"

enum { IDLE_PERIOD_MS = 60 * 1000, VHOST_TIMELINES_MAX = 32, QUEUE_TIMELINES_MAX = 48 };

struct schedule {
    struct event *timer;
    /* A number that changes whenever one of its series moves. */
    uint64_t (*traffic)(const struct node *node);
    uint64_t sampled_traffic;
    bool running;
    struct name_cursor sessions; /* those that the round has yet to sample */
};

struct sampler {
    struct sampler_options options;
    struct findings found;
    /* Heartbeats keep the rounds of clients running, and should not cause a walk of all queues. */
    struct schedule messages, clients;

    /* The round of messages that is under way. It goes through `stages`. */
    size_t stage;
    struct walk *walk;
    uint64_t began_ms, step_ms; /* on the machine's clock */
    struct totals vhost;
    struct queue_counts depths;

    enum { CLIENTS_RESTING, CLIENTS_SAMPLING, CLIENTS_SWEEPING } client_stage;
};

static void plan(struct schedule *schedule, uint64_t delay_ms) {
    struct timeval delay = {(time_t)(delay_ms / 1000), (long)(delay_ms % 1000 * 1000)};
    evtimer_add(schedule->timer, &delay);
}

/* A period without traffic leaves both samples equal and every rate at 0, so it is the last. */
static bool had_traffic(struct schedule *schedule, const struct node *node) {
    uint64_t before = schedule->sampled_traffic;
    schedule->sampled_traffic = schedule->traffic(node);
    return schedule->sampled_traffic != before;
}

/* Messages */

static uint64_t broker_time(const struct sampler *sampler) {
    return broker_now(sampler->options.node->broker);
}

static bool sample(const struct sampler *sampler, struct series series) {
    return rates_sample(sampler->found.message_rates, &series, sampler->step_ms);
}

/* Returns the subject's messages a second. */
static double sample_counters(const struct sampler *sampler, uint64_t subject,
                              const struct message_counters *counters) {
    static const struct message_counters zeros;
    if (memcmp(counters, &zeros, sizeof zeros) == 0)
        return 0;
    struct series series = message_series(subject, counters);
    struct rates *rates = sampler->found.message_rates;
    if (!rates_sample(rates, &series, sampler->step_ms))
        return 0;
    return rates_find(rates, &series, "publish", sampler->step_ms) +
           rates_find(rates, &series, "deliver_get", sampler->step_ms);
}

static void sample_subject(const struct sampler *sampler, struct timelines *timelines,
                           uint64_t subject, const struct queue_counts *counts,
                           const struct message_counters *counters) {
    double activity = sample_counters(sampler, subject, counters);
    if (activity > 0)
        sample(sampler, depth_series(subject, counts));
    struct reading reading = reading_of(counts, counters, broker_time(sampler));
    timelines_offer(timelines, subject, &reading, activity);
}

static void enter_vhost(void *context, struct vhost *vhost) {
    (void)vhost;
    struct sampler *sampler = context;
    sampler->vhost = (struct totals){0};
}

static void sample_queue(void *context, struct queue *queue) {
    struct sampler *sampler = context;
    struct queue_counts counts = queue_counts(queue);
    const struct message_counters *counters = queue_counters(queue);
    totals_add_queue(&sampler->vhost, &counts, counters);
    sample_subject(sampler, sampler->found.queues, queue_identity(queue)->id, &counts, counters);
    trends_sample(&sampler->found.trends, state_of_queue(queue, &counts), broker_time(sampler));
}

static void sample_exchange(void *context, struct exchange *exchange) {
    struct sampler *sampler = context;
    struct exchange_description description = exchange_describe(exchange);
    sampler->vhost.counts.delayed += description.delayed;
    sample(sampler, routing_series(&description));
}

static void leave_vhost(void *context, struct vhost *vhost) {
    struct sampler *sampler = context;
    counts_add(&sampler->depths, &sampler->vhost.counts);
    sample_subject(sampler, sampler->found.vhosts, subject_of_vhost(vhost_name(vhost)),
                   &sampler->vhost.counts, &sampler->vhost.counters);
}

static void sample_channel(void *context, const struct channel_handle *handle) {
    sample(context, channel_series(handle));
}

static bool begin_round(struct sampler *sampler) {
    const struct node *node = sampler->options.node;
    sampler->began_ms = sampler->step_ms;
    sampler->depths = (struct queue_counts){0};
    rates_begin_round(sampler->found.message_rates, sampler->step_ms);
    sessions_open_cursor(node->sessions, &sampler->messages.sessions);
    sampler->walk = walk_new(broker_topology(node->broker), (struct walk_scope){0},
                             (struct walk_plan){enter_vhost, sample_queue, sample_exchange,
                                                .leave = leave_vhost, .context = sampler});
    return true;
}

static bool sample_channels(struct sampler *sampler) {
    for (size_t done = 0; done < WALK_STEP_SIZE;) {
        struct session *session = name_cursor_take(&sampler->messages.sessions);
        if (session == NULL)
            return true;
        session_each_channel(session, sample_channel, sampler);
        done += 1 + session_info(session)->channel_count;
    }
    return false;
}

static bool walk_on(struct sampler *sampler) {
    return walk_step(sampler->walk, WALK_STEP_SIZE);
}

static bool end_walk(struct sampler *sampler) {
    const struct findings *found = &sampler->found;
    walk_free(sampler->walk);
    sampler->walk = NULL;
    sample_subject(sampler, found->node, NODE_SUBJECT, &sampler->depths,
                   &broker_stats(sampler->options.node->broker)->messages);
    timelines_end_round(found->node, broker_time(sampler));
    timelines_end_round(found->vhosts, broker_time(sampler));
    timelines_end_round(found->queues, broker_time(sampler));
    return true;
}

static bool sweep_rates(struct sampler *sampler) {
    return rates_end_round(sampler->found.message_rates, (size_t)4 * WALK_STEP_SIZE);
}

static bool sweep_trends(struct sampler *sampler) {
    return trends_end_round(&sampler->found.trends, (size_t)4 * WALK_STEP_SIZE);
}

/* Each returns whether it is done. If not, it is called again in the next turn. */
static bool (*const stages[])(struct sampler *sampler) = {
    begin_round, sample_channels, walk_on, end_walk, sweep_rates, sweep_trends};

static void sample_messages(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    (void)what;
    struct sampler *sampler = context;
    struct schedule *schedule = &sampler->messages;
    sampler->options.set_time(sampler->options.context);
    sampler->step_ms = clock_monotonic_ms();
    if (sampler->stage == 0)
        schedule->running = had_traffic(schedule, sampler->options.node);
    for (; sampler->stage < ARRAY_COUNT(stages); sampler->stage++) {
        if (!stages[sampler->stage](sampler)) {
            plan(schedule, 0);
            return;
        }
    }
    sampler->stage = 0;
    uint64_t spent_ms = min_u64(sampler->step_ms - sampler->began_ms, RATES_PERIOD_MS / 2);
    if (schedule->running)
        plan(schedule, RATES_PERIOD_MS - spent_ms);
    else if (sampler->depths.delayed + sampler->depths.unacked > 0)
        plan(schedule, IDLE_PERIOD_MS);
}

static uint64_t message_traffic(const struct node *node) {
    const struct broker_stats *stats = broker_stats(node->broker);
    const struct message_counters *all = &stats->messages;
    uint64_t sum = all->published + all->confirmed + all->routed + all->delivered +
                   all->delivered_no_ack + all->got + all->got_no_ack + all->got_empty + all->acked;
    for (size_t reason = 0; reason < DROP_COUNT; reason++)
        sum += stats->drops.dropped[reason];
    for (size_t reason = 0; reason < DEATH_COUNT; reason++)
        sum += stats->dead_lettered[reason] + stats->drops.parked[reason];
    return sum;
}

/* Clients */

static bool sample_connections(struct sampler *sampler, uint64_t now_ms) {
    for (size_t done = 0; done < WALK_STEP_SIZE; done++) {
        const struct session *session = name_cursor_take(&sampler->clients.sessions);
        if (session == NULL)
            return true;
        struct series series = traffic_series(session_info(session));
        rates_sample(sampler->found.client_rates, &series, now_ms);
    }
    return false;
}

static void sample_clients(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    (void)what;
    struct sampler *sampler = context;
    const struct node *node = sampler->options.node;
    struct rates *rates = sampler->found.client_rates;
    uint64_t now_ms = clock_monotonic_ms();
    if (sampler->client_stage == CLIENTS_RESTING) {
        sampler->clients.running = had_traffic(&sampler->clients, node);
        rates_begin_round(rates, now_ms);
        struct series series = churn_series(node);
        rates_sample(rates, &series, now_ms);
        sessions_open_cursor(node->sessions, &sampler->clients.sessions);
        sampler->client_stage = CLIENTS_SAMPLING;
    }
    if (sampler->client_stage == CLIENTS_SAMPLING && sample_connections(sampler, now_ms))
        sampler->client_stage = CLIENTS_SWEEPING;
    if (sampler->client_stage == CLIENTS_SAMPLING ||
        !rates_end_round(rates, (size_t)4 * WALK_STEP_SIZE)) {
        plan(&sampler->clients, 0);
        return;
    }
    sampler->client_stage = CLIENTS_RESTING;
    if (sampler->clients.running)
        plan(&sampler->clients, RATES_PERIOD_MS);
}

static uint64_t client_traffic(const struct node *node) {
    const struct session_totals *totals = sessions_totals(node->sessions);
    struct queue_churn queues = topology_queue_churn(broker_topology(node->broker));
    return queues.declared + queues.deleted + totals->bytes_received + totals->bytes_sent +
           2 * totals->connections_opened - totals->connections;
}

static void notice_traffic(struct schedule *schedule, const struct node *node,
                           struct rates *rates) {
    if (schedule->running || schedule->traffic(node) == schedule->sampled_traffic)
        return;
    schedule->running = true;
    rates_resume(rates, clock_monotonic_ms());
    plan(schedule, RATES_PERIOD_MS);
}

void sampler_notice_traffic(struct sampler *sampler) {
    if (sampler->stage == 0 && sampler->began_ms != 0)
        notice_traffic(&sampler->messages, sampler->options.node, sampler->found.message_rates);
    if (sampler->client_stage == CLIENTS_RESTING)
        notice_traffic(&sampler->clients, sampler->options.node, sampler->found.client_rates);
}

struct sampler *sampler_new(struct sampler_options options) {
    struct sampler *sampler = must_malloc(sizeof *sampler);
    *sampler = (struct sampler){
        .options = options,
        .found = {rates_new(), rates_new(), .node = timelines_new(1),
                  .vhosts = timelines_new(VHOST_TIMELINES_MAX),
                  .queues = timelines_new(QUEUE_TIMELINES_MAX)},
        .messages = {evtimer_new(options.base, sample_messages, sampler),
                     .traffic = message_traffic},
        .clients = {evtimer_new(options.base, sample_clients, sampler), .traffic = client_traffic},
    };
    rates_resume(sampler->found.message_rates, clock_monotonic_ms());
    plan(&sampler->messages, 0);
    return sampler;
}

void sampler_free(struct sampler *sampler) {
    event_free(sampler->messages.timer);
    event_free(sampler->clients.timer);
    name_cursor_close(&sampler->messages.sessions);
    name_cursor_close(&sampler->clients.sessions);
    walk_free(sampler->walk);
    rates_free(sampler->found.message_rates);
    rates_free(sampler->found.client_rates);
    trends_free(&sampler->found.trends);
    timelines_free(sampler->found.node);
    timelines_free(sampler->found.vhosts);
    timelines_free(sampler->found.queues);
    free(sampler);
}

const struct findings *sampler_findings(const struct sampler *sampler) {
    return &sampler->found;
}

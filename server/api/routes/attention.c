/* The queues that need attention: for each kind of concern, how many there are and the worst. */
#include "server/api/principal.h"
#include "server/api/ranking.h"
#include "server/api/routes/table.h"
#include "server/api/stats.h"

enum {
    WORST_SHOWN = 5,
    BACKLOG_AGE_MS = 10 * 1000, /* a younger backlog is only a burst */
    LONG_UNACKED_MS = 5 * 60 * 1000,
    RECENT_DROP_MS = 60 * 60 * 1000,
};

enum concern { GROWING, NO_CONSUMER, PAUSED, PARKED, LONG_UNACKED, DROPPING, CONCERN_COUNT };

static const char *const concern_names[CONCERN_COUNT] = {
    [GROWING] = "growing", [NO_CONSUMER] = "no_consumer",   [PAUSED] = "paused",
    [PARKED] = "parked",   [LONG_UNACKED] = "long_unacked", [DROPPING] = "dropping",
};

struct attention_job {
    const struct request *request;
    struct ranking rankings[CONCERN_COUNT];
};

static void end_job(void *context) {
    struct attention_job *job = context;
    for (size_t i = 0; i < CONCERN_COUNT; i++)
        ranking_free(&job->rankings[i]);
}

static void note(struct attention_job *job, const struct queue *queue, enum concern concern,
                 uint64_t amount) {
    if (amount == 0)
        return;
    const struct queue_identity *identity = queue_identity(queue);
    struct row row = {identity->vhost_name, identity->name, {(uint8_t *)&amount, sizeof amount}};
    ranking_offer(&job->rankings[concern], &row, (struct sort_value){.number = -(double)amount});
}

static void examine(void *context, struct queue *queue) {
    struct attention_job *job = context;
    const struct broker *broker = job->request->broker;
    struct queue_counts counts = queue_counts(queue);
    note(job, queue, PARKED, counts.parked);
    if (queue_settings(queue)->paused)
        note(job, queue, PAUSED, counts.ready);
    else if (counts.consumers == 0)
        note(job, queue, NO_CONSUMER, counts.ready);
    uint64_t held_ms = counts.unacked > 0 ? queue_oldest_unacked_ms(queue) : 0;
    if (held_ms >= LONG_UNACKED_MS)
        note(job, queue, LONG_UNACKED, held_ms);

    struct queue_state state = state_of_queue(queue, &counts);
    if (state.ready == 0 && state.dropped == 0)
        return;
    uint64_t now = broker_now(broker);
    struct trend trend = trends_find(&stats_findings(job->request->stats)->trends, state, now);
    if (oldest_age_ms(broker, &counts) >= BACKLOG_AGE_MS)
        note(job, queue, GROWING, trend.growth);
    if (trend.dropped_at + RECENT_DROP_MS > now)
        note(job, queue, DROPPING, state.dropped);
}

static json_t *describe(struct ranking *ranking) {
    json_t *items = json_array();
    ranking_close(ranking, 0);
    for (const struct row *row; (row = ranking_take(ranking)) != NULL;) {
        uint64_t amount;
        memcpy(&amount, row->table.data, sizeof amount);
        json_t *item = json_object();
        set_bytes(item, "vhost", row->vhost);
        set_bytes(item, "name", row->name);
        set_count(item, "amount", amount);
        json_array_append_new(items, item);
    }
    return json_pack("{sI so}", "count", (json_int_t)ranking->offered_count, "items", items);
}

static bool walk_on(struct request *request) {
    if (!walk_step(request->walk, WALK_STEP_SIZE))
        return request_continue(request, walk_on);
    struct attention_job *job = request->job;
    json_t *reply = json_object();
    for (size_t i = 0; i < CONCERN_COUNT; i++)
        json_object_set_new(reply, concern_names[i], describe(&job->rankings[i]));
    return reply_json(request, STATUS_OK, reply);
}

static bool get_attention(struct request *request) {
    struct attention_job *job = request_new_job(request, sizeof *job, end_job);
    job->request = request;
    for (size_t i = 0; i < CONCERN_COUNT; i++)
        job->rankings[i].limit = WORST_SHOWN;
    principal_start_walk(request, (struct walk_plan){.queue = examine, .context = job});
    return walk_on(request);
}

const struct api_route attention_routes[] = {
    {GET, API("attention", get_attention)},
    {GET, API("attention/:vhost", get_attention)},
    {.pattern = NULL},
};

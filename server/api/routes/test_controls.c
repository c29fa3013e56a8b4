/* The test controls. Those that wait look again on a short timer, so that the broker needs no hook
 * that only tests would use. */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "server/api/routes/table.h"
#include "server/cluster/cluster.h"
#include "server/run/run.h"
#include "server/session/sessions.h"

enum {
    LOOK_AGAIN_MS = 2,
    LAST_WORDS_US = 20 * 1000,
    WAIT_DEFAULT_MS = 5000,
    WAIT_MAX_MS = 60 * 60 * 1000
};

#define CLOCK_OFFSET_MAX_MS (UINT64_C(200) * 365 * 24 * 60 * 60 * 1000)

static bool reply_when_complete(struct request *request) {
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

static bool hand_over(struct request *request, enum run_control control) {
    if (request->node->cluster != NULL)
        return request_refuse(request, "this control is for one broker; a cluster has `failover`");
    if (request->listener == VIA_HTTPS)
        return request_refuse(request, "this control needs plain HTTP or wqd.sock");
    if (run_hand_over(control, http_request_lend_socket(request->http)))
        return request_await_callback(request); /* The supervisor answers. */
    return amqp_fail(&request->error, AMQP_RESOURCE_ERROR, "the supervisor does not answer");
}

static bool test_crash(struct request *request) {
    return hand_over(request, RUN_CRASH);
}

static bool test_restart(struct request *request) {
    return hand_over(request, RUN_RESTART);
}

static bool test_reset(struct request *request) {
    return hand_over(request, RUN_RESET);
}

static void crash_now(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what, (void)context;
    run_crash();
}

/* Whoever asks learns from the cluster's status when the next epoch serves. */
static bool test_failover(struct request *request) {
    struct cluster *cluster = request->node->cluster;
    if (cluster == NULL)
        return request_refuse(request, "this control needs a cluster; use `wqd run --nodes 3`");
    event_base_once(cluster_network(cluster)->base, -1, EV_TIMEOUT, crash_now, NULL,
                    &(struct timeval){.tv_usec = LAST_WORDS_US});
    return reply_json(request, STATUS_OK,
                      json_pack("{ss sI}", "from", request->node->name, "epoch",
                                (json_int_t)replicator_epoch(cluster_replicator(cluster))));
}

static bool reply_when_idle(struct request *request) {
    if (broker_is_busy(request->broker))
        return request_continue_after_ms(request, reply_when_idle, 1);
    return reply_when_complete(request);
}

static bool test_advance_clock(struct request *request) {
    field_require(&request->body, "milliseconds");
    uint64_t milliseconds = field_count(&request->body, "milliseconds", 0);
    if (request->body.failed)
        return false;
    if (milliseconds > CLOCK_OFFSET_MAX_MS - run_clock_offset_ms())
        return request_refuse(request, "the clock goes at most 200 years ahead");
    run_set_clock_offset_ms(run_clock_offset_ms() + milliseconds);
    broker_advance_clock(request->broker, milliseconds);
    return request_continue(request, reply_when_idle);
}

/* This and the next two reply a turn later, when the sessions have told their clients. */
static bool test_drop_connections(struct request *request) {
    sessions_drop_all(request->node->sessions);
    return request_continue(request, reply_when_complete);
}

static bool test_block(struct request *request) {
    broker_block_publishers(request->broker, true);
    return request_continue(request, reply_when_complete);
}

static bool test_unblock(struct request *request) {
    broker_block_publishers(request->broker, false);
    return request_continue(request, reply_when_complete);
}

static bool test_nack_next(struct request *request) {
    uint64_t count = field_count(&request->body, "count", 1);
    if (request->body.failed)
        return false;
    broker_nack_next(request->broker, count);
    return reply_json(request, STATUS_NO_CONTENT, NULL);
}

static const char *const count_names[] = {"ready",  "unacked",   "delayed",
                                          "parked", "consumers", "finished"};

struct wait_job {
    struct amqp_bytes vhost, queue;
    uint64_t wanted[ARRAY_COUNT(count_names)]; /* UINT64_MAX for any */
    uint64_t ends_at_ms;
};

enum { WANTED_FINISHED = ARRAY_COUNT(count_names) - 1 };

/* Fails with what is not yet as wanted. */
static bool check_counts(struct request *request, const struct wait_job *job) {
    struct vhost *vhost = topology_vhost_named(request_topology(request), job->vhost);
    struct queue *queue = vhost != NULL ? vhost_queue_named(vhost, job->queue) : NULL;
    if (queue == NULL)
        return request_refuse(request, "timed out: there is no queue '%.*s' in vhost '%.*s'",
                              BYTES_ARGS(job->queue), BYTES_ARGS(job->vhost));
    if (job->wanted[WANTED_FINISHED] != UINT64_MAX && queue_settings(queue)->history_max_bytes == 0)
        return request_refuse(request,
                              "timed out: queue '%.*s' keeps no history; give it x-history-ttl, or "
                              "a policy with history-ttl",
                              BYTES_ARGS(job->queue));
    struct queue_counts counts = queue_counts(queue);
    const uint64_t found[] = {counts.ready,  counts.unacked,   counts.delayed,
                              counts.parked, counts.consumers, counts.finished};
    for (size_t i = 0; i < ARRAY_COUNT(count_names); i++) {
        if (job->wanted[i] != UINT64_MAX && job->wanted[i] != found[i])
            return request_refuse(request,
                                  "timed out: queue '%.*s' has %" PRIu64 " %s, not %" PRIu64,
                                  BYTES_ARGS(job->queue), found[i], count_names[i], job->wanted[i]);
    }
    return true;
}

static bool look_at_counts(struct request *request) {
    const struct wait_job *job = request->job;
    if (check_counts(request, job))
        return reply_when_complete(request);
    if (clock_monotonic_ms() < job->ends_at_ms)
        return request_continue_after_ms(request, look_at_counts, LOOK_AGAIN_MS);
    return reply_error(request, STATUS_TIMEOUT, "timeout", request->error.text);
}

static bool test_wait(struct request *request) {
    struct fields *body = &request->body;
    struct wait_job *job = request_new_job(request, sizeof *job, NULL);
    field_require(body, "queue");
    job->queue = field_name(body, "queue");
    job->vhost = field_is_set(body, "vhost") ? field_name(body, "vhost") : bytes_of("/");
    for (size_t i = 0; i < ARRAY_COUNT(count_names); i++)
        job->wanted[i] = field_count(body, count_names[i], UINT64_MAX);
    uint64_t timeout_ms = field_count(body, "timeout_ms", WAIT_DEFAULT_MS);
    if (timeout_ms > WAIT_MAX_MS)
        field_refuse(body, "timeout_ms", "at most an hour");
    job->ends_at_ms = clock_monotonic_ms() + timeout_ms;
    return !body->failed && look_at_counts(request);
}

const struct api_route test_controls_routes[] = {
    {TEST("crash", test_crash)},
    {TEST("restart", test_restart)},
    {TEST("reset", test_reset)},
    {TEST("failover", test_failover)},
    {TEST("advance-clock", test_advance_clock)},
    {TEST("drop-connections", test_drop_connections)},
    {TEST("block", test_block)},
    {TEST("unblock", test_unblock)},
    {TEST("nack-next", test_nack_next)},
    {TEST("wait", test_wait)},
    {.pattern = NULL},
};

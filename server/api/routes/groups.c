/* A queue's groups: listing, pausing and purging them. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/api/job_query.h"
#include "server/api/job_reply.h"
#include "server/api/principal.h"
#include "server/api/routes/table.h"
#include "server/broker/backlog/groups.h"
#include "server/broker/topology/declare.h"

enum { PAGE_SIZE_DEFAULT = 100 };

struct list_job {
    struct queue *queue;           /* retained */
    struct group_listing *listing; /* NULL once it has ended */
    uint64_t page, page_size;      /* `page` is 0 without paging */
    struct group_row *rows;
    size_t count, sent;
    uint64_t total;
};

static void end_list(void *context) {
    struct list_job *job = context;
    if (job->listing != NULL)
        group_listing_cancel(job->listing);
    queue_release(job->queue);
    free(job->rows);
}

static const char *hold_of(const struct queue *queue, const struct group_row *row) {
    static const char *const names[] = {[HOLD_PAUSED] = "paused",
                                        [HOLD_BACKOFF] = "backoff",
                                        [HOLD_CONCURRENCY] = "concurrency",
                                        [HOLD_RATE] = "group_rate_limit"};
    if (row->hold != HOLD_NONE || row->ready == 0)
        return names[row->hold];
    if (queue_settings(queue)->paused)
        return "queue_paused";
    return queue_is_throttled(queue) ? "rate_limit" : NULL;
}

static json_t *row_to_json(const struct request *request, const struct queue *queue,
                           const struct group_row *row) {
    uint64_t age = time_until(broker_now(request->broker), row->oldest_enqueued_at);
    bool has_age = row->ready > 0 && row->oldest_enqueued_at != 0;
    // clang-format off
    return json_pack("{so sI sI so? sb ss?}",
        "key", bytes_to_exact_json(group_key_bytes(&row->key)),
        "messages_ready", (json_int_t)row->ready,
        "messages_unacknowledged", (json_int_t)row->unacked,
        "oldest_age_ms", has_age ? json_integer((json_int_t)age) : NULL,
        "paused", row->hold == HOLD_PAUSED,
        "held_back_by", hold_of(queue, row));
    // clang-format on
}

static uint64_t page_count(const struct list_job *job) {
    uint64_t count = (job->total + job->page_size - 1) / job->page_size;
    return min_u64(count, GROUPS_LISTED_MAX / job->page_size);
}

static bool send_rows(struct request *request) {
    struct list_job *job = request->job;
    for (size_t end = min_u64(job->sent + STEP_SIZE, job->count); job->sent < end; job->sent++) {
        reply_append_text(request, job->sent > 0 ? "," : "");
        reply_append_json(request, row_to_json(request, job->queue, &job->rows[job->sent]));
    }
    if (job->sent < job->count)
        return reply_part(request, send_rows);
    char tail[256] = "]";
    if (job->page > 0)
        snprintf(tail, sizeof tail,
                 "],\"item_count\":%zu,\"filtered_count\":%" PRIu64 ",\"total_count\":%" PRIu64
                 ",\"page\":%" PRIu64 ",\"page_count\":%" PRIu64 ",\"page_size\":%" PRIu64 "}",
                 job->count, job->total, job->total, job->page, page_count(job), job->page_size);
    reply_append_text(request, tail);
    return reply_end(request);
}

static bool send_page(struct request *request) {
    const struct list_job *job = request->job;
    if (job->rows == NULL)
        return amqp_fail(&request->error, AMQP_NOT_FOUND, "the queue was deleted");
    if (job->page > 1 && job->page > page_count(job))
        return reply_error(request, STATUS_BAD_REQUEST, "page_out_of_range",
                           "the listing ends before that page");
    reply_append_text(request, job->page > 0 ? "{\"items\":[" : "[");
    return send_rows(request);
}

static void keep_page(void *context, const struct group_page *page) {
    struct request *request = context;
    struct list_job *job = request->job;
    job->listing = NULL;
    if (page != NULL) {
        job->rows = memcpy(must_calloc(page->count + 1, sizeof *job->rows), page->rows,
                           page->count * sizeof *job->rows);
        job->count = page->count;
        job->total = page->total;
    }
    request_continue(request, send_page);
}

static bool list_groups(struct request *request) {
    struct list_job *job = request_new_job(request, sizeof *job, end_list);
    job->queue = queue_retain(request->queue);
    job->page_size = PAGE_SIZE_DEFAULT;
    if (!request_number(request, "page", &job->page) ||
        !request_number(request, "page_size", &job->page_size))
        return false;
    if (request_query(request, "page") == NULL)
        job->page_size = GROUPS_LISTED_MAX;
    else if (job->page == 0 || job->page_size == 0 ||
             job->page > GROUPS_LISTED_MAX / job->page_size)
        return reply_error(request, STATUS_BAD_REQUEST, "invalid_pagination_parameters",
                           "pages count from 1, and only the longest 10,000 groups are listed");
    size_t end = max_u64(job->page, 1) * job->page_size;
    job->listing = group_listing_start(queue_backlog(job->queue), end - job->page_size, end,
                                       keep_page, request);
    return request_await_callback(request);
}

/* The key lies in the request's pool. */
static bool read_key(struct request *request, struct amqp_bytes *key) {
    struct buffer bytes = {0};
    bool is_text = bytes_from_exact_json(&bytes, json_object_get(request->json, "group"));
    *key = pool_keep_buffer(&request->pool, bytes);
    return (is_text && key->size <= GROUP_KEY_MAX) ||
           request_refuse(request, "'group' must be a key, as a string of at most %d bytes",
                          GROUP_KEY_MAX);
}

static void log_change(const struct request *request, struct amqp_bytes key, const char *deed,
                       uint64_t count) {
    char what[GROUP_KEY_MAX + 32];
    snprintf(what, sizeof what, "group '%.*s' %s", BYTES_ARGS(key), deed);
    principal_log_change(request, what, count);
}

static bool set_paused(struct request *request, bool paused) {
    struct amqp_bytes key;
    if (!read_key(request, &key))
        return false;
    if (paused && !backlog_is_grouped(queue_backlog(request->queue)))
        return request_refuse(request, QUEUE_FORMAT " has no groups: it needs a group-header",
                              QUEUE_ARGS(queue_identity(request->queue)));
    if (!queue_set_group_paused(request->queue, key, paused, &request->error))
        return false;
    log_change(request, key, paused ? "paused" : "resumed", queue_counts(request->queue).ready);
    return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

static bool pause_group(struct request *request) {
    return set_paused(request, true);
}

static bool resume_group(struct request *request) {
    return set_paused(request, false);
}

struct purge_job {
    struct job *running; /* NULL once it has finished */
    struct amqp_bytes key;
    json_t *result;
    bool failed, dry_run;
};

static void end_purge(void *context) {
    const struct purge_job *job = context;
    if (job->running != NULL)
        job_cancel(job->running);
    json_decref(job->result);
}

static bool send_purged(struct request *request) {
    const struct purge_job *job = request->job;
    return reply_json(request, job->failed ? error_status(&request->error) : STATUS_OK,
                      json_incref(job->result));
}

static void note_purged(void *context, const struct job_result *result) {
    struct request *request = context;
    struct purge_job *job = request->job;
    job->running = NULL;
    job->failed = result->failed;
    request->error = result->error;
    job->result = result->failed ? error_to_json(&result->error) : json_object();
    job_result_to_json(result, job->result);
    if (result->done > 0 && !job->dry_run)
        log_change(request, job->key, "purged", result->done);
    request_continue(request, send_purged);
}

/* A filter or a misspelt trial that was ignored would cost the whole group. */
static bool check_purge_query(struct request *request) {
    const struct http_parameter *given;
    for (size_t i = 0; (given = http_target_query(request->target, i)) != NULL; i++)
        if (strcmp(given->key, "dry_run") != 0 && strcmp(given->key, "as_of") != 0)
            return request_refuse(request, "a purge takes only 'dry_run' and 'as_of', not '%s'",
                                  given->key);
    return true;
}

static bool purge_group(struct request *request) {
    struct purge_job *job = request_new_job(request, sizeof *job, end_purge);
    if (!read_key(request, &job->key))
        return false;
    if (job->key.size == 0)
        return request_refuse(request, "the group's key is empty");
    struct job_request order = {.action = JOB_PURGE,
                                .queue = request->queue,
                                .filter.group = group_id_of(job->key),
                                .finished = note_purged,
                                .context = request};
    if (!check_purge_query(request) || !query_dry_run(request, &order.dry_run) ||
        !query_as_of(request, &order.as_of))
        return false;
    job->dry_run = order.dry_run;
    job->running = job_start(broker_jobs(request->broker), &order);
    return request_await_callback(request);
}

const struct api_route groups_routes[] = {
    {GET, QUEUE("/groups", list_groups), .needs = NEEDS_READ},
    {POST, QUEUE("/groups/pause", pause_group), .json = true, .needs = NEEDS_CONFIGURE},
    {POST, QUEUE("/groups/resume", resume_group), .json = true, .needs = NEEDS_CONFIGURE},
    {POST, QUEUE("/groups/purge", purge_group), .json = true, .needs = NEEDS_READ},
    {.pattern = NULL},
};

#include "server/api/listing.h"

#include <event2/buffer.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "server/api/principal.h"
#include "server/broker/topology/pattern.h"

enum { PAGE_SIZE_DEFAULT = 100, PAGE_SIZE_MAX = 500 };
enum { RANKING_STEP_US = 300, SENDING_STEP_US = 1000, WALK_SLICE = 32 };

struct listing_job {
    struct listing listing; /* first, so that `request->job` is the listing too */
    void (*add_all)(struct listing *listing);
    struct buffer aliases; /* of the next row */
    struct buffer rows;    /* encoded one after another */
    size_t ranked_size;    /* how much of them was offered to the ranking or filtered out */
    size_t total_count, sent_count;
    struct pattern *pattern;
    const char *vhost, *sort_field;
    struct ranking ranking;
    uint64_t page, page_size, page_count; /* `page` is 0 without paging */
    bool is_within;                       /* the rows are a field of another object */
};

static struct listing_job *job_of(struct listing *listing) {
    return CONTAINER_OF(listing, struct listing_job, listing);
}

static void end_listing(void *context) {
    struct listing_job *job = context;
    name_cursor_close(&job->listing.cursor);
    if (job->listing.notes != NULL)
        job->listing.free_notes(job->listing.notes);
    ranking_free(&job->ranking);
    pattern_free(job->pattern);
    buffer_free(&job->aliases);
    buffer_free(&job->rows);
    buffer_free(&job->listing.table);
}

static json_t *render_table(struct request *request, const struct row *row) {
    (void)request;
    json_t *object = table_to_json(row->table);
    if (row->vhost.size > 0)
        set_bytes(object, "vhost", row->vhost);
    return object;
}

/* NULL for an empty one. */
static const char *given_text(const struct request *request, const char *key) {
    const char *text = request_query(request, key);
    return text != NULL && *text != '\0' ? text : NULL;
}

struct listing *listing_new(struct request *request, row_renderer *render) {
    struct listing_job *job = request_new_job(request, sizeof *job, end_listing);
    job->listing.request = request;
    job->listing.is_searched = given_text(request, "name") != NULL;
    job->listing.render = render != NULL ? render : render_table;
    return &job->listing;
}

void listing_add(struct listing *listing, struct amqp_bytes vhost, struct amqp_bytes name) {
    struct listing_job *job = job_of(listing);
    put_short_string(&job->rows, vhost);
    put_short_string(&job->rows, name);
    put_long_string(&job->rows, buffer_bytes(&listing->table));
    put_long_string(&job->rows, buffer_bytes(&job->aliases));
    listing->table.size = job->aliases.size = 0;
    job->total_count++;
}

void listing_add_alias(struct listing *listing, struct amqp_bytes text) {
    put_long_string(&job_of(listing)->aliases, text);
}

/* Its aliases follow. */
static struct row take_row(struct cursor *rows) {
    struct row row;
    row.vhost = take_short_string(rows);
    row.name = take_short_string(rows);
    row.table = take_long_string(rows);
    return row;
}

void listing_add_here(struct listing *listing, struct amqp_bytes name) {
    listing_add(listing, vhost_name(listing->vhost), name);
}

static void enter_vhost(void *context, struct vhost *vhost) {
    struct listing *listing = context;
    listing->vhost = vhost;
    if (job_of(listing)->add_all != NULL)
        job_of(listing)->add_all(listing);
}

void listing_walk(struct listing *listing, struct walk_plan plan) {
    plan.enter = enter_vhost;
    plan.context = listing;
    principal_start_walk(listing->request, plan);
}

void listing_add_vhosts(struct listing *listing, void (*add_all)(struct listing *listing)) {
    job_of(listing)->add_all = add_all;
    listing_walk(listing, (struct walk_plan){0});
}

/* False if there are no more to come. */
static bool add_more_rows(struct listing *listing) {
    if (listing->add_next != NULL)
        return listing->add_next(listing);
    return listing->request->walk != NULL && !walk_step(listing->request->walk, WALK_SLICE);
}

/* Fields */

static json_t *field_at(json_t *object, const char *path, size_t path_size) {
    const char *dot = memchr(path, '.', path_size);
    if (dot == NULL)
        return json_object_getn(object, path, path_size);
    size_t size = (size_t)(dot - path);
    json_t *inner = json_object_getn(object, path, size);
    return inner == NULL ? NULL : field_at(inner, dot + 1, path_size - size - 1);
}

static void copy_field(json_t *to, json_t *from, const char *path, size_t path_size) {
    json_t *value = field_at(from, path, path_size);
    if (value == NULL)
        return;
    for (const char *dot; (dot = memchr(path, '.', path_size)) != NULL; path = dot + 1) {
        size_t size = (size_t)(dot - path);
        if (json_object_getn(to, path, size) == NULL)
            json_object_setn_new(to, path, size, json_object());
        to = json_object_getn(to, path, size);
        path_size -= size + 1;
    }
    json_object_setn(to, path, path_size, value);
}

/* Takes over `object`. */
static json_t *select_columns(const struct request *request, json_t *object) {
    const char *columns = request_query(request, "columns");
    if (columns == NULL || *columns == '\0')
        return object;
    json_t *selected = json_object();
    while (*columns != '\0') {
        size_t size = strcspn(columns, ",");
        copy_field(selected, object, columns, size);
        columns += size + (columns[size] == ',');
    }
    json_decref(object);
    return selected;
}

bool reply_object(struct request *request, json_t *object) {
    if (object == NULL)
        return reply_not_found(request);
    return reply_json(request, STATUS_OK, select_columns(request, object));
}

json_t *finish_table(struct buffer *table) {
    json_t *object = table_to_json(buffer_bytes(table));
    buffer_free(table);
    return object;
}

/* Sending */

static bool send_rows(struct request *request) {
    struct listing_job *job = request->job;
    uint64_t began_us = clock_monotonic_us();
    for (const struct row *row; (row = ranking_take(&job->ranking)) != NULL;) {
        json_t *object = job->listing.render(request, row);
        if (object != NULL) {
            reply_append_text(request, job->sent_count++ > 0 ? "," : "");
            reply_append_json(request, job->is_within ? object : select_columns(request, object));
        }
        if (clock_monotonic_us() - began_us > SENDING_STEP_US)
            return reply_part(request, send_rows);
    }
    reply_append_text(request, job->is_within ? "]}" : "]");
    if (job->page > 0) {
        char tail[256];
        snprintf(tail, sizeof tail,
                 ",\"item_count\":%zu,\"filtered_count\":%zu,\"total_count\":%zu,\"page\":%" PRIu64
                 ",\"page_count\":%" PRIu64 ",\"page_size\":%" PRIu64 "}",
                 job->sent_count, job->ranking.offered_count, job->total_count, job->page,
                 job->page_count, job->page_size);
        reply_append_text(request, tail);
    }
    return reply_end(request);
}

static bool send_page(struct request *request) {
    struct listing_job *job = request->job;
    if (job->page > 0)
        job->page_count = (job->ranking.offered_count + job->page_size - 1) / job->page_size;
    if (job->page > 1 && job->page > job->page_count)
        return reply_error(request, STATUS_BAD_REQUEST, "page_out_of_range",
                           "the listing ends before that page");
    ranking_close(&job->ranking, job->page > 0 ? (job->page - 1) * job->page_size : 0);
    reply_append_text(request, job->page > 0 ? "{\"items\":[" : "[");
    return send_rows(request);
}

/* Filtering and sorting */

static bool passes(const struct listing_job *job, const struct row *row, struct cursor aliases) {
    if (job->vhost != NULL && !bytes_are(row->vhost, job->vhost))
        return false;
    bool found = job->pattern == NULL || pattern_matches(job->pattern, row->name);
    while (!found && aliases.left > 0)
        found = pattern_matches(job->pattern, take_long_string(&aliases));
    return found;
}

static bool find_value_cheaply(const struct listing_job *job, const struct row *row,
                               struct sort_value *value) {
    const struct listing *listing = &job->listing;
    if (job->sort_field == NULL)
        return true;
    bool by_name = strcmp(job->sort_field, "name") == 0;
    if (listing->rows_have_names && (by_name || strcmp(job->sort_field, "vhost") == 0)) {
        value->text = by_name ? row->name : row->vhost;
        return true;
    }
    return listing->find_number != NULL &&
           listing->find_number(listing->request, row, job->sort_field, &value->number);
}

static void rank_row(struct listing_job *job, const struct row *row) {
    struct sort_value value = {0};
    json_t *object = NULL;
    if (!find_value_cheaply(job, row, &value)) {
        object = job->listing.render(job->listing.request, row);
        const json_t *field = field_at(object, job->sort_field, strlen(job->sort_field));
        value.number = json_is_number(field) ? json_number_value(field) : json_is_true(field);
        value.text = bytes_of_json(field);
    }
    ranking_offer(&job->ranking, row, value);
    json_decref(object);
}

static void rank_next_row(struct listing_job *job) {
    struct cursor rows = cursor_over(buffer_bytes(&job->rows));
    take_bytes(&rows, job->ranked_size);
    struct row row = take_row(&rows);
    if (passes(job, &row, cursor_over(take_long_string(&rows))))
        rank_row(job, &row);
    job->ranked_size = job->rows.size - rows.left;
    if (rows.left == 0)
        job->ranked_size = job->rows.size = 0;
}

static bool rank_rows(struct request *request) {
    struct listing_job *job = request->job;
    uint64_t began_us = clock_monotonic_us();
    while (clock_monotonic_us() - began_us < RANKING_STEP_US) {
        if (job->rows.size > 0)
            rank_next_row(job);
        else if (!add_more_rows(&job->listing) && job->rows.size == 0)
            return send_page(request);
    }
    return request_continue(request, rank_rows);
}

static bool read_pattern(struct request *request, struct listing_job *job) {
    const char *name = given_text(request, "name");
    if (name == NULL)
        return true;
    bool literal = !request_flag(request, "use_regex");
    struct buffer text = {0};
    put_bytes(&text, bytes_of("(?i)"));
    for (; *name != '\0'; name++) {
        if (literal && strchr("\\^$.|?*+()[]{}", *name) != NULL)
            put_u8(&text, '\\');
        put_u8(&text, (uint8_t)*name);
    }
    job->pattern = pattern_new(pool_keep_buffer(&request->pool, text), &request->error);
    return job->pattern != NULL;
}

bool listing_reply(struct listing *listing) {
    struct request *request = listing->request;
    struct listing_job *job = job_of(listing);
    job->page_size = PAGE_SIZE_DEFAULT;
    if (!request_number(request, "page", &job->page) ||
        !request_number(request, "page_size", &job->page_size) || !read_pattern(request, job))
        return false;
    if (request_query(request, "page") != NULL &&
        (job->page == 0 || job->page_size == 0 || job->page_size > PAGE_SIZE_MAX))
        return reply_error(request, STATUS_BAD_REQUEST, "invalid_pagination_parameters",
                           "pages count from 1, and page_size is 1 to 500");
    job->vhost = given_text(request, "in_vhost");
    job->sort_field = given_text(request, "sort");
    job->ranking = (struct ranking){
        .limit = min_u64(job->page, UINT32_MAX) * job->page_size,
        .reverse = request_flag(request, "sort_reverse"),
        .by_arrival = listing->keep_order && job->sort_field == NULL,
    };
    return request_continue(request, rank_rows);
}

bool listing_reply_within(struct listing *listing, json_t *object, const char *key) {
    struct request *request = listing->request;
    json_object_set_new(object, key, json_array());
    object = select_columns(request, object);
    if (json_object_del(object, key) != 0)
        return reply_json(request, STATUS_OK, object);
    char *text = pool_keep(&request->pool, json_dumps(object, JSON_COMPACT));
    text[strlen(text) - 1] = '\0';
    evbuffer_add_printf(request->out, "%s%s\"%s\":", text, json_object_size(object) > 0 ? "," : "",
                        key);
    json_decref(object);
    job_of(listing)->is_within = true;
    job_of(listing)->ranking.by_arrival = true;
    return rank_rows(request);
}

static bool reply_first_row(struct request *request) {
    struct listing_job *job = request->job;
    if (request->walk != NULL && !walk_step(request->walk, WALK_STEP_SIZE))
        return request_continue(request, reply_first_row);
    if (job->total_count == 0)
        return reply_not_found(request);
    struct cursor rows = cursor_over(buffer_bytes(&job->rows));
    struct row row = take_row(&rows);
    return reply_object(request, job->listing.render(request, &row));
}

bool listing_reply_one(struct listing *listing) {
    return reply_first_row(listing->request);
}

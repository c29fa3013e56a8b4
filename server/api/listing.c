#include "server/api/listing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/api/principal.h"
#include "server/broker/topology/pattern.h"

enum { PAGE_SIZE_DEFAULT = 100, PAGE_SIZE_MAX = 500 };

struct entry {
    struct row row;
    json_t *sort_value;
};

struct listing_job {
    struct listing listing;
    void (*add_all)(struct listing *listing);
    struct buffer rows; /* encoded one after another */
    size_t total_count;
    struct entry *entries; /* the rows that pass the filter */
    size_t count;
    size_t next, end; /* the entries still to be rendered */
    size_t sent_count;
    const char *sort_field;
    uint64_t page, page_size, page_count; /* `page` is 0 without paging */
};

static struct listing_job *job_of(struct listing *listing) {
    return CONTAINER_OF(listing, struct listing_job, listing);
}

static void end_listing(void *context) {
    struct listing_job *job = context;
    for (size_t i = 0; i < job->count; i++)
        json_decref(job->entries[i].sort_value);
    free(job->entries);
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

struct listing *listing_new(struct request *request, row_renderer *render) {
    struct listing_job *job = request_new_job(request, sizeof *job, end_listing);
    job->listing.request = request;
    job->listing.render = render != NULL ? render : render_table;
    return &job->listing;
}

void listing_add(struct listing *listing, struct amqp_bytes vhost, struct amqp_bytes name) {
    struct listing_job *job = job_of(listing);
    put_short_string(&job->rows, vhost);
    put_short_string(&job->rows, name);
    put_long_string(&job->rows, buffer_bytes(&listing->table));
    listing->table.size = 0;
    job->total_count++;
}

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

static void add_vhost(void *context, struct vhost *vhost) {
    struct listing_job *job = context;
    job->listing.vhost = vhost;
    job->add_all(&job->listing);
}

void listing_add_vhosts(struct listing *listing, void (*add_all)(struct listing *listing)) {
    job_of(listing)->add_all = add_all;
    principal_each_vhost(listing->request, add_vhost, job_of(listing));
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

static bool send_entries(struct request *request) {
    struct listing_job *job = request->job;
    for (size_t done = 0; job->next < job->end; job->next++) {
        if (done++ == STEP_SIZE)
            return reply_part(request, send_entries);
        json_t *object = job->listing.render(request, &job->entries[job->next].row);
        if (object == NULL)
            continue;
        reply_append_text(request, job->sent_count++ > 0 ? "," : "");
        reply_append_json(request, select_columns(request, object));
    }
    reply_append_text(request, "]");
    if (job->page > 0) {
        char tail[256];
        snprintf(tail, sizeof tail,
                 ",\"item_count\":%zu,\"filtered_count\":%zu,\"total_count\":%zu,\"page\":%" PRIu64
                 ",\"page_count\":%" PRIu64 ",\"page_size\":%" PRIu64 "}",
                 job->sent_count, job->count, job->total_count, job->page, job->page_count,
                 job->page_size);
        reply_append_text(request, tail);
    }
    return reply_end(request);
}

static bool send_page(struct request *request) {
    struct listing_job *job = request->job;
    job->next = 0;
    job->end = job->count;
    if (job->page > 0) {
        job->next = (job->page - 1) * job->page_size;
        if (job->next + job->page_size < job->end)
            job->end = job->next + job->page_size;
    }
    reply_append_text(request, job->page > 0 ? "{\"items\":[" : "[");
    return send_entries(request);
}

/* Sorting */

static double rank_of(const json_t *value) {
    return json_is_number(value) ? json_number_value(value) : json_is_true(value);
}

static int compare_values(const json_t *a, const json_t *b) {
    int order = (rank_of(a) > rank_of(b)) - (rank_of(a) < rank_of(b));
    return order != 0 ? order : bytes_compare(bytes_of_json(a), bytes_of_json(b));
}

static int compare_entries(const void *first, const void *second, void *direction) {
    const struct entry *a = first, *b = second;
    int order = a->sort_value == b->sort_value ? 0 : compare_values(a->sort_value, b->sort_value);
    if (order == 0)
        order = bytes_compare(a->row.vhost, b->row.vhost);
    if (order == 0)
        order = bytes_compare(a->row.name, b->row.name);
    return order * *(const int *)direction;
}

static bool sort_entries(struct request *request) {
    struct listing_job *job = request->job;
    int direction = request_flag(request, "sort_reverse") ? -1 : 1;
    qsort_r(job->entries, job->count, sizeof *job->entries, compare_entries, &direction);
    return send_page(request);
}

static json_t *rendered_field(struct listing_job *job, row_renderer *render,
                              const struct row *row) {
    json_t *object = render != NULL ? render(job->listing.request, row) : NULL;
    json_t *value = json_incref(field_at(object, job->sort_field, strlen(job->sort_field)));
    json_decref(object);
    return value;
}

static bool find_sort_values(struct request *request) {
    struct listing_job *job = request->job;
    for (size_t done = 0; job->next < job->count; job->next++) {
        if (done++ == STEP_SIZE)
            return request_continue(request, find_sort_values);
        struct entry *entry = &job->entries[job->next];
        entry->sort_value = rendered_field(job, job->listing.render_brief, &entry->row);
        if (entry->sort_value == NULL)
            entry->sort_value = rendered_field(job, job->listing.render, &entry->row);
    }
    return sort_entries(request);
}

/* Filtering and paging */

static bool filter_rows(struct request *request, struct listing_job *job) {
    const char *name = request_query(request, "name");
    struct pattern *pattern = NULL;
    if (name != NULL && *name != '\0') {
        bool literal = !request_flag(request, "use_regex");
        struct buffer text = {0};
        put_bytes(&text, bytes_of("(?i)"));
        for (; *name != '\0'; name++) {
            if (literal && strchr("\\^$.|?*+()[]{}", *name) != NULL)
                put_u8(&text, '\\');
            put_u8(&text, (uint8_t)*name);
        }
        pattern = pattern_new(pool_keep_buffer(&request->pool, text), &request->error);
        if (pattern == NULL)
            return false;
    }
    job->entries = must_calloc(job->total_count + 1, sizeof *job->entries);
    for (struct cursor rows = cursor_over(buffer_bytes(&job->rows)); rows.left > 0;) {
        struct row row = take_row(&rows);
        if (pattern == NULL || pattern_matches(pattern, row.name))
            job->entries[job->count++].row = row;
    }
    pattern_free(pattern);
    return true;
}

bool listing_reply(struct listing *listing) {
    struct request *request = listing->request;
    struct listing_job *job = job_of(listing);
    job->page_size = PAGE_SIZE_DEFAULT;
    if (!request_number(request, "page", &job->page) ||
        !request_number(request, "page_size", &job->page_size) || !filter_rows(request, job))
        return false;
    if (request_query(request, "page") != NULL &&
        (job->page == 0 || job->page_size == 0 || job->page_size > PAGE_SIZE_MAX))
        return reply_error(request, STATUS_BAD_REQUEST, "invalid_pagination_parameters",
                           "pages count from 1, and page_size is 1 to 500");
    if (job->page > 0)
        job->page_count = (job->count + job->page_size - 1) / job->page_size;
    if (job->page > 1 && job->page > job->page_count)
        return reply_error(request, STATUS_BAD_REQUEST, "page_out_of_range",
                           "the listing ends before that page");

    job->sort_field = request_query(request, "sort");
    if (job->sort_field != NULL && *job->sort_field != '\0')
        return request_continue(request, find_sort_values);
    return request_continue(request, listing->keep_order ? send_page : sort_entries);
}

bool listing_reply_one(struct listing *listing) {
    struct listing_job *job = job_of(listing);
    if (job->total_count == 0)
        return reply_not_found(listing->request);
    struct cursor rows = cursor_over(buffer_bytes(&job->rows));
    struct row row = take_row(&rows);
    return reply_object(listing->request, listing->render(listing->request, &row));
}

/* Replies that list things. A handler first notes a light row for each, all in one step. Filtering,
 * sorting and paging work on rows, and only the rows that are sent become JSON, a few in a step. */
#pragma once

#include "server/api/request.h"

struct row {
    struct amqp_bytes vhost, name;
    struct amqp_bytes table; /* what was put in `listing->table` before the row was added */
};

/* Returns NULL if the thing has gone since. */
typedef json_t *row_renderer(struct request *request, const struct row *row);

struct listing {
    struct request *request;
    struct buffer table;
    struct vhost *vhost; /* the one being visited */
    /* Without one, a row is its vhost, if it has one, and its table. */
    row_renderer *render;
    /* Optional: some fields, cheaply, so that sorting by one of them renders nothing else. */
    row_renderer *render_brief;
    bool keep_order;
};

/* The listing is the request's job. `render` may be NULL. */
struct listing *listing_new(struct request *request, row_renderer *render);
/* Copies both names and `listing->table`, which it empties. */
void listing_add(struct listing *listing, struct amqp_bytes vhost, struct amqp_bytes name);
/* The same in `listing->vhost`. */
void listing_add_here(struct listing *listing, struct amqp_bytes name);
/* Calls `add_all` with `listing->vhost` set to each vhost that the request covers. */
void listing_add_vhosts(struct listing *listing, void (*add_all)(struct listing *listing));
bool listing_reply(struct listing *listing);
/* Replies with the first row alone, or with 404. */
bool listing_reply_one(struct listing *listing);

/* Replies with the columns that were asked for, or with 404 if `object` is NULL. Takes it over. */
bool reply_object(struct request *request, json_t *object);
/* Turns the fields into JSON, and frees the buffer. */
json_t *finish_table(struct buffer *table);

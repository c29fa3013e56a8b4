/* Replies that list things. A handler notes a light row for each: all at once or, if there can be
 * very many, by a walk or a cursor. Rows are filtered, sorted and paged in short steps, and only
 * those that are sent become JSON. */
#pragma once

#include "base/name_index.h"
#include "server/api/ranking.h"
#include "server/api/request.h"

/* Returns NULL if the thing has gone since. */
typedef json_t *row_renderer(struct request *request, const struct row *row);

struct listing {
    struct request *request;
    struct buffer table; /* becomes that of the next row */
    struct vhost *vhost; /* the one being visited */
    /* Without one, a row is its vhost, if it has one, and its table. */
    row_renderer *render;
    /* Optional: finds some numeric fields cheaply, so that sorting by one renders nothing. */
    bool (*find_number)(struct request *request, const struct row *row, const char *field,
                        double *number);
    /* Optional: adds the rows of the next thing at `cursor`, or returns false at its end. */
    bool (*add_next)(struct listing *listing);
    struct name_cursor cursor;
    void *notes; /* what the handler keeps from step to step */
    void (*free_notes)(void *notes);
    bool rows_have_names; /* the fields `name` and `vhost` are the row's */
    bool keep_order;
    bool is_searched; /* without a search, aliases may be left out */
};

/* The listing is the request's job. `render` may be NULL. */
struct listing *listing_new(struct request *request, row_renderer *render);
/* Copies both names and `listing->table`, which it empties. */
void listing_add(struct listing *listing, struct amqp_bytes vhost, struct amqp_bytes name);
/* The same in `listing->vhost`. */
void listing_add_here(struct listing *listing, struct amqp_bytes name);
/* Lets `name=` find the next row by this text too. */
void listing_add_alias(struct listing *listing, struct amqp_bytes text);
/* Adds rows in later steps, for each vhost that the request covers. The visitors' context is the
 * listing, with `listing->vhost` set. */
void listing_walk(struct listing *listing, struct walk_plan plan);
/* The same, but calls `add_all` once in each vhost. */
void listing_add_vhosts(struct listing *listing, void (*add_all)(struct listing *listing));
bool listing_reply(struct listing *listing);
/* Replies with `object`, which it takes over, with all rows as its field `key`. */
bool listing_reply_within(struct listing *listing, json_t *object, const char *key);
/* Replies with the first row alone, or with 404. */
bool listing_reply_one(struct listing *listing);

/* Replies with the columns that were asked for, or with 404 if `object` is NULL. Takes it over. */
bool reply_object(struct request *request, json_t *object);
/* Turns the fields into JSON, and frees the buffer. */
json_t *finish_table(struct buffer *table);

/* A request to the API, put together from a call, and its reply as JSON. */
#pragma once

#include "tools/wqctl/api.h"
#include "tools/wqctl/call.h"

enum { HTTP_NOT_FOUND = 404 };

struct request {
    const struct call *call;
    struct api_exchange exchange; /* set its `header`, or its `body` to send bytes as they are */
    struct buffer target;
    json_t *body;  /* owned; sent if it is not NULL */
    json_t *reply; /* owned; that of an error too, and NULL if there is none */
};

/* In `route`, $V stands for the vhost and $1, $2 for the command's arguments. $A stands for
 * "/VHOST" with --vhost, and for nothing without. $P stands for "queues", or for "exchanges" with
 * the switch --exchange. */
struct request request_new(const struct call *call, const char *method, const char *route);
/* The same with the method and route in the command's row. */
struct request request_of_command(const struct call *call);
/* The same, with the fields that declaring a queue and an exchange share. */
struct request request_declaration(const struct call *call);
void request_free(struct request *request);

void request_add_segment(struct request *request, const char *segment);
void request_add_parameter(struct request *request, const char *name, const char *value);
/* Adds each of these options that was given, under its own name. A switch is "true". */
void request_add_options(struct request *request, uint64_t options);
/* Orders a listing as --sort says, or else by `otherwise`, which may be NULL. */
void request_add_order(struct request *request, const char *otherwise);
/* Warns if none of the objects that came has that field, which the API passes over. */
void request_check_order(const struct request *request, const json_t *objects);
/* Sets a field of the body, and takes over `value`. */
void request_set(struct request *request, const char *name, json_t *value);
/* Does nothing if `text` is NULL. */
void request_set_text(struct request *request, const char *name, const char *text);

/* Returns whether the broker did it, and complains if not. */
bool request_send(struct request *request);
/* The same, but a 404 is left to the caller, who finds it in `exchange.status`. */
bool request_probe(struct request *request);
/* Prints the "warnings" of its reply. */
void request_show_warnings(const struct request *request);
/* Sends it, frees it, and returns the exit status. */
int request_finish(struct request *request);

/* The reply to a GET of `route`, or NULL after a complaint. The caller owns it. */
json_t *request_get(const struct call *call, const char *route);
/* RabbitMQ and an older wqd pass over `dry-run`, and would load the definitions. */
bool request_can_try_definitions(const struct call *call);
/* Runs a command that is no more than the method and route in its row. */
int run_route(const struct call *call);

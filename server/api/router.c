#include "server/api/router.h"

#include <stdio.h>

#include "server/api/principal.h"
#include "server/broker/topology/declare.h"

static bool reply_bad_method(struct request *request, unsigned allowed) {
    char methods[48];
    snprintf(methods, sizeof methods, "%s%s%s%s", allowed & EVHTTP_REQ_GET ? ", GET, HEAD" : "",
             allowed & EVHTTP_REQ_PUT ? ", PUT" : "", allowed & EVHTTP_REQ_POST ? ", POST" : "",
             allowed & EVHTTP_REQ_DELETE ? ", DELETE" : "");
    reply_header(request, "Allow", methods + 2);
    return reply_error(request, STATUS_BAD_METHOD, "method_not_allowed",
                       "this path does not take that method");
}

static bool admit(struct request *request) {
    const struct api_route *route = request->route;
    if (route->open && route->method == EVHTTP_REQ_GET)
        return route_to_handler(request);
    if (principal_is_another_site(request))
        return reply_error(request, STATUS_FORBIDDEN, "forbidden",
                           "the request comes from another site");
    return route->open ? route_to_handler(request) : principal_identify(request, route_to_handler);
}

/* `allowed` gets the methods of the routes that it passed over for their method alone. */
static bool match(struct request *request, const struct api_route *const *tables,
                  unsigned *allowed) {
    for (; *tables != NULL; tables++) {
        for (const struct api_route *route = *tables; route->pattern != NULL; route++) {
            if (!http_target_matches(request->target, route->pattern))
                continue;
            if (route->method == http_request_method(request->http)) {
                request->route = route;
                request->pattern = route->pattern;
                request->vhost_name = request_variable(request, "vhost");
                return true;
            }
            *allowed |= route->method;
        }
    }
    return false;
}

static bool parse_target(struct request *request) {
    request->target =
        http_target_parse(http_request_uri(request->http), &request->pool, &request->error);
    return request->target != NULL;
}

bool route_find(struct request *request, const struct api_route *const *tables) {
    return parse_target(request) && match(request, tables, &(unsigned){0});
}

bool route_request(struct request *request, const struct api_route *const *tables) {
    if (!parse_target(request))
        return false;
    const char *first = http_target_part(request->target, 0);
    if (request->listener == VIA_METRICS_PORT && (first == NULL || strcmp(first, "metrics") != 0))
        return reply_not_found(request);
    unsigned allowed = 0;
    if (match(request, tables, &allowed))
        return admit(request);
    return allowed != 0 ? reply_bad_method(request, allowed) : reply_not_found(request);
}

static bool check_name_sizes(struct request *request) {
    const char *exempt = request->route->long_variable;
    const void *long_part = exempt != NULL ? request_variable(request, exempt).data : NULL;
    const char *part;
    for (size_t i = 0; (part = http_target_part(request->target, i)) != NULL; i++) {
        if (part != long_part && strlen(part) > NAME_SIZE_MAX)
            return request_refuse(request, "a name is at most %d bytes long", NAME_SIZE_MAX);
    }
    return true;
}

static struct amqp_bytes subject_name(const struct request *request) {
    return request->route->subject == SUBJECT_QUEUE
               ? request_variable(request, "queue")
               : request_exchange_variable(request, "exchange");
}

/* An administrator needs no permission to look, nor for the routes that a tag guards. */
static bool check_vhost_access(struct request *request) {
    const struct api_route *route = request->route;
    bool only_looks = route->method == EVHTTP_REQ_GET && route->needs == 0;
    if (principal_may_enter(request, request->vhost_name) ||
        (route->monitored && principal_has_role(request, ROLE_MONITORING)) ||
        (principal_has_role(request, ROLE_ADMINISTRATOR) && (only_looks || route->role != 0)))
        return true;
    return amqp_fail(&request->error, AMQP_ACCESS_REFUSED,
                     "User not authorised to access virtual host");
}

static bool check_needs(struct request *request) {
    const struct api_route *route = request->route;
    enum resource_kind resource =
        route->subject == SUBJECT_QUEUE ? RESOURCE_QUEUE : RESOURCE_EXCHANGE;
    for (enum access_kind kind = 0; kind < ACCESS_KIND_COUNT; kind++) {
        if ((route->needs & (1U << kind)) &&
            !principal_check(request, kind, resource, subject_name(request)))
            return false;
    }
    return true;
}

static bool find_subject(struct request *request) {
    if (request->route->subject == SUBJECT_QUEUE) {
        request->queue = vhost_queue_named(request->vhost, subject_name(request));
        return request->queue != NULL && !queue_describe(request->queue).hidden;
    }
    if (request->route->subject == SUBJECT_EXCHANGE) {
        request->exchange = vhost_exchange_named(request->vhost, subject_name(request));
        return request->exchange != NULL;
    }
    return true;
}

static bool read_json(struct request *request) {
    struct amqp_bytes text = request_body_bytes(request);
    request->json = text.size == 0 ? json_object() : parse_object(text, &request->error);
    request->body = (struct fields){.object = request->json,
                                    .pool = &request->pool,
                                    .depth_max = request->settings->max_table_depth,
                                    .error = &request->error};
    return request->json != NULL;
}

/* A standby answers these routes itself, and passes one on only if it could not check the password.
 * The leader's health and metrics must not be taken for that standby's. */
static bool was_meant_for_standby(struct request *request) {
    struct credentials given;
    return request->forwarded_peer != NULL && request->route->on_standby &&
           principal_basic_credentials(request, &given);
}

bool route_to_handler(struct request *request) {
    const struct api_route *route = request->route;
    if (!route->open && !principal_check_role(request, route->role))
        return false;
    if (was_meant_for_standby(request))
        return reply_error(request, STATUS_UNAVAILABLE, "catching_up",
                           "this node is catching up, and does not have that user yet");
    if (route->test && !request->settings->test_controls)
        return reply_error(request, STATUS_FORBIDDEN, "forbidden",
                           "the test controls are off; use `wqd run` or --test-controls");
    if (!check_name_sizes(request))
        return false;
    if (request->vhost_name.data != NULL) {
        request->vhost = topology_vhost_named(request_topology(request), request->vhost_name);
        if (request->vhost == NULL && route->subject != SUBJECT_NEW_VHOST)
            return amqp_fail(&request->error, AMQP_NOT_FOUND, "no vhost '%.*s'",
                             BYTES_ARGS(request->vhost_name));
        if (!check_vhost_access(request) || !check_needs(request))
            return false;
        if (!find_subject(request))
            return reply_not_found(request);
    }
    if (route->json && request->json == NULL && !read_json(request))
        return false;
    return route->handle(request);
}

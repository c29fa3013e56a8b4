#include "server/http/routes.h"

#include <stdio.h>
#include <stdlib.h>

#include "server/broker/declare.h"
#include "server/http/caller.h"

enum { PATH_PARTS_MAX = 10, PARAMETERS_MAX = 64 };

struct path {
    struct amqp_bytes parts[PATH_PARTS_MAX];
    size_t count;
};

/* NULL if it holds a NUL. */
static const char *decode(struct request *request, const char *text, bool plus_is_space) {
    size_t size;
    char *decoded = pool_keep(&request->pool, evhttp_uridecode(text, plus_is_space, &size));
    return strlen(decoded) == size ? decoded : NULL;
}

static char *writable_copy(struct request *request, const char *text) {
    return pool_keep(&request->pool, strdup(text != NULL ? text : ""));
}

/* Splits before it decodes, since a name may hold an encoded slash. */
static bool split_path(struct request *request, const char *text, struct path *path) {
    char *rest = writable_copy(request, text);
    strsep(&rest, "/");
    while (rest != NULL && *rest != '\0') {
        const char *part = decode(request, strsep(&rest, "/"), false);
        if (part == NULL)
            return request_refuse(request, "the path holds a NUL");
        if (path->count == PATH_PARTS_MAX)
            return amqp_fail(&request->error, AMQP_NOT_FOUND, "Not Found");
        path->parts[path->count++] = bytes_of(part);
    }
    return true;
}

static bool split_query(struct request *request, const char *text) {
    char *rest = writable_copy(request, text);
    request->query = pool_keep(&request->pool, must_calloc(PARAMETERS_MAX, sizeof *request->query));
    while (rest != NULL) {
        char *value = strsep(&rest, "&");
        if (*value == '\0')
            continue;
        const char *key = decode(request, strsep(&value, "="), true);
        struct parameter parameter = {key, decode(request, value != NULL ? value : "", true)};
        if (parameter.key == NULL || parameter.value == NULL)
            return request_refuse(request, "the query holds a NUL");
        if (request->query_count == PARAMETERS_MAX)
            return request_refuse(request, "a query has at most %d parameters", PARAMETERS_MAX);
        request->query[request->query_count++] = parameter;
    }
    return true;
}

static struct amqp_bytes *variable_named(struct request *request, struct amqp_bytes word) {
    if (bytes_are(word, ":vhost"))
        return &request->vhost_name;
    if (bytes_are(word, ":name"))
        return &request->name;
    if (bytes_are(word, ":other"))
        return &request->other;
    return bytes_are(word, ":key") ? &request->key : NULL;
}

/* Sets the request's variables as it goes. */
static bool matches(struct request *request, const char *pattern, const struct path *path) {
    request->vhost_name = request->name = request->other = request->key = (struct amqp_bytes){0};
    size_t index = 0;
    for (; *pattern != '\0'; index++) {
        struct amqp_bytes word = {(const uint8_t *)pattern, strcspn(pattern, "/")};
        pattern += word.size + (pattern[word.size] == '/');
        if (index == path->count)
            return false;
        struct amqp_bytes *variable = variable_named(request, word);
        if (variable != NULL)
            *variable = path->parts[index];
        else if (!bytes_equal(word, path->parts[index]))
            return false;
    }
    return index == path->count;
}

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
    const struct http_route *route = request->route;
    if (route->open && route->method == EVHTTP_REQ_GET)
        return route_to_handler(request);
    if (caller_is_another_site(request))
        return reply_error(request, STATUS_FORBIDDEN, "forbidden",
                           "the request comes from another site");
    return route->open ? route_to_handler(request) : caller_identify(request);
}

bool route_request(struct request *request) {
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request->wire);
    struct path path = {0};
    if (!split_path(request, evhttp_uri_get_path(uri), &path) ||
        !split_query(request, evhttp_uri_get_query(uri)))
        return false;
    if (request->door == DOOR_METRICS && !bytes_are(path.parts[0], "metrics"))
        return reply_not_found(request);

    enum evhttp_cmd_type method = evhttp_request_get_command(request->wire);
    unsigned allowed = 0;
    for (const struct http_route *route = http_routes; route->pattern != NULL; route++) {
        if (!matches(request, route->pattern, &path))
            continue;
        if (route->method == (method == EVHTTP_REQ_HEAD ? EVHTTP_REQ_GET : method)) {
            request->route = route;
            return admit(request);
        }
        allowed |= route->method;
    }
    return allowed != 0 ? reply_bad_method(request, allowed) : reply_not_found(request);
}

/* An administrator needs no permission to look, nor for the routes that a tag guards. */
static bool check_vhost_access(struct request *request) {
    const struct http_route *route = request->route;
    bool only_looks = route->method == EVHTTP_REQ_GET && route->needs == 0;
    if (caller_may_enter(request, request->vhost_name) ||
        (caller_has_role(request, ROLE_ADMINISTRATOR) && (only_looks || route->role != 0)))
        return true;
    return amqp_fail(&request->error, AMQP_ACCESS_REFUSED,
                     "User not authorised to access virtual host");
}

static bool check_needs(struct request *request) {
    const struct http_route *route = request->route;
    enum resource_kind resource =
        route->subject == SUBJECT_QUEUE ? RESOURCE_QUEUE : RESOURCE_EXCHANGE;
    for (enum access_kind kind = 0; kind < ACCESS_KIND_COUNT; kind++) {
        if ((route->needs & (1U << kind)) && !caller_check(request, kind, resource, request->name))
            return false;
    }
    return true;
}

static bool find_subject(struct request *request) {
    if (request->route->subject == SUBJECT_QUEUE) {
        request->queue = vhost_queue_named(request->vhost, request->name);
        return request->queue != NULL && !queue_describe(request->queue).hidden;
    }
    if (request->route->subject == SUBJECT_EXCHANGE) {
        request->name = exchange_name_in_path(request->name);
        request->exchange = vhost_exchange_named(request->vhost, request->name);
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

bool route_to_handler(struct request *request) {
    const struct http_route *route = request->route;
    if (!route->open && !caller_check_role(request, route->role))
        return false;
    if (route->test && !request->settings->test_controls)
        return reply_error(request, STATUS_FORBIDDEN, "forbidden",
                           "the test controls are off; use `wqd run` or --test-controls");
    if (request->vhost_name.size > NAME_SIZE_MAX || request->name.size > NAME_SIZE_MAX ||
        request->other.size > NAME_SIZE_MAX)
        return request_refuse(request, "a name is at most %d bytes long", NAME_SIZE_MAX);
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

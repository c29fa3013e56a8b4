#include "tools/wqctl/request.h"

#include <curl/curl.h>
#include <stdlib.h>

#include "base/memory.h"
#include "tools/common/terminal.h"
#include "tools/wqctl/field.h"

enum { HTTP_REDIRECT = 300, HTTP_UNAUTHORIZED = 401, HTTP_TOO_LARGE = 413 };

static void put_encoded(struct buffer *out, const char *text) {
    char *encoded = curl_easy_escape(NULL, text, 0);
    put_bytes(out, bytes_of(encoded));
    curl_free(encoded);
}

struct request request_new(const struct call *call, const char *method, const char *route) {
    struct request request = {.call = call, .exchange.method = method};
    const char *vhost = call_text(call, OPT_VHOST, "/");
    for (const char *at = route; *at != '\0'; at++) {
        if (*at != '$')
            put_u8(&request.target, (uint8_t)*at);
        else if (*++at == 'V')
            put_encoded(&request.target, vhost);
        else if (*at == 'P')
            put_bytes(&request.target,
                      bytes_of(call_has(call, OPT_IN_EXCHANGE) ? "exchanges" : "queues"));
        else if (*at != 'A')
            put_encoded(&request.target, call->arguments[*at - '1']);
        else if (call_has(call, OPT_VHOST))
            request_add_segment(&request, vhost);
    }
    return request;
}

struct request request_of_command(const struct call *call) {
    return request_new(call, call->command->method, call->command->route);
}

struct request request_declaration(const struct call *call) {
    struct request request = request_of_command(call);
    request_set(&request, "durable", json_boolean(!call_has(call, OPT_TRANSIENT)));
    request_set(&request, "auto_delete", json_boolean(call_has(call, OPT_AUTO_DELETE)));
    request_set(&request, "arguments", call_pairs(call, OPT_ARG));
    return request;
}

void request_free(struct request *request) {
    buffer_free(&request->target);
    json_decref(request->body);
    json_decref(request->reply);
}

void request_add_segment(struct request *request, const char *segment) {
    put_u8(&request->target, '/');
    put_encoded(&request->target, segment);
}

void request_add_parameter(struct request *request, const char *name, const char *value) {
    struct buffer *target = &request->target;
    bool has_query = target->size > 0 && memchr(target->data, '?', target->size) != NULL;
    put_u8(target, has_query ? '&' : '?');
    put_bytes(target, bytes_of(name));
    put_u8(target, '=');
    put_encoded(target, value);
}

void request_add_options(struct request *request, uint64_t options) {
    for (size_t i = 0; i < request->call->option_count; i++) {
        const struct given_option *given = &request->call->options[i];
        const struct option_spec *spec = &option_specs[given->id];
        if (options_have(options, given->id))
            request_add_parameter(request, spec->name, spec->value != NULL ? given->text : "true");
    }
}

void request_add_order(struct request *request, const char *otherwise) {
    const char *sort = call_text(request->call, OPT_SORT, otherwise);
    if (sort == NULL)
        return;
    bool reversed = sort[0] == '-';
    request_add_parameter(request, "sort", reversed ? sort + 1 : sort);
    request_add_parameter(request, "sort_reverse", reversed ? "true" : "false");
}

void request_check_order(const struct request *request, const json_t *objects) {
    const char *sort = call_text(request->call, OPT_SORT, NULL);
    if (sort == NULL || json_array_size(objects) == 0)
        return;
    sort += sort[0] == '-';
    for (size_t i = 0; i < json_array_size(objects); i++) {
        if (field(json_array_get(objects, i), sort) != NULL)
            return;
    }
    complain("warning: nothing has the field '%s' to sort by; --json shows the fields", sort);
}

void request_set(struct request *request, const char *name, json_t *value) {
    if (request->body == NULL)
        request->body = json_object();
    json_object_set_new(request->body, name, value);
}

void request_set_text(struct request *request, const char *name, const char *text) {
    if (text != NULL)
        request_set(request, name, json_string_nocheck(text));
}

/* Leaves the status 0 after a complaint. */
static void exchange(struct request *request) {
    char *body = request->body != NULL ? json_dumps(request->body, JSON_COMPACT) : NULL;
    if (request->body != NULL && body == NULL) {
        complain("arguments and options must be UTF-8 text");
        return;
    }
    struct api_exchange *sent = &request->exchange;
    if (body != NULL)
        sent->body = bytes_of(body);
    put_u8(&request->target, '\0');
    sent->target = (const char *)request->target.data;
    api_exchange(request->call->api, sent);
    request->reply =
        json_loadb((const char *)sent->reply.data, sent->reply.size, JSON_ALLOW_NUL, NULL);
    if (sent->status > 0 && sent->status < HTTP_REDIRECT && sent->reply.size > 0 &&
        request->reply == NULL) {
        complain("the reply is not JSON; is this the management port of a broker?");
        sent->status = 0;
    }
    buffer_free(&sent->reply);
    free(body);
}

/* The API's plain 404 does not say what is missing, but the route does. */
static void complain_of_absence(const struct request *request) {
    static const struct {
        const char *route, *noun;
        bool is_in_vhost;
    } kinds[] = {
        {"queues/", "queue", true},
        {"exchanges/", "exchange", true},
        {"policies/", "policy", true},
        {"permissions/", "permission for", true},
        {"users/", "user", false},
        {"operator-policies/", "operator policy", true},
        {"topic-permissions/", "such topic permission for", true},
    };
    const struct call *call = request->call;
    const char *target = request->exchange.target;
    const char *name = call_text(call, OPT_EXCHANGE, call->arguments[0]);
    for (size_t i = 0; name != NULL && i < ARRAY_COUNT(kinds); i++) {
        if (!bytes_start_with(bytes_of(target), bytes_of(kinds[i].route)))
            continue;
        if (kinds[i].is_in_vhost)
            complain("no %s '%s' in vhost '%s'", kinds[i].noun, name,
                     call_text(call, OPT_VHOST, "/"));
        else
            complain("no %s '%s'", kinds[i].noun, name);
        return;
    }
    if (bytes_start_with(bytes_of(target), bytes_of("vhost-limits/")))
        complain("no vhost '%s'", call_text(call, OPT_VHOST, "/"));
    else
        complain("the broker has nothing at /api/%s", target);
}

/* Definitions are refused with a list of reasons. */
static void complain_of_each(const json_t *refusals) {
    for (size_t i = 0; i < json_array_size(refusals); i++)
        complain("%s", field_text(json_array_get(refusals, i), "text"));
}

static bool check_status(const struct request *request) {
    long status = request->exchange.status;
    if (request->exchange.is_quiet)
        return status > 0 && status < HTTP_REDIRECT;
    const char *reason = field_text(request->reply, "reason");
    if (status < HTTP_REDIRECT)
        return status > 0;
    if (status == HTTP_NOT_FOUND && (*reason == '\0' || strcmp(reason, "Not Found") == 0))
        complain_of_absence(request);
    else if (status == HTTP_TOO_LARGE)
        complain("the request is over the broker's --max-http-body; --data-dir allows more");
    else if (status == HTTP_UNAUTHORIZED)
        complain("access refused: %s", *reason != '\0' ? reason : "wrong user or password");
    else if (json_array_size(field(request->reply, "refusals")) > 0)
        complain_of_each(field(request->reply, "refusals"));
    else if (*reason != '\0')
        complain("%s", reason);
    else
        complain("the broker answered with HTTP status %ld", status);
    return false;
}

bool request_send(struct request *request) {
    exchange(request);
    return check_status(request);
}

bool request_probe(struct request *request) {
    exchange(request);
    return request->exchange.status == HTTP_NOT_FOUND || check_status(request);
}

void request_show_warnings(const struct request *request) {
    const json_t *warnings = json_object_get(request->reply, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        if (json_is_string(json_array_get(warnings, i)))
            complain("warning: %s", json_string_value(json_array_get(warnings, i)));
}

int request_finish(struct request *request) {
    bool done = request_send(request);
    request_free(request);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

json_t *request_get(const struct call *call, const char *route) {
    struct request request = request_new(call, "GET", route);
    json_t *reply = NULL;
    if (request_send(&request))
        reply = request.reply != NULL ? json_incref(request.reply) : json_null();
    request_free(&request);
    return reply;
}

bool request_can_try_definitions(const struct call *call) {
    struct request request = request_new(call, "POST", "definitions?dry-run=true");
    request.body = json_object();
    bool can = request_send(&request) && field(request.reply, "skipped") != NULL;
    request_free(&request);
    return can;
}

int run_route(const struct call *call) {
    struct request request = request_of_command(call);
    request_add_options(&request, OPTION(IF_EMPTY) | OPTION(IF_UNUSED));
    return request_finish(&request);
}

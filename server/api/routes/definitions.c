#include <stdio.h>
#include <stdlib.h>

#include "server/api/principal.h"
#include "server/api/routes/table.h"
#include "server/api/tokens.h"
#include "server/definitions/export.h"
#include "server/definitions/import.h"
#include "server/definitions/parse.h"
#include "server/http/form.h"

static void end_export(void *context) {
    export_free(*(struct exporter **)context);
}

static bool send_entries(struct request *request) {
    struct buffer text = {0};
    bool whole = export_write(*(struct exporter **)request->job, &text, STEP_SIZE);
    reply_append_bytes(request, buffer_bytes(&text));
    buffer_free(&text);
    return whole ? reply_end(request) : reply_part(request, send_entries);
}

static bool get_definitions(struct request *request) {
    struct exporter **job = request_new_job(request, sizeof *job, end_export);
    *job = export_new(request_topology(request), request->auth, request->vhost,
                      request_flag(request, "for-rabbitmq"));
    const char *name = request_query(request, "download");
    if (name != NULL) {
        char disposition[300], *encoded = evhttp_encode_uri(name);
        snprintf(disposition, sizeof disposition, "attachment; filename=%s", encoded);
        free(encoded);
        reply_header(request, "Content-Disposition", disposition);
    }
    return send_entries(request);
}

static void revoke_tokens(void *context, struct amqp_bytes user) {
    const struct request *request = context;
    tokens_revoke(request->tokens, user);
}

static bool find_text(struct request *request, struct amqp_bytes *text) {
    const char *type = request_header(request, "Content-Type");
    *text = request_body_bytes(request);
    if (text->size == 0)
        return request_refuse(request, "the request has no body");
    return !http_is_form(type) || http_form_part(type, *text, "file", text) ||
           request_refuse(request, "the form has no part named 'file'");
}

/* The reason has a line for each. */
static bool reply_refusals(struct request *request, const struct report *report, bool skipping) {
    json_t *refusals = json_copy(report->faults);
    if (!skipping)
        json_array_extend(refusals, report->unsupported);
    struct buffer reason = {0};
    for (size_t i = 0; i < json_array_size(refusals); i++) {
        put_bytes(&reason, bytes_of(i > 0 ? "\n" : ""));
        put_bytes(&reason, bytes_of(report_text(json_array_get(refusals, i))));
    }
    put_u8(&reason, '\0');
    json_t *body = error_body("bad_request", (const char *)reason.data);
    buffer_free(&reason);
    json_object_set_new(body, "refusals", refusals);
    return reply_json(request, STATUS_BAD_REQUEST, body);
}

static bool load(struct request *request, struct report *report) {
    struct import_options options = {
        .editor = principal_editor(request),
        .depth_max = request->settings->max_table_depth,
        .vhost = request->vhost_name,
        .check_only = request_flag(request, "dry-run"),
        .skip_unsupported = request_flag(request, "skip-unsupported"),
        .password_changed = revoke_tokens,
        .context = request,
    };
    if (!definitions_import(&options, request->json, report))
        return reply_refusals(request, report, options.skip_unsupported);
    if (!options.check_only &&
        json_array_size(report->warnings) + json_array_size(report->unsupported) == 0)
        return reply_when_stored(request, STATUS_NO_CONTENT, NULL);
    return reply_when_stored(
        request, STATUS_OK,
        json_pack("{sO sO}", "warnings", report->warnings, "skipped", report->unsupported));
}

static bool post_definitions(struct request *request) {
    struct amqp_bytes text;
    if (!find_text(request, &text) || !broker_may_define(request->broker, &request->error))
        return false;
    struct report report = report_new();
    request->json = definitions_parse(text, &report, &request->error);
    bool answered = request->json != NULL && load(request, &report);
    report_free(&report);
    return answered;
}

const struct api_route definitions_routes[] = {
    {GET, API("definitions", get_definitions), ADMINISTRATOR},
    {GET, API("definitions/:vhost", get_definitions), ADMINISTRATOR},
    {GET, API("all-configuration", get_definitions), ADMINISTRATOR},
    {POST, API("definitions", post_definitions), ADMINISTRATOR},
    {POST, API("definitions/:vhost", post_definitions), ADMINISTRATOR},
    {POST, API("all-configuration", post_definitions), ADMINISTRATOR},
    {.pattern = NULL},
};

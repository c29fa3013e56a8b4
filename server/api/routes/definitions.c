#include "server/api/principal.h"
#include "server/api/routes/table.h"
#include "server/api/tokens.h"
#include "server/definitions/export.h"
#include "server/definitions/import.h"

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
    *job = export_new(request_topology(request), request->auth, request->vhost);
    return send_entries(request);
}

static void revoke_tokens(void *context, struct amqp_bytes user) {
    const struct request *request = context;
    tokens_revoke(request->tokens, user);
}

static bool post_definitions(struct request *request) {
    if (request_body_bytes(request).size == 0)
        return request_refuse(request, "the request has no body");
    if (!broker_may_define(request->broker, &request->error))
        return false;
    struct import_options options = {
        .editor = principal_editor(request),
        .depth_max = request->settings->max_table_depth,
        .vhost = request->vhost_name,
        .password_changed = revoke_tokens,

        .context = request,
    };
    json_t *warnings = json_array();
    bool loaded = definitions_import(&options, request->json, warnings, &request->error);
    if (loaded && json_array_size(warnings) > 0)
        return reply_when_stored(request, STATUS_OK, json_pack("{so}", "warnings", warnings));
    json_decref(warnings);
    return loaded && reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

const struct api_route definitions_routes[] = {
    {GET, API("definitions", get_definitions), ADMINISTRATOR},
    {GET, API("definitions/:vhost", get_definitions), ADMINISTRATOR},
    {POST, API("definitions", post_definitions), ADMINISTRATOR, .json = true},
    {POST, API("definitions/:vhost", post_definitions), ADMINISTRATOR, .json = true},
    {.pattern = NULL},
};

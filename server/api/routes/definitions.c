#include <stdio.h>
#include <stdlib.h>

#include "server/api/routes/importing.h"
#include "server/api/routes/table.h"
#include "server/definitions/export.h"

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

const struct api_route definitions_routes[] = {
    {GET, API("definitions", get_definitions), ADMINISTRATOR},
    {GET, API("definitions/:vhost", get_definitions), ADMINISTRATOR},
    {GET, API("all-configuration", get_definitions), ADMINISTRATOR},
    {POST, API("definitions", post_definitions), ADMINISTRATOR},
    {POST, API("definitions/:vhost", post_definitions), ADMINISTRATOR},
    {POST, API("all-configuration", post_definitions), ADMINISTRATOR},
    {.pattern = NULL},
};

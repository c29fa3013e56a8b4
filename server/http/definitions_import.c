/* The two ways in for a definitions file: a request, and --definitions. */
#include <errno.h>
#include <stdio.h>

#include "server/http/api.h"
#include "server/http/definitions.h"

bool post_definitions(struct request *request) {
    if (request_body_bytes(request).size == 0)
        return request_refuse(request, "the request has no body");
    if (!broker_may_define(request->broker, &request->error))
        return false;
    struct import import = {.topology = request_topology(request),
                            .auth = request->auth,
                            .depth_max = request->settings->max_table_depth,
                            .request = request};
    bool loaded = definitions_load(&import, request->json);
    if (loaded && json_array_size(import.warnings) > 0)
        return reply_when_stored(request, STATUS_OK,
                                 json_pack("{so}", "warnings", import.warnings));
    json_decref(import.warnings);
    request->error = import.error;
    return loaded && reply_when_stored(request, STATUS_NO_CONTENT, NULL);
}

static json_t *read_file(const char *path, struct amqp_error *error) {
    FILE *file = fopen(path, "re");
    struct buffer text = {0};
    uint8_t block[BUFSIZ];
    while (file != NULL && !feof(file) && !ferror(file))
        put_bytes(&text, (struct amqp_bytes){block, fread(block, 1, sizeof block, file)});
    json_t *object = NULL;
    if (file == NULL || ferror(file))
        amqp_fail(error, AMQP_NOT_FOUND, "%s", strerror(errno));
    else
        object = parse_object(buffer_bytes(&text), error);
    if (file != NULL)
        fclose(file);
    buffer_free(&text);
    return object;
}

bool http_load_definitions(const struct settings *settings, struct broker *broker,
                           struct auth *auth) {
    struct import import = {
        .topology = broker_topology(broker), .auth = auth, .depth_max = settings->max_table_depth};
    json_t *file = read_file(settings->definitions, &import.error);
    bool loaded = file != NULL && definitions_load(&import, file);
    if (loaded)
        log_info("loaded the definitions in %s", settings->definitions);
    else
        log_error("cannot load the definitions in %s: %s", settings->definitions,
                  import.error.text);
    json_decref(import.warnings);
    json_decref(file);
    return loaded;
}

#include "server/definitions/file.h"

#include <errno.h>
#include <stdio.h>

#include "server/definitions/import.h"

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

bool definitions_load_file(const struct settings *settings, struct broker *broker,
                           struct auth *auth) {
    struct import_options options = {
        .topology = broker_topology(broker), .auth = auth, .depth_max = settings->max_table_depth};
    struct amqp_error error;
    json_t *warnings = json_array();
    json_t *file = read_file(settings->definitions, &error);
    bool loaded = file != NULL && definitions_import(&options, file, warnings, &error);
    if (loaded)
        log_info("loaded the definitions in %s", settings->definitions);
    else
        log_error("cannot load the definitions in %s: %s", settings->definitions, error.text);
    json_decref(warnings);
    json_decref(file);
    return loaded;
}

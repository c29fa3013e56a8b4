#include "server/definitions/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "server/definitions/import.h"

/* In the data directory: the digest of the file that was loaded last, and the boot that loaded it.
 * It is written after that load's commit, so losing it only causes another load. */
#define RECORD_NAME "definitions.sha256"

struct definitions_file {
    struct broker *broker;
    struct waiter waiter;
    uint64_t batch;
    char record_path[PATH_MAX];
    char digest[2 * SHA256_DIGEST_LENGTH + 1];
};

/* Sets errno if it fails. */
static bool read_file(const char *path, struct buffer *text) {
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return false;
    uint8_t block[BUFSIZ];
    while (!feof(file) && !ferror(file))
        put_bytes(text, (struct amqp_bytes){block, fread(block, 1, sizeof block, file)});
    bool whole = !ferror(file);
    fclose(file);
    return whole;
}

static bool refuse(const struct settings *settings, const char *reason) {
    log_error("cannot load the definitions in %s: %s", settings->definitions, reason);
    return false;
}

static void warn_of_guest(const struct settings *settings, const json_t *file) {
    const json_t *users = json_object_get(file, "users");
    for (size_t i = 0; i < json_array_size(users); i++) {
        if (bytes_are(bytes_of_json(json_object_get(json_array_get(users, i), "name")), "guest"))
            return;
    }
    if (json_array_size(users) > 0 && !settings->no_default_user &&
        strcmp(settings->default_user, "guest") == 0)
        log_warning("user 'guest' was created beside the users in %s, as an administrator; remove "
                    "it with `wqctl user delete guest`",
                    settings->definitions);
}

enum load_mode { CHECK_ONLY, INTO_NEW_STORE, INTO_OLD_STORE };

static bool import_text(const struct settings *settings, struct broker *broker, struct auth *auth,
                        struct amqp_bytes text, enum load_mode mode) {
    struct import_options options = {
        .editor = {.topology = broker_topology(broker), .auth = auth},
        .depth_max = settings->max_table_depth,
        .check_only = mode == CHECK_ONLY,
    };
    snprintf(options.editor.author, sizeof options.editor.author, "the definitions in %s",
             settings->definitions);
    struct amqp_error error;
    json_t *file = parse_object(text, &error), *warnings = json_array();
    bool loaded = file != NULL && definitions_import(&options, file, warnings, &error);
    if (loaded && mode == INTO_NEW_STORE)
        warn_of_guest(settings, file);
    json_decref(warnings);
    json_decref(file);
    return loaded || refuse(settings, error.text);
}

bool definitions_file_check(const struct settings *settings, struct broker *broker,
                            struct auth *auth) {
    struct buffer text = {0};
    bool sound = (read_file(settings->definitions, &text) || refuse(settings, strerror(errno))) &&
                 import_text(settings, broker, auth, buffer_bytes(&text), CHECK_ONLY);
    buffer_free(&text);
    return sound;
}

/* A record from this boot or a later one is of another store, or of one that was since put back. */
static bool was_loaded(const struct definitions_file *file) {
    struct buffer record = {0};
    bool same = read_file(file->record_path, &record) &&
                bytes_start_with(buffer_bytes(&record), bytes_of(file->digest));
    put_u8(&record, '\0');
    same = same && strtoull((const char *)record.data + strlen(file->digest), NULL, 10) <
                       broker_stats(file->broker)->boot;
    buffer_free(&record);
    return same;
}

static void record_when_stored(struct waiter *waiter) {
    struct definitions_file *file = CONTAINER_OF(waiter, struct definitions_file, waiter);
    if (!broker_is_synced(file->broker, file->batch)) {
        broker_wait(file->broker, waiter);
        return;
    }
    int fd = open(file->record_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    uint32_t boot = broker_stats(file->broker)->boot;
    if (fd < 0 || dprintf(fd, "%s %" PRIu32 "\n", file->digest, boot) < 0 || fsync(fd) != 0)
        log_warning("cannot write %s, so the next start loads the definitions again: %s",
                    file->record_path, strerror(errno));
    if (fd >= 0)
        close(fd);
}

static bool load_text(struct definitions_file *file, const struct settings *settings,
                      struct auth *auth, struct amqp_bytes text, bool is_new) {
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256(text.data, text.size, digest);
    OPENSSL_buf2hexstr_ex(file->digest, sizeof file->digest, NULL, digest, sizeof digest, '\0');
    if (settings->definitions_skip_if_unchanged && was_loaded(file)) {
        log_info("skipped the definitions in %s, which have not changed", settings->definitions);
        return true;
    }
    if (!import_text(settings, file->broker, auth, text, is_new ? INTO_NEW_STORE : INTO_OLD_STORE))
        return false;
    log_info("loaded the definitions in %s", settings->definitions);
    unlink(file->record_path);
    file->batch = broker_sync(file->broker);
    record_when_stored(&file->waiter);
    return true;
}

struct definitions_file *definitions_file_load(const struct settings *settings,
                                               struct broker *broker, struct auth *auth,
                                               bool is_new) {
    struct definitions_file *file = must_malloc(sizeof *file);
    *file = (struct definitions_file){.broker = broker, .waiter = {.wake = record_when_stored}};
    snprintf(file->record_path, sizeof file->record_path, "%s/" RECORD_NAME, settings->data_dir);
    struct buffer text = {0};
    bool loaded = (read_file(settings->definitions, &text) || refuse(settings, strerror(errno))) &&
                  load_text(file, settings, auth, buffer_bytes(&text), is_new);
    buffer_free(&text);
    if (loaded)
        return file;
    free(file);
    return NULL;
}

void definitions_file_free(struct definitions_file *file) {
    if (file != NULL)
        broker_cancel_wait(file->broker, &file->waiter);
    free(file);
}

#include "server/definitions/file.h"

#include <dirent.h>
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
#include "server/definitions/parse.h"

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

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

/* Appends the name and the text of a file as long strings. A folder within the folder adds nothing.
 */
static bool add_text(const char *path, struct buffer *texts) {
    struct buffer text = {0};
    bool whole = read_file(path, &text);
    if (whole) {
        put_long_string(texts, bytes_of(path));
        put_long_string(texts, buffer_bytes(&text));
    }
    bool fine = whole || errno == EISDIR;
    if (!fine)
        log_error("cannot load the definitions in %s: %s", path, strerror(errno));
    buffer_free(&text);
    return fine;
}

/* The one file, or those of a folder in the order of their names. */
static bool read_texts(const struct settings *settings, struct buffer *texts) {
    struct dirent **names;
    int count = scandir(settings->definitions, &names, is_visible, alphasort);
    if (count < 0)
        return errno == ENOTDIR ? add_text(settings->definitions, texts)
                                : refuse(settings, strerror(errno));
    bool whole = true;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", settings->definitions, names[i]->d_name);
        whole = add_text(path, texts) && whole;
        free(names[i]);
    }
    free(names);
    return whole;
}

/* Joins the lists of all the files, so that they load together. NULL on failure. */
static json_t *parse_texts(struct amqp_bytes texts, struct report *report) {
    json_t *joined = json_object();
    for (struct cursor rest = cursor_over(texts); rest.left > 0;) {
        struct amqp_bytes path = take_long_string(&rest);
        struct amqp_error error;
        json_t *file = definitions_parse(take_long_string(&rest), report, &error), *value;
        if (file == NULL) {
            log_error("cannot load the definitions in %.*s: %s", BYTES_ARGS(path), error.text);
            json_decref(joined);
            return NULL;
        }
        const char *key;
        json_object_foreach (file, key, value) {
            json_t *earlier = json_object_get(joined, key);
            if (json_array_extend(earlier, value) != 0 && !json_is_null(value))
                json_object_set(joined, key, value);
        }
        json_decref(file);
    }
    return joined;
}

static void log_refusals(const struct settings *settings, const struct report *report) {
    for (size_t i = 0; i < json_array_size(report->faults); i++)
        refuse(settings, report_text(json_array_get(report->faults, i)));
    if (settings->skip_unsupported || json_array_size(report->unsupported) == 0)
        return;
    for (size_t i = 0; i < json_array_size(report->unsupported); i++)
        refuse(settings, report_text(json_array_get(report->unsupported, i)));
    log_error("--skip-unsupported loads the definitions without what wqd lacks");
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
        .skip_unsupported = settings->skip_unsupported,
    };
    snprintf(options.editor.author, sizeof options.editor.author, "the definitions in %s",
             settings->definitions);
    struct report report = report_new();
    json_t *file = parse_texts(text, &report);
    bool loaded = file != NULL && definitions_import(&options, file, &report);
    if (!loaded)
        log_refusals(settings, &report);
    if (loaded && mode == INTO_NEW_STORE)
        warn_of_guest(settings, file);
    report_free(&report);
    json_decref(file);
    return loaded;
}

bool definitions_file_check(const struct settings *settings, struct broker *broker,
                            struct auth *auth) {
    struct buffer text = {0};
    bool sound = read_texts(settings, &text) &&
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
    bool loaded =
        read_texts(settings, &text) && load_text(file, settings, auth, buffer_bytes(&text), is_new);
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

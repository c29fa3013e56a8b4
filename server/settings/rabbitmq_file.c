#include "server/settings/rabbitmq_file.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/memory.h"
#include "server/settings/settings_file.h"

#define BLANKS " \t"

enum { INCLUDE_DEPTH_MAX = 8 };

struct source {
    struct rabbitmq_lines *lines;
    const char *path;
    unsigned depth;
    char place[PATH_MAX];
};

static bool read_path(struct rabbitmq_lines *lines, const char *path, unsigned depth,
                      struct setting_error *error);

static char *copy_text(const char *text) {
    size_t size = strlen(text) + 1;
    return memcpy(must_malloc(size), text, size);
}

struct rabbitmq_line *rabbitmq_lines_find(const struct rabbitmq_lines *lines, const char *key) {
    for (size_t i = 0; i < lines->count; i++) {
        if (strcmp(lines->items[i].key, key) == 0)
            return &lines->items[i];
    }
    return NULL;
}

static void free_line(struct rabbitmq_line *line) {
    free(line->key);
    free(line->value);
    free(line->place);
}

static void set_line(struct source *source, const char *key, const char *value) {
    struct rabbitmq_lines *lines = source->lines;
    struct rabbitmq_line *line = rabbitmq_lines_find(lines, key);
    if (line != NULL) {
        free_line(line);
    } else {
        lines->items = array_grow(lines->items, lines->count, &lines->capacity, sizeof *line);
        line = &lines->items[lines->count++];
    }
    *line = (struct rabbitmq_line){copy_text(key), copy_text(value), copy_text(source->place), 0};
}

static char *trim(char *text) {
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]) != NULL)
        text[--length] = '\0';
    return text + strspn(text, BLANKS);
}

/* As in RabbitMQ, only single quotes quote, and outside them any '#' starts a comment. */
static char *bare_value(char *text, struct setting_error *error) {
    text = trim(text);
    if (strncmp(text, "\u201c", 3) == 0 || strncmp(text, "\u2018", 3) == 0) {
        setting_fail(error, "the quotes are typographic; use '");
        return NULL;
    }
    if (*text != '\'') {
        text[strcspn(text, "#")] = '\0';
        return trim(text);
    }
    char *end = strchr(++text, '\'');
    if (end == NULL || strchr("#", end[1 + strspn(end + 1, BLANKS)]) == NULL) {
        setting_fail(error, "a quoted value must end with its closing quote");
        return NULL;
    }
    *end = '\0';
    return text;
}

static bool expand(const struct rabbitmq_lines *lines, char *text, struct buffer *value,
                   struct setting_error *error) {
    for (char *start, *end; (start = strstr(text, "$(")) && (end = strchr(start, ')'));
         text = end + 1) {
        *start = *end = '\0';
        const struct rabbitmq_line *other = rabbitmq_lines_find(lines, start + 2);
        const char *found = other != NULL ? other->value : getenv(start + 2);
        if (found == NULL)
            return setting_fail(error, "the variable %s is not set", start + 2);
        put_bytes(value, bytes_of(text));
        put_bytes(value, bytes_of(found));
    }
    put_bytes(value, bytes_of(text));
    put_u8(value, '\0');
    return *value->data != '\0' || setting_fail(error, "the value is missing");
}

static bool read_matches(struct rabbitmq_lines *lines, const char *pattern, unsigned depth,
                         struct setting_error *error) {
    glob_t found;
    int status = glob(pattern, GLOB_ERR | GLOB_NOMAGIC, NULL, &found);
    bool read = status == 0 || status == GLOB_NOMATCH ||
                setting_fail(error, "cannot read %s: %s", pattern, strerror(errno));
    for (size_t i = 0; status == 0 && read && i < found.gl_pathc; i++)
        read = read_path(lines, found.gl_pathv[i], depth + 1, error);
    globfree(&found);
    return read;
}

static bool include(struct source *source, const char *pattern, struct setting_error *error) {
    const char *slash = strrchr(source->path, '/');
    int folder = slash == NULL || *pattern == '/' ? 0 : (int)(slash + 1 - source->path);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s", folder, source->path, pattern);
    return read_matches(source->lines, path, source->depth, error);
}

static bool take_line(struct source *source, char *line, struct setting_error *error) {
    line = trim(line);
    if (*line == '\0' || *line == '#')
        return true;
    if (*line == '[' || *line == '%' || *line == '{')
        return setting_fail(error, "expected `key = value`; wqd reads neither sections nor Erlang "
                                   "terms, so write such lines as `load_definitions = FILE`");
    char *equals = strchr(line, '=');
    if (equals == NULL && strncmp(line, "include ", strlen("include ")) == 0) {
        const char *pattern = bare_value(line + strlen("include "), error);
        return pattern != NULL && include(source, pattern, error);
    }
    if (equals == NULL)
        return setting_fail(error, "expected `key = value`");
    *equals = '\0';
    char *text = bare_value(equals + 1, error);
    struct buffer value = {0};
    bool valid = text != NULL && expand(source->lines, text, &value, error);
    if (valid)
        set_line(source, trim(line), (const char *)value.data);
    buffer_free(&value);
    return valid;
}

static bool read_lines(struct source *source, FILE *file, struct setting_error *error) {
    char line[SETTINGS_LINE_SIZE];
    struct setting_error cause;
    for (unsigned number = 1; !feof(file); number++) {
        snprintf(source->place, sizeof source->place, "%s:%u", source->path, number);
        if (!settings_read_line(file, line, &cause) ||
            !take_line(source, line + (strncmp(line, "\ufeff", 3) == 0 ? 3 : 0), &cause))
            return setting_fail(error, "%s: %s", source->place, cause.text);
    }
    return true;
}

static bool read_path(struct rabbitmq_lines *lines, const char *path, unsigned depth,
                      struct setting_error *error) {
    if (depth > INCLUDE_DEPTH_MAX)
        return setting_fail(error, "the files include each other");
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        /* Docker makes a folder in place of a mounted file that the host lacks. */
        const char *suffix = strrchr(path, '.');
        if (suffix != NULL && strcmp(suffix, ".conf") == 0)
            return setting_fail(error, "%s is a folder; is the mounted file missing?", path);
        char pattern[PATH_MAX];
        snprintf(pattern, sizeof pattern, "%s/*.conf", path);
        return read_matches(lines, pattern, depth, error);
    }
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return setting_fail(error, "cannot read %s: %s", path, strerror(errno));
    bool read =
        read_lines(&(struct source){.lines = lines, .path = path, .depth = depth}, file, error);
    fclose(file);
    return read;
}

bool rabbitmq_lines_read(struct rabbitmq_lines *lines, const char *path,
                         struct setting_error *error) {
    return read_path(lines, path, 0, error);
}

void rabbitmq_lines_free(struct rabbitmq_lines *lines) {
    for (size_t i = 0; i < lines->count; i++)
        free_line(&lines->items[i]);
    free(lines->items);
}

#include "server/http/target.h"

#include <event2/http.h>

#include "base/memory.h"

enum { PATH_PARTS_MAX = 10, PARAMETERS_MAX = 64 };

struct http_target {
    const char *parts[PATH_PARTS_MAX];
    struct http_parameter query[PARAMETERS_MAX];
    size_t part_count, query_count;
};

/* NULL if it holds a NUL. */
static const char *decode(struct pool *pool, const char *text, bool plus_is_space) {
    size_t size;
    char *decoded = pool_keep(pool, evhttp_uridecode(text, plus_is_space, &size));
    return strlen(decoded) == size ? decoded : NULL;
}

static char *writable_copy(struct pool *pool, const char *text) {
    return pool_keep(pool, strdup(text != NULL ? text : ""));
}

/* Splits before it decodes, since a name may hold an encoded slash. */
static bool split_path(struct http_target *target, const char *text, struct pool *pool,
                       struct amqp_error *error) {
    char *rest = writable_copy(pool, text);
    strsep(&rest, "/");
    while (rest != NULL && *rest != '\0') {
        const char *part = decode(pool, strsep(&rest, "/"), false);
        if (part == NULL)
            return amqp_fail(error, AMQP_PRECONDITION_FAILED, "the path holds a NUL");
        if (target->part_count == PATH_PARTS_MAX)
            return amqp_fail(error, AMQP_NOT_FOUND, "Not Found");
        target->parts[target->part_count++] = part;
    }
    return true;
}

static bool split_query(struct http_target *target, const char *text, struct pool *pool,
                        struct amqp_error *error) {
    char *rest = writable_copy(pool, text);
    while (rest != NULL) {
        char *value = strsep(&rest, "&");
        if (*value == '\0')
            continue;
        const char *key = decode(pool, strsep(&value, "="), true);
        struct http_parameter parameter = {key, decode(pool, value != NULL ? value : "", true)};
        if (parameter.key == NULL || parameter.value == NULL)
            return amqp_fail(error, AMQP_PRECONDITION_FAILED, "the query holds a NUL");
        if (target->query_count == PARAMETERS_MAX)
            return amqp_fail(error, AMQP_PRECONDITION_FAILED, "a query has at most %d parameters",
                             PARAMETERS_MAX);
        target->query[target->query_count++] = parameter;
    }
    return true;
}

struct http_target *http_target_parse(const struct evhttp_uri *uri, struct pool *pool,
                                      struct amqp_error *error) {
    struct http_target *target = pool_keep(pool, must_calloc(1, sizeof *target));
    bool sound = split_path(target, evhttp_uri_get_path(uri), pool, error) &&
                 split_query(target, evhttp_uri_get_query(uri), pool, error);
    return sound ? target : NULL;
}

static struct amqp_bytes take_word(const char **pattern) {
    struct amqp_bytes word = {(const uint8_t *)*pattern, strcspn(*pattern, "/")};
    *pattern += word.size + ((*pattern)[word.size] == '/');
    return word;
}

bool http_target_matches(const struct http_target *target, const char *pattern) {
    size_t index = 0;
    for (; *pattern != '\0' && index < target->part_count; index++) {
        struct amqp_bytes word = take_word(&pattern);
        if (word.data[0] != ':' && !bytes_are(word, target->parts[index]))
            return false;
    }
    return *pattern == '\0' && index == target->part_count;
}

struct amqp_bytes http_target_variable(const struct http_target *target, const char *pattern,
                                       const char *name) {
    for (size_t index = 0; index < target->part_count; index++) {
        struct amqp_bytes word = take_word(&pattern);
        if (word.data[0] == ':' &&
            bytes_are((struct amqp_bytes){word.data + 1, word.size - 1}, name))
            return bytes_of(target->parts[index]);
    }
    return (struct amqp_bytes){0};
}

const char *http_target_part(const struct http_target *target, size_t index) {
    return index < target->part_count ? target->parts[index] : NULL;
}

const struct http_parameter *http_target_query(const struct http_target *target, size_t index) {
    return index < target->query_count ? &target->query[index] : NULL;
}

#include "server/broker/topology/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

#include "base/memory.h"

enum { MATCH_STEPS_MAX = 20000, MATCH_HEAP_KIB_MAX = 1024 };

struct pattern {
    pcre2_code *code; /* NULL if it matches everything */
    pcre2_match_context *limits;
    struct buffer last_match; /* a publisher asks about the same name again and again */
};

struct pattern *pattern_new(struct amqp_bytes text, struct amqp_error *error) {
    if (text.size > PATTERN_SIZE_MAX) {
        amqp_fail(error, AMQP_PRECONDITION_FAILED, "a regular expression has at most %d bytes",
                  PATTERN_SIZE_MAX);
        return NULL;
    }
    struct pattern *pattern = must_calloc(1, sizeof *pattern);
    if (text.size == 0 || bytes_are(text, ".*"))
        return pattern;

    int fault = 0;
    PCRE2_SIZE offset = 0;
    pattern->code = pcre2_compile(text.data, text.size, PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &fault,
                                  &offset, NULL);
    pattern->limits = pcre2_match_context_create(NULL);
    if (pattern->code == NULL || pattern->limits == NULL) {
        PCRE2_UCHAR reason[128];
        pcre2_get_error_message(pattern->limits ? fault : PCRE2_ERROR_NOMEMORY, reason,
                                sizeof reason);
        amqp_fail(error, AMQP_PRECONDITION_FAILED,
                  "invalid regular expression (%s at offset %zu): '%.*s'", (const char *)reason,
                  offset, BYTES_ARGS(text));
        pattern_free(pattern);
        return NULL;
    }
    pcre2_set_match_limit(pattern->limits, MATCH_STEPS_MAX);
    pcre2_set_heap_limit(pattern->limits, MATCH_HEAP_KIB_MAX);
    return pattern;
}

void pattern_free(struct pattern *pattern) {
    if (pattern == NULL)
        return;
    pcre2_code_free(pattern->code);
    pcre2_match_context_free(pattern->limits);
    buffer_free(&pattern->last_match);
    free(pattern);
}

bool pattern_matches(struct pattern *pattern, struct amqp_bytes name) {
    if (pattern->code == NULL ||
        (name.size > 0 && bytes_equal(name, buffer_bytes(&pattern->last_match))))
        return true;
    /* Not kept in the pattern, because it holds on to all the memory of a match. */
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    PCRE2_SPTR subject = name.size > 0 ? name.data : (PCRE2_SPTR) "";
    bool matches = match != NULL && pcre2_match(pattern->code, subject, name.size, 0, 0, match,
                                                pattern->limits) >= 0;
    pcre2_match_data_free(match);
    if (matches) {
        pattern->last_match.size = 0;
        put_bytes(&pattern->last_match, name);
    }
    return matches;
}

/* Every option of wqctl. A command names the ones that it takes, and each means the same wherever
 * it is taken. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum option_id {
    OPT_DATA_DIR,
    OPT_URL,
    OPT_CACERT,
    OPT_ANSWER_TIMEOUT,
    OPT_VHOST,
    OPT_JSON,
    OPT_NAME,
    OPT_SORT,
    OPT_COLUMNS,
    OPT_INTERVAL,
    OPT_COUNT,
    OPT_TYPE,
    OPT_TRANSIENT,
    OPT_AUTO_DELETE,
    OPT_INTERNAL,
    OPT_ARG,
    OPT_IF_EMPTY,
    OPT_IF_UNUSED,
    OPT_EXCHANGE,
    OPT_IN_EXCHANGE,
    OPT_PROPERTY,
    OPT_STATE,
    OPT_HEADER,
    OPT_GREP,
    OPT_FIELD,
    OPT_GROUP,
    OPT_ID,
    OPT_OUTCOME,
    OPT_SINCE,
    OPT_UNTIL,
    OPT_BODY,
    OPT_IN,
    OPT_AT,
    OPT_LIMIT,
    OPT_DRY_RUN,
    OPT_FROM,
    OPT_FROM_QUEUE,
    OPT_TO,
    OPT_AMQP,
    OPT_FOLLOW,
    OPT_SKIP_UNSUPPORTED,
    OPT_FOR_RABBITMQ,
    OPT_REASON,
    OPT_TAGS,
    OPT_DEFAULT_QUEUE_TYPE,
    OPT_PRIORITY,
    OPT_APPLY_TO,
    OPT_READY,
    OPT_UNACKED,
    OPT_DELAYED,
    OPT_PARKED,
    OPT_FINISHED,
    OPT_CONSUMERS,
    OPT_TIMEOUT,
    OPT_CANCEL,
    OPT_HELP,
    OPT_VERSION,
    OPTION_COUNT,
};

/* A set of options is a uint64_t: OPTION(VHOST) | OPTION(JSON). */
#define OPTION(name) (UINT64_C(1) << OPT_##name)
#define COMMON_OPTIONS                                                                             \
    (OPTION(DATA_DIR) | OPTION(URL) | OPTION(CACERT) | OPTION(ANSWER_TIMEOUT) | OPTION(HELP) |     \
     OPTION(VERSION))
#define FILTER_OPTIONS                                                                             \
    (OPTION(STATE) | OPTION(HEADER) | OPTION(PROPERTY) | OPTION(GREP) | OPTION(FIELD) |            \
     OPTION(GROUP) | OPTION(ID) | OPTION(OUTCOME) | OPTION(SINCE) | OPTION(UNTIL))

_Static_assert(OPTION_COUNT <= 64, "a set of options has a bit for each");

/* What a value must be. The command line is checked as a whole before anything is done. */
enum value_kind { VALUE_TEXT, VALUE_COUNT, VALUE_POSITIVE, VALUE_DURATION, VALUE_DATE, VALUE_PAIR };

struct option_spec {
    const char *name;
    const char *value; /* as the help calls it; NULL for a switch */
    const char *help;
    enum value_kind kind;
    bool repeatable;
};

extern const struct option_spec option_specs[OPTION_COUNT];

static inline bool options_have(uint64_t options, enum option_id id) {
    return (options >> id & 1) != 0;
}

/* Reads a count, or a duration or a date as milliseconds; other kinds give 0. If `text` is not of
 * that kind, complains of `what` and returns false. */
bool value_parse(enum value_kind kind, const char *what, const char *text, int64_t *number);

/* Every queue argument that wqd knows is a row of `rules`. Its policy key is its name without "x-".
 * A new one is a row, and a line in queue_settings_of. */
#include <inttypes.h>
#include <math.h>

#include "base/memory.h"
#include "server/broker/topology/arguments.h"

#define TEN_YEARS_MS INT64_C(315360000000)

enum { QUORUM_DELIVERY_LIMIT = 20, RATE_PERIOD_MS = 1000 };

enum value_kind {
    VALUE_INTEGER,
    VALUE_FACTOR,
    VALUE_FLAG,
    VALUE_TEXT,
    VALUE_KEY,
    VALUE_NAME,
    VALUE_CHOICE
};

/* The queue types for which a redeclare must repeat the argument. */
enum strictness { STRICT_NEVER = 0, STRICT_CLASSIC = 1, STRICT_QUORUM = 2, STRICT_ALWAYS = 3 };

struct rule {
    const char *name;
    enum value_kind kind;
    enum strictness strict;
    bool in_policies;
    int64_t least, most;
    const char *choices;
    const char *refusal;     /* RabbitMQ's word for a value that is too large or no choice */
    const char *unsupported; /* or what it calls the thing, as in "unsupported queue mode" */
};

/* In the order in which RabbitMQ finds fault with them. */
static const struct rule rules[] = {
    {"x-expires", VALUE_INTEGER, STRICT_ALWAYS, true, .least = 1, .most = TEN_YEARS_MS},
    {"x-message-ttl", VALUE_INTEGER, STRICT_ALWAYS, true, .most = TEN_YEARS_MS},
    {"x-dead-letter-exchange", VALUE_TEXT, STRICT_ALWAYS, .in_policies = true},
    {"x-dead-letter-routing-key", VALUE_KEY, STRICT_ALWAYS, .in_policies = true},
    {"x-dead-letter-strategy", VALUE_CHOICE, STRICT_QUORUM, true,
     .choices = "at-most-once at-least-once", .refusal = "invalid_dlx_strategy"},
    {"x-max-length", VALUE_INTEGER, STRICT_ALWAYS, true, .most = INT64_MAX},
    {"x-max-length-bytes", VALUE_INTEGER, STRICT_ALWAYS, true, .most = INT64_MAX},
    {"x-max-in-memory-length", VALUE_INTEGER, STRICT_QUORUM, true, .most = INT64_MAX},
    {"x-max-in-memory-bytes", VALUE_INTEGER, STRICT_QUORUM, true, .most = INT64_MAX},
    {"x-max-priority", VALUE_INTEGER, STRICT_CLASSIC, .most = UINT8_MAX,
     .refusal = "max_value_exceeded"},
    {"x-overflow", VALUE_CHOICE, STRICT_ALWAYS, true,
     .choices = "drop-head reject-publish reject-publish-dlx", .refusal = "invalid_overflow"},
    {"x-queue-mode", VALUE_CHOICE, STRICT_CLASSIC, true, .choices = "default lazy",
     .unsupported = "queue mode"},
    {"x-queue-version", VALUE_INTEGER, STRICT_CLASSIC, true, .least = 1, .most = 2,
     .unsupported = "queue version"},
    {"x-single-active-consumer", VALUE_FLAG, .strict = STRICT_ALWAYS},
    {"x-queue-type", VALUE_CHOICE, STRICT_ALWAYS, .choices = "classic quorum undefined",
     .unsupported = "queue type"},
    {"x-quorum-initial-group-size", VALUE_INTEGER, STRICT_QUORUM, .least = 1, .most = INT64_MAX},
    {"x-queue-leader-locator", VALUE_CHOICE, STRICT_ALWAYS, true,
     .choices = "client-local balanced random least-leaders",
     .refusal = "invalid_queue_locator_arg"},
    {"x-delivery-limit", VALUE_INTEGER, STRICT_ALWAYS, true, .least = -1, .most = INT64_MAX},
    {"x-consumer-timeout", VALUE_INTEGER, STRICT_NEVER, true, .most = INT64_MAX},
    {"x-delayed-retry-type", VALUE_CHOICE, STRICT_ALWAYS, true,
     .choices = "all failed returned disabled",
     .refusal = "\"expected all, failed, returned or disabled\""},
    {"x-delayed-retry-min", VALUE_INTEGER, STRICT_ALWAYS, true, .most = TEN_YEARS_MS},
    {"x-delayed-retry-max", VALUE_INTEGER, STRICT_ALWAYS, true, .most = TEN_YEARS_MS},
    {"x-delayed-retry-multiplier", VALUE_FACTOR, STRICT_ALWAYS, .in_policies = true},
    {"x-message-deduplication", VALUE_FLAG, STRICT_ALWAYS, .in_policies = true},
    {"x-deduplication-window", VALUE_INTEGER, STRICT_ALWAYS, true, .most = TEN_YEARS_MS},
    {"x-history-ttl", VALUE_INTEGER, STRICT_ALWAYS, true, .most = TEN_YEARS_MS},
    {"x-history-max-bytes", VALUE_INTEGER, STRICT_ALWAYS, true, .most = INT64_MAX},
    {"x-group-header", VALUE_NAME, STRICT_ALWAYS, .in_policies = true},
    {"x-group-concurrency", VALUE_INTEGER, STRICT_ALWAYS, true, .least = 1, .most = INT64_MAX},
    {"x-group-rate-limit", VALUE_INTEGER, STRICT_ALWAYS, true, .least = 1, .most = INT64_MAX},
    {"x-rate-limit", VALUE_INTEGER, STRICT_ALWAYS, true, .least = 1, .most = INT64_MAX},
    {"x-rate-period", VALUE_INTEGER, STRICT_ALWAYS, true, .least = 1, .most = RATE_PERIOD_MAX_MS},
    {"x-poison-detection", VALUE_CHOICE, STRICT_ALWAYS, true, .choices = "count isolate",
     .refusal = "\"expected count or isolate\""},
};

static const struct rule alternate_exchange = {"alternate-exchange", .kind = VALUE_TEXT};

/* Policy keys for clusters and streams, which mean nothing here. */
static const char inert_policy_keys[] =
    "ha-mode ha-params ha-sync-mode ha-sync-batch-size ha-promote-on-shutdown "
    "ha-promote-on-failure queue-master-locator target-group-size initial-cluster-size max-age "
    "stream-max-segment-size-bytes stream-filter-size-bytes";

static const char *policy_key(const char *argument) {
    return argument + strlen("x-");
}

/* The checks give their reason as the text of `why`, in the Erlang terms that clients expect. */
#define REFUSE(why, ...) amqp_fail(why, AMQP_PRECONDITION_FAILED, __VA_ARGS__)

static bool refuse_unsupported(const struct rule *rule, struct amqp_value value,
                               struct amqp_error *why) {
    struct value_text shown = value_show(value);
    return REFUSE(why, "\"unsupported %s '%s'\"", rule->unsupported, shown.text);
}

static bool check_integer(const struct rule *rule, struct amqp_value value,
                          struct amqp_error *why) {
    int64_t number;
    if (!value_to_integer(value, &number))
        return REFUSE(why, "\"expected integer, got %s\"", value_type_name(value));
    if (number >= rule->least && number <= rule->most)
        return true;
    if (number >= 0 && rule->unsupported != NULL)
        return refuse_unsupported(rule, value, why);
    const char *too_large = rule->refusal != NULL ? rule->refusal : "value_too_large";
    const char *fault = number < 0 ? "value_negative" : number == 0 ? "value_zero" : too_large;
    return REFUSE(why, "{%s,%" PRId64 "}", fault, number);
}

static bool check_value(const struct rule *rule, struct amqp_value value, struct amqp_error *why) {
    double factor;
    if (rule->kind == VALUE_INTEGER)
        return check_integer(rule, value, why);
    if (rule->kind == VALUE_FACTOR)
        return (value_to_double(value, &factor) && isfinite(factor) && factor >= 1) ||
               REFUSE(why, "\"expected a number of at least 1\"");
    if (value.type != (rule->kind == VALUE_FLAG ? 't' : 'S'))
        return REFUSE(why, "{unacceptable_type,%s}", value_type_name(value));
    if (rule->kind == VALUE_KEY && value.bytes.size > NAME_SIZE_MAX)
        return REFUSE(why, "\"a routing key has at most %d bytes\"", NAME_SIZE_MAX);
    if (rule->kind == VALUE_NAME && (value.bytes.size == 0 || value.bytes.size > NAME_SIZE_MAX))
        return REFUSE(why, "\"a header's name has 1 to %d bytes\"", NAME_SIZE_MAX);
    if (rule->kind != VALUE_CHOICE || word_is_among(value.bytes, rule->choices))
        return true;
    return rule->unsupported != NULL ? refuse_unsupported(rule, value, why)
                                     : REFUSE(why, "%s", rule->refusal);
}

const char *queue_type_name(bool quorum) {
    return quorum ? "quorum" : "classic";
}

struct amqp_bytes queue_type_of(const struct vhost_spec *vhost, const struct queue_spec *spec) {
    struct amqp_value type;
    if (table_find(spec->arguments, "x-queue-type", &type) && !bytes_are(type.bytes, "undefined"))
        return type.bytes;
    bool fits = spec->durable && !spec->exclusive && !spec->auto_delete && !spec->server_named;
    return bytes_of(queue_type_name(fits && bytes_are(vhost->default_queue_type, "quorum")));
}

typedef bool finder(struct amqp_bytes table, const char *name, struct amqp_value *value);

static bool retry_bounds_cross(struct amqp_bytes table, finder *find) {
    struct amqp_value value;
    int64_t least, most;
    return find(table, "x-delayed-retry-min", &value) && value_to_integer(value, &least) &&
           find(table, "x-delayed-retry-max", &value) && value_to_integer(value, &most) &&
           most < least;
}

/* What no single value shows. */
static bool check_together(struct resource resource, struct amqp_bytes arguments,
                           struct amqp_error *error) {
    struct amqp_value value;
    if (table_find(arguments, "x-dead-letter-routing-key", &value) &&
        !table_find(arguments, "x-dead-letter-exchange", &value))
        return fail_invalid_argument(resource, "x-dead-letter-routing-key",
                                     "routing_key_but_no_dlx_defined", error);
    if (retry_bounds_cross(arguments, table_find))
        return fail_invalid_argument(resource, "x-delayed-retry-max",
                                     "\"expected at least x-delayed-retry-min\"", error);
    return true;
}

bool queue_arguments_check(struct resource resource, struct amqp_bytes arguments, bool quorum,
                           struct amqp_error *error) {
    struct amqp_value value;
    struct amqp_error why;
    if (bytes_are(table_text(arguments, "x-queue-type"), "stream"))
        return fail_invalid_argument(resource, "x-queue-type",
                                     "wqd has no stream queues; use 'classic' or 'quorum'", error);
    if (quorum && table_find(arguments, "x-max-priority", &value))
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "invalid arg 'x-max-priority' for " RESOURCE_FORMAT
                         " of queue type rabbit_quorum_queue",
                         RESOURCE_ARGS(resource));
    for (const struct rule *rule = rules; rule < rules + ARRAY_COUNT(rules); rule++)
        if (table_find(arguments, rule->name, &value) && !check_value(rule, value, &why))
            return fail_invalid_argument(resource, rule->name, why.text, error);
    return check_together(resource, arguments, error);
}

bool queue_arguments_equivalent(const struct declared_queue *declared, struct amqp_bytes received,
                                struct amqp_bytes type, struct amqp_error *error) {
    struct resource resource = queue_resource(declared->identity.vhost, declared->identity.name);
    struct amqp_value given;
    struct value_text shown;
    if (table_find(received, "x-queue-type", &given) && given.type != 'S') {
        shown = value_show(given);
        type = bytes_of(shown.text);
    }
    for (const struct rule *rule = rules; rule < rules + ARRAY_COUNT(rules); rule++) {
        if ((rule->strict & (declared->quorum ? STRICT_QUORUM : STRICT_CLASSIC)) == 0)
            continue;
        bool same =
            strcmp(rule->name, "x-queue-type") == 0
                ? equivalent_text(resource, rule->name, type,
                                  bytes_of(queue_type_name(declared->quorum)), error)
                : equivalent_argument(resource, rule->name, received, declared->arguments, error);
        if (!same)
            return false;
    }
    return true;
}

bool queue_argument_is_known(struct amqp_bytes name) {
    for (const struct rule *rule = rules; rule < rules + ARRAY_COUNT(rules); rule++)
        if (bytes_are(name, rule->name))
            return true;
    return false;
}

static const struct rule *rule_of_policy_key(struct amqp_bytes key) {
    for (const struct rule *rule = rules; rule < rules + ARRAY_COUNT(rules); rule++)
        if (rule->in_policies &&
            (bytes_are(key, policy_key(rule->name)) || bytes_are(key, rule->name)))
            return rule;
    return bytes_are(key, alternate_exchange.name) ? &alternate_exchange : NULL;
}

static bool check_policy_key(struct amqp_field key, struct amqp_error *error) {
    const struct rule *rule = rule_of_policy_key(key.name);
    struct amqp_error why;
    if (rule == NULL)
        return word_is_among(key.name, inert_policy_keys) ||
               REFUSE(error, "'%.*s' is not a recognised policy setting", BYTES_ARGS(key.name));
    return check_value(rule, key.value, &why) ||
           REFUSE(error, "invalid value for policy setting '%.*s': %s", BYTES_ARGS(key.name),
                  why.text);
}

/* RabbitMQ's deduplication plugin spells its policy key with the "x-", so any key may keep it. */
static bool find_setting(struct amqp_bytes definition, const char *name, struct amqp_value *value) {
    return table_find(definition, policy_key(name), value) || table_find(definition, name, value);
}

bool policy_definition_check(struct amqp_bytes definition, struct amqp_error *error) {
    struct amqp_field key;
    for (struct cursor cursor = cursor_over(definition); table_next(&cursor, &key);)
        if (!check_policy_key(key, error))
            return false;
    return !retry_bounds_cross(definition, find_setting) ||
           REFUSE(error, "invalid value for policy setting 'delayed-retry-max': \"expected at "
                         "least delayed-retry-min\"");
}

static bool find_in_policy(const struct declared_queue *declared, const char *name,
                           struct amqp_value *value) {
    bool found =
        declared->policy != NULL && find_setting(declared->policy->spec.definition, name, value);
    struct amqp_field imposed = {.name = bytes_of(policy_key(name))};
    if (declared->operator_policy == NULL ||
        !table_find_bytes(declared->operator_policy->spec.definition, imposed.name, &imposed.value))
        return found;
    *value = found ? operator_merge(imposed, *value) : imposed.value;
    return true;
}

/* The argument, or else the policy's key, or else void. */
static struct amqp_value chosen(const struct declared_queue *declared, const char *name) {
    struct amqp_value value;
    if (table_find(declared->arguments, name, &value) || find_in_policy(declared, name, &value))
        return value;
    return (struct amqp_value){.type = 'V'};
}

/* A negative number means no limit. */
static uint64_t number_or(struct amqp_value value, uint64_t absent) {
    int64_t number;
    if (!value_to_integer(value, &number))
        return absent;
    return number < 0 ? QUEUE_UNSET : (uint64_t)number;
}

/* Where both give a limit, the lower one holds. */
static uint64_t limit(const struct declared_queue *declared, const char *name, uint64_t absent) {
    uint64_t first = number_or(chosen(declared, name), absent);
    struct amqp_value value;
    uint64_t second = find_in_policy(declared, name, &value) ? number_or(value, first) : first;
    return first < second ? first : second;
}

/* As in RabbitMQ, a priority queue has at least two levels. */
static uint8_t max_priority_of(struct amqp_bytes arguments) {
    struct amqp_value value;
    if (!table_find(arguments, "x-max-priority", &value))
        return 0;
    uint8_t wanted = (uint8_t)number_or(value, 0);
    return wanted > 0 ? wanted : 1;
}

/* As in RabbitMQ, this is the one setting in which a quorum queue's policy beats its argument. */
static enum overflow overflow_of(const struct declared_queue *declared) {
    struct amqp_value value;
    if (!declared->quorum || !find_in_policy(declared, "x-overflow", &value))
        value = chosen(declared, "x-overflow");
    struct amqp_bytes name = value.bytes;
    if (bytes_are(name, "reject-publish"))
        return OVERFLOW_REJECT_PUBLISH;
    return bytes_are(name, "reject-publish-dlx") ? OVERFLOW_REJECT_PUBLISH_DLX : OVERFLOW_DROP_HEAD;
}

static enum retry_type retry_type_of(struct amqp_bytes name) {
    if (bytes_are(name, "failed"))
        return RETRY_FAILED;
    if (bytes_are(name, "returned"))
        return RETRY_RETURNED;
    return bytes_are(name, "disabled") ? RETRY_DISABLED : RETRY_ALL;
}

/* The argument and the policy may each give a limit with a period of its own, and the slower holds.
 */
static struct rate rate_limit(const struct declared_queue *declared, const char *name) {
    struct amqp_value own, other, period = {.type = 'V'}, other_period = {.type = 'V'};
    if (!table_find(declared->arguments, name, &own) || !find_in_policy(declared, name, &other))
        return rate_of(number_or(chosen(declared, name), QUEUE_UNSET),
                       number_or(chosen(declared, "x-rate-period"), RATE_PERIOD_MS));
    bool has_period = table_find(declared->arguments, "x-rate-period", &period);
    bool has_other_period = find_in_policy(declared, "x-rate-period", &other_period);
    struct rate first =
        rate_of(number_or(own, QUEUE_UNSET), has_period ? number_or(period, 0) : RATE_PERIOD_MS);
    struct rate second = rate_of(number_or(other, QUEUE_UNSET),
                                 has_other_period ? number_or(other_period, 0) : RATE_PERIOD_MS);
    return second.interval > first.interval ? second : first;
}

struct queue_settings queue_settings_of(const struct declared_queue *declared) {
    struct queue_settings settings = {
        .message_ttl_ms = limit(declared, "x-message-ttl", QUEUE_UNSET),
        .expires_ms = limit(declared, "x-expires", QUEUE_UNSET),
        .max_length = limit(declared, "x-max-length", QUEUE_UNSET),
        .max_length_bytes = limit(declared, "x-max-length-bytes", QUEUE_UNSET),
        .delivery_limit = limit(declared, "x-delivery-limit",
                                declared->quorum ? QUORUM_DELIVERY_LIMIT : QUEUE_UNSET),
        .consumer_timeout_ms =
            limit(declared, "x-consumer-timeout",
                  declared->identity.vhost->topology->options->consumer_timeout_ms),
        .overflow = overflow_of(declared),
        .max_priority = max_priority_of(declared->arguments),
        .quorum = declared->quorum,
        .single_active_consumer = table_flag(declared->arguments, "x-single-active-consumer"),
        .retry_min_ms = number_or(chosen(declared, "x-delayed-retry-min"), 0),
        .retry_max_ms = number_or(chosen(declared, "x-delayed-retry-max"), QUEUE_UNSET),
        .deduplication_window_ms = number_or(chosen(declared, "x-deduplication-window"), 0),
        .history_ttl_ms = limit(declared, "x-history-ttl", QUEUE_UNSET),
        .history_max_bytes = limit(declared, "x-history-max-bytes", QUEUE_UNSET),
        .group_concurrency = limit(declared, "x-group-concurrency", QUEUE_UNSET),
        .rate = rate_limit(declared, "x-rate-limit"),
        .group_rate = rate_limit(declared, "x-group-rate-limit"),
        .isolates_poison = bytes_are(chosen(declared, "x-poison-detection").bytes, "isolate"),
        .paused = declared->paused,
        .paused_groups = declared->paused_groups,
    };
    if (settings.history_ttl_ms == 0 ||
        (settings.history_ttl_ms & settings.history_max_bytes) == QUEUE_UNSET)
        settings.history_max_bytes = 0;
    value_to_text(chosen(declared, "x-group-header"), &settings.group_header);
    if (settings.consumer_timeout_ms == 0)
        settings.consumer_timeout_ms = QUEUE_UNSET;
    settings.has_dead_letter_exchange =
        value_to_text(chosen(declared, "x-dead-letter-exchange"), &settings.dead_letter_exchange);
    settings.has_dead_letter_key =
        settings.has_dead_letter_exchange &&
        value_to_text(chosen(declared, "x-dead-letter-routing-key"), &settings.dead_letter_key);
    /* As in RabbitMQ, drop-head overrules the strategy: what it drops must leave the queue. */
    settings.parks_dead_letters =
        settings.has_dead_letter_exchange && settings.overflow != OVERFLOW_DROP_HEAD &&
        bytes_are(chosen(declared, "x-dead-letter-strategy").bytes, "at-least-once");
    if (settings.retry_min_ms > 0) {
        settings.retry_type = retry_type_of(chosen(declared, "x-delayed-retry-type").bytes);
        value_to_double(chosen(declared, "x-delayed-retry-multiplier"), &settings.retry_multiplier);
    }
    value_to_bool(chosen(declared, "x-message-deduplication"), &settings.deduplicate);
    return settings;
}

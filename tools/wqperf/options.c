#include "tools/wqperf/options.h"

#include <stdlib.h>

#include "base/memory.h"
#include "protocol/table.h"
#include "tools/common/terminal.h"
#include "tools/common/text.h"
#include "tools/wqperf/stamp.h"

enum {
    CONNECTIONS_MAX = 50000,
    QUEUES_MAX = 1000000,
    SIZE_LIMIT = 512 * 1024 * 1024,
    WINDOW_MAX = 10000000,
    DELAY_MAX_MS = 24 * 60 * 60 * 1000,
};

static bool take_flag(void *context, char *value) {
    struct options *options = context;
    options->persistent |= strcmp(value, "persistent") == 0;
    options->mandatory |= strcmp(value, "mandatory") == 0;
    return strcmp(value, "persistent") == 0 || strcmp(value, "mandatory") == 0;
}

static bool take_auto_delete(void *context, char *value) {
    struct options *options = context;
    options->delete_queues_given = true;
    options->delete_queues = strcmp(value, "true") == 0;
    return options->delete_queues || strcmp(value, "false") == 0;
}

static bool take_delay(void *context, char *value) {
    struct options *options = context;
    const char *least = strsep(&value, "-");
    return parse_count(least, &options->delay_min_ms) &&
           parse_count(value != NULL ? value : least, &options->delay_max_ms) &&
           options->delay_min_ms <= options->delay_max_ms && options->delay_max_ms <= DELAY_MAX_MS;
}

static bool take_queue_arguments(void *context, char *list) {
    struct buffer *table = &((struct options *)context)->queue_arguments;
    for (char *value; (value = strsep(&list, ",")) != NULL;) {
        const char *name = strsep(&value, "=");
        uint64_t number;
        if (value == NULL)
            return false;
        if (parse_count(value + (value[0] == '-'), &number) && number <= INT64_MAX)
            table_put_integer(table, name, value[0] == '-' ? -(int64_t)number : (int64_t)number);
        else if (strcmp(value, "true") == 0 || strcmp(value, "false") == 0)
            table_put_flag(table, name, value[0] == 't');
        else
            table_put_text(table, name, bytes_of(value));
    }
    return true;
}

#define TEXT(member) .kind = FLAG_TEXT, .offset = offsetof(struct options, member)
#define SWITCH(member) .kind = FLAG_SWITCH, .offset = offsetof(struct options, member)
#define COUNT(member, least, most)                                                                 \
    .kind = FLAG_COUNT, .offset = offsetof(struct options, member), .min = (least), .max = (most)

static const struct flag flags[] = {
    {"uri", 'h', "URL", "the broker (default: $AMQP_URL, or amqp://localhost)", TEXT(uri)},
    {"producers", 'x', "N", "publishing connections (default: 1)",
     COUNT(producers, 0, CONNECTIONS_MAX)},
    {"consumers", 'y', "N", "consuming connections (default: 1)",
     COUNT(consumers, 0, CONNECTIONS_MAX)},
    {"size", 's', "BYTES", "of each body (default and least: 16)",
     COUNT(size, STAMP_SIZE, SIZE_LIMIT)},
    {"time", 'z', "SECONDS", "stop publishing after this long", COUNT(seconds, 0, UINT32_MAX)},
    {"pmessages", 'C', "N", "messages that each producer sends",
     COUNT(producer_messages, 0, UINT32_MAX)},
    {"cmessages", 'D', "N", "messages that each consumer takes",
     COUNT(consumer_messages, 0, UINT32_MAX)},
    {"rate", 'r', "N", "messages a second from each producer", COUNT(rate, 0, UINT32_MAX)},
    {"flag", 'f', "FLAG", "persistent or mandatory; repeatable", .take = take_flag},
    {"confirm", 'c', "N", "use confirms, with at most N outstanding a producer",
     COUNT(confirm_window, 0, WINDOW_MAX)},
    {"qos", 'q', "N", "each consumer's prefetch count", COUNT(prefetch, 0, UINT16_MAX)},
    {"autoack", 'a', NULL, "consume without acks", SWITCH(auto_ack)},
    {"multi-ack-every", 'A', "N", "ack up to N deliveries at once",
     COUNT(ack_every, 0, UINT32_MAX)},
    {"delay", 0, "MS[-MS]", "publish with this x-delay, or a random one in the range",
     .take = take_delay},
    {"groups", 0, "N", "give the queues groups, and publish to N of them in turn",
     COUNT(groups, 0, UINT32_MAX)},
    {"queue", 'u', "NAME", "the queue (default: a new one)", TEXT(queue)},
    {"queue-pattern", 0, "PATTERN", "many queues, with %d for each one's number",
     TEXT(queue_pattern)},
    {"queue-pattern-from", 'F', "N", "the first number (default: 1)",
     COUNT(pattern_from, 0, UINT32_MAX)},
    {"queue-pattern-to", 'T', "N", "the last number", COUNT(pattern_to, 0, UINT32_MAX)},
    {"queue-args", 0, "KEY=VALUE,...", "arguments to declare the queues with",
     .take = take_queue_arguments},
    {"quorum-queue", 0, NULL, "declare quorum queues; implies --flag persistent", SWITCH(quorum)},
    {"auto-delete", 0, "true|false", "delete the queues at the end (default: only a new one)",
     .take = take_auto_delete},
    {"exchange", 'e', "NAME", "publish through this direct exchange", TEXT(exchange)},
    {"routing-key", 'k', "KEY", "with --exchange (default: the queue's name)", TEXT(routing_key)},
    {"predeclared", 'p', NULL, "declare and bind nothing", SWITCH(predeclared)},
    {"interval", 'i', "SECONDS", "between lines of progress; 0 for none (default: 1)",
     COUNT(interval_seconds, 0, UINT32_MAX)},
    {"stall-timeout", 0, "SECONDS", "how long to wait for what is missing (default: 10)",
     COUNT(stall_seconds, 1, UINT32_MAX)},
    {"json", 0, NULL, "print the result as JSON", SWITCH(json)},
};

static const struct program program = {
    .name = "wqperf",
    .usage =
        "Usage: wqperf [OPTIONS]\n\n"
        "Loads an AMQP 0-9-1 broker, and reports its rates and latencies. Fails if a message is\n"
        "lost or damaged. With no limit it runs until interrupted, and with no producers until\n"
        "the queues are drained.\n",
    .flags = flags,
    .flag_count = ARRAY_COUNT(flags),
};

static const char *contradiction_in(const struct options *options) {
    if (options->producers == 0 && options->consumers == 0)
        return "there are no producers and no consumers";
    if (options->queue == NULL && options->queue_pattern == NULL &&
        (options->predeclared || options->producers == 0))
        return "name the queue with --queue";
    if (options->routing_key != NULL && (options->exchange == NULL || options->queue_pattern))
        return "--routing-key needs --exchange and a single queue";
    if (options->queue_pattern == NULL)
        return options->pattern_to > 0 ? "--queue-pattern-to needs --queue-pattern" : NULL;
    if (options->queue != NULL)
        return "give --queue or --queue-pattern, not both";
    if (strstr(options->queue_pattern, "%d") == NULL)
        return "--queue-pattern must contain %d";
    if (options->pattern_to < options->pattern_from ||
        options->pattern_to - options->pattern_from >= QUEUES_MAX)
        return "--queue-pattern-from and --queue-pattern-to must give 1 to 1,000,000 queues";
    return NULL;
}

int options_parse(struct options *options, int argc, char **argv) {
    const char *uri = getenv("AMQP_URL");
    *options = (struct options){.uri = uri != NULL && uri[0] != '\0' ? uri : "amqp://localhost",
                                .producers = 1,
                                .consumers = 1,
                                .size = STAMP_SIZE,
                                .pattern_from = 1,
                                .interval_seconds = 1,
                                .stall_seconds = 10};
    int first_word;
    int status = flags_parse(&program, options, argc, argv, &first_word);
    if (status != FLAGS_PROCEED)
        return status;
    if (first_word < argc)
        return complain_of_usage("only options are taken; the broker's address follows --uri");
    if (contradiction_in(options) != NULL)
        return complain_of_usage("%s", contradiction_in(options));
    if (!options->delete_queues_given)
        options->delete_queues = options->queue == NULL && options->queue_pattern == NULL;
    if (options->quorum)
        table_put_text(&options->queue_arguments, "x-queue-type", bytes_of("quorum"));
    if (options->groups > 0)
        table_put_text(&options->queue_arguments, "x-group-header", bytes_of(GROUP_HEADER));
    options->persistent |= options->quorum;
    return FLAGS_PROCEED;
}

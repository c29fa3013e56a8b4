#include "tools/wqdump/options.h"

#include "base/memory.h"
#include "tools/common/flags.h"
#include "tools/common/terminal.h"

/* The filter words its own errors, so they are kept until the flags are read. */
static bool take_filter(struct options *options, const char *part, const char *value) {
    if (options->filter_error.text[0] == '\0')
        filter_add(&options->filter, part, value, &options->filter_error);
    return true;
}

static bool take_state(void *options, char *value) {
    return take_filter(options, "state", value);
}

static bool take_outcome(void *options, char *value) {
    return take_filter(options, "outcome", value);
}

static bool take_header(void *options, char *value) {
    return take_filter(options, "header", value);
}

static bool take_grep(void *options, char *value) {
    return take_filter(options, "grep", value);
}

static bool take_id(void *options, char *value) {
    return take_filter(options, "id", value);
}

static bool take_property(void *options, char *value) {
    return take_filter(options, "property", value);
}

static bool take_field(void *options, char *value) {
    return take_filter(options, "field", value);
}

static bool take_group(void *options, char *value) {
    return take_filter(options, "group", value);
}

static bool take_since(void *options, char *value) {
    return take_filter(options, "since", value);
}

static bool take_until(void *options, char *value) {
    return take_filter(options, "until", value);
}

#define TEXT(member) .kind = FLAG_TEXT, .offset = offsetof(struct options, member)
#define SWITCH(member) .kind = FLAG_SWITCH, .offset = offsetof(struct options, member)

static const struct flag flags[] = {
    {"vhost", 0, "VHOST", "look only in this vhost", TEXT(vhost)},
    {"exchange", 0, NULL, "look in a delaying exchange, and in no queue", SWITCH(exchange)},
    {"state", 0, "STATE", "only ready, unacked, delayed, parked or finished; repeatable",
     .take = take_state},
    {"outcome", 0, "OUTCOME", "only finished ones that ended so, such as acked; repeatable",
     .take = take_outcome},
    {"header", 0, "NAME=VALUE", "only messages with this header; repeatable", .take = take_header},
    {"property", 0, "NAME=VALUE", "only those with this property, such as message_id; repeatable",
     .take = take_property},
    {"field", 0, "PATH=VALUE", "only those with this value in a JSON body; repeatable",
     .take = take_field},
    {"grep", 0, "TEXT", "only messages whose body contains this", .take = take_grep},
    {"group", 0, "KEY", "only the messages of this group", .take = take_group},
    {"id", 0, "ID", "only this message", .take = take_id},
    {"since", 0, "WHEN", "only those from then on: a time ago, such as 2h, or a date",
     .take = take_since},
    {"until", 0, "WHEN", "only those from before then", .take = take_until},
    {"limit", 0, "N", "at most this many rows", .kind = FLAG_COUNT,
     .offset = offsetof(struct options, limit), .max = UINT64_MAX},
    {"json", 0, NULL, "print one JSON object a line", SWITCH(json)},
    {"body", 0, NULL, "print only the bodies, byte for byte", SWITCH(body)},
    {"definitions", 0, NULL, "print a RabbitMQ definitions file", SWITCH(definitions)},
    {"verify", 0, NULL, "check the whole store, and name what is wrong", SWITCH(verify)},
    {"backup", 0, "NEW_DIR", "write a consistent, compact copy", TEXT(backup)},
    {"salvage", 0, "NEW_DIR", "copy what is readable into a sound store", TEXT(salvage)},
};

static const struct program program = {
    .name = "wqdump",
    .usage = "Usage: wqdump DIR [OPTIONS]\n"
             "       wqdump DIR QUEUE [OPTIONS]\n"
             "       wqdump DIR --definitions | --verify | --backup NEW_DIR | --salvage NEW_DIR\n\n"
             "Reads the store of a running, stopped or crashed wqd, and changes nothing. It lists\n"
             "the queues in the data directory DIR, or a queue's messages in delivery order.\n"
             "With a filter and no queue, it searches every queue and delaying exchange.\n",
    .flags = flags,
    .flag_count = ARRAY_COUNT(flags),
};

bool options_list_messages(const struct options *options) {
    return options->queue != NULL || options->exchange || !filter_is_empty(&options->filter);
}

static const char *contradiction_in(const struct options *options) {
    int jobs = options->verify + options->definitions + (options->backup != NULL) +
               (options->salvage != NULL);
    if (options->filter_error.text[0] != '\0')
        return options->filter_error.text;
    if (jobs > 1)
        return "give only one of --definitions, --verify, --backup and --salvage";
    if (jobs > 0 && (options->queue || options->vhost || options->limit != UINT64_MAX))
        return "--definitions, --verify, --backup and --salvage take the whole store: "
               "give no queue, --vhost or --limit";
    if (jobs > 0 && (options->body || options_list_messages(options)))
        return "--definitions, --verify, --backup and --salvage take the whole store: "
               "give no filter, --exchange or --body";
    if (options->body && !options_list_messages(options))
        return "--body needs a queue or a filter";
    if (options->json && options->body)
        return "give --json or --body, not both";
    return NULL;
}

int options_parse(struct options *options, int argc, char **argv) {
    *options = (struct options){.limit = UINT64_MAX};
    int word;
    int status = flags_parse(&program, options, argc, argv, &word);
    if (status != FLAGS_PROCEED)
        return status;
    if (word == argc)
        return complain_of_usage("name the broker's data directory");
    if (argc - word > 2)
        return complain_of_usage("'%s' is one word too many", argv[word + 2]);
    options->directory = argv[word];
    options->queue = argv[word + 1];
    const char *contradiction = contradiction_in(options);
    return contradiction != NULL ? complain_of_usage("%s", contradiction) : FLAGS_PROCEED;
}

#include "tools/wqctl/options.h"

#include <string.h>

#include "base/time_text.h"
#include "tools/common/terminal.h"
#include "tools/common/text.h"

const struct option_spec option_specs[OPTION_COUNT] = {
    [OPT_DATA_DIR] = {"data-dir", "DIR",
                      .help = "Reach the broker through its data directory, with no password"},
    [OPT_URL] = {"url", "URL", .help = "Reach it at http[s]://USER:PASSWORD@HOST:15672"},
    [OPT_CACERT] = {"cacert", "FILE", .help = "Trust these certificates for an https URL"},
    [OPT_ANSWER_TIMEOUT] =
        {"answer-timeout", "TIME",
         "Give up on a broker that answers nothing for this long; 30s by default",
         .kind = VALUE_DURATION},
    [OPT_VHOST] = {"vhost", "VHOST", .help = "The vhost: / by default, and all for a listing"},
    [OPT_JSON] = {"json", .help = "Print JSON, one object a line"},
    [OPT_NAME] = {"name", "TEXT", .help = "List only names that contain the text"},
    [OPT_SORT] = {"sort", "FIELD", .help = "Order by a field of the JSON; -FIELD reverses"},
    [OPT_COLUMNS] = {"columns", "FIELDS",
                     .help = "Print only these fields of the JSON, with tabs and no headings"},
    [OPT_INTERVAL] = {"interval", "TIME", "Time between updates; 2s by default",
                      .kind = VALUE_DURATION},
    [OPT_COUNT] = {"count", "N", "Stop after N updates", .kind = VALUE_POSITIVE},
    [OPT_TYPE] = {"type", "TYPE",
                  .help = "direct (the default), fanout, topic, headers, x-delayed-message, "
                          "x-message-deduplication or "
                          "x-consistent-hash"},
    [OPT_TRANSIENT] = {"transient", .help = "Do not keep it across a restart"},
    [OPT_AUTO_DELETE] = {"auto-delete", .help = "Delete it when its last user leaves"},
    [OPT_INTERNAL] = {"internal", .help = "Let only other exchanges publish to it"},
    [OPT_ARG] = {"arg", "NAME=VALUE", "An argument, such as x-max-length=1000; repeatable",
                 VALUE_PAIR, true},
    [OPT_IF_EMPTY] = {"if-empty", .help = "Refuse if it has messages"},
    [OPT_IF_UNUSED] = {"if-unused", .help = "Refuse if it has consumers or bindings"},
    [OPT_EXCHANGE] = {"exchange", "EXCHANGE",
                      .help = "Publish to this exchange, with QUEUE as the routing key"},
    [OPT_IN_EXCHANGE] = {"exchange", .help = "The name is that of a delaying exchange"},
    [OPT_PROPERTY] = {"property", "NAME=VALUE", "A property, such as message_id=job-77; repeatable",
                      VALUE_PAIR, true},
    [OPT_STATE] = {"state", "STATE",
                   "Messages that are ready, unacked, delayed, parked or finished", VALUE_TEXT,
                   true},
    [OPT_HEADER] = {"header", "NAME=VALUE", "A header that the message has; repeatable", VALUE_PAIR,
                    true},
    [OPT_GREP] = {"grep", "TEXT", .help = "Messages whose body contains the text"},
    [OPT_FIELD] = {"field", "PATH=VALUE",
                   "A value in a JSON body, such as order.id=4711; repeatable", VALUE_PAIR, true},
    [OPT_GROUP] = {"group", "KEY", .help = "Only the messages of this group"},
    [OPT_ID] = {"id", "ID", .help = "The message that is listed with this id"},
    [OPT_OUTCOME] = {"outcome", "OUTCOME",
                     "Finished messages that ended so: acked, rejected, expired, dropped, "
                     "delivery_limit, purged, removed or moved",
                     VALUE_TEXT, true},
    [OPT_SINCE] = {"since", "WHEN",
                   .help = "Messages from then on: a time ago, such as 2h, or a date"},
    [OPT_UNTIL] = {"until", "WHEN", .help = "Messages from before then"},
    [OPT_BODY] = {"body", .help = "Print only the bodies, byte for byte"},
    [OPT_IN] = {"in", "TIME", "Make them due after this long; 0s is now", .kind = VALUE_DURATION},
    [OPT_AT] = {"at", "DATE", "Make them due then, such as 2026-03-01T14:30", .kind = VALUE_DATE},
    [OPT_LIMIT] = {"limit", "N", "Take at most N messages", .kind = VALUE_POSITIVE},
    [OPT_DRY_RUN] = {"dry-run", .help = "Tell what would happen, and change nothing"},
    [OPT_FROM] = {"from", "URL",
                  .help = "The broker to take messages from; each is acked there once stored here"},
    [OPT_FROM_QUEUE] = {"from-queue", "QUEUE", .help = "Its name there, if that is another"},
    [OPT_TO] = {"to", "URL", .help = "The broker to give everything to"},
    [OPT_AMQP] = {"amqp", "AMQP_URL",
                  .help = "The other broker's AMQP address, if its API names another"},
    [OPT_FOLLOW] = {"follow", .help = "Keep moving what arrives, until Ctrl-C"},
    [OPT_SKIP_UNSUPPORTED] = {"skip-unsupported", .help = "Leave out what wqd lacks"},
    [OPT_FOR_RABBITMQ] = {"for-rabbitmq", .help = "Leave out what RabbitMQ cannot load"},
    [OPT_REASON] = {"reason", "TEXT", .help = "What the client is told"},
    [OPT_TAGS] = {"tags", "TAGS",
                  .help = "Of management, policymaker, monitoring and administrator, with commas"},
    [OPT_DEFAULT_QUEUE_TYPE] = {"default-queue-type", "TYPE", .help = "classic or quorum"},
    [OPT_PRIORITY] = {"priority", "N", "Of the policies that match, the highest applies",
                      .kind = VALUE_COUNT},
    [OPT_APPLY_TO] = {"apply-to", "KIND", .help = "queues, exchanges or all (the default)"},
    [OPT_READY] = {"ready", "N", "Until exactly N messages are ready", .kind = VALUE_COUNT},
    [OPT_UNACKED] = {"unacked", "N", "Until exactly N are unacked", .kind = VALUE_COUNT},
    [OPT_DELAYED] = {"delayed", "N", "Until exactly N are delayed", .kind = VALUE_COUNT},
    [OPT_PARKED] = {"parked", "N", "Until exactly N are parked", .kind = VALUE_COUNT},
    [OPT_FINISHED] = {"finished", "N", "Until its history has exactly N", .kind = VALUE_COUNT},
    [OPT_CONSUMERS] = {"consumers", "N", "Until it has exactly N consumers", .kind = VALUE_COUNT},
    [OPT_TIMEOUT] = {"timeout", "TIME", "Fail after this long", .kind = VALUE_DURATION},
    [OPT_CANCEL] = {"cancel", NULL, "Let deliveries go on", .kind = VALUE_TEXT},
    [OPT_HELP] = {"help", .help = "Show this help, or that of one command"},
    [OPT_VERSION] = {"version", .help = "Show the version"},
};

bool value_parse(enum value_kind kind, const char *what, const char *text, int64_t *number) {
    const char *wanted = NULL;
    uint64_t count = 0;
    switch (kind) {
    case VALUE_TEXT:
        break;
    case VALUE_COUNT:
    case VALUE_POSITIVE:
        if (!parse_count(text, &count) || count > INT64_MAX)
            wanted = "a whole number";
        else if (count == 0 && kind == VALUE_POSITIVE)
            wanted = "a number above 0";
        break;
    case VALUE_DURATION:
        if (!duration_parse(text, &count))
            wanted = "a time with its unit, such as 500ms, 5s, 1h30m or 2d";
        break;
    case VALUE_DATE:
        if (!date_parse(text, &count))
            wanted = "a date, such as 2026-03-01T14:30";
        break;
    case VALUE_PAIR:
        if (text[0] == '=' || strchr(text, '=') == NULL)
            wanted = "NAME=VALUE";
        break;
    }
    *number = (int64_t)count;
    if (wanted != NULL)
        complain_of_usage("%s needs %s, not '%s'", what, wanted, text);
    return wanted == NULL;
}

#include <stdlib.h>

#include "base/memory.h"
#include "tools/common/terminal.h"
#include "tools/common/text.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/filters.h"
#include "tools/wqctl/import.h"
#include "tools/wqctl/messages.h"
#include "tools/wqctl/migrate/migrate.h"
#include "tools/wqctl/request.h"

#define REPAIR_OPTIONS                                                                             \
    (FILTER_OPTIONS | OPTION(LIMIT) | OPTION(DRY_RUN) | OPTION(VHOST) | OPTION(JSON))

struct wording {
    const char *done;
    const char *takes; /* what it can act on */
    bool names_destinations;
};

static void print_skips(const json_t *result) {
    static const struct {
        const char *field, *words;
    } reasons[] = {{"unacked", "unacked"},
                   {"target_full", "with no room in the queue to go to"},
                   {"target_gone", "with no queue to go back to"},
                   {"duplicate", "with a duplicate in the queue to go to"}};
    char text[TEXT_SHORT_SIZE];
    bool is_first = true;
    printf("; %s left in place", format_count(field_count(result, "skipped"), text));
    for (size_t i = 0; i < ARRAY_COUNT(reasons); i++) {
        uint64_t count = field_count(field(result, "skipped_by_reason"), reasons[i].field);
        if (count == 0)
            continue;
        printf("%s%s %s", is_first ? " (" : ", ", format_count(count, text), reasons[i].words);
        is_first = false;
    }
    fputs(is_first ? "" : ")", stdout);
}

static void print_destinations(const json_t *destinations) {
    char text[TEXT_SHORT_SIZE];
    for (size_t i = 0; i < json_array_size(destinations); i++) {
        const json_t *destination = json_array_get(destinations, i);
        printf("  %s to '", format_count(field_count(destination, "messages"), text));
        print_escaped(stdout, bytes_of(field_text(destination, "queue")));
        puts("'");
    }
}

static void offer_to_close(const json_t *holders) {
    for (size_t i = 0; i < json_array_size(holders); i++) {
        const json_t *holder = json_array_get(holders, i);
        const char *tag = field_text(holder, "consumer_tag");
        const char *peer = field_text(holder, "peer");
        const char *quote = *peer == '[' ? "'" : "";
        complain("to free the worker '%s', run `wqctl connection close %s%s%s`",
                 *tag != '\0' ? tag : "basic.get", quote, peer, quote);
    }
}

static void print_result(const struct call *call, const json_t *result,
                         const struct wording *wording) {
    if (call_has(call, OPT_JSON)) {
        print_json(stdout, result, JSON_COMPACT);
        return;
    }
    char text[TEXT_SHORT_SIZE];
    uint64_t done = field_count(result, "done");
    if (call_has(call, OPT_DRY_RUN))
        printf("would %s", call->command->name);
    else
        fputs(wording->done, stdout);
    printf(" %s message%s", format_count(done, text), done == 1 ? "" : "s");
    if (field_count(result, "skipped") > 0)
        print_skips(result);
    putchar('\n');
    if (call_has(call, OPT_DRY_RUN) && wording->names_destinations)
        print_destinations(field(result, "destinations"));
}

/* A script must be able to tell that the message it named was not there, or that some stayed. */
static bool did_all_that_was_asked(const struct call *call, const json_t *result,
                                   const struct wording *wording) {
    if (call_message_name(call) != NULL && field_count(result, "matched") == 0) {
        complain("no %s %s%s in %s '%s'", wording->takes,
                 strchr(call_message_name(call), '=') != NULL ? "with " : "",
                 call_message_name(call), call_has(call, OPT_IN_EXCHANGE) ? "exchange" : "queue",
                 call->arguments[0]);
        return false;
    }
    return field_count(result, "skipped") == 0 || call_has(call, OPT_DRY_RUN);
}

static void add_due_time(struct request *request) {
    const struct call *call = request->call;
    if (call_has(call, OPT_IN))
        request_add_parameter(request, "in", call_text(call, OPT_IN, ""));
    if (call_has(call, OPT_AT))
        request_add_parameter(request, "at", date_for_broker(call_text(call, OPT_AT, "")).text);
}

static int repair(const struct call *call, const struct wording *wording) {
    struct request request = request_of_command(call);
    request_add_filters(&request);
    request_add_options(&request, OPTION(LIMIT));
    add_due_time(&request);
    if (call_has(call, OPT_DRY_RUN))
        request_add_parameter(&request, "dry_run", "true");
    bool finished = request_send(&request);
    if (field(request.reply, "done") != NULL)
        print_result(call, request.reply, wording);
    fflush(stdout);
    request_show_warnings(&request);
    offer_to_close(field(request.reply, "holders"));
    if (request.exchange.status == HTTP_NOT_FOUND &&
        options_have(call->command->options, OPT_IN_EXCHANGE) && !call_has(call, OPT_IN_EXCHANGE) &&
        call_names_only_a_delaying_exchange(call))
        complain("that is a delaying exchange: add --exchange");
    bool complete = finished && did_all_that_was_asked(call, request.reply, wording);
    request_free(&request);
    return complete ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int remove_messages(const struct call *call) {
    if (!call_has_filter(call))
        return complain_of_usage("remove needs a filter, such as --id or --property; %s",
                                 call_has(call, OPT_IN_EXCHANGE) ? "--state delayed takes all"
                                                                 : "purge drops all");
    return repair(call, &(struct wording){"removed", .takes = "message"});
}

static int reschedule_messages(const struct call *call) {
    if (!call_has_filter(call))
        return complain_of_usage(
            "reschedule needs a filter, such as --id or --property; --state delayed takes all");
    if (call_has(call, OPT_IN) == call_has(call, OPT_AT))
        return complain_of_usage("reschedule needs either --in or --at");
    return repair(call, &(struct wording){"rescheduled", .takes = "delayed message"});
}

static int move_messages(const struct call *call) {
    return repair(call, &(struct wording){"moved", .takes = "message"});
}

static int redrive_messages(const struct call *call) {
    return repair(call, &(struct wording){"redrove", "dead letter or parked message", true});
}

static int replay_messages(const struct call *call) {
    if (!call_has_filter(call))
        return complain_of_usage(
            "replay needs a filter, such as --id or --outcome; --state finished takes all");
    return repair(call, &(struct wording){"replayed", .takes = "finished message"});
}

const struct command repair_commands[] = {
    {"messages", "[NAME]", "List the messages that match, in one queue or in all",
     .details = "It delivers nothing, and prints what `wqdump` prints. With no name it searches "
                "every queue and delaying exchange that you may read.",
     .options = FILTER_OPTIONS | OPTION(IN_EXCHANGE) | OPTION(LIMIT) | OPTION(VHOST) |
                OPTION(JSON) | OPTION(BODY),
     .run = run_messages},
    {"remove", "NAME", "Drop the messages that match, unacked and delayed ones too",
     .details = "It needs a filter, and every filter given must match. `wqctl messages` takes "
                "the same filters and shows the messages.",
     .options = REPAIR_OPTIONS | OPTION(IN_EXCHANGE), .run = remove_messages, .method = "POST",
     .route = "$P/$V/$1/remove"},
    {"reschedule", "NAME", "Change when delayed messages are due",
     .details = "It takes messages in a queue's backoff or, with --exchange, in a delaying "
                "exchange. It needs a filter, and --in or --at.",
     .options = REPAIR_OPTIONS | OPTION(IN_EXCHANGE) | OPTION(IN) | OPTION(AT),
     .run = reschedule_messages, .method = "POST", .route = "$P/$V/$1/reschedule"},
    {"move", "QUEUE OTHER", "Move messages to the tail of another queue",
     .details = "With no filter it takes every message. What cannot move stays where it is, and "
                "the exit status is then 1. A crash neither loses nor doubles a message.",
     .options = REPAIR_OPTIONS, .run = move_messages, .method = "POST",
     .route = "queues/$V/$1/move?target=$2"},
    {"redrive", "QUEUE", "Send dead letters back where they died, and make parked ones ready",
     .details = "With no filter it takes all of them; --state parked takes only those, and "
                "--dry-run names where each would go. What cannot go back stays where it is, and "
                "the exit status is then 1. A crash neither loses nor doubles a message.",
     .options = REPAIR_OPTIONS, .run = redrive_messages, .method = "POST",
     .route = "queues/$V/$1/redrive"},
    {"replay", "QUEUE", "Append a fresh copy of finished messages from the queue's history",
     .details = "It needs a filter. Each copy passes deduplication, and its header x-replay-of has "
                "the id of the original, which stays in the history. If the queue has no room for "
                "some, the exit status is 1.",
     .options = REPAIR_OPTIONS, .run = replay_messages, .method = "POST",
     .route = "queues/$V/$1/replay"},
    {"import", "QUEUE", "Append `wqdump --json` from standard input, or another broker's queue",
     .details = "Messages keep their bodies, properties, exchanges and routing keys. If it stops "
                "early, it says from which line to go on.",
     .options = OPTION(VHOST) | OPTION(JSON) | OPTION(FROM) | OPTION(FROM_QUEUE), .run = run_import,
     .method = "POST", .route = "queues/$V/$1/import"},
    {"migrate", "", "Take over another broker's definitions and messages, or give it these",
     .details = "URL is that of its management port: http[s]://USER:PASSWORD@HOST:15672. A message "
                "is acked at the source only after the target has confirmed it, so the command "
                "can be stopped and run again. Unacked and delayed messages stay behind, and a "
                "TTL starts again. The exit status is 0 if the source is left empty.",
     .options = OPTION(FROM) | OPTION(TO) | OPTION(AMQP) | OPTION(VHOST) | OPTION(DRY_RUN) |
                OPTION(FOLLOW) | OPTION(SKIP_UNSUPPORTED) | OPTION(JSON),
     .run = run_migrate},
    {0},
};

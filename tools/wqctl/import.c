#include "tools/wqctl/import.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "protocol/json.h"
#include "tools/common/client.h"
#include "tools/common/terminal.h"
#include "tools/common/text.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/input.h"
#include "tools/wqctl/request.h"

enum { BATCH_LINES_MAX = 1000, BATCH_BYTES_MAX = 1024 * 1024, GETS_AHEAD_MAX = 32 };

struct import {
    const struct call *call;
    struct buffer batch; /* lines of JSON */
    size_t batch_lines;
    uint64_t first_line; /* the number of the first line that is not known to be imported */
    uint64_t taken;      /* by the broker: imported, or one of the next two */
    uint64_t duplicates, dropped, not_stored;
    uint64_t expected; /* 0 if unknown */
    uint64_t asked;    /* how many gets have gone to the source */
    bool in_doubt;     /* the batch went out, and no answer came */
};

/* Set by a signal, so that an interrupted import can still end between two batches. */
static volatile sig_atomic_t interrupted;

static void note_interruption(int signal_number) {
    (void)signal_number;
    interrupted = 1;
}

static bool batch_is_due(const struct import *import) {
    return import->batch_lines == BATCH_LINES_MAX || import->batch.size >= BATCH_BYTES_MAX;
}

/* Returns once the batch is on the broker's disk. After a failure, part of it may be. */
static bool send_batch(struct import *import) {
    char number[TEXT_SHORT_SIZE];
    snprintf(number, sizeof number, "%ju", (uintmax_t)import->first_line);
    struct request request = request_of_command(import->call);
    request_add_parameter(&request, "first_line", number);
    request.exchange.body = buffer_bytes(&import->batch);

    bool whole = request_send(&request);
    uint64_t duplicates = field_count(request.reply, "duplicates");
    uint64_t dropped = field_count(request.reply, "dropped");
    uint64_t taken = field_count(request.reply, "imported") + duplicates + dropped;
    import->taken += taken;
    import->duplicates += duplicates;
    import->dropped += dropped;
    import->not_stored += field_count(request.reply, "not_stored");
    import->in_doubt = request.exchange.in_doubt;
    if (whole) {
        import->first_line += import->batch_lines;
        import->batch.size = import->batch_lines = 0;
        progress_show("imported", import->taken, import->expected);
    } else if (taken > 0) {
        import->first_line = field_count(request.reply, "line");
    }
    request_free(&request);
    return whole;
}

static bool add_line(struct import *import, struct amqp_bytes line) {
    if (import->first_line == 1 && import->batch_lines == 0 && !input_start_text(&line))
        return false;
    put_bytes(&import->batch, line);
    import->batch_lines++;
    return !batch_is_due(import) || send_batch(import);
}

static bool import_lines(struct import *import) {
    char *line = NULL;
    size_t capacity = 0;
    bool going = true;
    for (ssize_t size; going && !interrupted && (size = getline(&line, &capacity, stdin)) >= 0;)
        going = add_line(import, (struct amqp_bytes){(const uint8_t *)line, (size_t)size});
    if (going && !interrupted && ferror(stdin)) {
        complain("cannot read standard input: %s", strerror(errno));
        going = false;
    }
    free(line);
    /* Even an empty batch goes, as it finds out whether the queue exists. */
    if (going && !interrupted && send_batch(import))
        return true;

    uintmax_t next = import->first_line;
    if (import->in_doubt)
        complain("lines %ju to %ju may or may not be imported; those before them are", next,
                 next + import->batch_lines - 1);
    else if (import->taken > 0)
        complain("the lines before %ju are imported; go on with `tail -n +%ju`", next, next);
    return false;
}

static void add_delivery(struct import *import, const struct delivery *delivery) {
    json_t *header_types = NULL;
    json_t *properties = properties_to_exact_json(delivery->properties, &header_types);
    json_t *message =
        json_pack("{so so so so*}", "exchange", bytes_to_exact_json(delivery->exchange),
                  "routing_key", bytes_to_exact_json(delivery->routing_key), "properties",
                  properties, "header_types", header_types);
    payload_to_json(message, delivery->body, false);
    char *line = json_dumps(message, JSON_COMPACT);
    put_bytes(&import->batch, bytes_of(line));
    put_u8(&import->batch, '\n');
    import->batch_lines++;
    free(line);
    json_decref(message);
}

/* Acks at the source exactly what is on disk here. The rest returns to its queue there. */
static bool transfer_batch(struct import *import, struct client *source, struct amqp_bytes queue) {
    uint64_t tags[BATCH_LINES_MAX];
    uint64_t before = import->taken;
    while (!batch_is_due(import) && before + import->batch_lines < import->expected) {
        uint64_t horizon = before + import->batch_lines + GETS_AHEAD_MAX;
        for (; import->asked < horizon && import->asked < import->expected; import->asked++)
            client_send_get(source, queue);
        struct delivery delivery;
        if (!client_await_get(source, &delivery))
            return false;
        if (delivery.tag == 0) {
            import->expected = before + import->batch_lines;
            break;
        }
        tags[import->batch_lines] = delivery.tag;
        add_delivery(import, &delivery);
    }
    size_t taken = import->batch_lines;
    bool whole = send_batch(import);
    uint64_t stored = import->taken - before;
    if (stored > 0 && stored <= taken)
        client_ack(source, tags[stored - 1], true);
    return client_flush(source) && whole;
}

/* Takes no more than were ready at the start, so it ends even if the source is still being fed. */
static bool import_from_broker(struct import *import, const char *url) {
    const struct call *call = import->call;
    struct amqp_bytes queue = bytes_of(call_text(call, OPT_FROM_QUEUE, call->arguments[0]));
    /* An empty batch first, so that nothing is taken there for a queue that is missing here. */
    if (!send_batch(import))
        return false;

    signal(SIGPIPE, SIG_IGN);
    struct client *source = client_open(&(struct client_options){url, .name = "wqctl import"});
    uint32_t ready = 0;
    bool going = client_error(source) == NULL && client_count(source, queue, &ready);
    import->expected = ready;
    while (going && !interrupted && import->taken < import->expected)
        going = transfer_batch(import, source, queue);
    going = going && !interrupted && client_count(source, queue, &ready);
    if (going && ready > 0)
        complain("%u more arrived at the source meanwhile; run this again to take them", ready);

    if (client_error(source) != NULL)
        complain("the source: %s", client_error(source));
    bool acked = client_close(source);
    if (import->in_doubt || (!acked && import->taken > 0))
        complain("nothing is lost, but up to %d messages may be in both brokers", BATCH_LINES_MAX);
    return going && acked;
}

static void report(const struct import *import) {
    char count[TEXT_SHORT_SIZE];
    uint64_t imported = import->taken - import->duplicates - import->dropped;
    if (import->not_stored > 0)
        complain("warning: queue '%s' is not durable, so a restart will lose %s persistent "
                 "message%s there",
                 import->call->arguments[0], format_count(import->not_stored, count),
                 import->not_stored == 1 ? "" : "s");
    if (call_has(import->call, OPT_JSON)) {
        printf("{\"imported\":%ju", (uintmax_t)imported);
        if (imported < import->taken)
            printf(",\"duplicates\":%ju,\"dropped\":%ju", (uintmax_t)import->duplicates,
                   (uintmax_t)import->dropped);
        puts("}");
        return;
    }
    printf("imported %s message%s", format_count(imported, count), imported == 1 ? "" : "s");
    if (import->duplicates > 0)
        printf("; %s left out as %s", format_count(import->duplicates, count),
               import->duplicates == 1 ? "a duplicate" : "duplicates");
    if (import->dropped > 0)
        printf("; %s expired at once, with a TTL of 0", format_count(import->dropped, count));
    putchar('\n');
}

int run_import(const struct call *call) {
    const char *url = call_text(call, OPT_FROM, NULL);
    if (url == NULL && call_has(call, OPT_FROM_QUEUE))
        return complain_of_usage("--from-queue needs --from");
    /* A second signal ends it at once. */
    struct sigaction action = {.sa_handler = note_interruption, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);

    struct import import = {.call = call, .first_line = 1};
    bool complete = url != NULL ? import_from_broker(&import, url) : import_lines(&import);
    buffer_free(&import.batch);
    progress_clear();
    report(&import);
    return complete && import.duplicates + import.dropped == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

#include "tools/wqctl/import.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "tools/common/terminal.h"
#include "tools/common/text.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/input.h"
#include "tools/wqctl/interruption.h"
#include "tools/wqctl/request.h"
#include "tools/wqctl/transfer/import_queue.h"

enum { BATCH_LINES_MAX = 1000, BATCH_BYTES_MAX = 1024 * 1024 };

struct import {
    const struct call *call;
    struct buffer batch; /* lines of JSON */
    size_t batch_lines;
    uint64_t first_line; /* the number of the first line that is not known to be imported */
    uint64_t taken;      /* by the broker: imported, or one of the next two */
    uint64_t duplicates, dropped, not_stored;
    bool in_doubt; /* the batch went out, and no answer came */
};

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
        progress_show("imported", import->taken, 0);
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
    for (ssize_t size; going && !interrupted() && (size = getline(&line, &capacity, stdin)) >= 0;)
        going = add_line(import, (struct amqp_bytes){(const uint8_t *)line, (size_t)size});
    if (going && !interrupted() && ferror(stdin)) {
        complain("cannot read standard input: %s", strerror(errno));
        going = false;
    }
    free(line);
    /* Even an empty batch goes, as it finds out whether the queue exists. */
    if (going && !interrupted() && send_batch(import))
        return true;

    uintmax_t next = import->first_line;
    if (import->in_doubt)
        complain("lines %ju to %ju may or may not be imported; those before them are", next,
                 next + import->batch_lines - 1);
    else if (import->taken > 0)
        complain("the lines before %ju are imported; go on with `tail -n +%ju`", next, next);
    return false;
}

static bool import_from_broker(struct import *import) {
    struct sink sink;
    bool complete = import_queue(import->call, &sink);
    import->taken = sink.stored;
    import->duplicates = sink.duplicates;
    import->not_stored = sink.not_stored;
    return complete;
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
    interruption_catch();
    signal(SIGPIPE, url != NULL ? SIG_IGN : SIG_DFL);

    struct import import = {.call = call, .first_line = 1};
    bool complete = url != NULL ? import_from_broker(&import) : import_lines(&import);
    buffer_free(&import.batch);
    progress_clear();
    report(&import);
    return complete && import.duplicates + import.dropped == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

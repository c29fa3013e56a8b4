#include "tools/wqctl/compact.h"

#include <stdlib.h>
#include <unistd.h>

#include "tools/common/terminal.h"
#include "tools/common/text.h"
#include "tools/wqctl/request.h"

enum { POLL_US = 50 * 1000 };

static uint64_t count_in(const json_t *object, const char *key) {
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

/* The last report, or NULL after a complaint. */
static json_t *await_end(const struct call *call) {
    for (;; usleep(POLL_US)) {
        json_t *report = request_get(call, call->command->route);
        if (!json_is_true(json_object_get(report, "running")))
            return report;
        progress_show("MiB copied:", count_in(report, "copied_bytes") >> 20,
                      count_in(report, "live_bytes") >> 20);
        json_decref(report);
    }
}

static bool print_outcome(const struct call *call, const json_t *report, uint64_t count_before) {
    const char *failure = json_string_value(json_object_get(report, "failure"));
    char before[TEXT_SHORT_SIZE], after[TEXT_SHORT_SIZE];
    progress_clear();
    if (count_in(report, "compactions") <= count_before) {
        complain("cannot compact the store: %s",
                 failure != NULL ? failure : "the broker was restarted meanwhile");
        return false;
    }
    if (call_has(call, OPT_JSON))
        print_json(stdout, report, JSON_COMPACT);
    else
        printf("compacted the store from %s to %s\n",
               format_size(count_in(report, "bytes_before"), before),
               format_size(count_in(report, "bytes_after"), after));
    return true;
}

int run_compact(const struct call *call) {
    struct request request = request_of_command(call);
    json_t *report = request_send(&request) ? await_end(call) : NULL;
    bool is_done =
        report != NULL && print_outcome(call, report, count_in(request.reply, "compactions"));
    json_decref(report);
    request_free(&request);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}

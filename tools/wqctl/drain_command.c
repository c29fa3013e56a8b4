#include "tools/wqctl/drain_command.h"

#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "tools/common/terminal.h"
#include "tools/common/text.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/request.h"

enum { LOOK_AGAIN_NS = 50 * 1000 * 1000 };

static bool ask(const struct call *call, const char *method, uint64_t *unacked) {
    struct request request = request_new(call, method, "drain");
    bool answered = request_send(&request);
    bool is_draining = answered && json_is_true(field(request.reply, "draining"));
    *unacked = field_count(request.reply, "messages_unacknowledged");
    request_free(&request);
    if (answered && !is_draining)
        complain("the broker delivers again: the drain was cancelled, or the broker was restarted");
    return is_draining;
}

static int give_up(uint64_t unacked) {
    char text[TEXT_SHORT_SIZE];
    complain("timed out with %s message%s unacked, whose holders `wqctl messages --state unacked` "
             "shows; deliveries stay stopped until `wqctl drain --cancel` or a restart",
             format_count(unacked, text), unacked == 1 ? "" : "s");
    return EXIT_FAILURE;
}

int run_drain(const struct call *call) {
    if (call_has(call, OPT_CANCEL) && call_has(call, OPT_TIMEOUT))
        return complain_of_usage("--cancel waits for nothing, so it takes no --timeout");
    if (call_has(call, OPT_CANCEL)) {
        struct request request = request_new(call, "DELETE", "drain");
        return request_finish(&request);
    }
    uint64_t until_ms = clock_monotonic_ms() + (uint64_t)call_number(call, OPT_TIMEOUT, INT64_MAX);
    uint64_t unacked = 0;
    for (const char *method = "PUT"; ask(call, method, &unacked); method = "GET") {
        if (unacked == 0) {
            puts("drained: deliveries are stopped, and nothing is unacked");
            return EXIT_SUCCESS;
        }
        if (clock_monotonic_ms() >= until_ms)
            return give_up(unacked);
        nanosleep(&(struct timespec){.tv_nsec = LOOK_AGAIN_NS}, NULL);
    }
    return EXIT_FAILURE;
}

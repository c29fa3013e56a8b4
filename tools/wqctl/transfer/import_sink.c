#include "tools/common/terminal.h"
#include "tools/common/text.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/request.h"
#include "tools/wqctl/transfer/sink.h"

size_t store_by_import(struct sink *sink, struct amqp_bytes messages, size_t count) {
    char number[TEXT_SHORT_SIZE];
    snprintf(number, sizeof number, "%ju", (uintmax_t)sink->stored + 1);
    struct request request = request_new(sink->call, "POST", "queues");
    request_add_segment(&request, sink->vhost);
    request_add_segment(&request, sink->queue);
    request_add_segment(&request, "import");
    request_add_parameter(&request, "format", "packed");
    request_add_parameter(&request, "first_line", number);
    request.exchange.body = messages;

    request_send(&request);
    uint64_t duplicates = field_count(request.reply, "duplicates");
    uint64_t taken = field_count(request.reply, "imported") + duplicates;
    sink->in_doubt = request.exchange.in_doubt;
    /* The reply does not say which they were, so the source keeps them all. */
    if (field_count(request.reply, "dropped") > 0) {
        complain("queue '%s' lets messages expire at once, with a TTL of 0", sink->queue);
        sink->in_doubt = taken > 0;
        taken = 0;
    } else if (duplicates > 0 && sink->is_source) {
        /* Each is a duplicate of itself, so its ack would remove the only copy. */
        complain("queue '%s' is its own source; check the URL", sink->queue);
        sink->in_doubt = taken > duplicates;
        taken = 0;
    } else {
        sink->duplicates += duplicates;
        sink->not_stored += field_count(request.reply, "not_stored");
    }
    request_free(&request);
    return taken <= count ? taken : 0;
}

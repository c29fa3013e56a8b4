#include "tools/wqctl/transfer/import_queue.h"

#include <stdlib.h>

#include "tools/common/terminal.h"
#include "tools/wqctl/field.h"
#include "tools/wqctl/interruption.h"
#include "tools/wqctl/request.h"
#include "tools/wqctl/transfer/drain.h"

static struct client *connect_to_source(const struct call *call, const char *name) {
    return client_open(&(struct client_options){call_text(call, OPT_FROM, ""), .name = name});
}

static bool target_has_connection(const struct call *call, const char *name) {
    json_t *connections = request_get(call, "vhosts/$V/connections");
    bool found = false;
    for (size_t i = 0; i < json_array_size(connections); i++) {
        const json_t *each = json_array_get(connections, i);
        found |= strcmp(field_text(each, "client_properties.connection_name"), name) == 0;
    }
    json_decref(connections);
    return found;
}

/* AMQP tells a queue's properties only by refusing a declare that differs, and names the first
 * difference. Any other refusal leaves the question open. */
static bool may_be_auto_delete(const struct call *call, const char *queue) {
    struct client *client = connect_to_source(call, "wqctl import");
    struct amqp_method declare = {
        .id = AMQP_QUEUE_DECLARE, .queue = bytes_of(queue), .durable = true};
    bool may_be = !client_call(client, &declare, AMQP_QUEUE_DECLARE_OK, NULL) &&
                  strstr(client_error(client), "inequivalent arg 'x-") == NULL;
    client_close(client);
    return may_be;
}

/* Takes no more than were ready at the start, so it ends even if the source is still being fed. */
static bool drain_ready(const struct call *call, struct drain *drain) {
    struct client *client = drain->source->client;
    uint32_t ready = 0;
    if (!client_count(client, bytes_of(drain->queue), &ready)) {
        complain("the source: %s", client_error(client));
        return false;
    }
    drain->wanted = drain->progress_total = ready;
    drain->by_get = ready > 0 && may_be_auto_delete(call, drain->queue);
    if (!drain_queue(drain) || interrupted()) {
        if (drain->by_get && client_error(client) != NULL && drain->sink->stored == 0)
            complain("with configure permission on the queue, wqctl could consume instead");
        return false;
    }
    if (client_count(client, bytes_of(drain->queue), &ready) && ready > 0)
        complain("%u more arrived at the source meanwhile; run this again to take them", ready);
    return true;
}

bool import_queue(const struct call *call, struct sink *sink) {
    *sink = (struct sink){.store = store_by_import,
                          .call = call,
                          .vhost = call_text(call, OPT_VHOST, "/"),
                          .queue = call->arguments[0]};
    /* An empty import first, so that nothing is taken there for a queue that is missing here. */
    if (run_route(call) != 0)
        return false;
    char name[32];
    snprintf(name, sizeof name, "wqctl import %08x", arc4random());
    struct source source = {.client = connect_to_source(call, name)};
    struct drain drain = {.source = &source,
                          .queue = call_text(call, OPT_FROM_QUEUE, sink->queue),
                          .sink = sink,
                          .window = DRAIN_WINDOW};
    sink->is_source = strcmp(drain.queue, sink->queue) == 0 && target_has_connection(call, name);
    bool complete = drain_ready(call, &drain);
    if (!client_end(source.client) && complete)
        complain("nothing is lost, but the last acks may not have reached the source: %s",
                 client_error(source.client));
    return client_close(source.client) && complete;
}

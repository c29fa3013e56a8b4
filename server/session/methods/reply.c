#include "server/session/methods/call.h"

enum outcome reply(struct call *call, const struct amqp_method *method) {
    if (!call->method.no_wait)
        session_send(call->session, call->number, method);
    return OUTCOME_DONE;
}

enum outcome reply_when_declared(struct call *call, const struct amqp_method *method) {
    uint64_t batch;
    if (call->method.no_wait || !topology_needs_sync(broker_topology(call_broker(call)), &batch))
        return reply(call, method);
    session_send_when_synced(call->session, call->number, method, batch);
    return OUTCOME_DONE;
}

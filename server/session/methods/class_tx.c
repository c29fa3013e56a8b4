/* The two ways to learn that a publish is safe: confirms and transactions. */
#include "server/session/methods/call.h"

enum outcome handle_confirm_select(struct call *call) {
    if (!channel_select_confirms(call_channel(call), &call->error))
        return OUTCOME_FAILED;
    return reply(call, METHOD(AMQP_CONFIRM_SELECT_OK));
}

enum outcome handle_tx_select(struct call *call) {
    if (!channel_select_transactions(call_channel(call), &call->error))
        return OUTCOME_FAILED;
    return reply(call, METHOD(AMQP_TX_SELECT_OK));
}

enum outcome handle_tx_commit(struct call *call) {
    enum outcome outcome = channel_commit(call_channel(call), &call->error);
    if (outcome == OUTCOME_DONE)
        session_send_when_synced(call->session, call->number, METHOD(AMQP_TX_COMMIT_OK),
                                 broker_sync(call_broker(call)));
    return outcome;
}

enum outcome handle_tx_rollback(struct call *call) {
    if (!channel_rollback(call_channel(call), &call->error))
        return OUTCOME_FAILED;
    return reply(call, METHOD(AMQP_TX_ROLLBACK_OK));
}

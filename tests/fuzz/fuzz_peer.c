/* Any bytes as what another node sends. Decoders must be safe on all of them, and a message that is
 * accepted must come out the same when it is written and read again. */
#include <assert.h>

#include "server/net/origin.h"
#include "server/peer/greeting.h"
#include "server/replication/messages.h"

static struct buffer encode(const struct peer_message *message) {
    struct buffer out = {0};
    struct amqp_bytes bulk = peer_message_encode(&out, message);
    put_bytes(&out, bulk);
    return out;
}

static void read_as_message(struct amqp_bytes bytes) {
    struct peer_message message, again;
    if (!peer_message_decode(bytes, &message))
        return;
    if (message.kind == PEER_STATUS)
        assert(message.status.view.leader < CLUSTER_SIZE && message.status.successor <= NO_NODE &&
               strlen(message.status.version) < VERSION_SIZE);
    struct buffer first = encode(&message);
    assert(peer_message_decode(buffer_bytes(&first), &again));
    struct buffer second = encode(&again);
    assert(bytes_equal(buffer_bytes(&first), buffer_bytes(&second)));
    buffer_free(&first);
    buffer_free(&second);
}

static void read_as_greeting(struct amqp_bytes bytes) {
    static const struct node_list nodes = {{{.name = "a"}, {.name = "b"}, {.name = "c"}}, 1};
    struct greeting greeting;
    struct session_origin origin;
    struct session_security security;
    if (greeting_decode(bytes, &nodes, &greeting) != NULL)
        return;
    assert(greeting.from < NODE_COUNT && greeting.from != nodes.self && greeting.to == nodes.self);
    if (origin_decode(greeting.details, &origin, &security))
        assert(strlen(origin.peer.host) < sizeof origin.peer.host);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_as_message((struct amqp_bytes){data, size});
    read_as_greeting((struct amqp_bytes){data, size});
    return 0;
}

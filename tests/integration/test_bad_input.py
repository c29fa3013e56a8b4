"""Bad input gets its refusal at once, a limit's refusal names it, and nobody else notices."""

import struct

import pytest

from support import Closed, Typed, refused, wait_until, wire

PUBLISH = wire.method_frame(1, "basic.publish")


def method(payload):
    return wire.frame(wire.METHOD, 1, payload)


def nested(depth):
    return {"inner": nested(depth - 1)} if depth > 1 else {}


def declare(arguments):
    return wire.method_frame(1, "queue.declare", exclusive=True, arguments=arguments)


def assert_refused_by_name(name, code, scope, action):
    with pytest.raises(Closed) as refusal:
        action()
    assert (refusal.value.scope, refusal.value.code) == (scope, code)
    assert name in refusal.value.text


BAD_FRAMES = {
    "frame of 4 GiB": (struct.pack(">BHI", wire.BODY, 1, 2**32 - 1), 501),
    "frame just too large": (struct.pack(">BHI", wire.METHOD, 1, 131073), 501),
    "text": (b"GET / HTTP/1.1\r\n", 501),
    "empty method": (method(b""), 501),
    "short method": (method(b"\0\x3c\0\x50\0"), 501),
    "long method": (method(b"\0\x5a\0\x0a!"), 501),
    "string past the frame": (method(b"\0\x3c\0\x46\0\0\xffq\0"), 501),
    "unknown method": (method(b"\0\x3c\x03\xe7"), 540),
    "unknown class": (method(b"\x03\xe7\0\x0a"), 540),
    "second login": (wire.method_frame(0, "connection.start-ok"), 504),
    "table of 4 GiB": (declare(b"\x01kF\xff\xff\xff\xff"), 501),
    "unknown field type": (declare(b"\x01kZ"), 501),
    "deep arguments": (declare(nested(65)), 502),
    "deep headers": (PUBLISH + wire.header_frame(1, 0, headers=nested(65)), 502),
    "broken headers": (PUBLISH + wire.header_frame(1, 0, headers=b"\x05k"), 501),
    "short header": (PUBLISH + wire.frame(wire.HEADER, 1, b"\0\x3c"), 501),
    "missing property": (
        PUBLISH + wire.frame(wire.HEADER, 1, struct.pack(">HHQH", 60, 0, 0, 0x8000)), 501),
    "header of another class": (
        PUBLISH + wire.frame(wire.HEADER, 1, struct.pack(">HHQH", 50, 0, 0, 0)), 505),
    "body without a header": (PUBLISH + wire.frame(wire.BODY, 1, b"x"), 505),
    "body on channel 0": (wire.frame(wire.BODY, 0, b"x"), 505),
    "body longer than announced": (
        PUBLISH + wire.header_frame(1, 1) + wire.frame(wire.BODY, 1, b"xx"), 501),
    "large body longer than announced": (
        PUBLISH + wire.header_frame(1, 50000) + wire.frame(wire.BODY, 1, bytes(30000)) * 2, 501),
}


@pytest.mark.parametrize("name", BAD_FRAMES)
def test_a_bad_frame_ends_its_own_connection_only(server, channel, name):
    frames, code = BAD_FRAMES[name]
    queue = channel.declare_queue()
    channel.put(queue, "task")
    faulty = server.channel()
    faulty.get(queue)
    channel.consume(queue)
    faulty.client.write(frames)
    with refused(code, scope="connection"):
        faulty.client.wait_for_close()
    assert channel.delivery().body == b"task"


@pytest.mark.parametrize("size", [2**27 + 1, 2**32, 2**64 - 1])
def test_an_oversized_body_is_refused_when_it_is_announced(channel, size):
    channel.client.write(PUBLISH + wire.header_frame(1, size))
    with refused(406, f"PRECONDITION_FAILED - message size {size} is larger than configured "
                      "max size 134217728"):
        channel.receive()
    channel.client.channel().sync()


def test_a_message_cut_off_by_a_hang_up_reaches_no_queue(server, channel):
    queue, gone = channel.declare_queue(), server.channel()
    channel.put(queue, "witness")
    gone.get(queue)
    gone.send("basic.publish", routing_key=queue)
    gone.client.write(wire.header_frame(1, 10**6) + wire.frame(wire.BODY, 1, bytes(10**5)) * 9)
    gone.client.drop()
    assert channel.wait_for_message(queue).body == b"witness"
    assert channel.count(queue) == 0


@pytest.mark.parametrize("frames, code", [
    (wire.method_frame(1, "channel.open"), 503),
    (wire.method_frame(0, "connection.open", virtual_host="/"), 503),
    (wire.method_frame(0, "connection.start-ok", mechanism="ANONYMOUS"), 503),
    (wire.method_frame(0, "connection.start-ok", client_properties=nested(65)), 502),
    (struct.pack(">BHI", wire.METHOD, 0, 100_000), 501),
], ids=["channel", "open", "mechanism", "nesting", "large frame"])
def test_nothing_is_served_before_a_login(server, frames, code):
    client = server.connect(handshake=False)
    client.greet()
    client.write(frames)
    with refused(code, scope="connection"):
        client.wait_for_close()


@pytest.mark.parametrize("tuning", [
    {"frame_max": 4095}, {"frame_max": 131073}, {"channel_max": 2048}], ids=str)
def test_a_client_cannot_tune_its_way_past_a_limit(server, tuning):
    assert_refused_by_name(*tuning, 530, "connection", lambda: server.connect(**tuning))


def test_limits_on_a_message_admit_exactly_their_value(start_broker):
    broker = start_broker("--max-message-size", 1000, "--max-header-size", 100,
                          "--max-table-depth", 3)
    queue = broker.channel().declare_queue()

    def put(body="", **properties):
        return lambda: broker.channel().put(queue, body, **properties)

    put(bytes(1000), app_id="x" * 96)()
    put(headers={"a": [[]]})()
    assert_refused_by_name("max size 1000", 406, "channel", put(bytes(1001)))
    assert_refused_by_name("max-header-size (100)", 406, "channel", put(app_id="x" * 97))
    assert_refused_by_name("max-table-depth (3)", 502, "connection",
                           put(headers={"a": [[Typed("F", {})]]}))
    assert broker.channel().count(queue) == 2


def test_limits_on_connections_and_channels_count_what_is_open(start_broker):
    broker = start_broker("--max-connections", 2, "--max-channels", 2)
    first, second = broker.connect(), broker.connect(channel_max=0)
    assert_refused_by_name("max-connections (2)", 530, "connection", broker.connect)
    first.close()
    broker.connect()
    second.channel()
    second.channel()
    assert_refused_by_name("channel_max (2)", 530, "connection", second.channel)


def test_limits_on_what_clients_declare_name_themselves(start_broker):
    broker = start_broker("--max-queues", 1, "--max-exchanges", 1, "--max-bindings", 1,
                          "--max-consumers", 1)
    channel = broker.channel()
    queue, exchange = channel.declare_queue(), channel.declare_exchange()
    channel.bind(queue, exchange)
    channel.consume(queue)
    assert_refused_by_name("max-queues", 406, "channel", broker.channel().declare_queue)
    assert_refused_by_name("max-exchanges", 406, "channel", broker.channel().declare_exchange)
    assert_refused_by_name("max-bindings", 406, "channel",
                           lambda: broker.channel().bind(queue, exchange, "another"))
    assert_refused_by_name("consumers", 530, "connection", lambda: channel.consume(queue))


def test_an_oversized_transaction_is_refused_and_leaves_nothing(start_broker):
    broker = start_broker("--max-transaction-size", "100kB")
    channel = broker.channel()
    queue = channel.declare_queue()
    channel.call("tx.select")
    for count in (2, 2, 3):
        for _ in range(count):
            channel.publish(queue, bytes(40_000))
        if count == 2:
            channel.call("tx.commit")
    assert_refused_by_name("max-transaction-size", 406, "channel", channel.receive)
    assert broker.channel().count(queue) == 4


def test_a_client_that_does_not_log_in_is_sent_away(start_broker):
    broker = start_broker("--login-timeout", "300ms")
    silent = broker.connect(handshake=False)
    with refused(0, scope="socket"):
        silent.wait_for_close()
    wait_until(lambda: "login-timeout (300 ms)" in broker.log, "the cause in the log")

"""The handshake, negotiated limits, and frames out of place."""

import pytest

from support import Channel, Closed, refused, unique, wire

portable = pytest.mark.portable

PUBLISH = wire.method_frame(1, "basic.publish")


@portable
def test_the_capabilities_are_rabbitmqs(server):
    start = server.connect().start
    assert (start.major, start.minor) == (0, 9)
    assert {"PLAIN", "AMQPLAIN"} <= set(start.mechanisms.split())
    assert start.server_properties["capabilities"] == dict.fromkeys([
        "publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify",
        "connection.blocked", "consumer_priorities", "authentication_failure_close",
        "per_consumer_qos", "direct_reply_to"], True)


def test_wqd_gives_its_own_name(server):
    assert server.connect().start.server_properties["product"] == "wqd"


@portable
def test_a_wrong_protocol_header_is_answered_with_the_right_one(server):
    client = server.connect(handshake=False)
    client.write(b"AMQP\x00\x00\x09\x02")
    assert client.read(8) == wire.PROTOCOL_HEADER
    with pytest.raises(Closed):
        client.read(1)


@portable
@pytest.mark.parametrize("mechanism", ["PLAIN", "AMQPLAIN"])
def test_each_mechanism_checks_the_password(server, mechanism):
    def log_in(password):
        table = wire.encode_entries({"LOGIN": server.address.user, "PASSWORD": password})
        return server.connect(mechanism=mechanism, password=password,
                              response=table if mechanism == "AMQPLAIN" else None)

    log_in(server.address.password).channel()
    with refused(403, "ACCESS_REFUSED - Login was refused using authentication mechanism "
                      f"{mechanism}. For details see the broker logfile.", "connection"):
        log_in("wrong")


@portable
def test_a_missing_vhost_is_refused(server):
    with refused(530, "NOT_ALLOWED - vhost nowhere not found", "connection"):
        server.connect(vhost="nowhere")


@portable
def test_update_secret_is_answered(server, channel):
    channel.client.control.call(
        "connection.update-secret", new_secret=server.address.password, reason="renewed")
    channel.sync()


@portable
def test_channel_max_is_enforced(server):
    client = server.connect(channel_max=2)
    client.channel().close()
    client.channel(1)
    client.channel(2)
    with refused(530, scope="connection"):
        client.channel(3)


@portable
def test_channel_max_bounds_how_many_channels_there_are_and_not_their_numbers(server):
    server.connect(channel_max=1).channel(65535).sync()


@pytest.mark.parametrize("frame_max", [4096, pytest.param(8192, marks=portable)])
def test_bodies_are_cut_to_the_negotiated_frame_size(server, frame_max):
    channel = server.channel(frame_max=frame_max)
    queue, body = channel.declare_queue(), bytes(range(250)) * 400
    channel.put(queue, body)
    assert channel.get(queue).body == body
    assert channel.client.largest_frame == frame_max


@portable
def test_a_header_larger_than_a_frame_is_sent_whole(server, channel):
    queue, headers = channel.declare_queue(), {"trace": "x" * 20_000}
    channel.put(queue, "body", headers=headers)
    assert server.channel(frame_max=8192).get(queue).headers == headers


@portable
def test_messages_on_two_channels_may_interleave(channel):
    queue = channel.declare_queue()
    second = channel.client.channel()
    frames = [[wire.method_frame(number, "basic.publish", routing_key=queue),
               wire.header_frame(number, 2), wire.frame(wire.BODY, number, b"%d" % number),
               wire.frame(wire.HEARTBEAT, 0), wire.frame(wire.BODY, number, b"!")]
              for number in (channel.number, second.number)]
    channel.client.write(b"".join(frame for pair in zip(*frames) for frame in pair))
    channel.wait_for_count(queue, 2)
    assert sorted(channel.drain_bodies(queue)) == [b"1!", b"2!"]


@portable
@pytest.mark.parametrize("frames, code, text", [
    (wire.method_frame(1, "channel.open"), 504, "CHANNEL_ERROR - second 'channel.open' seen"),
    (wire.method_frame(7, "basic.qos"), 504, "CHANNEL_ERROR - expected 'channel.open'"),
    (wire.method_frame(0, "basic.qos"), 504,
     "CHANNEL_ERROR - unexpected method in connection state running"),
    (wire.method_frame(1, "basic.get-empty"), 503, "COMMAND_INVALID - unimplemented method"),
    (wire.header_frame(1, 0), 505,
     "UNEXPECTED_FRAME - expected method frame, got non method frame instead"),
    (PUBLISH * 2, 505, "UNEXPECTED_FRAME - expected content header for class 60, "
                       "got non content header frame instead"),
    (PUBLISH + wire.header_frame(1, 5) + PUBLISH, 505,
     "UNEXPECTED_FRAME - expected content body, got non content body frame instead"),
    (wire.frame(wire.HEARTBEAT, 1), 505, None),
    (wire.frame(9, 1), 501, None),
    (wire.frame(wire.HEARTBEAT, 0)[:-1] + b"?", 501, None),
], ids=lambda value: "frames" if isinstance(value, bytes) else None)
def test_a_frame_out_of_place_closes_the_connection(channel, frames, code, text):
    channel.client.write(frames)
    with refused(code, text, "connection"):
        channel.client.wait_for_close()


@portable
def test_a_refused_channel_ignores_what_was_sent_meanwhile(channel):
    queue = channel.declare_queue()
    doomed = channel.client.channel()
    doomed.send("basic.get", queue=unique())
    doomed.publish(queue, "ignored")
    with pytest.raises(Closed) as refusal:
        doomed.sync()
    assert (refusal.value.code, refusal.value.cause) == (404, (60, 70))
    assert channel.count(queue) == 0


@portable
def test_closes_that_cross_are_both_answered(channel):
    client = channel.client
    client.write(wire.method_frame(1, "basic.get", queue=unique())
                 + wire.method_frame(1, "channel.close"))
    crossing = client.channels[1] = Channel(client, 1)
    while not crossing.inbox:
        client.pump()
    assert (crossing.closed.code, crossing.inbox[0].name) == (404, "channel.close-ok")
    client.channel(1).sync()


@portable
def test_each_of_several_closes_is_answered(server):
    control = server.connect().control
    for _ in range(3):
        control.call("connection.close", reply_code=200)


@portable
def test_a_login_must_fit_in_the_smallest_frame(server):
    server.connect(properties={"padding": "x" * 7800})
    with pytest.raises(Closed):
        server.connect(properties={"padding": "x" * 8192})

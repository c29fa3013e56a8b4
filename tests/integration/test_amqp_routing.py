"""Exchanges, bindings and where a message goes."""

import pytest

from support import Typed, refused, unique

pytestmark = pytest.mark.portable


def bound_queue(channel, exchange, routing_key="", arguments=None):
    queue = channel.declare_queue(exclusive=True)
    channel.bind(queue, exchange, routing_key, arguments)
    return queue


def no_exchange(channel, exchange):
    return refused(404, "NOT_FOUND - no " + channel.describe("exchange", exchange))


def publish_keys(channel, exchange, keys):
    for key in keys:
        channel.put(key, key, exchange=exchange)


def test_a_direct_exchange_matches_the_whole_key(channel):
    exchange = channel.declare_exchange("direct")
    queues = [bound_queue(channel, exchange, key) for key in ("a", "a", "a.*", "")]
    publish_keys(channel, exchange, ["a", "A", "a.b", "a.*", ""])
    assert list(map(channel.drain_bodies, queues)) == [[b"a"], [b"a"], [b"a.*"], [b""]]


def test_a_fanout_exchange_gives_each_queue_one_copy(channel):
    exchange = channel.declare_exchange("fanout")
    queues = [bound_queue(channel, exchange, key) for key in "ab"]
    channel.bind(queues[0], exchange, "again")
    channel.put("other", "copy", exchange=exchange)
    for queue in queues:
        [message] = channel.drain(queue)
        assert (message.exchange, message.routing_key, message.body) == (exchange, "other", b"copy")


@pytest.mark.parametrize("pattern, matches", [
    ("a.*.c.#", ["a.b.c", "a.b.c.d", "a..c"]), ("a.*", ["a.b", "a."]), ("a.#.b.c", ["a.b.c"]),
    ("#", ["a.b.c", "a.b", "a", "a.b.c.d", "", "a.", "a..c"]), ("*", ["a"]), ("", [""]),
    ("#.c", ["a.b.c", "a..c"]), ("#.#.b.#.#", ["a.b.c", "a.b", "a.b.c.d"]), ("a*", []),
    ("a.", ["a."])])
def test_topic_wildcards_match_whole_words(channel, pattern, matches):
    exchange = channel.declare_exchange("topic")
    queue = bound_queue(channel, exchange, pattern)
    publish_keys(channel, exchange, ["a.b.c", "a.b", "a", "a.b.c.d", "", "a.", "a..c"])
    assert [message.routing_key for message in channel.drain(queue)] == matches


def test_unbinding_a_topic_pattern_leaves_its_neighbours(channel):
    exchange = channel.declare_exchange("topic")
    queue = bound_queue(channel, exchange, "a.*")
    for pattern in ("a", "a.*.c"):
        channel.bind(queue, exchange, pattern)
    channel.call("queue.unbind", queue=queue, exchange=exchange, routing_key="a.*")
    publish_keys(channel, exchange, ["a", "a.b", "a.b.c"])
    assert channel.drain_bodies(queue) == [b"a", b"a.b.c"]


@pytest.mark.parametrize("binding, headers, matches", [
    ({"a": 1, "b": 2}, {"a": 1, "b": 2, "c": 3}, True),
    ({"a": 1, "b": 2, "x-match": "all"}, {"a": 1}, False),
    ({"a": 1, "b": 2, "x-match": "any"}, {"a": 0, "b": 2}, True),
    ({"a": 1, "x-match": "any"}, {"a": 2}, False),
    ({}, None, True), ({"x-match": "any"}, {"a": 1}, False),
    ({"x-a": 1}, {}, True), ({"x-a": 1, "x-match": "any"}, {"x-a": 1}, False),
    ({"x-a": 1, "x-match": "all-with-x"}, {}, False),
    ({"x-a": 1, "x-match": "all-with-x"}, {"x-a": 1}, True),
    ({"x-a": 1, "b": 2, "x-match": "any-with-x"}, {"x-a": 1}, True),
    ({"a": 1}, {"a": Typed("b", 1)}, True), ({"a": 1}, {"a": "1"}, False),
    ({"a": 1}, {"a": 1.0}, False), ({"a": "text"}, {"a": b"text"}, True),
    ({"a": None}, {"a": 5}, True), ({"a": None}, {}, False)])
def test_a_headers_exchange_compares_values(channel, binding, headers, matches):
    exchange = channel.declare_exchange("headers")
    queue = bound_queue(channel, exchange, "ignored", binding)
    channel.put("", "message", exchange=exchange, headers=headers)
    assert channel.count(queue) == matches


def test_an_unknown_x_match_is_refused(channel):
    with refused(406, 'PRECONDITION_FAILED - Invalid x-match field value <<"most">>; '
                      "expected all, any, all-with-x, or any-with-x"):
        bound_queue(channel, "amq.headers", "", {"x-match": "most"})


def test_a_binding_is_known_by_its_key_and_arguments(channel):
    exchange = channel.declare_exchange()
    queue = bound_queue(channel, exchange, "key", {"a": 1, "b": 2})
    channel.bind(queue, exchange, "key", {"a": 1, "b": 2})
    for arguments, copies in [({}, 1), ({"b": 2, "a": 1}, 0)]:
        channel.call("queue.unbind", queue=queue, exchange=exchange, routing_key="key",
                     arguments=arguments)
        channel.put("key", "message", exchange=exchange)
        assert len(channel.drain(queue)) == copies


def test_unbinding_what_does_not_exist_succeeds(channel):
    channel.call("queue.unbind", queue=unique(), exchange=unique())
    channel.call("exchange.unbind", source=unique(), destination=unique())


def test_a_cycle_of_exchanges_delivers_once(channel):
    ring = [channel.declare_exchange("fanout") for _ in range(3)]
    queue = bound_queue(channel, ring[1])
    channel.bind(queue, ring[2])
    for source, destination in zip(ring, ring[1:] + ring[:1]):
        channel.call("exchange.bind", source=source, destination=destination)
    channel.put("", "once", exchange=ring[0])
    assert [message.exchange for message in channel.drain(queue)] == [ring[0]]
    channel.call("exchange.unbind", source=ring[0], destination=ring[1])
    channel.put("", "never", exchange=ring[0])
    assert channel.count(queue) == 0


def test_an_internal_exchange_is_reached_only_through_another(channel):
    outer, inner = channel.declare_exchange(), channel.declare_exchange(internal=True)
    channel.call("exchange.bind", source=outer, destination=inner)
    queue = bound_queue(channel, inner)
    channel.put("", "through", exchange=outer)
    assert channel.count(queue) == 1
    with refused(403, "ACCESS_REFUSED - cannot publish to internal "
                      + channel.describe("exchange", inner)):
        channel.put("", "direct", exchange=inner)


def test_an_auto_delete_exchange_goes_with_its_last_binding(channel):
    outer, inner = (channel.declare_exchange(auto_delete=True) for _ in range(2))
    channel.call("exchange.bind", source=outer, destination=inner)
    first, second = bound_queue(channel, inner), bound_queue(channel, inner)
    channel.call("queue.unbind", queue=first, exchange=inner)
    channel.declare_exchange(exchange=inner, passive=True)
    channel.call("queue.delete", queue=second)
    for exchange in (inner, outer):
        with no_exchange(channel, exchange):
            channel.client.channel().declare_exchange(exchange=exchange, passive=True)


def test_the_alternate_exchange_gets_only_what_matches_nothing(channel):
    fallback = unique()
    exchange = channel.declare_exchange(arguments={"alternate-exchange": fallback})
    channel.declare_exchange("fanout", fallback)
    matched, unmatched = bound_queue(channel, exchange, "known"), bound_queue(channel, fallback)
    for key in ("known", "stray"):
        channel.put(key, key, exchange=exchange, mandatory=True)
    assert channel.drain_bodies(matched) == [b"known"]
    assert channel.drain_bodies(unmatched) == [b"stray"]
    assert channel.take("basic.return") == []


def test_the_default_exchange_is_no_alternate(channel):
    exchange = channel.declare_exchange(arguments={"alternate-exchange": ""})
    channel.put(channel.declare_queue(), "stray", exchange=exchange, mandatory=True)
    assert len(channel.take("basic.return")) == 1


def test_a_cycle_of_alternate_exchanges_ends_in_a_return(channel):
    first, second = unique(), unique()
    for exchange, alternate in [(first, second), (second, first)]:
        channel.declare_exchange(exchange=exchange, arguments={"alternate-exchange": alternate})
    channel.put("key", "lost", exchange=first, mandatory=True)
    assert len(channel.take("basic.return")) == 1


def test_an_unroutable_mandatory_message_returns_before_its_confirm(channel):
    key = unique()
    channel.put(key, "dropped")
    channel.put(key, "returned", exchange="amq.direct", mandatory=True, message_id="7")
    [back] = channel.take("basic.return")
    assert (back.reply_code, back.reply_text) == (312, "NO_ROUTE")
    assert (back.exchange, back.routing_key, back.body) == ("amq.direct", key, b"returned")
    assert back.properties == {"delivery_mode": 2, "message_id": "7"}


def test_cc_and_bcc_add_routing_keys_and_bcc_stays_hidden(channel):
    to, copied, hidden = queues = [channel.declare_queue() for _ in range(3)]
    channel.put(to, "memo", headers={"CC": [copied, to, 7], "BCC": [hidden]})
    for queue in queues:
        [message] = channel.drain(queue)
        assert (message.routing_key, message.headers) == (to, {"CC": [copied, to, 7]})


def test_bcc_is_hidden_from_a_return_too(channel):
    channel.put(unique(), "memo", mandatory=True, headers={"BCC": [unique()]})
    assert [back.properties["headers"] for back in channel.take("basic.return")] == [{}]


@pytest.mark.parametrize("header", ["CC", "BCC"])
def test_cc_and_bcc_must_be_arrays(channel, header):
    with refused(406, "PRECONDITION_FAILED - invalid message: "
                      f'{{unacceptable_type_in_header,"{header}",longstr}}'):
        channel.put("key", "memo", headers={header: "someone"})


@pytest.mark.parametrize("exchange, kind", [
    ("amq.direct", "direct"), ("amq.fanout", "fanout"), ("amq.topic", "topic"),
    ("amq.headers", "headers"), ("amq.match", "headers")])
def test_the_standard_exchanges_exist_and_stay(channel, exchange, kind):
    channel.declare_exchange(kind, exchange)
    with refused(403, "ACCESS_REFUSED - deletion of system "
                      f"{channel.describe('exchange', exchange)} not allowed"):
        channel.call("exchange.delete", exchange=exchange)


def test_exchange_names_that_begin_with_amq_are_reserved(channel):
    with refused(403, "ACCESS_REFUSED - exchange name 'amq.x' contains reserved prefix 'amq.*'"):
        channel.declare_exchange(exchange="amq.x")


@pytest.mark.parametrize("method, fields", [
    ("exchange.declare", {"type": "direct"}), ("exchange.declare", {"passive": True}),
    ("exchange.delete", {}), ("queue.bind", {"queue": "q"}), ("queue.unbind", {"queue": "q"}),
    ("exchange.bind", {"source": "amq.direct"}), ("exchange.bind", {"destination": "amq.direct"})])
def test_the_default_exchange_cannot_be_changed(channel, method, fields):
    with refused(403, "ACCESS_REFUSED - operation not permitted on the default exchange"):
        channel.call(method, **fields)


@pytest.mark.parametrize("change, argument, detail", [
    ({"kind": "topic"}, "type", "'topic' but current is 'direct'"),
    ({"durable": False}, "durable", "'false' but current is 'true'"),
    ({"auto_delete": True}, "auto_delete", "'true' but current is 'false'"),
    ({"internal": True}, "internal", "'true' but current is 'false'"),
    ({"arguments": {"alternate-exchange": "a"}}, "alternate-exchange",
     "the value 'a' of type 'longstr' but current is none")])
def test_an_exchange_must_be_redeclared_alike(channel, change, argument, detail):
    exchange = channel.declare_exchange()
    channel.declare_exchange(exchange=exchange, arguments={"unknown": "ignored"})
    with refused(406, f"PRECONDITION_FAILED - inequivalent arg '{argument}' for "
                      f"{channel.describe('exchange', exchange)}: received {detail}"):
        channel.declare_exchange(exchange=exchange, **change)


def test_an_unknown_exchange_type_is_refused(channel):
    with refused(406, "PRECONDITION_FAILED - unknown exchange type 'roundabout'"):
        channel.declare_exchange("roundabout")


def test_a_missing_exchange_is_named(channel):
    missing, queue = unique(), channel.declare_queue()
    for use in [lambda other: other.put("key", "message", exchange=missing),
                lambda other: other.bind(queue, missing),
                lambda other: other.call("exchange.bind", source="amq.topic", destination=missing)]:
        with no_exchange(channel, missing):
            use(channel.client.channel())


def test_deleting_an_exchange_takes_its_bindings(channel):
    exchange = channel.declare_exchange()
    queue = bound_queue(channel, exchange)
    with refused(406, f"PRECONDITION_FAILED - {channel.describe('exchange', exchange)} in use"):
        channel.client.channel().call("exchange.delete", exchange=exchange, if_unused=True)
    channel.call("exchange.delete", exchange=exchange)
    channel.put("", "message", exchange=channel.declare_exchange(exchange=exchange))
    assert channel.count(queue) == 0

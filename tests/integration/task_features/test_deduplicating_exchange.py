"""The exchange type x-message-deduplication."""

import pytest

from support import refused, wait_until
from support.management import Api

TYPE = "x-message-deduplication"


@pytest.fixture
def broker(start_broker):
    return start_broker("--test-controls")


def declare(channel, name="once", queues=("q",), **arguments):
    arguments = {"x-cache-size": 100, **{key.replace("_", "-"): value
                                         for key, value in arguments.items()}}
    channel.declare_exchange(TYPE, name, arguments=arguments)
    for queue in queues:
        channel.bind(channel.declare_queue(queue), name, "any")


def send(channel, keys, exchange="once", **headers):
    for key in keys:
        channel.put("", key.encode(), exchange=exchange,
                    headers={"x-deduplication-header": key, **headers})


def taken(channel, queue="q"):
    return b"".join(channel.drain_bodies(queue)).decode()


def advance(broker, milliseconds):
    Api(broker.http_url).post("test/advance-clock", milliseconds=milliseconds)


def test_it_fans_each_key_out_once_and_counts_the_duplicates(broker):
    channel = broker.channel(confirm=True)
    declare(channel, queues="qr")
    send(channel, "abab")
    channel.put("", b"-", b"-", exchange="once")
    assert [taken(channel, queue) for queue in "qr"] == ["ab--", "ab--"]
    send(channel, "ac")
    assert taken(channel) == "c"
    assert 'exchange="once",reason="duplicate"} 3\n' in broker.http(
        "GET", "/metrics/per-object").text


def test_a_key_lasts_for_the_ttl_of_its_message_or_else_of_the_exchange(broker):
    channel = broker.channel(confirm=True)
    declare(channel, x_cache_ttl="3600000", x_cache_size=1)
    send(channel, "ab")
    send(channel, "c", **{"x-cache-ttl": 600_000})
    for wait, passing in (0, "abc"), (700_000, "c"), (3_000_000, "ab"):
        advance(broker, wait)
        send(channel, "abc")
        assert taken(channel) == passing


@pytest.mark.parametrize("persistence", ["memory", "disk"])
def test_a_full_cache_forgets_its_oldest_key_and_drops_no_message(broker, persistence):
    channel = broker.channel(confirm=True)
    declare(channel, x_cache_size=2, x_cache_persistence=persistence)
    send(channel, "abcbc")
    assert taken(channel) == "abc"
    wait_until(lambda: send(channel, "a") or taken(channel) == "a", "the key to be forgotten")
    channel.call("exchange.delete", exchange="once")
    assert "maxlen" not in broker.log and "deleted" not in broker.log
    declare(channel)
    send(channel, "a")
    assert taken(channel) == "a"


@pytest.mark.parametrize("ttl", [{}, {"x_cache_ttl": 3_600_000}])
@pytest.mark.parametrize("persistence", ["memory", "disk"])
def test_a_key_survives_a_crash_only_with_its_message(broker, persistence, ttl):
    channel = broker.channel(confirm=True)
    declare(channel, x_cache_persistence=persistence, **ttl)
    channel.put("", b"a", exchange="once", delivery_mode=1, headers={"x-deduplication-header": "a"})
    channel = broker.crash_and_restart().channel(confirm=True)
    broker.wqdump("--verify")
    assert channel.count("q") == (persistence == "disk")
    send(channel, "ab")
    assert taken(channel) == "ab"


def test_a_message_that_was_refused_unrouted_or_rolled_back_can_come_again(broker):
    channel, api = broker.channel(confirm=True), Api(broker.http_url)
    declare(channel, queues=())
    send(channel, "a")
    channel.bind(channel.declare_queue("q"), "once")
    api.put("policies/$V/full", pattern="q",
            definition={"max-length": 0, "overflow": "reject-publish"})
    plain = broker.channel()
    plain.publish("", b"b", exchange="once", headers={"x-deduplication-header": "b"})
    plain.sync()
    api.call("DELETE", "policies/$V/full")
    plain.call("tx.select")
    for keys, end in ("c", "tx.rollback"), ("abcc", "tx.commit"):
        for key in keys:
            plain.publish("", key.encode(), exchange="once",
                          headers={"x-deduplication-header": key})
        plain.call(end)
    assert taken(channel) == "abc"


def test_each_exchange_on_the_way_holds_back_only_what_lies_behind_it(broker):
    channel = broker.channel(confirm=True)
    declare(channel, "one", queues="q")
    declare(channel, "two", queues="r", alternate_exchange="amq.direct")
    channel.bind(channel.declare_queue("repeats"), "amq.direct")
    channel.bind(channel.declare_queue("all"), "amq.fanout")
    for name in "one", "two":
        channel.call("exchange.bind", source="amq.fanout", destination=name)
    send(channel, "a", exchange="one")
    send(channel, "abb", exchange="amq.fanout")
    assert [taken(channel, queue) for queue in ("q", "r", "repeats", "all")] == [
        "ab", "ab", "b", "abb"]


def test_dead_letters_and_due_messages_are_deduplicated_too(broker):
    channel = broker.channel(confirm=True)
    declare(channel)
    channel.declare_queue("dying", {"x-message-ttl": 0, "x-dead-letter-exchange": "once"})
    channel.declare_exchange("x-delayed-message", "later", arguments={"x-delayed-type": "fanout"})
    channel.call("exchange.bind", source="later", destination="once")
    channel.put("dying", b"a", b"a", headers={"x-deduplication-header": "a"})
    channel.wait_for_count("q", 1)
    send(channel, "abb", exchange="later", **{"x-delay": 600_000})
    advance(broker, 700_000)
    assert taken(channel) == "ab"


def test_a_mandatory_duplicate_is_not_routed(broker):
    declare(broker.channel())
    api = Api(broker.http_url)
    assert [api.publish("", exchange="once", headers={"x-deduplication-header": 7})
            for _ in "12"] == [True, False]


@pytest.mark.parametrize("arguments", [
    {"x_cache_size": 0}, {"x_cache_size": "many"}, {"x_cache_ttl": -1}, {"x_cache_persistence": 1}])
def test_a_bad_argument_is_refused(channel, arguments):
    with refused(406):
        declare(channel, **arguments)

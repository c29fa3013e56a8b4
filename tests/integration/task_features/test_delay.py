"""The exchange type x-delayed-message."""

import random
import time

import pytest

from support import Typed, refused, wait_until
from support.controls import HOUR, MINUTE


def declare_later(channel):
    """The exchange `later`, which routes the key `jobs` to the queue `jobs`."""
    channel.declare_exchange("x-delayed-message", "later", arguments={"x-delayed-type": "direct"})
    channel.bind(channel.declare_queue("jobs"), "later", "jobs")
    return channel


@pytest.fixture
def channel(broker):
    return declare_later(broker.channel())


def send(channel, body, delay, key="jobs", **options):
    channel.put(key, body, exchange="later", headers={"x-delay": delay}, **options)


def held(broker):
    return broker.api("GET", "/exchanges/%2F/later")["messages_delayed"]


@pytest.mark.threads
def test_messages_come_in_due_order_once_each_and_never_early_across_kills(broker, channel):
    hours = random.Random(1).sample(range(1, 31), 30)
    for hour in hours:
        send(channel, str(hour), hour * HOUR)
    broker.advance(10 * HOUR - 5 * MINUTE)
    assert channel.count("jobs") == 9
    channel = broker.crash()
    assert (channel.count("jobs"), held(broker)) == (9, 21)
    broker.advance(21 * HOUR)
    messages = broker.crash().drain("jobs")
    assert [int(message.body) for message in messages] == sorted(hours)
    assert [message.headers["x-delay"] for message in messages] == [
        -hour * HOUR for hour in sorted(hours)]
    assert {(message.exchange, message.routing_key, message.redelivered)
            for message in messages} == {("later", "jobs", False)}
    assert held(broker) == 0


def test_equal_delays_keep_their_order_whatever_the_size(broker, channel):
    bodies = [b"%d," % n * (n * n if n % 500 == 0 else 1) for n in range(1501)]
    channel.put("jobs", *bodies, exchange="later", headers={"x-delay": HOUR})
    broker.advance(2 * HOUR)
    channel.consume("jobs", no_ack=True)
    assert [message.body for message in channel.deliveries(len(bodies))] == bodies


def test_a_short_delay_ends_by_itself_ahead_of_a_long_one(channel):
    channel.consume("jobs")
    send(channel, "long", HOUR)
    sent_at = time.time()
    send(channel, "short", 150)
    assert channel.delivery().body == b"short"
    assert time.time() - sent_at >= 0.150


def test_a_delay_may_have_any_numeric_type(broker, channel):
    delays = [Typed(kind, 100) for kind in "bBsuIilLfd"] + ["100", str(2**40), 2**40]
    for index, delay in enumerate(delays):
        send(channel, str(index), delay)
    send(channel, "never", 2**63 - 1)
    broker.advance(2**40 - HOUR)
    assert [float(message.headers["x-delay"]) for message in channel.drain("jobs")] == [-100] * 11
    broker.advance(2 * HOUR)
    assert [int(message.headers["x-delay"]) for message in channel.drain("jobs")] == [-2**40] * 2
    assert held(broker) == 1


def test_without_a_positive_delay_a_message_is_routed_at_once_and_unchanged(channel):
    all_headers = [{}, {"x-delay": 0}, {"x-delay": -5}, {"x-delay": "soon"}]
    for headers in all_headers:
        channel.put("jobs", "now", exchange="later", headers=headers)
    assert [message.headers for message in channel.drain("jobs")] == all_headers


def test_the_bindings_at_the_due_time_decide(broker, channel):
    send(channel, "task", HOUR, mandatory=True)
    assert not channel.take("basic.return")
    channel.call("queue.unbind", queue="jobs", exchange="later", routing_key="jobs")
    newcomers = [channel.declare_queue(), channel.declare_queue()]
    for queue in newcomers:
        channel.bind(queue, "later", "jobs")
    broker.advance(2 * HOUR)
    assert [channel.drain_bodies(queue) for queue in ["jobs", *newcomers]] == [
        [], [b"task"], [b"task"]]


def test_what_is_due_and_unroutable_goes_to_the_alternate(broker, channel, morgue):
    broker.set_policy("later", {"alternate-exchange": "amq.fanout"})
    send(channel, "stray", HOUR, key="nobody")
    assert channel.count(morgue) == 0
    broker.advance(2 * HOUR)
    assert channel.drain_bodies(morgue) == [b"stray"]


def test_what_is_due_waits_for_room_in_a_queue_that_refuses_it(broker, channel):
    broker.set_policy("jobs", {"x-max-length": 1, "x-overflow": "reject-publish"})
    channel.put("jobs", "in the way")
    send(channel, "task", HOUR)
    broker.advance(HOUR + 3000)
    assert (channel.get("jobs").body, channel.wait_for_message("jobs").body) == (
        b"in the way", b"task")


def test_bcc_waits_with_its_message(broker, channel):
    channel.put("nobody", "task", exchange="later", headers={"x-delay": HOUR, "BCC": ["jobs"]})
    channel = broker.crash()
    broker.advance(2 * HOUR)
    assert channel.get("jobs").headers == {"x-delay": -HOUR}


def test_a_lifetime_starts_when_the_delay_ends(broker, channel):
    send(channel, "task", 5 * HOUR, expiration=str(2 * HOUR))
    broker.advance(6 * HOUR)
    assert channel.count("jobs") == 1
    broker.advance(2 * HOUR)
    assert channel.count("jobs") == 0


def test_a_transient_message_is_delayed_too(broker, channel):
    send(channel, "task", HOUR, delivery_mode=1)
    assert channel.count("jobs") == 0
    broker.advance(2 * HOUR)
    assert channel.drain_bodies("jobs") == [b"task"]


def test_a_transaction_delays_only_what_it_commits(broker, channel):
    channel.call("tx.select")
    for ending in "tx.rollback", "tx.commit":
        channel.publish("jobs", ending, "later", delivery_mode=2, headers={"x-delay": HOUR})
        channel.call(ending)
    channel = broker.crash()
    broker.advance(2 * HOUR)
    assert channel.drain_bodies("jobs") == [b"tx.commit"]


def test_what_fell_due_while_the_broker_was_down_comes_at_start(start_broker):
    broker = start_broker()
    send(declare_later(broker.channel()), "task", 300)
    due_by = time.time() + 0.3
    broker.kill()
    wait_until(lambda: time.time() > due_by, "the due time")
    channel = broker.start().channel()
    assert channel.wait_for_message("jobs").body == b"task"
    assert channel.count("jobs") == 0


def test_kills_while_messages_fall_due_neither_lose_nor_double_one(start_broker):
    rng = random.Random(2)
    broker = start_broker()
    declare_later(broker.channel())
    sent = []
    for _ in range(4):
        channel = broker.channel(confirm=True)
        routed = channel.count("jobs")
        for _ in range(500):
            sent.append(b"%d" % len(sent))
            channel.publish("jobs", sent[-1], "later", delivery_mode=2,
                            headers={"x-delay": rng.randint(1, 300)})
        channel.wait_for_confirms()
        wait_until(lambda: channel.count("jobs") > routed, "a due message")
        broker.crash_and_restart()
    wait_until(lambda: held(broker) == 0, "the last due message")
    channel = broker.channel()
    assert channel.count("jobs") == len(sent)
    channel.consume("jobs", no_ack=True)
    assert sorted(message.body for message in channel.deliveries(len(sent))) == sorted(sent)


def test_deleting_the_exchange_drops_what_it_holds(broker, channel):
    send(channel, "task", HOUR)
    channel.call("exchange.delete", exchange="later")
    declare_later(channel)
    channel = broker.crash()
    broker.advance(2 * HOUR)
    assert (channel.count("jobs"), held(broker)) == (0, 0)
    broker.wqdump("--verify")


def test_wqdump_shows_when_a_message_is_due_and_why(broker, channel):
    send(channel, "task", HOUR)
    [message] = broker.dump("later", "--exchange")
    assert (message["state"], message["reason"], message["payload"]) == ("delayed", "delay", "task")
    assert HOUR <= message["due_at"] - message["enqueued_at"] <= HOUR + 1


def test_the_routing_type_must_be_given(channel):
    with refused(406, "PRECONDITION_FAILED - Invalid argument, 'x-delayed-type' must be an "
                      "existing exchange type"):
        channel.declare_exchange("x-delayed-message")

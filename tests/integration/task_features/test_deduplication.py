"""x-message-deduplication: a queue takes each key once."""

import random

import pytest

from support import Typed, wait_until
from support.controls import HOUR, MINUTE

DEDUPLICATING = {"x-message-deduplication": True}


def keyed(key):
    return {"x-deduplication-header": key}


def send(channel, queue, key, body="task", **options):
    channel.put(queue, body, headers=keyed(key), **options)


@pytest.mark.threads
def test_a_key_is_taken_until_its_message_is_acked_across_kills(broker, channel, declare):
    queue = declare(DEDUPLICATING)
    channel.put(queue, "first", "in the same batch", headers=keyed("k"))
    channel = broker.crash()
    send(channel, queue, "k", "after a kill")
    message = channel.get(queue)
    send(channel, queue, "k", "while it is held")
    assert (message.body, channel.count(queue)) == (b"first", 0)
    assert broker.metric("wqd_messages_duplicate_total") == 2
    channel.ack(message)
    send(channel, queue, "k", "after the ack")
    channel = broker.crash()
    send(channel, queue, "k", "after another kill")
    assert channel.drain_bodies(queue) == [b"after the ack"]


def test_a_window_keeps_the_key_after_the_ack_across_a_kill(broker, channel, declare):
    queue = declare({**DEDUPLICATING, "x-deduplication-window": HOUR})
    send(channel, queue, "k")
    broker.advance(5 * HOUR)
    channel.ack(channel.get(queue))
    send(channel, queue, "k", "at once")
    channel.close()
    channel = broker.crash()
    broker.advance(HOUR - 5 * MINUTE)
    send(channel, queue, "k", "within the window")
    broker.advance(10 * MINUTE)
    send(channel, queue, "k", "after the window")
    broker.advance(5 * HOUR)
    send(channel, queue, "k", "while that one waits")
    assert channel.drain_bodies(queue) == [b"after the window"]


def test_a_window_holds_for_a_consumer_that_keeps_up(channel):
    queue = channel.declare_queue(arguments={**DEDUPLICATING, "x-deduplication-window": HOUR})
    channel.consume(queue, no_ack=True)
    for key in "aabab" + "z":
        send(channel, queue, key, key)
    assert [message.body for message in channel.deliveries(3)] == [b"a", b"b", b"z"]


def test_only_equal_keys_are_duplicates(channel):
    queue = channel.declare_queue(arguments=DEDUPLICATING)
    channel.put(queue, "keyless", "keyless")
    for key in ["a", "A", "x" * 9000 + "1", "x" * 9000 + "2", 7, 8]:
        send(channel, queue, key)
    assert channel.count(queue) == 8
    for key in ["a", b"a", "x" * 9000 + "2", Typed("b", 7), Typed("I", 8)]:
        send(channel, queue, key)
    assert channel.count(queue) == 8


def test_each_queue_has_its_own_keys(broker, channel):
    seen, unseen = (channel.declare_queue(arguments=DEDUPLICATING) for _ in range(2))
    plain = channel.declare_queue()
    for queue in seen, unseen, plain:
        channel.bind(queue, "amq.fanout")
    send(channel, seen, "k", "old")
    for _ in range(2):
        send(channel, "", "k", "new", exchange="amq.fanout")
    send(channel, seen, "k", mandatory=True)
    assert not channel.take("basic.return")
    channel = broker.crash()
    assert [channel.drain_bodies(queue) for queue in (seen, unseen, plain)] == [
        [b"old"], [b"new"], [b"new", b"new"]]


def test_a_key_goes_with_its_message_however_that_leaves(broker, channel):
    queue = channel.declare_queue(arguments={**DEDUPLICATING, "x-max-length": 1})
    for leave in [lambda: channel.call("queue.purge", queue=queue),
                  lambda: channel.reject(channel.get(queue), requeue=False),
                  lambda: broker.advance(2 * HOUR),
                  lambda: send(channel, queue, "pushes it out"),
                  lambda: broker.wqctl("remove", queue, "--grep", "old")]:
        send(channel, queue, "k", "old", expiration=str(HOUR))
        leave()
        send(channel, queue, "k", "new")
        assert channel.drain_bodies(queue) == [b"new"]


def test_a_refused_publish_does_not_take_its_key(channel):
    queue = channel.declare_queue(
        arguments={**DEDUPLICATING, "x-max-length": 1, "x-overflow": "reject-publish"})
    send(channel, queue, "a", "a")
    send(channel, queue, "a", "a duplicate is confirmed though the queue is full")
    channel.publish(queue, "b", delivery_mode=2, headers=keyed("b"))
    assert not channel.wait_for_confirms()
    assert channel.drain_bodies(queue) == [b"a"]
    send(channel, queue, "b", "b")
    assert channel.drain_bodies(queue) == [b"b"]


def test_a_key_follows_its_message_through_backoff_and_parking(broker, channel):
    queue = channel.declare_queue(
        arguments={**DEDUPLICATING, "x-delayed-retry-min": HOUR, "x-delivery-limit": 1})
    send(channel, queue, "k", "first")
    for state in "delayed", "parked":
        channel.reject(channel.get(queue), requeue=True)
        channel.close()
        channel = broker.crash()
        send(channel, queue, "k")
        broker.expect(queue, **{state: 1})
        broker.advance(2 * HOUR)
        send(channel, queue, "k")
    broker.wqctl("redrive", queue)
    send(channel, queue, "k")
    assert channel.drain_bodies(queue) == [b"first"]
    send(channel, queue, "k", "second")
    assert channel.drain_bodies(queue) == [b"second"]


def test_a_key_never_outlives_its_message_so_a_transient_one_is_stored(broker, channel):
    queue = channel.declare_queue(arguments=DEDUPLICATING)
    send(channel, queue, "k", "first", delivery_mode=1)
    channel = broker.crash()
    send(channel, queue, "k", "again")
    assert channel.drain_bodies(queue) == [b"first"]


def test_delayed_messages_and_dead_letters_are_deduplicated_as_they_arrive(broker, channel):
    queue = channel.declare_queue(arguments=DEDUPLICATING)
    later = channel.declare_exchange("x-delayed-message", arguments={"x-delayed-type": "fanout"})
    channel.bind(queue, later)
    dying = channel.declare_queue(arguments={
        "x-message-ttl": 2 * HOUR, "x-dead-letter-exchange": later})
    channel.put("", "delayed", "again", exchange=later, headers={"x-delay": HOUR, **keyed("a")})
    channel.put(dying, "dead", "again", headers=keyed("b"))
    broker.advance(3 * HOUR)
    assert channel.drain_bodies(queue) == [b"delayed", b"dead"]


def test_a_transaction_takes_its_keys_when_it_commits(broker, channel):
    queue = channel.declare_queue(arguments=DEDUPLICATING)
    channel.call("tx.select")
    for ending in "tx.rollback", "tx.commit", "tx.commit":
        for copy in "12":
            channel.publish(queue, ending + copy, delivery_mode=2, headers=keyed("k"))
        channel.call(ending)
    assert broker.crash().drain_bodies(queue) == [b"tx.commit1"]


@pytest.mark.timeout(300)
def test_a_publisher_that_resends_enqueues_each_task_once_through_ten_kills(start_broker):
    tasks, kills = 100_000, 10
    rng = random.Random(7)
    broker = start_broker()
    broker.channel().declare_queue("jobs", DEDUPLICATING)
    confirmed = 0

    def publish(channel, first, end):
        for task in range(first, end):
            channel.publish("jobs", str(task), delivery_mode=2, headers=keyed(str(task)))

    for goal in [*sorted(rng.sample(range(0, tasks - 1000, 1000), kills)), tasks]:
        channel = broker.channel(confirm=True)
        publish(channel, confirmed, goal)
        if goal > confirmed:
            channel.wait_for_confirms()
        assert all(channel.outcomes.values())
        confirmed = goal
        if confirmed < tasks:
            # The kill finds some unconfirmed tasks stored, and the last ones on their way.
            publish(channel, goal, goal + 100)
            watcher = broker.channel()
            wait_until(lambda: watcher.count("jobs") > confirmed, "an unconfirmed task")
            publish(channel, goal + 100, goal + rng.randrange(101, 1000))
            broker.crash_and_restart()

    assert channel.count("jobs") == tasks
    channel.consume("jobs", no_ack=True)
    assert [int(channel.delivery().body) for _ in range(tasks)] == list(range(tasks))

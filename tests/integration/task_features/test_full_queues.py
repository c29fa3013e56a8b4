"""A queue that rejects at its length limit loses nothing that was confirmed."""

import pytest

from support import refused
from support.controls import HOUR

AT_LEAST_ONCE = {"x-dead-letter-exchange": "amq.fanout", "x-overflow": "reject-publish",
                 "x-dead-letter-strategy": "at-least-once"}


def limit(length, overflow="reject-publish"):
    return {"x-max-length": length, "x-overflow": overflow}


def numbers(count):
    return [b"%d" % number for number in range(count)]


def delay_into(channel, queues, count):
    """Publishes through a delaying fanout exchange, in one commit, so all are due in an hour."""
    exchange = channel.declare_exchange("x-delayed-message", arguments={"x-delayed-type": "fanout"})
    for queue in queues:
        channel.bind(queue, exchange)
    sender = channel.client.channel()
    sender.call("tx.select")
    for body in numbers(count):
        sender.publish("", body, exchange, delivery_mode=2, headers={"x-delay": HOUR})
    sender.call("tx.commit")


def bodies(messages):
    return [message.body for message in messages]


@pytest.mark.parametrize("overflow", ["reject-publish", "reject-publish-dlx"])
def test_an_idle_consumer_gets_every_due_message(broker, channel, overflow):
    audit, work = channel.declare_queue(), channel.declare_queue(arguments=limit(100, overflow))
    worker = broker.channel()
    worker.consume(work)
    delay_into(channel, [audit, work], 1000)
    broker.advance(2 * HOUR)
    broker.expect(audit, ready=1000)
    broker.expect(work, unacked=1000)
    assert bodies(worker.deliveries(1000)) == numbers(1000)


def test_due_messages_wait_for_room_at_no_cost_and_outlive_a_crash(broker, channel):
    audit, work = channel.declare_queue(), channel.declare_queue(arguments=limit(10))
    delay_into(channel, [audit, work], 100)
    broker.advance(2 * HOUR)
    broker.expect(work, ready=10, delayed=90)
    waiting = broker.dump(work, "--state", "delayed")
    assert {(it["reason"], it["due_at"]) for it in waiting} == {("queue_full", None)}

    commits = broker.metric("wqd_commit_duration_seconds_count")
    broker.advance(HOUR)
    assert broker.metric("wqd_commit_duration_seconds_count") <= commits + 2  # the clock's own

    channel = broker.crash()
    broker.expect(work, ready=10, delayed=90)
    channel.select_confirms()
    channel.publish(work, "late")
    assert not channel.wait_for_confirms()
    assert channel.drain_bodies(work) == numbers(100)
    assert channel.drain_bodies(audit) == numbers(100)
    broker.wqdump("--verify")


def test_a_longer_limit_lets_in_what_waits_and_a_purge_takes_the_rest(broker, channel):
    work = broker.declare_by_policy(limit(10))
    delay_into(channel, [work], 100)
    broker.advance(2 * HOUR)
    broker.set_policy(work, limit(30))
    broker.expect(work, ready=30, delayed=70)
    channel.call("queue.purge", queue=work)
    broker.expect(work)


@pytest.mark.parametrize("arguments", [{"x-max-length": 0}, {"x-max-length-bytes": 0}])
def test_a_message_that_can_never_fit_still_reaches_a_worker(broker, channel, arguments):
    work = channel.declare_queue(arguments={"x-overflow": "reject-publish", **arguments})
    delay_into(channel, [work], 3)
    broker.advance(2 * HOUR)
    broker.expect(work, delayed=3)
    assert channel.get(work, no_ack=True).body == b"0"
    channel.consume(work, no_ack=True)
    assert bodies(channel.deliveries(2)) == [b"1", b"2"]


def test_a_worker_that_comes_later_gets_what_waits_in_an_empty_queue(broker, channel):
    work = channel.declare_queue(arguments=limit(0))
    delay_into(channel, [work], 3)
    broker.advance(2 * HOUR)
    broker.expect(work, delayed=3)
    channel.qos(1)
    channel.consume(work)
    for body in numbers(3):
        delivery = channel.delivery()
        assert delivery.body == body
        channel.ack(delivery)


@pytest.mark.parametrize("arguments, requeue", [
    (AT_LEAST_ONCE, False),
    ({"x-dead-letter-exchange": "amq.fanout", "x-delivery-limit": 0}, True)])
def test_each_copy_of_a_dead_letter_arrives_or_waits(broker, channel, morgue, arguments, requeue):
    small = channel.declare_queue(arguments=limit(10))
    channel.bind(small, "amq.fanout")
    work = channel.declare_queue(arguments=arguments)
    channel.put(work, *numbers(100))
    channel.consume(work)
    channel.nack(channel.deliveries(100)[-1], requeue, multiple=True)
    broker.expect(morgue, ready=100)
    broker.expect(small, ready=10, delayed=90)
    assert channel.drain_bodies(small) == numbers(100)


def test_a_dead_letter_does_not_pass_those_that_wait(broker, channel):
    work = broker.declare_by_policy(limit(1))
    source = channel.declare_queue(
        arguments={"x-dead-letter-exchange": "", "x-dead-letter-routing-key": work})
    channel.put(source, "letter")
    held = channel.get(source)
    delay_into(channel, [work], 5000)
    broker.advance(2 * HOUR)
    broker.set_policy(work, limit(10_000))
    channel.reject(held, requeue=False)
    broker.expect(work, ready=5001)
    channel.consume(work, no_ack=True)
    assert channel.deliveries(5001)[-1].body == b"letter"


def test_a_move_puts_nothing_where_it_would_vanish_at_once(broker, channel, morgue):
    source = channel.declare_queue()
    channel.put(source, "task")
    sink = channel.declare_queue(arguments={"x-message-ttl": 0})
    assert "moved 0 messages; 1 left" in broker.wqctl("move", source, sink, status=1).stdout
    broker.set_policy(sink, {"x-dead-letter-exchange": "amq.fanout"})
    broker.wqctl("move", source, sink)
    broker.expect(morgue, ready=1)


def test_keyed_publishes_are_refused_no_sooner_than_plain_ones(broker, channel):
    work = channel.declare_queue(arguments={"x-message-deduplication": True, **limit(100)})
    worker = broker.channel()
    worker.qos(900)
    worker.consume(work)
    channel.select_confirms()
    for key in range(1001):
        channel.publish(work, headers={"x-deduplication-header": key})
    channel.wait_for_confirms()
    assert [tag for tag, is_acked in channel.outcomes.items() if not is_acked] == [1001]


def test_a_transaction_leaves_room_for_what_waits(broker, channel):
    work = channel.declare_queue(arguments=limit(1))
    delay_into(channel, [work], 2)
    broker.advance(2 * HOUR)
    sender = broker.channel()
    sender.call("tx.select")
    sender.publish(work)
    with refused(406):
        sender.call("tx.commit")
    assert channel.drain_bodies(work) == numbers(2)


@pytest.mark.parametrize("kind, kept", [("quorum", [b"0", b"1"]), ("classic", [b"1", b"2"])])
def test_only_a_quorum_queue_takes_its_overflow_from_the_policy(broker, channel, kind, kept):
    work = channel.declare_queue(arguments={"x-queue-type": kind, "x-overflow": "drop-head"})
    broker.set_policy(work, limit(2))
    channel.select_confirms()
    for body in numbers(3):
        channel.publish(work, body)
    assert channel.wait_for_confirms() == (kind == "classic")
    assert channel.drain_bodies(work) == kept

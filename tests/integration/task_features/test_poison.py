"""x-delivery-limit: a message that keeps coming back is dead-lettered or parked."""

import pytest

from support.controls import HOUR

TO_MORGUE = {"x-dead-letter-exchange": "amq.fanout"}


def fail_until_gone(channel, queue, most=30):
    """The x-delivery-count of each delivery."""
    counts = []
    while len(counts) < most and (message := channel.get(queue)):
        counts.append(message.headers.get("x-delivery-count"))
        channel.nack(message, requeue=True)
    return counts


def commit(broker):
    """Returns when all that the broker has done so far is on disk."""
    broker.api("GET", "/aliveness-test/%2F")


@pytest.mark.threads
def test_a_task_that_kills_its_workers_is_caught_across_kills(broker, channel, declare, morgue):
    queue = declare({"x-delivery-limit": 2, **TO_MORGUE})
    channel.put(queue, "poison")
    for count in None, 1, 2:
        channel.consume(queue)
        assert channel.delivery().headers.get("x-delivery-count") == count
        channel.client.drop()
        broker.expect(queue, ready=int(count != 2))
        commit(broker)
        channel = broker.crash()
    [dead] = channel.drain(morgue)
    assert (dead.body, dead.headers["x-death"][0]["reason"]) == (b"poison", "delivery_limit")
    broker.expect(queue)


def test_every_kind_of_return_counts(broker, channel):
    queue = channel.declare_queue(arguments={"x-delivery-limit": 9})
    channel.put(queue, "task")
    channel.reject(channel.get(queue), requeue=True)
    channel.nack(channel.get(queue), requeue=True)
    channel.get(queue)
    channel.call("basic.recover", requeue=True)
    channel.get(queue)
    channel.close()
    assert broker.channel().get(queue).headers == {"x-delivery-count": 4}


def test_only_a_quorum_queue_has_a_limit_unasked(channel):
    for arguments, deliveries in [({}, 30), ({"x-delivery-limit": 0}, 1),
                                  ({"x-queue-type": "quorum"}, 21),
                                  ({"x-queue-type": "quorum", "x-delivery-limit": -1}, 30)]:
        queue = channel.declare_queue(arguments=arguments)
        channel.put(queue, "task")
        assert len(fail_until_gone(channel, queue)) == deliveries, arguments


@pytest.mark.parametrize("ending", ["crash", "restart"])
def test_the_brokers_own_restarts_are_not_counted(broker, channel, ending):
    queue = channel.declare_queue(arguments={"x-delivery-limit": 0})
    channel.put(queue, "held", "next in line")
    for _ in range(2):
        assert channel.get(queue).body == b"held"
        commit(broker)
        broker.api("POST", f"/test/{ending}")
        channel = broker.channel()
    assert [(message.body, message.headers.get("x-delivery-count", 0))
            for message in channel.drain(queue)] == [(b"held", 0), (b"next in line", 0)]


def test_with_nowhere_to_go_it_is_parked_until_redriven(broker, channel, declare):
    queue = declare({"x-delivery-limit": 1})
    channel.put(queue, "poison", headers={"tenant": "a"})
    assert fail_until_gone(channel, queue) == [None, 1]
    channel.close()
    channel = broker.crash()
    broker.expect(queue, parked=1)
    [parked] = broker.dump(queue, "--state", "parked")
    assert (parked["payload"], parked["reason"]) == ("poison", "delivery_limit")

    broker.wqctl("redrive", queue)
    channel = broker.crash()
    broker.expect(queue, ready=1)
    revived = channel.get(queue)
    assert (revived.body, revived.headers["tenant"]) == (b"poison", "a")
    channel.nack(revived, requeue=True)
    assert fail_until_gone(channel, queue) == [1]


def test_a_dead_letter_exchange_that_leads_nowhere_parks_it_too(broker, channel):
    for exchange in "missing", "amq.fanout":
        queue = channel.declare_queue(
            arguments={"x-delivery-limit": 0, "x-dead-letter-exchange": exchange})
        channel.put(queue, "poison")
        fail_until_gone(channel, queue)
        broker.expect(queue, parked=1)


def test_a_parked_message_is_outside_the_counts_and_limits_until_a_purge(broker, channel):
    queue = channel.declare_queue(
        arguments={"x-delivery-limit": 0, "x-max-length": 1, "x-message-ttl": HOUR})
    channel.put(queue, "poison")
    fail_until_gone(channel, queue)
    broker.advance(2 * HOUR)
    channel.put(queue, "pushed out", "ready")
    assert channel.count(queue) == 1
    shown = broker.api("GET", f"/queues/%2F/{queue}")
    assert (shown["messages"], shown["messages_parked"]) == (1, 1)
    assert broker.metric("wqd_queue_messages_parked") == 1
    assert channel.call("queue.purge", queue=queue).message_count == 1
    broker.crash()
    broker.expect(queue)


def test_the_last_failure_does_not_wait_out_a_backoff(broker, channel, morgue):
    queue = channel.declare_queue(
        arguments={"x-delivery-limit": 1, "x-delayed-retry-min": HOUR, **TO_MORGUE})
    channel.put(queue, "poison")
    assert fail_until_gone(channel, queue) == [None]
    broker.advance(2 * HOUR)
    assert fail_until_gone(channel, queue) == [1]
    assert channel.wait_for_message(morgue).body == b"poison"


def test_a_new_policy_counts_the_returns_from_before_it(broker, channel):
    queue = channel.declare_queue()
    channel.put(queue, "poison")
    assert fail_until_gone(channel, queue, most=5) == [None] * 5
    channel.sync()
    broker.set_policy(queue, {"x-delivery-limit": 6})
    assert fail_until_gone(channel, queue) == [5, 6]
    broker.expect(queue, parked=1)

"""x-delayed-retry-*: a message that comes back waits before its next delivery."""

import pytest

from support import refused, wait_until
from support.controls import HOUR, MINUTE

HOURLY = {"x-delayed-retry-min": HOUR}


def fail_next(channel, queue):
    """Returns once the return is on disk."""
    channel.reject(channel.get(queue), requeue=True)
    channel.close()


@pytest.mark.parametrize("settings, hours", [
    pytest.param({"x-delayed-retry-max": 3 * HOUR}, [1, 2, 3, 3], marks=pytest.mark.threads),
    ({"x-delayed-retry-multiplier": 2.5, "x-delayed-retry-max": 8 * HOUR}, [1, 2.5, 6.25, 8]),
], ids=["linear", "exponential"])
def test_the_wait_grows_to_its_maximum_across_a_kill(broker, channel, declare, settings, hours):
    queue = declare({**HOURLY, **settings})
    channel.put(queue, "task")
    for attempt, wait in enumerate(hours):
        fail_next(broker.channel(), queue)
        if attempt == 1:
            channel = broker.crash()
        broker.advance(int(wait * HOUR) - 5 * MINUTE)
        broker.expect(queue, delayed=1)
        broker.advance(10 * MINUTE)
        broker.expect(queue, ready=1)
    [message] = broker.crash().drain(queue)
    assert (message.body, message.redelivered) == (b"task", True)


def test_a_waiting_message_blocks_nobody_and_then_goes_first(broker, channel):
    queue = channel.declare_queue(arguments=HOURLY)
    channel.put(queue, *"abcd")
    channel.qos(1)
    channel.consume(queue)
    channel.nack(channel.delivery(), requeue=True)
    held = channel.delivery()
    assert held.body == b"b"
    broker.advance(2 * HOUR)
    channel.ack(held)
    assert channel.delivery().body == b"a"


RETURNS = {
    "reject": lambda channel, message: channel.reject(message, requeue=True),
    "nack": lambda channel, message: channel.nack(message, requeue=True),
    "close": lambda channel, message: channel.close(),
    "death": lambda channel, message: channel.client.drop(),
}


def test_the_type_picks_which_returns_wait(broker, channel, declare):
    for kind, waiting in [("all", RETURNS), ("failed", ["reject", "close", "death"]),
                          ("returned", ["nack"]), ("disabled", [])]:
        queue = declare({**HOURLY, "x-delayed-retry-type": kind})
        for name, give_back in RETURNS.items():
            channel.put(queue, name)
            worker = broker.channel()
            give_back(worker, worker.get(queue))
            broker.expect(queue, **{"delayed" if name in waiting else "ready": 1})
            channel.call("queue.purge", queue=queue)


def test_a_dead_workers_backlog_waits_and_is_parked_though_it_exceeds_memory(start_broker):
    broker = start_broker("--memory-limit", "4MiB")
    channel = broker.channel()
    queue = channel.declare_queue(arguments={"x-delayed-retry-min": 50, "x-delivery-limit": 1})
    bodies = [b"%04d" % number * 4000 for number in range(500)]
    channel.put(queue, *bodies)
    for _ in range(2):
        worker = broker.channel()
        worker.consume(queue)
        assert sorted(message.body for message in worker.deliveries(len(bodies))) == bodies
        worker.client.drop()
    wait_until(lambda: broker.api("GET", f"/queues/%2F/{queue}")["messages_parked"] == len(bodies))
    broker.stop()
    broker.wqdump("--verify")


def test_a_huge_multiplier_does_not_wrap_around(broker, channel):
    queue = channel.declare_queue(arguments={**HOURLY, "x-delayed-retry-multiplier": 1e300})
    channel.put(queue, "task")
    for _ in range(2):
        broker.expect(queue, ready=1)
        fail_next(broker.channel(), queue)
        broker.advance(1000 * HOUR)
    broker.expect(queue, delayed=1)


def test_a_waiting_message_is_outside_the_counts_and_limits_but_in_sight(broker, channel):
    queue = channel.declare_queue(
        arguments={**HOURLY, "x-max-length": 1, "x-overflow": "reject-publish"})
    channel.put(queue, "waiting")
    fail_next(broker.channel(), queue)
    channel.put(queue, "ready")
    assert channel.count(queue) == 1
    shown = broker.api("GET", f"/queues/%2F/{queue}")
    assert (shown["messages"], shown["messages_delayed"]) == (1, 1)
    assert broker.metric("wqd_queue_messages_delayed") == 1

    [dumped] = broker.dump(queue, "--state", "delayed")
    [listed] = broker.api("GET", f"/queues/%2F/{queue}/messages?state=delayed")["items"]
    assert (dumped["payload"], dumped["reason"]) == ("waiting", "backoff")
    assert HOUR <= dumped["due_at"] - dumped["enqueued_at"] < HOUR + 5 * MINUTE
    assert (listed["due_at"], listed["reason"]) == (dumped["due_at"], "backoff")


def test_a_purge_takes_the_waiting_messages_for_good(broker, channel):
    queue = channel.declare_queue(arguments=HOURLY)
    channel.put(queue, "purged")
    fail_next(broker.channel(), queue)
    assert channel.call("queue.purge", queue=queue).message_count == 0
    channel.put(queue, "later")
    fail_next(broker.channel(), queue)
    channel = broker.crash()
    broker.advance(2 * HOUR)
    assert channel.drain_bodies(queue) == [b"later"]


def test_a_waiting_message_keeps_a_queue_from_counting_as_empty(broker, channel):
    queue = channel.declare_queue(arguments=HOURLY)
    channel.put(queue, "task")
    fail_next(broker.channel(), queue)
    with refused(406):
        channel.call("queue.delete", queue=queue, if_empty=True)


def test_a_message_outwaits_the_policy_that_delayed_it(broker, channel):
    queue = broker.declare_by_policy(HOURLY)
    channel.put(queue, "task")
    fail_next(broker.channel(), queue)
    broker.api("DELETE", f"/policies/%2F/{queue}")
    channel = broker.crash()
    broker.advance(2 * HOUR)
    assert channel.drain_bodies(queue) == [b"task"]


def test_a_priority_is_kept_and_a_lifetime_runs_on_through_the_wait(broker, channel, morgue):
    queue = channel.declare_queue(
        arguments={**HOURLY, "x-max-priority": 9, "x-dead-letter-exchange": "amq.fanout"})
    channel.put(queue, "middle", priority=5)
    channel.put(queue, "stale", priority=9, expiration=str(HOUR // 2))
    for _ in range(2):
        fail_next(broker.channel(), queue)
    channel.put(queue, "low", priority=1)
    channel.put(queue, "high", priority=8)
    broker.advance(2 * HOUR)
    assert channel.drain_bodies(queue) == [b"high", b"middle", b"low"]
    assert channel.wait_for_message(morgue).body == b"stale"


def test_a_crash_of_the_broker_makes_nothing_wait(broker, channel):
    queue = channel.declare_queue(arguments=HOURLY)
    channel.put(queue, "task")
    channel.get(queue)
    assert broker.crash().drain_bodies(queue) == [b"task"]

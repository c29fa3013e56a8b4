"""A message's deadline is fixed when it is enqueued, and its queue's age is that of a message."""

import pytest

from support import wait_until
from support.controls import HOUR, MINUTE


@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_a_new_ttl_spares_the_backlog(broker, channel, kind):
    queue = channel.declare_queue(arguments={"x-queue-type": kind})
    channel.put(queue, "old")
    broker.advance(HOUR)
    broker.set_policy(queue, {"x-message-ttl": MINUTE})
    channel.put(queue, "new")
    channel = broker.crash()
    broker.advance(HOUR)
    assert channel.drain_bodies(queue) == [b"old"]


@pytest.mark.parametrize("later", [{"x-message-ttl": 10 * HOUR}, {"x-max-length": 10}])
def test_a_deadline_outlasts_its_policy_a_backoff_and_a_crash(broker, channel, later):
    queue = channel.declare_queue(arguments={"x-delayed-retry-min": MINUTE})
    broker.set_policy(queue, {"x-message-ttl": HOUR})
    channel.put(queue, "task")
    broker.set_policy(queue, later)
    channel.reject(channel.get(queue), requeue=True)
    channel.close()
    broker.crash()
    broker.advance(HOUR - MINUTE)
    broker.expect(queue, ready=1)
    broker.advance(2 * MINUTE)
    broker.expect(queue)


def age_in_hours(broker):
    return round(broker.metric("wqd_queue_oldest_message_age_seconds") / 3600)


@pytest.mark.parametrize("held", [1, 2])
def test_the_age_after_a_crash_is_that_of_what_was_unacked(broker, channel, held):
    queue = channel.declare_queue()
    for _ in range(2):
        channel.put(queue, "task")
        broker.advance(HOUR)
    for _ in range(held):
        channel.get(queue)
    broker.advance(HOUR)
    for _ in range(2):
        broker.crash()
        wait_until(lambda: age_in_hours(broker) == 3, "the age of the first task")
    wait_until(lambda: broker.dump()[0]["oldest_age_ms"] is not None, "an age in the store")


def test_the_age_follows_a_removal(broker, channel):
    queue = channel.declare_queue()
    for body in "first", "second":
        channel.put(queue, body)
        broker.advance(HOUR)
    broker.wqctl("remove", queue, "--grep", "first")
    wait_until(lambda: age_in_hours(broker) == 1, "the age of the second task")

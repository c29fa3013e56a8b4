"""x-consumer-timeout: a delivery is taken back from a worker that holds it too long."""

import pytest

from support import Closed, refused
from support.controls import HOUR, MINUTE


def hold(broker, queue, arguments=None):
    """A worker, and the one delivery that it holds."""
    worker = broker.channel()
    worker.qos(1)
    worker.consume(queue, arguments=arguments)
    return worker, worker.delivery()


def assert_timed_out(worker):
    with pytest.raises(Closed, match="channel closed: 406 .* timed out"):
        worker.receive()


def test_the_task_goes_to_another_worker_after_a_kill_too(broker, channel, declare):
    queue = declare({"x-consumer-timeout": HOUR})
    channel.put(queue, "task")
    channel = broker.crash()
    stuck, _ = hold(broker, queue)
    channel.consume(queue)
    broker.advance(HOUR - 5 * MINUTE)
    stuck.sync()
    broker.advance(10 * MINUTE)
    assert_timed_out(stuck)
    message = channel.delivery()
    assert (message.body, message.redelivered) == (b"task", True)


def test_it_is_off_by_default(broker, channel):
    queue = channel.declare_queue()
    channel.put(queue, "task")
    worker, message = hold(broker, queue)
    broker.advance(10_000 * HOUR)
    worker.ack(message)
    worker.sync()
    broker.expect(queue)


def test_each_delivery_has_its_own_time(broker, channel):
    queue = channel.declare_queue(arguments={"x-consumer-timeout": HOUR})
    channel.put(queue, *"abc")
    worker, message = hold(broker, queue)
    for _ in range(2):
        broker.advance(40 * MINUTE)
        worker.ack(message)
        message = worker.delivery()
    broker.advance(HOUR + MINUTE)
    assert_timed_out(worker)
    assert channel.wait_for_message(queue).body == b"c"


def test_a_consumers_own_timeout_beats_the_queues(broker, channel):
    queue = channel.declare_queue(arguments={"x-consumer-timeout": 3 * HOUR})
    channel.put(queue, *"ab")
    quick, _ = hold(broker, queue, {"x-consumer-timeout": HOUR})
    slow, _ = hold(broker, queue, {"x-consumer-timeout": 5 * HOUR})
    broker.advance(2 * HOUR)
    assert_timed_out(quick)
    broker.advance(2 * HOUR)
    slow.sync()
    broker.advance(2 * HOUR)
    assert_timed_out(slow)


def test_a_policy_reaches_a_worker_that_is_stuck_already(broker, channel):
    queue = channel.declare_queue()
    channel.put(queue, "task")
    stuck, _ = hold(broker, queue)
    broker.set_policy(queue, {"x-consumer-timeout": HOUR})
    broker.advance(2 * HOUR)
    assert_timed_out(stuck)


def test_a_worker_that_never_answers_loses_a_get_and_that_counts_as_a_failure(broker, channel):
    queue = channel.declare_queue(arguments={"x-consumer-timeout": HOUR, "x-delivery-limit": 0})
    channel.put(queue, "task")
    channel.get(queue)
    broker.advance(2 * HOUR)
    broker.expect(queue, parked=1)


def test_a_consumers_bad_timeout_is_refused_by_name(broker, channel):
    queue = channel.declare_queue()
    for value in "soon", -1:
        worker = broker.channel()
        with refused(406):
            worker.consume(queue, arguments={"x-consumer-timeout": value})
        assert "x-consumer-timeout" in worker.closed.text

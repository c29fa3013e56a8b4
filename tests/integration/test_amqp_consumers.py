"""Prefetch, choosing among consumers, and settling deliveries."""

import pytest

from support import refused

portable = pytest.mark.portable


@pytest.fixture
def queue(channel):
    """Holds the messages 0 to 9."""
    name = channel.declare_queue()
    channel.put(name, *"0123456789")
    return name


def expect_exactly(channel, queue, count, left):
    """`count` more deliveries arrive, and `left` messages stay ready."""
    deliveries = channel.deliveries(count)
    assert channel.count(queue) == left
    return deliveries


def unknown_tag(tag):
    return refused(406, f"PRECONDITION_FAILED - unknown delivery tag {tag}")


@portable
@pytest.mark.parametrize("limits, delivered", [
    ([(2, False)], 4), ([(3, True)], 3), ([(1, False), (3, True)], 2),
    ([(2, False), (3, True)], 3), ([(3, True), (2, False)], 4), ([(2, False), (0, False)], 10)])
def test_qos_limits_each_new_consumer_or_the_channel(channel, queue, limits, delivered):
    for count, channel_wide in limits:
        channel.qos(count, channel_wide)
    channel.consume(queue)
    channel.consume(queue)
    expect_exactly(channel, queue, delivered, 10 - delivered)


@portable
def test_a_running_consumer_keeps_its_own_limit(channel, queue):
    channel.qos(1)
    channel.consume(queue)
    channel.qos(5)
    channel.ack(channel.delivery())
    expect_exactly(channel, queue, 1, 8)


def check_that_a_running_consumer_follows_the_limit(channel, queue, channel_wide):
    channel.qos(1, channel_wide)
    channel.consume(queue)
    channel.qos(3, channel_wide)
    held = expect_exactly(channel, queue, 3, 7)
    channel.qos(1, channel_wide)
    channel.ack(held[1], multiple=True)
    expect_exactly(channel, queue, 0, 7)
    channel.ack(held[2])
    expect_exactly(channel, queue, 1, 6)


@portable
def test_a_channel_wide_limit_changes_at_once(channel, queue):
    check_that_a_running_consumer_follows_the_limit(channel, queue, channel_wide=True)


def test_py_amqp_changes_the_limit_of_a_running_consumer(server, queue):
    celery = server.channel(properties={"product": "py-amqp"})
    check_that_a_running_consumer_follows_the_limit(celery, queue, channel_wide=False)


@portable
def test_a_channel_wide_limit_is_shared_between_queues(channel, queue):
    other = channel.declare_queue()
    channel.put(other, "other")
    channel.qos(1, channel_wide=True)
    tag = channel.consume(queue)
    held = channel.delivery()
    channel.consume(other)
    channel.call("basic.cancel", consumer_tag=tag)
    expect_exactly(channel, other, 0, 1)
    channel.ack(held)
    assert channel.delivery().body == b"other"


@portable
@pytest.mark.parametrize("channel_wide", [False, True])
def test_gets_and_auto_ack_consumers_are_outside_the_limit(channel, queue, channel_wide):
    channel.qos(1, channel_wide)
    assert [channel.get(queue).message_count for _ in range(2)] == [9, 8]
    channel.consume(queue, no_ack=True)
    expect_exactly(channel, queue, 8, 0)


@portable
def test_a_channel_at_its_limit_holds_up_auto_ack_consumers(channel, queue):
    other = channel.declare_queue()
    channel.put(other, "held")
    channel.qos(1, channel_wide=True)
    channel.consume(other)
    held = channel.delivery()
    channel.consume(queue, no_ack=True)
    expect_exactly(channel, queue, 0, 10)
    channel.ack(held)
    expect_exactly(channel, queue, 10, 0)


@portable
@pytest.mark.parametrize("queue_count", [1, 3])
def test_a_channel_wide_limit_starves_no_consumer(channel, queue_count):
    queues = [channel.declare_queue() for _ in range(queue_count)]
    for queue in queues:
        channel.put(queue, *["task"] * 60)
    channel.qos(1, channel_wide=True)
    unserved = {channel.consume(queues[turn % queue_count]) for turn in range(3)}
    for _ in range(59):
        task = channel.delivery()
        unserved.discard(task.consumer_tag)
        channel.ack(task)
    assert not unserved


@portable
def test_an_exclusive_consumer_is_alone(channel, queue):
    in_use = f"ACCESS_REFUSED - {channel.describe('queue', queue)} in exclusive use"
    for first, second in [(True, False), (False, True)]:
        tag = channel.consume(queue, exclusive=first)
        with refused(403, in_use):
            channel.client.channel().consume(queue, exclusive=second)
        channel.call("basic.cancel", consumer_tag=tag)


@portable
def test_a_bad_argument_is_named_before_an_exclusive_consumer(channel, queue):
    channel.consume(queue, exclusive=True)
    with refused(406, "PRECONDITION_FAILED - invalid arg 'x-priority' for "
                      f"{channel.describe('queue', queue)}: \"expected integer, got longstr\""):
        channel.client.channel().consume(queue, arguments={"x-priority": "high"})


@portable
def test_a_lower_priority_consumer_gets_only_the_overflow(channel):
    queue = channel.declare_queue()
    channel.consume(queue, consumer_tag="low", arguments={"x-priority": -1})
    channel.qos(2)
    channel.consume(queue, consumer_tag="usual")
    channel.consume(queue, consumer_tag="high", arguments={"x-priority": 5})
    channel.put(queue, *"123456")
    assert [delivery.consumer_tag for delivery in channel.deliveries(6)] == [
        "high", "high", "usual", "usual", "low", "low"]


@portable
def test_a_consumer_priority_must_be_an_integer(channel, queue):
    with refused(406, "PRECONDITION_FAILED - invalid arg 'x-priority' for "
                      f"{channel.describe('queue', queue)}: \"expected integer, got longstr\""):
        channel.consume(queue, arguments={"x-priority": "5"})


@portable
@pytest.mark.parametrize("queue_type", ["classic", "quorum"])
def test_a_single_active_consumer_is_replaced_when_it_leaves(server, channel, queue_type):
    queue = channel.declare_queue(
        arguments={"x-single-active-consumer": True, "x-queue-type": queue_type})
    active, standby = server.channel(), server.channel()
    for worker in (active, standby):
        worker.qos(2)
        worker.consume(queue)
    channel.put(queue, *"123")
    expect_exactly(active, queue, 2, 1)
    active.close()
    assert [delivery.body for delivery in standby.deliveries(2)] == [b"1", b"2"]


@portable
def test_a_single_active_consumer_is_succeeded_by_the_highest_priority(channel):
    queue = channel.declare_queue(arguments={"x-single-active-consumer": True})
    for tag, priority in [("first", 0), ("high", 5), ("highest", 9)]:
        channel.consume(queue, consumer_tag=tag, no_ack=True, arguments={"x-priority": priority})
    for active in ("first", "highest", "high"):
        channel.put(queue, "task")
        assert channel.delivery().consumer_tag == active
        channel.call("basic.cancel", consumer_tag=active)


@portable
def test_deleting_a_queue_cancels_its_consumers(server, channel):
    queue = channel.declare_queue()
    unaware = server.channel(properties={"capabilities": {}})
    unaware.consume(queue)
    channel.consume(queue, consumer_tag="worker")
    server.channel().call("queue.delete", queue=queue)
    assert channel.receive("basic.cancel").consumer_tag == "worker"
    channel.consume(channel.declare_queue(), consumer_tag="worker")
    unaware.sync()
    assert unaware.inbox == []


@portable
def test_a_cancelled_consumer_keeps_its_deliveries(channel, queue):
    channel.qos(2)
    tag = channel.consume(queue)
    assert tag.startswith("amq.ctag-")
    first, second = channel.deliveries(2)
    for _ in range(2):
        assert channel.call("basic.cancel", consumer_tag=tag).consumer_tag == tag
    channel.ack(first)
    channel.reject(second, requeue=True)
    assert b"".join(channel.drain_bodies(queue)) == b"123456789"


@portable
def test_a_consumer_tag_cannot_be_used_twice(channel, queue):
    channel.consume(queue, consumer_tag="twin")
    channel.client.channel().consume(queue, consumer_tag="twin")
    with refused(530, "NOT_ALLOWED - attempt to reuse consumer tag 'twin'", "connection"):
        channel.consume(queue, consumer_tag="twin")


@portable
def test_consume_ok_precedes_the_first_delivery(channel, queue):
    channel.send("basic.consume", queue=queue)
    assert channel.receive("basic.consume-ok", "basic.deliver").name == "basic.consume-ok"


@portable
def test_requeued_messages_regain_their_order(channel, queue):
    held = [channel.get(queue) for _ in range(4)]
    assert [message.delivery_tag for message in held] == [1, 2, 3, 4]
    for index in (2, 0, 3):
        channel.reject(held[index], requeue=True)
    assert [(message.body, message.redelivered) for message in channel.drain(queue)[:4]] == [
        (b"0", True), (b"2", True), (b"3", True), (b"4", False)]


@portable
def test_multiple_settles_every_earlier_delivery_of_the_channel(channel, queue):
    worker = channel.client.channel()
    held = [worker.get(queue) for _ in range(8)]
    worker.ack(held[1], multiple=True)
    worker.ack(held[3])
    worker.nack(held[4], requeue=True, multiple=True)
    worker.nack(held[6], requeue=False, multiple=True)
    worker.close()
    channel.wait_for_count(queue, 5)
    assert b"".join(channel.drain_bodies(queue)) == b"24789"


@portable
@pytest.mark.parametrize("method, fields, left", [
    ("basic.ack", {}, 7), ("basic.nack", {"requeue": True}, 10)])
def test_tag_zero_with_multiple_settles_everything(channel, queue, method, fields, left):
    for _ in range(3):
        channel.get(queue)
    channel.send(method, multiple=True, **fields)
    channel.call("basic.recover", requeue=True)
    assert channel.count(queue) == left


@portable
@pytest.mark.parametrize("method, fields", [
    ("basic.ack", {}), ("basic.ack", {"multiple": True}), ("basic.nack", {}), ("basic.reject", {})])
def test_an_unknown_tag_closes_the_channel_and_settles_nothing(channel, queue, method, fields):
    worker = channel.client.channel()
    worker.get(queue)
    worker.send(method, delivery_tag=9, **fields)
    with unknown_tag(9):
        worker.sync()
    channel.wait_for_count(queue, 10)


@portable
@pytest.mark.parametrize("no_ack", [False, True])
def test_a_delivery_is_settled_only_once(channel, queue, no_ack):
    message = channel.get(queue, no_ack)
    for _ in range(1 if no_ack else 2):
        channel.ack(message)
    with unknown_tag(1):
        channel.sync()


@portable
def test_recover_redelivers_under_new_tags(channel, queue):
    channel.qos(2)
    channel.consume(queue)
    first, _ = channel.deliveries(2)
    channel.call("basic.recover", requeue=True)
    assert [(again.delivery_tag, again.body, again.redelivered)
            for again in channel.deliveries(2)] == [(3, b"0", True), (4, b"1", True)]
    channel.ack(first)
    with unknown_tag(1):
        channel.sync()


@portable
def test_flow_can_only_be_on(channel):
    assert channel.call("channel.flow", active=True).active
    with refused(540, "NOT_IMPLEMENTED - active=false", "connection"):
        channel.call("channel.flow", active=False)


@portable
@pytest.mark.parametrize("method, fields, text", [
    ("basic.recover", {"requeue": False}, "requeue=false"),
    ("basic.qos", {"prefetch_size": 1}, "prefetch_size!=0 (1)")])
def test_options_that_rabbitmq_lacks_are_refused(channel, method, fields, text):
    with refused(540, f"NOT_IMPLEMENTED - {text}", "connection"):
        channel.call(method, **fields)


@portable
def test_a_quorum_queue_counts_each_kind_of_return(server, channel):
    queue = channel.declare_queue(arguments={"x-queue-type": "quorum"})
    channel.put(queue, "task")
    worker = server.channel()
    counts = []
    for give_back in [lambda task: worker.reject(task, requeue=True),
                      lambda task: worker.nack(task, requeue=True),
                      lambda _: worker.call("basic.recover", requeue=True),
                      lambda _: worker.close()]:
        task = worker.wait_for_message(queue)
        counts.append(task.headers.get("x-delivery-count"))
        give_back(task)
    assert counts == [None, 1, 2, 3]
    assert channel.wait_for_message(queue).headers == {"x-delivery-count": 4}

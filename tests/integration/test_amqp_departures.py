"""Where wqd is safer or more lenient than RabbitMQ, as docs/compatibility.md lists it."""

import pytest

from support import Typed, refused, unique

QUORUM = {"x-queue-type": "quorum"}


def test_a_stream_is_refused_with_the_alternatives(channel):
    queue = unique()
    with refused(406, "PRECONDITION_FAILED - invalid arg 'x-queue-type' for "
                      f"{channel.describe('queue', queue)}: "
                      "wqd has no stream queues; use 'classic' or 'quorum'"):
        channel.declare_queue(queue, {"x-queue-type": "stream"})


def test_a_transaction_that_overflows_one_queue_commits_nothing(server, channel):
    tasks, roomy = channel.declare_queue(), channel.declare_queue()
    full = channel.declare_queue(arguments={"x-max-length": 0, "x-overflow": "reject-publish"})
    channel.put(tasks, "task")
    worker = server.channel()
    worker.call("tx.select")
    worker.ack(worker.get(tasks))
    for queue in (roomy, full):
        worker.publish(queue, "result")
    with refused(406, f"PRECONDITION_FAILED - {channel.describe('queue', full)} is full, "
                      "so no part of the transaction was committed"):
        worker.call("tx.commit")
    assert (channel.count(tasks), channel.count(roomy)) == (1, 0)


def test_a_commit_to_a_deleted_queue_keeps_the_rest(channel):
    deleted, kept = channel.declare_queue(), channel.declare_queue()
    channel.call("tx.select")
    for queue in (deleted, kept):
        channel.publish(queue, "result")
    channel.call("queue.delete", queue=deleted)
    channel.call("tx.commit")
    assert channel.drain_bodies(kept) == [b"result"]


def test_a_requeue_into_a_full_queue_drops_only_what_no_consumer_has_room_for(channel):
    queue = channel.declare_queue(arguments={"x-max-length": 1})
    channel.qos(2)
    channel.consume(queue)
    channel.put(queue, *"123")
    channel.nack(channel.deliveries(2)[-1], requeue=True, multiple=True)
    assert [again.body for again in channel.deliveries(2)] == [b"1", b"2"]
    assert channel.drain_bodies(queue) == [b"3"]


@pytest.mark.parametrize("holder, consumer", [(1, 2), (2, 1)])
def test_a_closing_connection_does_not_consume_what_it_gives_back(server, channel, holder,
                                                                  consumer):
    queue = channel.declare_queue()
    channel.put(queue, "task")
    with server.connect() as worker:
        worker.channel(holder).get(queue)
        worker.channel(consumer).consume(queue, no_ack=True)
    assert channel.drain_bodies(queue) == [b"task"]


def test_properties_are_not_tidied(server):
    channel = server.channel(typed=True)
    queue = channel.declare_queue()
    headers = {"z": Typed("L", 1), "a": Typed("d", float("inf"))}
    channel.put(queue, "message", headers=headers, expiration="0600000")
    message = channel.get(queue)
    assert list(message.headers.items()) == list(headers.items())
    assert message.properties["expiration"] == "0600000"


def test_a_client_that_asks_for_no_limits_gets_the_servers(server):
    channel = server.channel(frame_max=0, channel_max=0)
    queue = channel.declare_queue()
    channel.put(queue, bytes(200_000))
    channel.get(queue)
    assert channel.client.largest_frame == channel.client.tune.frame_max


def test_arguments_without_effect_are_kept_and_a_redeclare_changes_none(broker):
    arguments = {"x-max-age": "1D", "x-ha-policy": "all", "team": "a", "x-consumer-timeout": 60000}
    channel = broker.channel()
    channel.declare_queue("jobs", arguments)
    channel.declare_queue("jobs", {"team": "b", "x-consumer-timeout": 70000})
    assert broker.crash_and_restart().api("GET", "/queues/%2F/jobs")["arguments"] == {
        **arguments, "x-queue-type": "classic"}


def test_a_quorum_queue_obeys_a_channel_wide_limit_and_restores_order(channel):
    queue = channel.declare_queue(arguments=QUORUM)
    channel.put(queue, *"123")
    channel.qos(2, channel_wide=True)
    tag = channel.consume(queue)
    held = channel.deliveries(2)
    channel.call("basic.cancel", consumer_tag=tag)
    for message in reversed(held):
        channel.reject(message, requeue=True)
    assert channel.drain_bodies(queue) == [b"1", b"2", b"3"]


@pytest.mark.parametrize("method, fields, code", [
    ("queue.delete", {"if_unused": True}, 406), ("basic.consume", {}, 403)])
def test_a_quorum_queue_guards_its_consumer(server, channel, method, fields, code):
    queue = channel.declare_queue(arguments=QUORUM)
    channel.consume(queue, exclusive=True)
    with refused(code):
        server.channel().call(method, queue=queue, **fields)


@pytest.mark.parametrize("overflow", ["reject-publish", "reject-publish-dlx"])
def test_a_quorum_queue_keeps_exactly_to_its_length(channel, overflow):
    queue = channel.declare_queue(arguments={**QUORUM, "x-max-length": 2, "x-overflow": overflow})
    channel.put(queue, "1", "2")
    channel.publish(queue, "3")
    assert not channel.wait_for_confirms()
    assert channel.drain_bodies(queue) == [b"1", b"2"]


@pytest.mark.parametrize("target", ["full", "missing"])
def test_at_least_once_parks_a_dead_letter_that_no_queue_takes(broker, target):
    channel = broker.channel()
    channel.declare_queue("full", {"x-max-length": 0, "x-overflow": "reject-publish"})
    for strategy in ("at-least-once", "at-most-once"):
        channel.declare_queue(strategy, {
            **QUORUM, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": target,
            "x-dead-letter-strategy": strategy, "x-overflow": "reject-publish"})
        channel.put(strategy, "rejected")
        channel.reject(channel.get(strategy), requeue=False)
        channel.put(strategy, "expired", expiration="0")
        channel.wait_for_count(strategy, 0)
    channel.close()
    broker.kill()
    assert [(message["payload"], message["state"]) for message in broker.dump("at-least-once")] == [
        ("rejected", "parked"), ("expired", "parked")]
    assert broker.dump("at-most-once") == []

"""Declaring, redeclaring, owning, purging and deleting queues."""

import pytest

from support import Closed, Typed, refused, unique, wait_until

pytestmark = pytest.mark.portable

QUORUM = {"x-queue-type": "quorum"}


def no_queue(channel, queue):
    return refused(404, "NOT_FOUND - no " + channel.describe("queue", queue))


def inequivalent(channel, queue, argument, detail):
    return refused(406, f"PRECONDITION_FAILED - inequivalent arg '{argument}' for "
                        f"{channel.describe('queue', queue)}: received {detail}")


def locked(channel, queue):
    return refused(405, "RESOURCE_LOCKED - cannot obtain exclusive access to locked "
                        f"{channel.describe('queue', queue)}. It could be originally declared on "
                        "another connection or the exclusive property value does not match that "
                        "of the original declaration.")


def is_gone(server, queue):
    try:
        server.channel().count(queue)
    except Closed as closed:
        return closed.code == 404
    return False


def test_declare_counts_ready_messages_and_consumers(channel):
    queue = channel.declare_queue()
    channel.put(queue, "1", "2", "3")
    channel.qos(1)
    channel.consume(queue)
    channel.delivery()
    reply = channel.call("queue.declare", queue=queue, durable=True)
    assert (reply.queue, reply.message_count, reply.consumer_count) == (queue, 2, 1)


def test_the_server_makes_up_distinct_names(channel):
    names = {channel.declare_queue("", exclusive=True) for _ in range(3)}
    assert len(names) == 3
    assert all(name.startswith("amq.gen-") for name in names)


def test_a_passive_declare_compares_nothing(channel):
    queue = channel.declare_queue()
    assert channel.declare_queue(queue, {"x-message-ttl": -1}, durable=False, passive=True) == queue


@pytest.mark.parametrize("method, fields", [
    ("queue.declare", {"passive": True}), ("queue.purge", {}), ("basic.get", {}),
    ("basic.consume", {}), ("queue.bind", {"exchange": "amq.direct"})])
def test_a_missing_queue_closes_only_the_channel(channel, method, fields):
    queue = unique("队列")
    with no_queue(channel, queue):
        channel.call(method, queue=queue, **fields)
    channel.client.channel(channel.number).sync()


def test_a_long_reply_text_is_cut(channel):
    with refused(404, ("NOT_FOUND - no queue '" + "x" * 255)[:252] + "..."):
        channel.count("x" * 255)


def test_names_that_begin_with_amq_are_reserved(channel):
    with refused(403, "ACCESS_REFUSED - queue name 'amq.q' contains reserved prefix 'amq.*'"):
        channel.declare_queue("amq.q")


def test_line_breaks_are_dropped_from_a_declared_name(channel):
    queue = unique()
    assert channel.declare_queue(f"\r\n{queue}\n") == queue
    channel.bind(queue + "\n", "amq.\ndirect", queue)
    channel.put(queue, "routed", exchange="amq.direct")
    assert channel.call("queue.delete", queue=queue + "\r").message_count == 1


def test_the_empty_name_means_the_channels_last_declared_queue(channel):
    channel.declare_queue()
    queue = channel.declare_queue()
    channel.bind("", "amq.direct")
    channel.put(queue, "1", "2", exchange="amq.direct")
    assert channel.get("", no_ack=True).body == b"1"
    assert channel.call("queue.purge").message_count == 1
    channel.call("queue.delete")
    with no_queue(channel, queue):
        channel.count(queue)


@pytest.mark.parametrize("method", ["basic.get", "basic.consume", "queue.purge", "queue.delete"])
def test_the_empty_name_needs_a_declare_on_the_same_channel(channel, method):
    channel.declare_queue()
    with refused(404, "NOT_FOUND - no previously declared queue"):
        channel.client.channel().call(method)


@pytest.mark.parametrize("flag, value, detail", [
    ("durable", False, "'false' but current is 'true'"),
    ("auto_delete", True, "'true' but current is 'false'")])
def test_a_redeclare_must_repeat_the_flags(channel, flag, value, detail):
    queue = channel.declare_queue()
    with inequivalent(channel, queue, flag, detail):
        channel.declare_queue(queue, **{flag: value})


@pytest.mark.parametrize("argument, old, new, kind", [
    ("x-message-ttl", 1000, 2000, "long"), ("x-expires", 60000, 70000, "long"),
    ("x-max-length", 1, 2, "long"), ("x-max-length-bytes", 1, 2, "long"),
    ("x-max-priority", 1, 2, "long"), ("x-overflow", "drop-head", "reject-publish", "longstr"),
    ("x-dead-letter-exchange", "a", "b", "longstr"),
    ("x-single-active-consumer", True, False, "bool")])
def test_a_redeclare_must_repeat_the_arguments(channel, argument, old, new, kind):
    with_it, without_it = channel.declare_queue(arguments={argument: old}), channel.declare_queue()
    channel.declare_queue(with_it, {argument: old})
    old_text, new_text = str(old).lower(), str(new).lower()
    old_value = f"the value '{old_text}' of type '{kind}'"
    for queue, arguments, detail in [
            (with_it, {argument: new}, f"'{new_text}' but current is '{old_text}'"),
            (with_it, {}, f"none but current is {old_value}"),
            (without_it, {argument: old}, f"{old_value} but current is none")]:
        with inequivalent(channel, queue, argument, detail):
            channel.client.channel().declare_queue(queue, arguments)


@pytest.mark.parametrize("argument, value, detail", [
    ("x-queue-type", True, "'true' but current is 'classic'"),
    ("x-dead-letter-exchange", 1, "the value '1' of type 'long' but current is none")])
def test_a_redeclare_is_compared_rather_than_validated(channel, argument, value, detail):
    queue = channel.declare_queue()
    with inequivalent(channel, queue, argument, detail):
        channel.declare_queue(queue, {argument: value})


def test_a_quorum_queue_must_be_redeclared_as_one(channel):
    queue = channel.declare_queue(arguments=QUORUM)
    with inequivalent(channel, queue, "x-queue-type", "'classic' but current is 'quorum'"):
        channel.declare_queue(queue)


@pytest.mark.parametrize("first, second", [
    ({"x-consumer-timeout": 60000}, {"x-consumer-timeout": 70000}),
    ({"x-consumer-timeout": 60000, **QUORUM}, QUORUM),
    ({"x-unknown": 1}, {"x-unknown": "two"}),
    ({}, {"x-queue-type": "classic"}), ({"x-queue-type": "classic"}, {}),
    *(({"x-message-ttl": 100}, {"x-message-ttl": Typed(kind, 100)}) for kind in "bBsuIiL")])
def test_a_redeclare_may_differ_in_what_does_not_matter(channel, first, second):
    queue = channel.declare_queue(arguments=first)
    assert channel.declare_queue(queue, second) == queue


@pytest.mark.parametrize("argument, value, reason", [
    ("x-message-ttl", -1, "{value_negative,-1}"),
    ("x-message-ttl", "1", '"expected integer, got longstr"'),
    ("x-message-ttl", 1.5, '"expected integer, got double"'),
    ("x-message-ttl", 315360000001, "{value_too_large,315360000001}"),
    ("x-expires", 0, "{value_zero,0}"),
    ("x-max-length", -1, "{value_negative,-1}"),
    ("x-max-length-bytes", True, '"expected integer, got bool"'),
    ("x-max-priority", 256, "{max_value_exceeded,256}"),
    ("x-overflow", "explode", "invalid_overflow"),
    ("x-overflow", 1, "{unacceptable_type,long}"),
    ("x-dead-letter-routing-key", "key", "routing_key_but_no_dlx_defined"),
    ("x-single-active-consumer", "true", "{unacceptable_type,longstr}"),
    ("x-queue-type", "heap", "\"unsupported queue type 'heap'\"")])
def test_a_bad_argument_is_refused_by_name(server, channel, argument, value, reason):
    queue = unique()
    with refused(406, f"PRECONDITION_FAILED - invalid arg '{argument}' for "
                      f"{channel.describe('queue', queue)}: {reason}"):
        channel.declare_queue(queue, {argument: value})
    assert is_gone(server, queue)


@pytest.mark.parametrize("flags, word", [
    ({"durable": False}, "non-durable"), ({"exclusive": True}, "exclusive-owner"),
    ({"auto_delete": True}, "auto-delete")])
def test_a_quorum_queue_cannot_be_temporary(channel, flags, word):
    queue = unique()
    with refused(406, f"PRECONDITION_FAILED - invalid property '{word}' for "
                      + channel.describe("queue", queue)):
        channel.declare_queue(queue, QUORUM, **flags)


@pytest.mark.parametrize("arguments", [
    {"x-queue-mode": "lazy", "x-queue-version": 2, "x-ha-policy": "all", "owner": {"team": [1]}},
    {**QUORUM, "x-quorum-initial-group-size": 3, "x-queue-leader-locator": "balanced",
     "x-max-in-memory-length": 10}])
def test_arguments_for_clustering_and_tuning_are_accepted(channel, arguments):
    queue = channel.declare_queue(arguments=arguments)
    channel.put(queue, "works")
    assert channel.drain_bodies(queue) == [b"works"]


@pytest.mark.parametrize("method, fields", [
    ("queue.declare", {"exclusive": True}), ("queue.declare", {"passive": True}),
    ("basic.get", {}), ("basic.consume", {}), ("queue.purge", {}), ("queue.delete", {}),
    ("queue.bind", {"exchange": "amq.direct"})])
def test_an_exclusive_queue_is_locked_to_other_connections(server, channel, method, fields):
    queue = channel.declare_queue(exclusive=True)
    with locked(channel, queue):
        server.channel().call(method, queue=queue, **fields)
    channel.client.channel().call(method, queue=queue, **fields)


@pytest.mark.parametrize("durable", [False, True])
def test_only_its_owner_unbinds_an_exclusive_queue(server, channel, durable):
    queue = channel.declare_queue(exclusive=True, durable=durable)
    binding = {"queue": queue, "exchange": channel.declare_exchange()}
    server.channel().call("queue.unbind", **binding)
    channel.call("queue.bind", **binding)
    with locked(channel, queue):
        server.channel().call("queue.unbind", **binding)
    channel.call("queue.unbind", **binding)


@pytest.mark.parametrize("exclusive", [False, True])
def test_a_redeclare_cannot_change_exclusiveness(channel, exclusive):
    queue = channel.declare_queue(exclusive=exclusive)
    with locked(channel, queue):
        channel.declare_queue(queue, exclusive=not exclusive)


@pytest.mark.parametrize("ending", ["close", "drop"])
def test_an_exclusive_queue_lives_as_long_as_its_connection(server, channel, ending):
    queue = channel.declare_queue(exclusive=True)
    channel.close()
    server.channel().put(queue, "anyone may publish")
    assert channel.client.channel().count(queue) == 1
    getattr(channel.client, ending)()
    wait_until(lambda: is_gone(server, queue))


def test_an_auto_delete_queue_goes_with_its_last_consumer(server, channel):
    queue = channel.declare_queue(auto_delete=True)
    assert channel.get(queue) is None
    other = server.channel()
    other.consume(queue)
    channel.call("basic.cancel", consumer_tag=channel.consume(queue))
    assert not is_gone(server, queue)
    other.close()
    wait_until(lambda: is_gone(server, queue))


def test_a_purge_spares_what_is_unacked(channel):
    queue = channel.declare_queue()
    channel.put(queue, "held", "2", "3")
    held = channel.get(queue)
    assert channel.call("queue.purge", queue=queue).message_count == 2
    channel.reject(held, requeue=True)
    assert channel.drain_bodies(queue) == [b"held"]


def test_deleting_what_does_not_exist_succeeds(channel):
    assert channel.call("queue.delete", queue=unique()).message_count == 0
    channel.call("exchange.delete", exchange=unique())


def test_a_conditional_delete_spares_a_queue_in_use(channel):
    full, used = channel.declare_queue(), channel.declare_queue()
    channel.put(full, "1")
    channel.consume(used)
    for queue, flag, reason in [(full, "if_empty", "not empty"), (used, "if_unused", "in use")]:
        with refused(406, f"PRECONDITION_FAILED - {channel.describe('queue', queue)} {reason}"):
            channel.client.channel().call("queue.delete", queue=queue, **{flag: True})
    assert channel.call("queue.delete", queue=full, if_unused=True).message_count == 1
    assert channel.call("queue.delete", queue=used, if_empty=True).message_count == 0


def test_a_new_queue_inherits_nothing_from_a_deleted_namesake(channel):
    queue = channel.declare_queue()
    channel.bind(queue, "amq.direct", queue)
    channel.put(queue, "acked late", "requeued late", "ready")
    acked, requeued = channel.get(queue), channel.get(queue)
    assert channel.call("queue.delete", queue=queue).message_count == 1
    channel.declare_queue(queue)
    channel.put(queue, "new")
    channel.ack(acked)
    channel.reject(requeued, requeue=True)
    channel.put(queue, "by the old binding", exchange="amq.direct")
    assert channel.drain_bodies(queue) == [b"new"]


def test_nowait_methods_take_effect_without_a_reply(channel):
    queue, exchange = unique(), unique()
    channel.send("exchange.declare", exchange=exchange, type="fanout", nowait=True)
    channel.send("queue.declare", queue=queue, exclusive=True, nowait=True)
    channel.send("queue.bind", queue=queue, exchange=exchange, nowait=True)
    channel.send("queue.purge", queue=queue, nowait=True)
    channel.send("basic.consume", queue=queue, consumer_tag="quiet", no_ack=True, nowait=True)
    channel.publish("", "heard", exchange=exchange)
    assert channel.delivery().consumer_tag == "quiet"
    channel.send("basic.cancel", consumer_tag="quiet", nowait=True)
    channel.send("queue.delete", queue=queue, nowait=True)
    channel.send("exchange.delete", exchange=exchange, nowait=True)
    channel.sync()
    assert channel.inbox == []

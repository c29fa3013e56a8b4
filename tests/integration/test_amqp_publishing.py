"""Properties, confirms, transactions and direct reply-to."""

import pytest

from support import Typed, refused, unique

portable = pytest.mark.portable

REPLY_TO = "amq.rabbitmq.reply-to"


@pytest.fixture
def queue(channel):
    return channel.declare_queue()


@portable
def test_every_property_arrives_as_sent(server, channel, queue):
    properties = {
        "content_type": "text/plain", "content_encoding": "utf-8", "headers": {"名": "值"},
        "delivery_mode": 2, "priority": 200, "correlation_id": "c", "reply_to": "r",
        "expiration": "600000", "message_id": "m" * 255, "timestamp": 1, "type": "",
        "user_id": server.address.user, "app_id": "a", "cluster_id": "k"}
    channel.publish(queue, "all", **properties)
    channel.publish(queue, "none")
    assert [message.properties for message in channel.drain(queue)] == [properties, {}]


@portable
def test_every_field_type_arrives_as_sent(server, queue):
    headers = {kind: Typed(kind, value) for kind, value in {
        "t": True, "b": -128, "B": 255, "s": -32768, "u": 65535, "I": -2**31, "i": 2**32 - 1,
        "l": -2**63, "f": 1.5, "d": 0.1, "D": (2, 12345), "S": "文\0", "x": b"\xff\0", "T": 2**40,
        "V": None, "A": [Typed("A", []), Typed("b", 1)], "F": {"in": Typed("F", {})}}.items()}
    channel = server.channel(typed=True)
    channel.put(queue, "typed", headers=headers)
    assert channel.get(queue).headers == headers


@portable
@pytest.mark.parametrize("queue_type", ["classic", "quorum"])
def test_timestamps_are_opaque(channel, queue_type):
    queue = channel.declare_queue(arguments={"x-queue-type": queue_type})
    timestamps = [0, 1_700_000_000_000_000, 2**63 - 1, 2**64 - 1]
    for timestamp in timestamps:
        channel.put(queue, "", timestamp=timestamp)
    assert [message.properties["timestamp"] for message in channel.drain(queue)] == timestamps


@portable
def test_user_id_must_be_the_user_who_logged_in(server, channel, queue):
    with refused(406, "PRECONDITION_FAILED - user_id property set to 'impostor' but "
                      f"authenticated user was '{server.address.user}'"):
        channel.put(queue, "forged", user_id="impostor")


@portable
@pytest.mark.parametrize("expiration, reason", [
    ("soon", "no_integer"), ("", "no_integer"), ("-1", "{value_negative,-1}"),
    ("1.5", '{leftover_string,".5"}'), ("315360000001", "{value_too_large,315360000001}")])
def test_a_bad_expiration_is_refused(channel, queue, expiration, reason):
    with refused(406, f"PRECONDITION_FAILED - invalid expiration '{expiration}': {reason}"):
        channel.put(queue, "message", expiration=expiration)


@portable
def test_immediate_is_refused(channel, queue):
    with refused(540, "NOT_IMPLEMENTED - immediate=true", "connection"):
        channel.put(queue, "message", immediate=True)


@portable
@pytest.mark.threads
def test_each_publish_is_confirmed_once_whatever_its_way(channel, queue):
    keys = [queue, channel.declare_queue(durable=False), unique()]
    channel.publish(queue, "before confirm.select, so not numbered")
    channel.select_confirms()
    for number in range(300):
        channel.publish(keys[number % 3], "message", delivery_mode=1 + number % 2)
    channel.wait_for_confirms()
    assert channel.outcomes == dict.fromkeys(range(1, 301), True)


@portable
def test_deleting_a_queue_confirms_what_was_on_its_way(channel, queue):
    channel.select_confirms()
    channel.publish(queue, "doomed", delivery_mode=2)
    channel.send("queue.delete", queue=queue)
    assert channel.wait_for_confirms()


@portable
@pytest.mark.threads
def test_a_transaction_shows_nothing_until_it_commits(server, channel, queue):
    other = channel.declare_queue()
    sender = server.channel()
    sender.call("tx.select")
    sender.publish(queue, "rolled back", delivery_mode=2)
    sender.call("tx.rollback")
    for key in (queue, other, queue):
        sender.publish(key, "kept", delivery_mode=2)
    assert sender.count(queue) == 0
    sender.call("tx.commit")
    assert (channel.drain_bodies(queue), channel.count(other)) == ([b"kept", b"kept"], 1)


@portable
def test_closing_a_channel_abandons_its_transaction(server, channel, queue):
    channel.put(queue, "task")
    worker = server.channel()
    worker.call("tx.select")
    worker.ack(worker.get(queue))
    worker.publish(queue, "result")
    worker.close()
    channel.wait_for_count(queue, 1)
    assert channel.drain_bodies(queue) == [b"task"]


@portable
def test_a_rolled_back_ack_leaves_its_delivery_unacked(server, channel, queue):
    channel.put(queue, "task")
    worker = server.channel()
    worker.call("tx.select")
    task = worker.get(queue)
    worker.ack(task)
    worker.call("tx.rollback")
    worker.reject(task, requeue=True)
    assert worker.count(queue) == 0
    worker.call("tx.commit")
    assert worker.wait_for_message(queue).redelivered


@portable
def test_an_ack_frees_its_prefetch_slot_at_the_commit(server, channel, queue):
    channel.put(queue, "1", "2")
    worker = server.channel()
    worker.call("tx.select")
    worker.qos(1)
    worker.consume(queue)
    worker.ack(worker.delivery())
    assert worker.count(queue) == 1
    worker.call("tx.commit")
    assert worker.delivery().body == b"2"


@portable
def test_a_transaction_returns_its_unroutable_messages_at_the_commit(channel):
    channel.call("tx.select")
    channel.publish(unique(), "stray", mandatory=True)
    channel.sync()
    assert channel.inbox == []
    channel.call("tx.commit")
    assert [back.body for back in channel.take("basic.return")] == [b"stray"]


@portable
def test_a_transaction_routes_each_message_as_it_is_published(channel, queue):
    exchange = channel.declare_exchange()
    channel.bind(queue, exchange, "old")
    channel.call("tx.select")
    for key in ("old", "new"):
        channel.publish(key, key, exchange=exchange)
    channel.bind(queue, exchange, "new")
    channel.call("exchange.delete", exchange=exchange)
    channel.call("tx.commit")
    assert channel.drain_bodies(queue) == [b"old"]


@portable
def test_a_transaction_that_overflows_a_queue_fails(channel):
    queue = channel.declare_queue(arguments={"x-max-length": 1, "x-overflow": "reject-publish"})
    channel.call("tx.select")
    channel.publish(queue, "fits")
    channel.publish(queue, "does not")
    with refused(406):
        channel.call("tx.commit")


@portable
@pytest.mark.parametrize("first, second, text", [
    ("basic.qos", "tx.commit", "channel is not transactional"),
    ("basic.qos", "tx.rollback", "channel is not transactional"),
    ("tx.select", "confirm.select", "cannot switch from tx to confirm mode"),
    ("confirm.select", "tx.select", "cannot switch from confirm to tx mode")])
def test_a_channel_has_one_mode(channel, first, second, text):
    channel.call(first)
    channel.call(first)
    with refused(406, f"PRECONDITION_FAILED - {text}"):
        channel.call(second)


@portable
def test_a_direct_reply_reaches_the_channel_that_asked(server, channel, queue):
    askers = {b"1": server.channel(), b"2": server.channel()}
    for question, asker in askers.items():
        asker.consume(REPLY_TO, no_ack=True, consumer_tag="answers")
        asker.put(queue, question, reply_to=REPLY_TO)
    for request in channel.drain(queue):
        address = request.properties["reply_to"]
        assert address.startswith(REPLY_TO + ".")
        assert channel.call("queue.declare", queue=address, passive=True).consumer_count == 1
        channel.put(address, request.body, mandatory=True)
    assert channel.take("basic.return") == []
    for question, asker in askers.items():
        answer = asker.delivery()
        assert (answer.consumer_tag, answer.body) == ("answers", question)


@portable
def test_a_direct_reply_address_ends_with_its_consumer(server, channel, queue):
    asker = server.channel()
    tag = asker.consume(REPLY_TO, no_ack=True)
    asker.put(queue, "question", reply_to=REPLY_TO)
    asker.call("basic.cancel", consumer_tag=tag)
    address = channel.get(queue).properties["reply_to"]
    channel.put(address, "too late")
    with refused(404):
        channel.count(address)


@portable
def test_direct_reply_to_needs_exactly_one_auto_ack_consumer(server, channel, queue):
    with refused(406, "PRECONDITION_FAILED - fast reply consumer does not exist"):
        server.channel().put(queue, "question", reply_to=REPLY_TO)
    with refused(406, "PRECONDITION_FAILED - reply consumer cannot acknowledge"):
        server.channel().consume(REPLY_TO)
    assert channel.declare_queue(REPLY_TO) == REPLY_TO
    channel.consume(REPLY_TO, no_ack=True)
    with refused(406, "PRECONDITION_FAILED - reply consumer already set"):
        channel.consume(REPLY_TO, no_ack=True)


@portable
def test_a_reply_to_an_unknown_address_is_returned(channel):
    channel.put(REPLY_TO + ".nobody", "answer", mandatory=True)
    assert [back.body for back in channel.take("basic.return")] == [b"answer"]


@pytest.mark.portable
def test_each_unroutable_publish_has_a_confirm_of_its_own_behind_its_return(channel):
    channel.call("confirm.select")  # Not select_confirms, which takes the acks out of the inbox.
    nowhere = unique()
    for _ in range(200):
        channel.publish(nowhere, mandatory=True)
    for tag in range(1, 201):
        assert channel.receive("basic.return", "basic.ack").name == "basic.return"
        ack = channel.receive("basic.return", "basic.ack")
        assert (ack.name, ack.delivery_tag, ack.multiple) == ("basic.ack", tag, False)

"""What a stop or a kill keeps, and what it ends."""

import signal
import time

import pytest

from support import Typed, refused, wait_until

QUORUM = {"x-queue-type": "quorum"}


@pytest.fixture(params=["restart", "crash_and_restart"])
def reopen(request, broker):
    """Ends the broker, cleanly or not, and returns a channel to its successor."""
    return lambda: getattr(broker, request.param)().channel()


def wait_for_commit(channel):
    """A clean close waits until the channel's acks are on disk."""
    channel.close()


def flagged(messages):
    return [(message.body, message.redelivered) for message in messages]


@pytest.mark.threads
def test_confirmed_messages_survive_byte_for_byte(broker, reopen):
    channel = broker.channel()
    bodies = ["任务".encode(), b"", bytes(range(256)) * 4000]
    channel.bind(channel.declare_queue("jobs"), "amq.direct", "key")
    channel.put("key", *bodies, exchange="amq.direct", headers={"n": [1]}, message_id="id")
    kept = reopen().drain("jobs")
    assert flagged(kept) == [(body, False) for body in bodies]
    for message in kept:
        assert (message.exchange, message.routing_key) == ("amq.direct", "key")
        assert message.properties == {"headers": {"n": [1]}, "delivery_mode": 2, "message_id": "id"}


def test_unacked_messages_return_to_their_places_and_acked_ones_do_not(broker, reopen):
    holder, finisher = broker.channel(), broker.channel()
    holder.put(holder.declare_queue("jobs"), *"1234")
    holder.get("jobs")
    finisher.ack(finisher.get("jobs"))
    holder.get("jobs")
    wait_for_commit(finisher)
    kept = flagged(reopen().drain("jobs"))
    assert kept[:2] == [(b"1", True), (b"3", True)]
    assert [body for body, _ in kept[2:]] == [b"4"]


def test_a_clean_stop_raises_no_false_alarm(broker):
    channel = broker.channel()
    channel.put(channel.declare_queue("jobs"), *"123")
    channel.get("jobs")
    assert flagged(broker.restart().channel().drain("jobs")) == [
        (b"1", True), (b"2", False), (b"3", False)]


def test_a_second_kill_keeps_the_flags_and_spares_new_messages(broker):
    channel = broker.channel()
    channel.put(channel.declare_queue("jobs"), "delivered")
    channel.get("jobs")
    broker.crash_and_restart().channel().put("jobs", "new")
    assert flagged(broker.crash_and_restart().channel().drain("jobs")) == [
        (b"delivered", True), (b"new", False)]


def test_a_clean_close_stores_publishes_without_confirms(broker):
    with broker.connect() as client:
        channel = client.channel()
        channel.publish(channel.declare_queue("jobs"), "task", delivery_mode=2)
    assert broker.crash_and_restart().channel().drain_bodies("jobs") == [b"task"]


def test_what_is_not_durable_is_gone(broker, reopen):
    channel = broker.channel()
    channel.declare_queue("passing", durable=False)
    channel.declare_queue("private", exclusive=True)
    channel.bind(channel.declare_queue("jobs"), channel.declare_exchange("fanout", "brief", False))
    for mode in (1, 2, None):
        channel.put("jobs", f"mode {mode}", delivery_mode=mode)
    channel = reopen()
    assert channel.drain_bodies("jobs") == [b"mode 2"]
    for queue in ("passing", "private"):
        with refused(404):
            broker.channel().count(queue)
    channel.put("", "by the old binding", exchange=channel.declare_exchange("topic", "brief"))
    assert channel.count("jobs") == 0


def test_transient_messages_in_a_durable_queue_get_one_warning_with_the_cure(broker):
    channel = broker.channel()
    for queue, durable in [("jobs", True), ("mail", True), ("passing", False)]:
        channel.put(channel.declare_queue(queue, durable=durable), "1", "2", delivery_mode=None)
    broker.stop()
    first, second = [line for line in broker.log.splitlines() if "--persist all" in line]
    assert "jobs" in first and "mail" in second


@pytest.mark.parametrize("flags, arguments", [(["--persist", "all"], {}), ([], QUORUM)])
def test_every_message_can_be_stored_whatever_its_mode(start_broker, flags, arguments):
    broker = start_broker(*flags)
    channel = broker.channel()
    channel.put(channel.declare_queue("jobs", arguments), "unmarked", delivery_mode=None)
    [message] = broker.crash_and_restart().channel().drain("jobs")
    assert (message.body, message.properties) == (b"unmarked", {})
    assert "--persist all" not in broker.log


def test_exchanges_and_bindings_survive_and_removed_ones_stay_removed(broker, reopen):
    channel = broker.channel()
    channel.declare_exchange("headers", "inner", internal=True)
    channel.declare_exchange("topic", "outer", arguments={"alternate-exchange": "amq.fanout"})
    channel.call("exchange.bind", source="outer", destination="inner", routing_key="a.#")
    channel.bind(channel.declare_queue("jobs"), "inner", "", {"kind": "job"})
    channel.bind(channel.declare_queue("strays"), "amq.fanout")
    channel.bind("jobs", "outer", "b")
    channel.call("queue.unbind", queue="jobs", exchange="outer", routing_key="b")
    channel.call("queue.delete", queue=channel.declare_queue("deleted"))
    channel = reopen()
    for key in ("a.b", "b"):
        channel.put(key, key, exchange="outer", headers={"kind": "job"})
    assert (channel.drain_bodies("jobs"), channel.drain_bodies("strays")) == ([b"a.b"], [b"b"])
    with refused(404):
        channel.count("deleted")


def test_the_delivery_count_survives(broker, reopen):
    channel = broker.channel()
    channel.put(channel.declare_queue("jobs", {**QUORUM, "x-delivery-limit": 3}), "task")
    for _ in range(2):
        channel.reject(channel.wait_for_message("jobs"), requeue=True)
    wait_for_commit(channel)
    task = reopen().get("jobs")
    assert (task.redelivered, task.headers) == (True, {"x-delivery-count": 2})


def test_a_purge_is_final(broker, reopen):
    channel = broker.channel()
    channel.put(channel.declare_queue("jobs"), *"123")
    channel.nack(channel.get("jobs"), requeue=True)
    assert channel.call("queue.purge", queue="jobs").message_count == 3
    assert reopen().count("jobs") == 0


def test_old_acks_spare_new_messages(broker, reopen):
    channel = broker.channel()
    channel.declare_queue("jobs")
    for _ in range(200):
        channel.publish("jobs", "old", delivery_mode=2)
        channel.ack(channel.get("jobs"))
    wait_for_commit(channel)
    reopen().put("jobs", "new")
    assert flagged(reopen().drain("jobs")) == [(b"new", False)]


@pytest.mark.parametrize("arguments", [{"x-max-priority": 10}, QUORUM])
def test_priority_order_survives(broker, reopen, arguments):
    channel = broker.channel()
    channel.declare_queue("jobs", arguments)
    channel.put("jobs", "low", priority=0)
    channel.put("jobs", "old high", priority=9)
    channel = reopen()
    channel.put("jobs", "new high", priority=9)
    assert channel.drain_bodies("jobs") == [b"old high", b"new high", b"low"]


def test_arguments_keep_their_meaning_in_any_encoding(broker, reopen):
    def arguments(kind):
        return {"x-message-ttl": Typed(kind, 60000), "x-max-length": Typed(kind, 1)}

    broker.channel().declare_queue("jobs", arguments("L"))
    channel = reopen()
    channel.put(channel.declare_queue("jobs", arguments("I")), "1", "2")
    assert channel.drain_bodies("jobs") == [b"2"]


def declare_with_morgue(channel, arguments=None):
    channel.declare_queue("morgue")
    channel.declare_queue("jobs", {"x-dead-letter-exchange": "",
                                   "x-dead-letter-routing-key": "morgue", **(arguments or {})})


@pytest.mark.parametrize("arguments, expiration", [({"x-message-ttl": 600}, None), ({}, "600")])
def test_expiry_runs_on_after_a_kill(broker, arguments, expiration):
    channel = broker.channel()
    declare_with_morgue(channel, arguments)
    start = time.monotonic()
    channel.put("jobs", "brief", expiration=expiration)
    channel = broker.crash_and_restart().channel()
    channel.consume("morgue")
    assert channel.delivery().headers["x-first-death-reason"] == "expired"
    assert time.monotonic() - start >= 0.598


def test_a_message_that_expired_while_the_broker_was_down_is_not_delivered(broker):
    channel = broker.channel()
    declare_with_morgue(channel)
    channel.put("jobs", "brief", expiration="300")
    due = time.monotonic() + 0.31
    broker.kill()
    wait_until(lambda: time.monotonic() > due)
    channel = broker.start().channel()
    assert channel.get("jobs") is None
    assert channel.wait_for_message("morgue").body == b"brief"


def test_an_unused_queue_still_expires_after_a_kill(broker):
    broker.channel().declare_queue("idle", {"x-expires": 500})
    broker.crash_and_restart()
    wait_until(lambda: broker.dump() == [], "the queue to expire")


def test_a_dead_letter_is_in_its_new_place_only(broker, reopen):
    channel = broker.channel()
    declare_with_morgue(channel)
    channel.put("jobs", "failed")
    channel.reject(channel.get("jobs"), requeue=False)
    wait_for_commit(channel)
    channel = reopen()
    [letter] = channel.drain("morgue")
    assert (letter.body, letter.headers["x-death"][0]["queue"]) == (b"failed", "jobs")
    assert channel.count("jobs") == 0


def test_a_committed_transaction_survives_and_an_open_one_does_not(broker, reopen):
    channel = broker.channel()
    channel.put(channel.declare_queue("jobs"), "1", "2")
    channel.declare_queue("results")
    worker = broker.channel()
    worker.call("tx.select")
    for ending in (lambda: worker.call("tx.commit"), worker.sync):
        task = worker.get("jobs")
        worker.publish("results", task.body, delivery_mode=2)
        worker.ack(task)
        ending()
    channel = reopen()
    assert (channel.drain_bodies("jobs"), channel.drain_bodies("results")) == ([b"2"], [b"1"])


@pytest.mark.threads
def test_a_huge_transaction_and_what_follows_it_survive(broker, reopen):
    """The store is opened anew after such a commit, to give its memory back."""
    channel = broker.channel()
    channel.declare_queue("jobs")
    channel.call("tx.select")
    for count, body in ((18_000, bytes(1800)), (1, b"last")):
        for _ in range(count):
            channel.publish("jobs", body, delivery_mode=2)
        channel.call("tx.commit")
    assert channel.get("jobs").body == bytes(1800)
    assert reopen().call("queue.declare", queue="jobs", passive=True).message_count == 18_001
    broker.wqdump("--verify")


@pytest.mark.threads
@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_commits_says_320_and_outwaits_a_silent_client(broker, signal_number):
    broker.channel()
    channel = broker.channel()
    channel.put(channel.declare_queue("jobs"), "acked")
    channel.ack(channel.get("jobs"))
    channel.publish("jobs", "unconfirmed", delivery_mode=2)
    channel.sync()
    broker.process.send_signal(signal_number)
    with refused(320, scope="connection"):
        channel.client.wait_for_close()
    broker.wait_for_exit(0)
    assert broker.start().channel().drain_bodies("jobs") == [b"unconfirmed"]

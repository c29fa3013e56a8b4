"""More than wqd can hold: backlogs, slow consumers, half-sent messages and connections."""

import contextlib
import os
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import Closed, wait_until, wire

MIB = 1 << 20


@pytest.fixture
def broker(start_broker):
    return start_broker("--memory-limit", "8MiB")


def bodies(count, size):
    return [b"%08d" % number * (size // 8) for number in range(count)]


def slow_channel(broker):
    """The kernel buffers little for it, so what it does not read stays with wqd."""
    channel = broker.channel()
    channel.client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 * 1024)
    return channel


@pytest.mark.threads
def test_a_transient_backlog_beyond_the_budget_is_kept_in_order(broker):
    channel, sent = broker.channel(), bodies(800, 40_000)
    queue = channel.declare_queue(durable=False)
    channel.put(queue, *sent, delivery_mode=1)
    channel.consume(queue, no_ack=True)
    assert [message.body for message in channel.deliveries(len(sent))] == sent


def test_a_consumer_that_stops_reading_holds_up_nobody(broker):
    channel, stuck, sent = broker.channel(), slow_channel(broker), bodies(400, 80_000)
    queue = channel.declare_queue()
    stuck.consume(queue, no_ack=True)
    channel.put(queue, *sent)
    assert channel.count(queue) > len(sent) / 2
    assert [message.body for message in stuck.deliveries(len(sent))] == sent


@pytest.mark.parametrize("delivery_mode", [1, 2])
def test_a_consumer_without_a_prefetch_limit_may_hold_more_than_the_budget(broker, delivery_mode):
    channel, greedy, sent = broker.channel(), broker.channel(), bodies(300, 80_000)
    queue = channel.declare_queue()
    greedy.consume(queue)
    for start in range(0, len(sent), 10):
        channel.put(queue, *sent[start:start + 10], delivery_mode=delivery_mode)
        greedy.deliveries(10)
    greedy.close()
    assert channel.drain_bodies(queue) == sent


def test_deliveries_wait_at_max_unacked(start_broker):
    channel = start_broker("--max-unacked", 5).channel()
    queue = channel.declare_queue()
    channel.put(queue, *bodies(8, 8))
    channel.consume(queue)
    held = channel.deliveries(5)
    assert channel.count(queue) == 3
    channel.ack(held[1], multiple=True)
    channel.deliveries(2)
    assert channel.count(queue) == 1


def test_memory_pressure_blocks_publishers_while_consumers_carry_on(broker):
    producer, worker, stuck = broker.channel(confirm=True), broker.channel(), slow_channel(broker)
    large, small = producer.declare_queue(), producer.declare_queue()
    producer.put(small, "before")
    stuck.consume(large, no_ack=True)
    producer.put(large, bytes(24 * MIB))
    stuck.client.pump()

    producer.publish(small, "during")
    assert producer.client.control.receive("connection.blocked").reason == "low on memory"
    worker.consume(small)
    worker.ack(worker.delivery())
    assert worker.count(small) == 0 and not worker.inbox

    assert len(stuck.delivery().body) == 24 * MIB
    producer.client.control.receive("connection.unblocked")
    assert producer.wait_for_confirms()
    assert worker.delivery().body == b"during"


@pytest.mark.threads
def test_large_messages_from_many_publishers_at_once_all_arrive(broker):
    channel, sent = broker.channel(), bodies(8, 4 * MIB)
    queue = channel.declare_queue()
    publishers = [broker.channel() for _ in sent]
    with ThreadPoolExecutor(len(sent)) as pool:
        list(pool.map(lambda publisher, body: publisher.put(queue, body), publishers, sent))
    assert sorted(channel.drain_bodies(queue)) == sent


def test_half_sent_messages_do_not_stop_small_ones(broker):
    channel = broker.channel()
    queue = channel.declare_queue()
    start = (wire.method_frame(1, "basic.publish", routing_key=queue)
             + wire.header_frame(1, 100 * MIB) + wire.frame(wire.BODY, 1, bytes(100_000)) * 20)
    hoarders = [broker.channel().client for _ in range(30)]
    for hoarder in hoarders:
        hoarder.socket.setblocking(False)
        hoarder.socket.send(start)
    for body in bodies(50, 1000):
        channel.put(queue, body)
    assert channel.client.control.inbox == []

    for hoarder in hoarders:
        hoarder.drop()
    channel.put(queue, bytes(4 * MIB))
    assert channel.count(queue) == 51


def descriptors(broker):
    return len(os.listdir(f"/proc/{broker.pid}/fd"))


def test_connections_leave_descriptors_for_the_store_and_the_operator(start_broker):
    broker = start_broker(wrapper=["prlimit", "--nofile=80"])
    channel = broker.channel()
    queue, before = channel.declare_queue(), descriptors(broker)
    with pytest.raises(Closed):
        for _ in range(80):
            broker.connect()
    broker.wait_for_log("the limit on file descriptors (ulimit -n) is 80")
    channel.put(queue, "task")
    assert broker.http("GET", "/api/overview").status == 200

    for client in broker.clients[1:]:
        client.drop()
    wait_until(lambda: descriptors(broker) <= before, "the sockets to close")
    assert broker.channel().get(queue).body == b"task"


def sleeps(broker):
    """How often the event thread has gone to sleep, which one that spins never does."""
    status = Path(f"/proc/{broker.pid}/status").read_text()
    return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])


@contextlib.contextmanager
def no_descriptor_left(broker):
    limits = resource.prlimit(broker.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(broker.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        yield
    finally:
        resource.prlimit(broker.pid, resource.RLIMIT_NOFILE, limits)


def test_with_no_descriptor_left_wqd_neither_spins_nor_stops_committing(broker):
    channel = broker.channel()
    queue = channel.declare_queue()
    with no_descriptor_left(broker):
        waiting = broker.connect(handshake=False)
        broker.wait_for_log("Too many open files")
        before = sleeps(broker)
        wait_until(lambda: sleeps(broker) > before + 3, "the event thread to sleep")
        channel.put(queue, "task")
    waiting.greet()
    assert broker.log.count("Too many open files") <= 2
    assert broker.crash_and_restart().channel().get(queue).body == b"task"

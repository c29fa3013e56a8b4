"""The work queue as users of pika know it: sharing, turns, fair dispatch and lost workers."""

import random
import subprocess
import sys

import pika
import pytest

from support import Closed, wait_until

portable = pytest.mark.portable


class Worker:
    """A pika consumer on a connection of its own, which keeps what it is given."""

    def __init__(self, server, queue, prefetch=0, auto_ack=False):
        self.connection = server.pika()
        self.channel = self.connection.channel()
        self.deliveries, self.bodies = [], []
        self.channel.basic_qos(prefetch_count=prefetch)
        self.channel.basic_consume(queue, self._keep, auto_ack=auto_ack)

    def _keep(self, _channel, delivery, _properties, body):
        self.deliveries.append(delivery)
        self.bodies.append(body)

    def wait_for(self, count):
        def has_enough():
            self.connection.process_data_events()
            return len(self.bodies) >= count

        wait_until(has_enough, f"{count} deliveries")
        return self.bodies

    def ack_last(self):
        self.channel.basic_ack(self.deliveries[-1].delivery_tag)


def numbered(*span):
    return [b"%d" % number for number in range(*span)]


def produce(server, queue, bodies, properties=None):
    with server.pika() as connection:
        producer = connection.channel()
        for body in bodies:
            producer.basic_publish("", queue, body, properties)


@portable
@pytest.mark.threads
@pytest.mark.parametrize("properties", [None, pika.BasicProperties(delivery_mode=2)])
def test_tasks_arrive_byte_for_byte_after_their_producer_has_left(server, channel, properties):
    queue = channel.declare_queue()
    bodies = ["你好，世界".encode(), b"", bytes(range(256)), random.Random(1).randbytes(1_000_003)]
    produce(server, queue, bodies, properties)
    assert Worker(server, queue, auto_ack=True).wait_for(len(bodies)) == bodies


@portable
def test_a_task_survives_a_producer_that_hangs_up_without_closing(server, channel):
    queue = channel.declare_queue()
    producer = server.channel()
    producer.publish(queue, "last words")
    producer.client.drop()
    assert channel.wait_for_message(queue).body == b"last words"


@portable
@pytest.mark.parametrize("durable", [False, True])
def test_two_workers_take_turns_in_a_burst(server, channel, durable):
    queue = channel.declare_queue(durable=durable)
    first, second = (Worker(server, queue, auto_ack=True) for _ in range(2))
    produce(server, queue, numbered(100), pika.BasicProperties(delivery_mode=2))
    # The first worker reads nothing until the second has all of its share.
    assert second.wait_for(50) == numbered(1, 100, 2)
    assert first.wait_for(50) == numbered(0, 100, 2)


@portable
def test_two_workers_take_turns_with_a_paced_producer(server, channel):
    queue = channel.declare_queue(durable=False)
    workers = [Worker(server, queue, auto_ack=True) for _ in range(2)]
    for number, body in enumerate(numbered(20)):
        channel.publish(queue, body)
        assert workers[number % 2].wait_for(number // 2 + 1)[-1] == body


def test_two_workers_take_turns_in_a_long_burst(server, channel):
    queue = channel.declare_queue()
    workers = [server.channel(), server.channel()]
    for worker in workers:
        worker.consume(queue, no_ack=True)
    channel.put(queue, *numbered(5000))
    for turn, worker in enumerate(workers):
        assert [task.body for task in worker.deliveries(2500)] == numbered(turn, 5000, 2)


def test_a_worker_that_stops_reading_loses_its_turn(server, channel):
    queue = channel.declare_queue(durable=False)
    server.channel().consume(queue, no_ack=True)
    reader = server.channel()
    reader.consume(queue, no_ack=True)
    received = []
    for first in range(0, 600, 2):
        for number in (first, first + 1):
            channel.publish(queue, bytes(256 * 1024), message_id=str(number))
        received.append(int(reader.delivery().properties["message_id"]))
        if received[-1] % 2 == 0:
            break
    assert received[:2] == [1, 3]
    assert received[-1] % 2 == 0


@portable
def test_with_prefetch_one_the_faster_worker_does_more(server, channel):
    queue = channel.declare_queue()
    slow, fast, stuck = (Worker(server, queue, prefetch=1) for _ in range(3))
    channel.put(queue, *numbered(24))
    for done in range(20):
        fast.wait_for(done + 1)
        if done == 10:
            slow.wait_for(1)
            slow.ack_last()
            slow.wait_for(2)
        fast.ack_last()
    shares = [slow.wait_for(2), fast.wait_for(21), stuck.wait_for(1)]
    assert [len(share) for share in shares] == [2, 21, 1]
    assert sorted(sum(shares, []), key=int) == numbered(24)


def assert_first_two_came_back(server, channel, queue):
    channel.wait_for_count(queue, 4)
    heir = Worker(server, queue)
    assert heir.wait_for(4) == numbered(4)
    assert [delivery.redelivered for delivery in heir.deliveries] == [True, True, False, False]


@pytest.fixture
def four_tasks(channel):
    queue = channel.declare_queue()
    channel.put(queue, *numbered(4))
    return queue


HOLD_TWO_TASKS = """
import sys, pika
channel = pika.BlockingConnection(pika.URLParameters(sys.argv[1])).channel()
channel.basic_qos(prefetch_count=2)
for _, _, body in channel.consume(sys.argv[2]):
    print(body.decode(), flush=True)
"""


@portable
def test_a_killed_workers_tasks_return_to_their_places(server, channel, four_tasks):
    with subprocess.Popen([sys.executable, "-c", HOLD_TWO_TASKS, server.url, four_tasks],
                          stdout=subprocess.PIPE) as worker:
        held = [worker.stdout.readline() for _ in range(2)]
        worker.kill()
    assert held == [b"0\n", b"1\n"]
    assert_first_two_came_back(server, channel, four_tasks)


@portable
@pytest.mark.parametrize("closing", ["channel", "connection"])
def test_a_closing_workers_tasks_return_to_their_places(server, channel, four_tasks, closing):
    worker = Worker(server, four_tasks, prefetch=2)
    worker.wait_for(2)
    getattr(worker, closing).close()
    assert_first_two_came_back(server, channel, four_tasks)


@portable
def test_a_worker_that_misses_its_heartbeats_loses_its_tasks(server, channel, four_tasks):
    silent = server.channel(heartbeat=1)
    silent.qos(2)
    silent.consume(four_tasks)
    silent.deliveries(2)
    with pytest.raises(Closed):
        silent.client.wait_for_close()
    assert silent.client.heartbeats > 0
    assert_first_two_came_back(server, channel, four_tasks)


@portable
def test_a_waiting_worker_inherits_a_lost_workers_task(server, channel):
    queue = channel.declare_queue()
    doomed = server.channel()
    doomed.consume(queue)
    heir = Worker(server, queue)
    channel.put(queue, "task")
    doomed.delivery()
    doomed.client.drop()
    assert heir.wait_for(1) == [b"task"]
    assert heir.deliveries[0].redelivered


@pytest.mark.parametrize("state", ["running", "crashed"])
def test_wqdump_shows_who_holds_a_task(broker, state):
    worker = broker.channel()
    worker.declare_queue("jobs")
    worker.put("jobs", "held", "waiting")
    worker.qos(1)
    worker.consume("jobs", consumer_tag="night-shift")
    wait_until(lambda: broker.dump()[0]["unacked"] == 1, "the delivery's record")
    if state == "crashed":
        broker.kill()
    held, waiting = broker.dump("jobs")
    assert (held["payload"], held["state"]) == ("held", "unacked")
    assert {"night-shift", "guest"} <= set(held["holder"].values())
    assert held["holder"]["since"] >= held["enqueued_at"]
    assert (waiting["payload"], waiting["state"]) == ("waiting", "ready")
    assert "night-shift" in broker.wqdump("jobs").stdout


def test_wqdump_reads_a_stopped_brokers_store_and_changes_nothing(broker):
    producer = broker.channel()
    producer.put(producer.declare_queue("jobs"), "任务")
    broker.stop()
    [data_file] = broker.data_dir.glob("*/data.mdb")
    before = data_file.read_bytes()
    assert [(queue["name"], queue["ready"]) for queue in broker.dump()] == [("jobs", 1)]
    assert "jobs" in broker.wqdump().stdout
    assert "任务" in broker.wqdump("jobs").stdout
    assert data_file.read_bytes() == before

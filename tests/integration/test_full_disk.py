"""The store on a real file system that fills up, or fails."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Closed

SMALL_DISK = (24, "--disk-reserve", "4MB")
WINDOW_SIZE = 64 * 1024


def body_of(tag, size):
    return (b"%d," % tag).ljust(size, b"x")


def is_blocked(channel):
    return bool(channel.client.control.take("connection.blocked"))


def fill(producer, size, queue="jobs", **options):
    """Publishes until it is blocked, in windows that the socket can hold. Returns the confirmed."""
    while True:
        for _ in range(1 + WINDOW_SIZE // (size + 100)):
            producer.publish(queue, body_of(producer.published + 1, size), delivery_mode=2,
                             **options)
        while len(producer.outcomes) < producer.published:
            producer.client.pump()
            if is_blocked(producer):
                assert all(producer.outcomes.values())
                return [body_of(tag, size) for tag in sorted(producer.outcomes)]


def work_off(broker, count, queue="jobs"):
    worker = broker.channel()
    worker.qos(500)
    worker.consume(queue)
    bodies = []
    while len(bodies) < count:
        messages = worker.deliveries(min(250, count - len(bodies)))
        worker.ack(messages[-1], multiple=True)
        bodies += [message.body for message in messages]
    worker.close()
    return bodies


def assert_unblocked(producer):
    producer.client.control.receive("connection.unblocked")
    assert producer.wait_for_confirms()


def producer_of(broker, arguments=None):
    producer = broker.channel(confirm=True)
    producer.declare_queue("jobs", arguments)
    return producer


@pytest.mark.parametrize("size", [2100, 60_000])
def test_a_broker_killed_on_a_full_disk_serves_all_and_then_takes_more(start_on_disk, size):
    disk, broker = start_on_disk(*SMALL_DISK)
    confirmed = fill(producer_of(broker), size)
    assert len(confirmed) * size > 4 << 20
    assert "the disk is full: blocking publishers" in broker.log
    broker.kill()
    disk.fill()
    broker.start()
    assert work_off(broker, len(confirmed)) == confirmed
    channel = broker.channel()
    channel.put("jobs", "again")
    assert channel.drain_bodies("jobs")[-1] == b"again"
    broker.wqdump("--verify")


def test_publishers_go_on_when_consumers_have_made_room(start_on_disk):
    _, broker = start_on_disk(*SMALL_DISK)
    producer = producer_of(broker)
    confirmed = fill(producer, 10_000)
    assert work_off(broker, len(confirmed)) == confirmed
    assert_unblocked(producer)
    assert len(work_off(broker, producer.published - len(confirmed))) > 0


def test_publishers_go_on_after_a_purge(start_on_disk):
    _, broker = start_on_disk(*SMALL_DISK)
    producer = producer_of(broker)
    fill(producer, 10_000)
    broker.channel().call("queue.purge", queue="jobs")
    assert_unblocked(producer)


def test_publishers_go_on_when_something_else_frees_space(start_on_disk):
    disk, broker = start_on_disk(*SMALL_DISK)
    producer = producer_of(broker)
    disk.fill()
    fill(producer, 10_000)
    disk.ballast.unlink()
    assert_unblocked(producer)
    assert broker.channel().count("jobs") == producer.published
    assert "the disk has room again" in broker.log


def producer_with_three_graves(broker):
    """Also a worker for each of the queues that get the dead letters."""
    producer = producer_of(broker, {"x-dead-letter-exchange": "amq.fanout"})
    workers = [broker.channel() for _ in range(3)]
    for worker in workers:
        queue = worker.declare_queue()
        worker.bind(queue, "amq.fanout")
        worker.qos(100)
        worker.consume(queue)
    return producer, workers


def assert_each_gets(workers, bodies):
    for body in bodies:
        for worker in workers:
            message = worker.delivery()
            assert message.body == body
            worker.ack(message)


def test_expired_messages_that_outgrow_a_full_disk_wait_for_room(start_on_disk):
    _, broker = start_on_disk(*SMALL_DISK, "--test-controls")
    producer, workers = producer_with_three_graves(broker)
    broker.api("PUT", "/policies/%2F/expire", {
        "pattern": "^jobs$", "definition": {"message-ttl": 600_000}, "apply-to": "queues"})
    confirmed = fill(producer, 3000)
    with ThreadPoolExecutor(1) as pool:  # The answer comes only when all have been moved.
        advance = pool.submit(broker.api, "POST", "/test/advance-clock", {"milliseconds": 600_001})
        assert_each_gets(workers, confirmed)
        advance.result()
    assert_unblocked(producer)


def test_rejects_that_outgrow_a_full_disk_wait_for_room(start_on_disk):
    _, broker = start_on_disk(*SMALL_DISK)
    producer, workers = producer_with_three_graves(broker)
    confirmed = fill(producer, 3000)
    rejecter = broker.channel()
    rejecter.consume("jobs")
    rejecter.nack(rejecter.deliveries(len(confirmed))[-1], requeue=False, multiple=True)
    assert_each_gets(workers, confirmed)
    assert_unblocked(producer)


def test_a_failed_write_is_not_confirmed_and_ends_the_broker_with_its_cause(start_on_disk):
    disk, broker = start_on_disk(*SMALL_DISK)
    producer = producer_of(broker)
    producer.put("jobs", "kept")
    disk.fail()
    with pytest.raises(Closed):
        producer.put("jobs", "never confirmed")
    broker.wait_for_exit(1)
    assert f"cannot write to the store in {broker.data_dir}: Input/output error" in broker.log
    disk.unmount()
    disk.mount()
    assert broker.start().channel().drain_bodies("jobs") == [b"kept"]


def finished_count(broker):
    return broker.api("GET", "/queues/%2F/jobs")["messages_finished"]


@pytest.mark.parametrize("size", [2100, 60_000])
def test_history_is_given_up_before_a_publisher_is_blocked(start_on_disk, size):
    _, broker = start_on_disk(*SMALL_DISK)
    producer = producer_of(broker, {"x-history-ttl": 3_600_000})
    window = [b"x" * size] * ((1 << 20) // size)
    for _ in range(30):
        producer.put("jobs", *window)
        work_off(broker, len(window))
    assert "giving up history" in broker.log
    assert "blocking publishers" not in broker.log
    assert 0 < finished_count(broker) < 30 * len(window)

    confirmed = fill(producer_of(broker, {"x-history-ttl": 3_600_000}), size)
    assert finished_count(broker) == 0
    assert len(confirmed) * size > 4 << 20
    assert work_off(broker, len(confirmed)) == confirmed
    broker.wqdump("--verify")

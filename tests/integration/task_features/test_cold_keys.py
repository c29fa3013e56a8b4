"""The event thread never waits for the disk to look a deduplication key up."""

import os
from pathlib import Path

import pytest

from support import wait_until
from support.controls import HOUR

pytestmark = pytest.mark.threads

KNOWN, SENT = 12_000, 150
TO_UNIQUE = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "unique"}


def send(channel, queue, numbers, headers=None, **options):
    for number in numbers:
        channel.publish(queue, "task", delivery_mode=2, **options,
                        headers={"x-deduplication-header": number, **(headers or {})})
    channel.count("unique")


def expiring(broker, channel, numbers):
    send(channel, channel.declare_queue("source", arguments=TO_UNIQUE), numbers,
         expiration=str(HOUR))
    return lambda: broker.advance(2 * HOUR)


def falling_due(broker, channel, numbers):
    channel.declare_exchange("x-delayed-message", "later", arguments={"x-delayed-type": "fanout"})
    channel.bind("unique", "later")
    send(channel, "", numbers, {"x-delay": HOUR}, exchange="later")
    return lambda: broker.advance(2 * HOUR)


def moving(broker, channel, numbers):
    send(channel, channel.declare_queue("source"), numbers)
    return lambda: broker.api("POST", "/queues/%2F/source/move?target=unique")


def taking(broker):
    worker = broker.channel()
    worker.consume("source")
    return worker, worker.deliveries(2 * SENT)[-1]


def rejecting(broker, channel, numbers):
    send(channel, channel.declare_queue("source", arguments=TO_UNIQUE), numbers)

    def reject():
        worker, last = taking(broker)
        worker.nack(last, multiple=True, requeue=False)

    return reject


def hanging_up(broker, channel, numbers):
    arguments = {**TO_UNIQUE, "x-queue-type": "quorum", "x-delivery-limit": 0}
    send(channel, channel.declare_queue("source", arguments=arguments), numbers)
    return lambda: taking(broker)[0].close()


def overflowing(broker, channel, numbers):
    arguments = {**TO_UNIQUE, "x-max-length": 0, "x-overflow": "reject-publish-dlx"}
    channel.declare_queue("source", arguments=arguments)
    return lambda: send(broker.channel(), "source", numbers)


def faults(server):
    """How often the event thread and the reader have each waited for the disk."""
    tasks = Path(f"/proc/{server}/task").iterdir()
    stats = {(task / "comm").read_text().strip(): (task / "stat").read_text() for task in tasks}
    event = Path(f"/proc/{server}/task/{server}/stat").read_text()
    return [int(each.split(")")[1].split()[9]) for each in (event, stats["wqd-reader"])]


@pytest.mark.parametrize("prepare", [
    expiring, falling_due, moving, rejecting, hanging_up, overflowing])
def test_the_reader_takes_the_page_faults(broker, channel, prepare):
    channel.declare_queue("unique", arguments={"x-message-deduplication": True})
    send(channel, "unique", range(KNOWN))
    act = prepare(broker, channel, range(KNOWN - SENT, KNOWN + SENT))
    broker.api("POST", "/test/restart")
    channel = broker.channel()
    for path in broker.data_dir.rglob("data.mdb"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    server = int(Path(f"/proc/{broker.pid}/task/{broker.pid}/children").read_text())
    before = faults(server)
    act()
    wait_until(lambda: channel.count("unique") == KNOWN + SENT, "the new keys alone to arrive")
    event, reader = (now - earlier for now, earlier in zip(faults(server), before))
    if event + reader == 0:
        pytest.skip("this file system keeps everything in memory")
    assert event <= reader // 4

"""Kills a broker under load, and keeps the books against which its promises are checked."""

import itertools
import signal
import threading

import pytest

from .client import Closed


def kill_after(seconds, broker, load):
    """Runs `load` until the kill cuts it off."""
    timer = threading.Timer(seconds, broker.process.kill)
    timer.start()
    with pytest.raises(Closed, match="socket"):
        load()
    timer.join()
    broker.wait_for_exit(-signal.SIGKILL)


def take_all(broker, queue):
    channel = broker.channel()
    count = channel.count(queue)
    channel.consume(queue, no_ack=True)
    return channel.deliveries(count)


def body_of(number):
    """Mostly small, sometimes several pages, and the same whenever it is asked for."""
    return b"%d," % number * (4000 if number % 37 == 0 else 1 + number % 20)


def number_of(message):
    number = int(message.body.partition(b",")[0])
    assert message.body == body_of(number)
    return number


class Ledger:
    """What the clients know for certain, against which each delivery is checked."""

    def __init__(self, rng):
        self.rng = rng
        self.numbers = itertools.count()
        self.confirmed, self.delivered, self.ack_sent, self.ack_stored = set(), set(), set(), set()

    def check(self, message):
        number = number_of(message)
        assert number not in self.ack_stored, "an acked message came back"
        assert message.redelivered or number not in self.delivered, "a repeat was not flagged"
        self.delivered.add(number)
        return number

    def load(self, producer, workers):
        while True:
            batch = list(itertools.islice(self.numbers, self.rng.randint(1, 40)))
            producer.put("jobs", *map(body_of, batch))
            self.confirmed.update(batch)
            self.work_a_shift(workers.channel(1), self.rng.randint(1, len(batch)))

    def work_a_shift(self, worker, count):
        worker.qos(count)
        worker.consume("jobs")
        acked = set()
        for message in worker.deliveries(count):
            number = self.check(message)
            if self.rng.random() < 0.8:
                acked.add(number)
                self.ack_sent.add(number)
                worker.ack(message)
        worker.close()
        for message in worker.take("basic.deliver"):
            self.check(message)
        self.ack_stored |= acked

    def stretch(self, rounds_done):
        """How much later to kill, so that even on a slow disk some shift is finished."""
        return 1 if self.ack_stored else 1.5 ** rounds_done

    def check_what_is_left(self, broker):
        left = [self.check(message) for message in take_all(broker, "jobs")]
        assert left == sorted(set(left)), "messages are doubled or out of order"
        lost = self.confirmed - self.ack_sent - set(left)
        assert not lost, f"confirmed messages were lost: {sorted(lost)}"

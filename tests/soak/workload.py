"""The soak's producers and workers, and their record of what is still to be done."""

import contextlib
import itertools
import random
import time

from support import Broker, Channel, Client, Method

QUEUES = ["plain", "retried", "dead", "fleeting", "tenants"]
NOISE = random.Random(0).randbytes(6 << 20)
# In each period the workers first stay away, so that a backlog builds and leaves memory.
PERIOD_SECONDS, AWAY_SECONDS = 30, 8


def body_of(number: int) -> bytes:
    rng = random.Random(number)
    limit = rng.choices([200, 5000, 200_000, 5 << 20], [800, 180, 19.8, 0.2])[0]
    start = number % 4096
    return b"%d," % number + NOISE[start:start + rng.randrange(limit)]


class Workload:
    """Shared by threads, which make only single operations on its sets."""

    def __init__(self, broker: Broker, rate: float) -> None:
        self.broker, self.rate = broker, rate
        self.numbers = itertools.count()
        self.undone: set[int] = set()
        self.seen: set[tuple[str, int]] = set()
        self.done = self.shifts = self.mischiefs = 0
        self.is_draining = False
        with Client(broker.url) as client:
            channel = client.channel()
            channel.declare_queue("plain", {"x-max-priority": 3})
            channel.declare_queue("dead")
            channel.declare_queue("fleeting", durable=False)
            channel.declare_queue("retried", {
                "x-delayed-retry-min": 50, "x-delivery-limit": 2,
                "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
            channel.declare_queue("tenants", {
                "x-group-header": "tenant", "x-group-concurrency": 2, "x-rate-limit": 2000,
                "x-poison-detection": "isolate", "x-history-ttl": 20_000,
                "x-history-max-bytes": 8 << 20})
            channel.declare_exchange(
                "x-delayed-message", "later", arguments={"x-delayed-type": "direct"})
            channel.bind("plain", "later", "plain")

    def __str__(self) -> str:
        return (f"{self.done} tasks acked, {len(self.undone)} to do, {self.shifts} workers ended, "
                f"{self.mischiefs} bad clients")

    def connect(self) -> Client:
        client = Client(self.broker.url)
        client.socket.settimeout(120)
        return client

    def send_some(self, channel: Channel, rng: random.Random) -> None:
        count = rng.randint(1, 60)
        for number in itertools.islice(self.numbers, count):
            self.undone.add(number)
            queue = rng.choice(["plain", "plain", "retried", "fleeting", "tenants"])
            delay = rng.randrange(3000) if queue == "plain" and rng.random() < 0.2 else 0
            channel.publish(queue, body_of(number), exchange="later" if delay else "",
                            headers={"x-delay": delay, "tenant": rng.choice([0, 1, number])},
                            message_id=str(number), priority=rng.randrange(4),
                            delivery_mode=rng.choice([1, 2, 2, 2]))
        time.sleep(2 * count / self.rate)

    def publish(self, rng: random.Random) -> None:
        with self.connect() as client:
            channel = client.channel(confirm=True)
            for _ in range(20):
                self.send_some(channel, rng)
            channel.wait_for_confirms()
            assert all(channel.outcomes.values()), "a publish was nacked"

    def publish_in_transaction(self, rng: random.Random) -> None:
        with self.connect() as client:
            channel = client.channel()
            channel.call("tx.select")
            for _ in range(20):
                self.send_some(channel, rng)
                channel.call("tx.commit")

    def operate(self, rng: random.Random) -> None:
        """What an operator may do at any time, and that loses no task."""
        task = f"message_id={rng.choice([0, *self.undone.copy()])}"
        result = self.broker.wqctl(*rng.choice([
            ["compact"], ["groups", "tenants"], ["messages", "--property", task],
            ["messages", "tenants", "--state", "finished"],
            ["reschedule", "later", "--exchange", "--property", task, "--in", "0s"]]), status=None)
        assert result.returncode == 0 or result.stderr.startswith("wqctl: no "), result.stderr
        time.sleep(3)

    def handle(self, channel: Channel, queue: str, message: Method, rng: random.Random) -> None:
        number = int(message.body.partition(b",")[0])
        assert message.body == body_of(number), f"task {number} has changed"
        assert message.redelivered or (queue, number) not in self.seen, f"{number} is not flagged"
        self.seen.add((queue, number))
        luck = rng.random()
        if luck < 0.1:
            channel.nack(message, requeue=True)
        elif luck < 0.15 and queue == "retried":
            channel.reject(message, requeue=False)
        elif luck < 0.99:
            channel.ack(message)
            self.undone.discard(number)
            self.done += 1

    def work_a_shift(self, rng: random.Random, queue: str) -> None:
        """A worker takes some tasks, forgets a few, and mostly dies holding more."""
        if not self.is_draining and time.monotonic() % PERIOD_SECONDS < AWAY_SECONDS:
            time.sleep(0.5)
            return
        client = self.connect()
        channel = client.channel()
        channel.qos(rng.choice([1, 10, 100, 0]))
        channel.consume(queue)
        client.socket.settimeout(1)
        with contextlib.suppress(TimeoutError):
            for _ in range(rng.randint(1, 500)):
                self.handle(channel, queue, channel.delivery(), rng)
            if rng.random() < 0.3:
                client.close()
        client.drop()
        self.shifts += 1

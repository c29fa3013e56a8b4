"""Random repairs while a worker takes, acks and rejects: every message stays accounted for."""

import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

TO_DEAD = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}
QUEUES = {
    "plain": TO_DEAD,
    "ranked": {"x-max-priority": 3, **TO_DEAD},
    "retried": {"x-delayed-retry-min": 60_000, "x-delivery-limit": 1},
    "dead": {},
}
GROUPS = 8
# Only this group is ever removed, and the worker never acks it, so no count depends on a race.
DOOMED = 0
SEEDS = range(int(os.environ.get("WQD_REPAIR_SEEDS", 2)))


class Shift:
    def __init__(self, broker, seed):
        self.broker = broker
        self.random = random.Random(seed)
        self.with_crashes = seed % 2 == 0
        self.published = self.removed = 0
        self.acked = set()
        self.connect()

    def connect(self):
        self.channel = self.broker.channel()
        self.channel.qos(20)
        for queue, arguments in QUEUES.items():
            self.channel.declare_queue(queue, arguments)
        self.held = []

    def pick_queue(self):
        return self.random.choice(list(QUEUES))

    def publish(self):
        queue = self.pick_queue()
        for _ in range(self.random.choice([1, 10, 600])):
            padding = " " * self.random.choices([0, 2000, 100_000], [200, 40, 1])[0]
            self.channel.publish(
                queue, f"{self.published}{padding}", priority=self.random.randrange(4),
                delivery_mode=2 if self.with_crashes else self.random.choice([1, 2]),
                headers={"group": self.published % GROUPS})
            self.published += 1

    def work(self):
        queue = self.pick_queue()
        tag = self.channel.consume(queue)
        self.channel.sync()
        self.channel.call("basic.cancel", consumer_tag=tag)
        self.held += [(queue, delivery) for delivery in self.channel.take("basic.deliver")]
        self.random.shuffle(self.held)
        for _ in range(len(self.held) * 2 // 3):
            self.settle(*self.held.pop())

    def settle(self, queue, delivery):
        number = int(delivery.body)
        assert number not in self.acked
        if number % GROUPS != DOOMED and self.random.random() < 0.3:
            self.channel.ack(delivery)
            self.acked.add(number)
        else:
            dies = "x-dead-letter-exchange" in QUEUES[queue] and self.random.random() < 0.5
            self.channel.reject(delivery, requeue=not dies)

    def pick_repair(self):
        source, target = self.random.sample(list(QUEUES), 2)
        action = self.random.choice(
            [f"remove?header=group={DOOMED}", f"move?target={target}", "redrive?dry_run=false"])
        narrowing = self.random.choice(["", "&limit=7", "&grep=3", "&state=ready", "&state=parked",
                                        "&state=unacked&state=delayed"])
        return f"/queues/%2F/{source}/{action}{narrowing}"

    def round(self, operator):
        self.publish()
        path = self.pick_repair()
        repair = operator.submit(self.broker.api, "POST", path)
        for _ in range(3):
            self.work()
        done = repair.result()["done"]
        self.removed += done if "/remove?" in path else 0
        if self.random.random() < 0.1:
            self.broker.api("POST", "/test/advance-clock", {"milliseconds": 40_000})
        if self.with_crashes and self.random.random() < 0.05:
            self.wait_for_disk()
            self.broker.api("POST", "/test/crash")
            self.connect()

    def wait_for_disk(self):
        self.channel.sync()
        self.broker.api("GET", "/aliveness-test/%2F")

    def take_what_is_left(self):
        self.channel.close()
        self.connect()
        self.broker.api("POST", "/queues/%2F/retried/move?target=dead")
        left = []
        for queue in QUEUES:
            count = self.channel.count(queue)
            self.channel.consume(queue, no_ack=True)
            left += [int(delivery.body) for delivery in self.channel.deliveries(count)]
        self.wait_for_disk()
        assert self.channel.take("basic.deliver") == []
        return left


@pytest.mark.threads
@pytest.mark.parametrize("seed", SEEDS)
def test_no_message_is_lost_or_doubled(start_broker, seed):
    broker = start_broker("--test-controls")
    shift = Shift(broker, seed)
    with ThreadPoolExecutor(1) as operator:
        for _ in range(40):
            shift.round(operator)
    shift.wait_for_disk()
    broker.wqdump("--verify")

    seen = Counter([*shift.take_what_is_left(), *shift.acked])
    assert [number for number, times in seen.items() if times > 1] == []
    missing = [number for number in range(shift.published) if number not in seen]
    assert [number % GROUPS for number in missing] == [DOOMED] * shift.removed
    assert [broker.dump(queue) for queue in QUEUES] == [[]] * len(QUEUES)

"""The broker is killed at seeded random moments under load, and the promises are checked."""

import itertools
import random

import pytest

from support.kills import Ledger, body_of, kill_after, number_of, take_all

ROUNDS = 5


def kill_during(broker, rng, load, stretch=1):
    """Runs `load` until the kill, then restarts; some restarts are killed again at once."""
    kill_after(rng.uniform(0.01, 0.15) * stretch, broker, load)
    broker.start()
    if rng.random() < 0.4:
        broker.crash_and_restart()


@pytest.mark.parametrize("seed", [pytest.param(1, marks=pytest.mark.threads), 2, 3])
def test_nothing_confirmed_is_lost_and_nothing_acked_returns(broker, seed):
    rng = random.Random(seed)
    ledger = Ledger(random.Random(seed))
    broker.channel().declare_queue("jobs")
    for round_number in itertools.count():
        producer, workers = broker.channel(), broker.connect()
        kill_during(broker, rng, lambda: ledger.load(producer, workers),
                    ledger.stretch(round_number))
        if round_number >= ROUNDS and ledger.ack_stored:
            break
    ledger.check_what_is_left(broker)


def move_by_transaction(channel, message, target):
    channel.publish(target, message.body, delivery_mode=2)
    channel.ack(message)
    channel.call("tx.commit")


def move_by_rejecting(channel, message, _target):
    channel.reject(message, requeue=False)


@pytest.mark.parametrize("move", [move_by_transaction, move_by_rejecting])
def test_a_moving_message_is_always_in_exactly_one_place(broker, move):
    rng = random.Random(4)
    other = {"left": "right", "right": "left"}
    channel = broker.channel()
    for queue, target in other.items():
        channel.declare_queue(
            queue, {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": target})
    channel.put("left", *map(body_of, range(200)))

    def shuttle():
        while True:
            message = mover.delivery()
            move(mover, message, other[message.consumer_tag])

    for _ in range(ROUNDS):
        mover = broker.channel()
        if move is move_by_transaction:
            mover.call("tx.select")
        mover.qos(20)
        for queue in other:
            mover.consume(queue, consumer_tag=queue)
        kill_during(broker, rng, shuttle)
    found = [number_of(message) for queue in other for message in take_all(broker, queue)]
    assert sorted(found) == list(range(200))


def test_a_message_for_many_queues_reaches_all_or_none(broker):
    rng = random.Random(5)
    channel = broker.channel()
    queues = [channel.declare_queue() for _ in range(3)]
    for queue in queues:
        channel.bind(queue, "amq.fanout")
    numbers = itertools.count()

    def broadcast():
        while True:
            producer.put("", *map(body_of, itertools.islice(numbers, 10)), exchange="amq.fanout")

    channel.put("", body_of(next(numbers)), exchange="amq.fanout")
    for _ in range(ROUNDS):
        producer = broker.channel()
        kill_during(broker, rng, broadcast)
    first, *others = [list(map(number_of, take_all(broker, queue))) for queue in queues]
    assert first and others == [first, first]

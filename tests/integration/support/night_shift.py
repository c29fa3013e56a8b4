"""The trouble that an operator is woken for, and the check that it was put right."""

import json
from collections import Counter

TASKS = 100_000
TAKEN = 500
FAILING = 371
DEAD = range(5, TAKEN, 10)
WORKER = "worker-7"


def task_lines(numbers):
    """Persistent tasks as `wqctl import` reads them. Each body is its number."""
    line = '{"payload": "%d", "properties": {"delivery_mode": 2, "headers": {"task": %d}}}\n'
    return "".join(line % (number, number) for number in numbers)


def numbers_in(broker, queue):
    """The tasks that are on disk in a queue, in delivery order."""
    return [int(message["payload"]) for message in broker.dump(queue)]


def declare_with_dead_letters(channel, queue, dead_letters, **arguments):
    channel.declare_queue(dead_letters)
    channel.declare_queue(queue, {"x-dead-letter-exchange": "",
                                  "x-dead-letter-routing-key": dead_letters, **arguments})


def make_trouble(broker, queue, dead_letters, failing_body):
    """Fills `queue`. A worker has rejected the DEAD tasks, and is stuck on the FAILING one."""
    worker = broker.channel()
    declare_with_dead_letters(worker, queue, dead_letters)
    failing = {"payload": failing_body,
               "properties": {"delivery_mode": 2, "headers": {"task": FAILING}}}
    broker.wqctl("import", queue, input=task_lines(range(FAILING)) + json.dumps(failing) + "\n"
                 + task_lines(range(FAILING + 1, TASKS)))

    worker.qos(TAKEN)
    worker.consume(queue, consumer_tag=WORKER)
    taken = worker.deliveries(TAKEN)
    worker.call("basic.cancel", consumer_tag=WORKER)
    for number, delivery in enumerate(taken):
        if number != FAILING:
            worker.reject(delivery, requeue=number not in DEAD)
    worker.wait_for_count(dead_letters, len(DEAD))


def assert_put_right(broker, queue, dead_letters):
    """After a kill, every task but the failing one is there once, the dead ones last."""
    broker.crash_and_restart()
    numbers = numbers_in(broker, queue)
    wrong = Counter(numbers)
    wrong.subtract(number for number in range(TASKS) if number != FAILING)
    assert not {number: surplus for number, surplus in wrong.items() if surplus}
    assert numbers[-len(DEAD):] == list(DEAD)
    channel = broker.channel()
    assert (channel.count(queue), channel.count(dead_letters)) == (TASKS - 1, 0)

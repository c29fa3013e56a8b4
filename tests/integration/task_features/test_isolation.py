"""x-poison-detection: whose fault a worker's death is."""

import pytest

ISOLATING = {"x-delivery-limit": 2, "x-poison-detection": "isolate"}
HEALTHY = [f"healthy {number}".encode() for number in range(19)]


def start_worker(broker, queue):
    worker = broker.channel()
    worker.qos(20)
    worker.consume(queue)
    return worker


@pytest.mark.parametrize("detection, parked", [("count", 20), ("isolate", 1)])
def test_a_task_that_kills_its_worker_is_parked_alone(broker, channel, declare, detection, parked):
    queue = declare({**ISOLATING, "x-poison-detection": detection})
    channel.put(queue, "poison", *HEALTHY)
    for death in range(3):
        worker = start_worker(broker, queue)
        is_alone = death == 2 and detection == "isolate"
        assert worker.deliveries(1 if is_alone else 20)[0].body == b"poison"
        worker.client.drop()
        if death < 2:
            broker.expect(queue, ready=20)
    broker.expect(queue, ready=20 - parked, parked=parked)
    worker = start_worker(broker, queue)
    for body in HEALTHY[:20 - parked]:
        message = worker.delivery()
        assert message.body == body
        worker.ack(message)
    broker.expect(queue, parked=parked)


def test_clean_closes_and_restarts_do_not_count(broker, channel):
    queue = channel.declare_queue(arguments={**ISOLATING, "x-delayed-retry-min": 60_000})
    channel.put(queue, "waits for its countdown")
    for end in [lambda worker: worker.close(), lambda worker: worker.client.close(),
                lambda worker: broker.api("POST", "/test/restart"),
                lambda worker: broker.crash()] * 3:
        worker = start_worker(broker, queue)
        assert "x-delivery-count" not in worker.delivery().headers
        end(worker)
    broker.expect(queue, ready=1)


def make_suspect(broker, channel):
    """A queue whose worker holds one task and has given back another, which is now a suspect."""
    queue = channel.declare_queue(arguments={**ISOLATING, "x-delivery-limit": 1})
    channel.put(queue, "slow", "suspect")
    worker = start_worker(broker, queue)
    slow, suspect = worker.deliveries(2)
    worker.nack(suspect, requeue=True)
    broker.expect(queue, ready=1, unacked=1)
    return queue, worker, slow


def test_the_last_delivery_waits_for_a_consumer_that_holds_nothing(broker, channel):
    queue, worker, slow = make_suspect(broker, channel)
    worker.ack(slow)
    suspect = worker.delivery()
    channel.put(queue, "next")
    broker.expect(queue, ready=1, unacked=1)
    worker.ack(suspect)
    assert worker.delivery().body == b"next"


def test_after_thirty_seconds_it_goes_as_usual(broker, channel):
    queue, worker, _ = make_suspect(broker, channel)
    broker.advance(30_000)
    broker.expect(queue, unacked=2)


def test_after_thirty_seconds_its_consumer_gets_more(broker, channel):
    queue, worker, slow = make_suspect(broker, channel)
    worker.ack(slow)
    worker.delivery()
    channel.put(queue, "next")
    broker.advance(30_000)
    broker.expect(queue, unacked=2)

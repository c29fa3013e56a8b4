"""`wqctl drain`, and how a stuck worker shows."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.controls import HOUR, ControlledBroker
from support.waiting import wait_until


@pytest.fixture
def broker(tmp_path):
    controlled = ControlledBroker(tmp_path)
    yield controlled.start()
    controlled.finish()


def busy_worker(broker, *bodies):
    """A worker that holds the first of these tasks, and that delivery."""
    worker = broker.channel()
    worker.declare_queue("jobs")
    worker.put("jobs", *bodies)
    worker.qos(1)
    worker.consume("jobs")
    return worker, worker.delivery()


def is_draining(broker):
    return broker.api("GET", "/overview")["draining"]


@pytest.mark.parametrize("ending", ["restart", "crash"])
def test_a_drain_waits_for_the_ack_so_that_no_task_runs_twice(broker, ending):
    worker, first = busy_worker(broker, "first", "second")
    with ThreadPoolExecutor() as pool:
        drain = pool.submit(broker.wqctl, "drain")
        wait_until(lambda: is_draining(broker))
        assert not drain.done()
        worker.ack(first)
        assert "drained" in drain.result().stdout
    broker.channel().put("jobs", "third")
    broker.expect("jobs", ready=2)
    assert broker.channel().get("jobs") is None
    broker.wqctl("test", ending)
    assert not is_draining(broker)
    left = broker.channel().drain("jobs")
    assert [message.body for message in left] == [b"second", b"third"]
    assert ending == "crash" or not any(message.redelivered for message in left)


def test_a_drain_that_times_out_stays_in_force_until_it_is_cancelled(broker):
    worker, first = busy_worker(broker, "first", "second")
    assert "1 message unacked" in broker.wqctl("drain", "--timeout", "0s", status=1).stderr
    assert "Draining" in broker.wqctl("status").stdout
    assert broker.metric("wqd_draining") == 1
    worker.ack(first)
    broker.expect("jobs", ready=1)
    broker.wqctl("drain", "--cancel")
    assert worker.delivery().body == b"second"
    assert broker.metric("wqd_draining") == 0


def test_a_drain_that_is_cancelled_meanwhile_does_not_claim_success(broker):
    busy_worker(broker, "task")
    with ThreadPoolExecutor() as pool:
        drain = pool.submit(broker.wqctl, "drain", status=1)
        wait_until(lambda: is_draining(broker))
        broker.wqctl("drain", "--cancel")
        assert "delivers again" in drain.result().stderr


def test_only_an_administrator_drains(broker):
    broker.api("PUT", "/users/watcher", {"password": "secret", "tags": "monitoring"})
    login = ("watcher", "secret")
    assert broker.http("PUT", "/api/drain", {}, auth=login).status == 401
    assert broker.api("GET", "/drain", auth=login)["draining"] is False


def hours_held(broker):
    age = broker.api("GET", "/queues/%2F/jobs")["oldest_unacked_age_ms"]
    hours = None if age is None else age // HOUR
    assert broker.metric("wqd_queue_oldest_unacked_age_seconds") // 3600 == (hours or 0)
    return hours


def test_the_oldest_unacked_age_follows_acks_returns_and_removals(broker):
    channel = broker.channel()
    channel.declare_queue("jobs")
    channel.put("jobs", *"abcd")
    broker.advance(10 * HOUR)
    assert hours_held(broker) is None
    held = []
    for _ in range(4):
        held.append(channel.get("jobs"))
        broker.advance(HOUR)
    assert hours_held(broker) == 4
    assert "OLDEST UNACKED" in broker.wqctl("queues").stdout
    channel.ack(held[1])
    channel.sync()
    assert hours_held(broker) == 4
    channel.nack(held[0], requeue=True)
    channel.sync()
    assert hours_held(broker) == 2
    broker.wqctl("remove", "jobs", "--grep", "c")
    assert hours_held(broker) == 1
    channel.close()
    assert hours_held(broker) is None

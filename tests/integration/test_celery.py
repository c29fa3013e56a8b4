"""An unchanged Celery, with a real worker."""

import contextlib
import os
import signal
import subprocess
import sys
from urllib.parse import quote

import pytest

import celery_tasks
from support import PATIENCE, unique, wait_until

pytestmark = pytest.mark.portable


@pytest.fixture
def app(server, channel):
    host, port, user, password, vhost = server.address
    url = f"amqp://{quote(user)}:{quote(password)}@{host}:{port}/{quote(vhost, safe='')}"
    queue = unique("celery")
    channel.client.declared |= {("queue", queue), *(
        ("exchange", name.format(queue)) for name in ("{}", "{}.pidbox", "reply.{}.pidbox",
                                                      "{}.events"))}
    with celery_tasks.make_app(url, queue) as application:
        yield application


@pytest.fixture
def start_worker(app):
    def kill(worker):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()

    with contextlib.ExitStack() as cleanup:
        def start():
            worker = subprocess.Popen(
                [sys.executable, celery_tasks.__file__], start_new_session=True,
                env={**os.environ, "BROKER_URL": app.conf.broker_url,
                     "QUEUE": app.conf.task_default_queue})
            cleanup.callback(kill, worker)
            return worker

        yield start


def test_priorities_results_retries_control_events_and_countdowns(app, start_worker):
    """One test, as a worker takes seconds to start."""
    note = app.tasks["note"]
    results = [note.apply_async([word], priority=priority)
               for word, priority in [("low", 0), ("high 1", 9), ("middle", 5), ("high 2", 9)]]
    start_worker()
    assert results[0].get(2 * PATIENCE) == ["high 1", "high 2", "middle", "low"]

    assert app.tasks["succeed_at_third_try"].delay().get(PATIENCE) == 2
    assert app.control.ping(limit=1, timeout=PATIENCE) == [{"worker@test": {"ok": "pong"}}]

    with app.connection() as connection:
        events = []
        receiver = app.events.Receiver(connection, handlers={"task-succeeded": events.append})
        with receiver.consumer_context(wakeup=False) as (listening, _, _):
            watched = note.delay("watched")
            while watched.id not in [event["uuid"] for event in events]:
                listening.drain_events(timeout=PATIENCE)

    # The worker holds these unacked, and raises its prefetch limit for each.
    for _ in range(5):
        note.apply_async(["next hour"], countdown=3600)
    urgent = note.delay("now")
    # An idle worker sends a new limit only when something wakes it, as these questions do.
    inspector = app.control.inspect(limit=1, timeout=PATIENCE)
    wait_until(lambda: len(inspector.scheduled()["worker@test"]) == 5, "the countdowns to be held")
    assert urgent.get(PATIENCE)[-2:] == ["watched", "now"]


def test_a_late_acked_task_outlives_its_worker(app, start_worker):
    result = app.tasks["kill_first_worker"].delay()
    assert start_worker().wait(2 * PATIENCE) == -signal.SIGKILL
    start_worker()
    assert result.get(2 * PATIENCE) == "survived"


def test_the_topology_of_native_delayed_delivery_counts_down(channel):
    """Celery 5.5 and later spell a delay in binary, and each 1 waits in the queue of its bit."""
    levels, tick_ms = 28, 20
    work = channel.declare_queue(arguments={"x-queue-type": "quorum"})
    below = channel.declare_exchange("topic")
    channel.bind(work, below, "#.work")
    queues = []
    for level in range(levels):
        exchange = channel.declare_exchange("topic")
        queues.append(channel.declare_queue(arguments={
            "x-queue-type": "quorum", "x-overflow": "reject-publish",
            "x-dead-letter-strategy": "at-least-once", "x-dead-letter-exchange": below,
            "x-message-ttl": 2**level * (tick_ms if level < 3 else 1000)}))
        higher_bits = "*." * (levels - 1 - level)
        channel.bind(queues[-1], exchange, higher_bits + "1.#")
        channel.call("exchange.bind", source=exchange, destination=below,
                     routing_key=higher_bits + "0.#")
        below = exchange
    keys = [".".join(f"{delay:028b}") + ".work" for delay in (2**27, 0b101)]
    for key in keys:
        channel.put(key, "task", exchange=below)
    task = channel.wait_for_message(work)
    assert task.routing_key == keys[1]
    assert [death["queue"] for death in task.headers["x-death"]] == [queues[0], queues[2]]
    assert channel.count(queues[27]) == 1

"""Tests the worker of examples/python against a broker that really crashes."""

import multiprocessing

import pytest

import producer
import worker


class SlowWorker:
    """The example's worker, in a process of its own, finishing a task only when told to."""

    def __init__(self):
        self._started = multiprocessing.Queue()
        self._may_finish = multiprocessing.Semaphore(0)
        self.process = multiprocessing.Process(target=worker.work, args=[self._do_task])
        self.process.start()

    def _do_task(self, task):
        self._started.put(task)
        self._may_finish.acquire()

    def next_task(self):
        return self._started.get(timeout=20)

    def finish_task(self):
        self._may_finish.release()


@pytest.fixture
def slow_worker(broker):
    started = SlowWorker()
    yield started
    started.process.kill()
    started.process.join()


def test_a_worker_survives_a_broker_crash_in_the_middle_of_a_task(broker, slow_worker):
    producer.main(["first", "second"])
    assert slow_worker.next_task() == "first"

    broker("crash")
    slow_worker.finish_task()  # Its ack goes to a broker that is gone.

    for task in ["first", "second"]:
        assert slow_worker.next_task() == task
        slow_worker.finish_task()
    broker("wait", "tasks", "--ready", "0", "--unacked", "0", "--timeout", "20s")


def test_a_busy_worker_leaves_the_other_tasks_to_others(broker, slow_worker):
    producer.main(["first", "second", "third"])
    broker("wait", "tasks", "--ready", "2", "--unacked", "1", "--timeout", "20s")

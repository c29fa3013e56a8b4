"""The Celery application that the tests run in a real worker."""

import os
import signal

from celery import Celery
from kombu import Exchange, Queue


def make_app(url, queue):
    """The worker and the test each make one, with the same broker and queue."""
    app = Celery("celery_tasks", broker=url, backend="rpc://", set_as_current=False)
    app.conf.update(
        task_queues=[Queue(queue, Exchange(queue), queue, queue_arguments={"x-max-priority": 9})],
        task_default_queue=queue, task_acks_late=True, worker_prefetch_multiplier=1,
        worker_send_task_events=True, control_exchange=queue, event_exchange=queue + ".events")
    done = []

    @app.task(name="note", shared=False)
    def note(word):
        done.append(word)
        return list(done)

    @app.task(name="append", ignore_result=True, shared=False)
    def append(path, word):
        with open(path, "a") as file:
            print(word, file=file)

    @app.task(name="succeed_at_third_try", bind=True, shared=False)
    def succeed_at_third_try(task):
        if task.request.retries < 2:
            raise task.retry(countdown=0)
        return task.request.retries

    @app.task(name="kill_first_worker", bind=True, shared=False)
    def kill_first_worker(task):
        if not task.request.delivery_info["redelivered"]:
            os.killpg(0, signal.SIGKILL)
        return "survived"

    return app


if __name__ == "__main__":
    make_app(os.environ["BROKER_URL"], os.environ["QUEUE"]).worker_main([
        "worker", "--concurrency=1", "--without-mingle", "--without-gossip", "--loglevel=INFO",
        "--hostname=worker@test"])

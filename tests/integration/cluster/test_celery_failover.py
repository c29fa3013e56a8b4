"""An unchanged Celery, whose producer and worker reach the leader through a standby."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest

import celery_tasks
from support import PATIENCE, wait_until

pytestmark = pytest.mark.threads


@pytest.mark.parametrize("lose", ["kill", "freeze"])
def test_every_task_runs_though_the_leader_is_lost_midway(cluster, tmp_path, lose):
    leader, _, standby = cluster.roles()
    done = tmp_path / "done"
    done.touch()

    def finished():
        return {int(number) for number in done.read_text().split()}

    with contextlib.ExitStack() as cleanup:
        app = cleanup.enter_context(celery_tasks.make_app(standby.url, "work"))
        app.conf.broker_transport_options = {"confirm_publish": True}
        app.conf.task_publish_retry_policy = {"max_retries": 100}
        worker = subprocess.Popen([sys.executable, celery_tasks.__file__], start_new_session=True,
                                  env={**os.environ, "BROKER_URL": standby.url, "QUEUE": "work"})
        cleanup.callback(worker.wait)
        cleanup.callback(os.killpg, worker.pid, signal.SIGKILL)

        def send(numbers):
            for number in numbers:
                app.tasks["append"].delay(str(done), number)

        send([0])
        wait_until(finished, "the worker to start", timeout=2 * PATIENCE)
        send(range(1, 150))
        getattr(leader, lose)()
        send(range(150, 200))
        wait_until(lambda: finished() == set(range(200)), "every task", timeout=2 * PATIENCE)

"""Runs examples/ as its README says."""

import os
import subprocess
import sys

import pytest

from support import BIN_DIR, ROOT
from support.programs import JAVA_CLASSPATH, environment

ENVIRONMENT = environment({"PATH": f"{BIN_DIR}:{os.environ['PATH']}", "CLASSPATH": JAVA_CLASSPATH})


def wqd_run(*command):
    return subprocess.run(["wqd", "run", "--", *command], cwd=ROOT / "examples", env=ENVIRONMENT,
                          stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.parametrize("producer, worker", [
    (f"{sys.executable} python/producer.py", f"{sys.executable} python/worker.py"),
    ("java java/Producer.java", "java java/Worker.java"),
    ("node node/producer.js", "node node/worker.js"),
], ids=["python", "java", "node"])
def test_a_worker_does_what_was_sent_before_a_crash(producer, worker):
    output = wqd_run("sh", "-ec", f"""
        {producer} a b
        wqctl test crash >/dev/null
        {worker} &
        wqctl test wait tasks --ready 0 --unacked 0 --timeout 60s >/dev/null""")
    assert output.splitlines() == ["sent a", "sent b", "done a", "done b"]


def test_the_example_suite_passes():
    assert "2 passed" in wqd_run(sys.executable, "-m", "pytest", "pytest/")

"""RabbitMQ's own Java client, on a vhost and with a user of its own."""

import subprocess
from pathlib import Path

from support.programs import JAVA_CLASSPATH

PROGRAM = Path(__file__).parent / "java" / "WorkQueue.java"


def test_the_java_client_runs_a_work_queue(start_broker):
    broker = start_broker("--user", "test:test", "--vhost", "/test")
    url = f"amqp://test:test@127.0.0.1:{broker.port}/%2Ftest"
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", JAVA_CLASSPATH, PROGRAM, url]
    result = subprocess.run(command, capture_output=True, text=True, timeout=100, check=False)
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == [
        "shared work", "took turns", "dispatched fairly", "lost workers"]

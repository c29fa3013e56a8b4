"""SIGHUP reads the settings again."""

import signal

import pytest

from support import Closed, refused
from support.controls import HOUR, ControlledBroker
from support.waiting import wait_until


class ReloadingBroker(ControlledBroker):
    def __init__(self, directory):
        self.file = directory / "wqd.conf"
        self.file.write_text("max_queues = 1\nmax_unacked = 1\nuser = app:first-secret\n")
        super().__init__(directory, "--config", self.file, "--max-exchanges", 50)

    def reload(self, text, answer="read the settings again"):
        """Returns what that adds to the log."""
        before = len(self.log)
        self.file.write_text(text)
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: answer in self.log[before:], f"{answer!r} in the log")
        self.api("GET", "/overview")
        return self.log[before:]


@pytest.fixture
def broker(tmp_path):
    reloading = ReloadingBroker(tmp_path)
    yield reloading.start()
    reloading.finish()


def test_limits_change_for_the_clients_that_are_there(broker):
    worker = broker.channel()
    worker.declare_queue("jobs")
    worker.put("jobs", "a", "b")
    worker.consume("jobs")
    worker.delivery()
    broker.expect("jobs", ready=1, unacked=1)
    broker.reload("max_queues = 2\nmax_message_size = 10\nmemory_limit = 64MiB\n")
    assert worker.delivery().body == b"b"
    assert broker.api("GET", "/overview")["status"]["memory_limit"] == 64 << 20
    worker.declare_queue("second")
    with refused(406):
        worker.put("second", "x" * 11)


def test_the_http_limits_change(broker):
    policy = {"pattern": "x" * 200, "definition": {"max-length": 1}}
    broker.api("PUT", "/policies/%2F/long", policy)
    broker.reload("max_http_body = 100\n")
    assert broker.http("PUT", "/api/policies/%2F/long", policy).status == 413


def test_a_new_consumer_timeout_reaches_a_worker_that_is_stuck_already(broker):
    worker = broker.channel()
    worker.declare_queue("jobs")
    worker.put("jobs", "task")
    worker.get("jobs")
    broker.reload("consumer_timeout = 1h\n")
    broker.advance(2 * HOUR)
    with pytest.raises(Closed, match="timed out"):
        worker.receive()


def test_the_log_names_what_changed_and_what_needs_a_restart(broker):
    text = "max_queues = 1\nmax_exchanges = 9\nuser = app:second-secret\npersist = all\n"
    log = broker.reload(text)
    assert "and changed max-unacked\n" in log
    assert "only at a restart: persist, user\n" in log
    assert "secret" not in broker.log
    log = broker.reload(text)
    assert "and changed none\n" in log and "only at a restart: persist, user\n" in log


def test_the_log_level_and_format_change(broker):
    log = broker.reload("log_level = warning\nlog_format = json\npersist = all\n", "restart")
    assert [line[0] for line in log.splitlines()] == ["{"]


def test_a_file_with_a_mistake_changes_nothing(broker):
    log = broker.reload("max_queues = 2\nmax_unacked = many\n", "keeping the settings in use")
    assert "wqd.conf:2: max_unacked" in log
    channel = broker.channel()
    channel.declare_queue("first")
    with refused(406):
        channel.declare_queue("second")

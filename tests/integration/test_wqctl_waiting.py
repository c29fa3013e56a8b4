"""wqctl tells a broker that is frozen from one that is busy with the request."""

import signal

import pytest

from support import run_program


@pytest.mark.parametrize("way", ["--data-dir", "--url"])
def test_a_frozen_broker_is_given_up(broker, way):
    broker.channel().declare_queue("jobs")
    options = [way, broker.http_url if way == "--url" else broker.data_dir,
               "--answer-timeout", "200ms"]
    broker.process.send_signal(signal.SIGSTOP)
    try:
        looking = run_program("wqctl", *options, "status", status=1).stderr
        changing = run_program("wqctl", *options, "purge", "jobs", status=1).stderr
    finally:
        broker.process.send_signal(signal.SIGCONT)
    assert "--answer-timeout" in looking and "may have been made" not in looking
    assert "--answer-timeout" in changing and "may have been made" in changing


def test_a_long_request_is_awaited(start_broker):
    broker = start_broker("--test-controls")
    broker.channel().declare_queue("jobs")
    errors = broker.wqctl("--answer-timeout", "2s", "test", "wait", "jobs", "--ready", 1,
                          "--timeout", "4s", status=1).stderr
    assert "jobs" in errors and "--answer-timeout" not in errors

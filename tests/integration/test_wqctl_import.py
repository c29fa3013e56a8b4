"""wqctl import, from a dump and from another broker."""

import json
import re

import pytest

from support import Typed
from support.night_shift import numbers_in, task_lines

HEADERS = {
    "byte": Typed("b", -7), "short": Typed("s", -300), "int": Typed("I", 7), "long": Typed("l", 7),
    "huge": Typed("l", 2**63 - 1), "float": Typed("f", 1.5), "double": 0.1, "flag": True,
    "time": Typed("T", 1_700_000_000), "blob": Typed("x", b"\x00\xff"), "void": None,
    "text": "任务\x1b[0m", "tricky": "base64:AAAA", "nested": {"list": [Typed("B", 200), "x", {}]},
}
MESSAGES = [
    (b"", {}),
    ("中文 \"quoted\"\n\x00".encode(), {"headers": HEADERS, "content_type": "text/plain"}),
    (bytes(range(256)) * 6000, {"priority": 3, "timestamp": 2**64 - 1, "message_id": "m",
                                "correlation_id": "c", "reply_to": "r", "app_id": "a"}),
]


def publish_samples(broker, queue):
    channel = broker.channel()
    channel.declare_queue(queue)
    channel.bind(queue, "amq.topic", "orders.#")
    for body, properties in MESSAGES:
        channel.put("orders.新", body, exchange="amq.topic", **properties)


def as_received(broker, queue):
    """What a consumer would get, with the wire's types. The messages stay in the queue."""
    with broker.connect(typed=True) as client:
        channel = client.channel()
        return [(message.exchange, message.routing_key, message.properties, message.body)
                for message in iter(lambda: channel.get(queue), None)]


def test_a_dump_comes_back_the_same(broker):
    publish_samples(broker, "original")
    broker.wqctl("declare", "copy")
    dump = broker.wqdump("original", "--json").stdout
    assert broker.wqctl("import", "copy", input=dump).stdout == "imported 3 messages\n"

    broker.crash_and_restart()
    copies = as_received(broker, "copy")
    assert [body for *_, body in copies] == [body for body, _ in MESSAGES]
    assert copies == as_received(broker, "original")


def test_a_file_saved_on_windows_is_read_or_its_encoding_is_named(broker):
    broker.wqctl("declare", "jobs")
    text = "\ufeff" + task_lines([1, 2]).replace("\n", "\r\n\r\n").rstrip()
    broker.wqctl("import", "jobs", input=text.encode(), text=False)
    refusal = broker.wqctl("import", "jobs", input=text.encode("utf-16-le"), text=False, status=1)
    assert b"UTF-16" in refusal.stderr
    assert numbers_in(broker, "jobs") == [1, 2]


@pytest.mark.parametrize("bad", ['{"payload": "cut', '{"routing_key": "k"}'])
def test_a_bad_line_is_named_and_the_import_can_go_on_from_where_it_says(broker, bad):
    broker.wqctl("declare", "jobs")
    lines = task_lines(range(2500)).splitlines(keepends=True)
    damaged = "".join([*lines[:2222], bad + "\n", *lines[2223:]])
    errors = broker.wqctl("import", "jobs", input=damaged, status=1).stderr
    assert "line 2223" in errors

    resume = int(re.search(r"tail -n \+(\d+)", errors)[1])
    broker.wqctl("import", "jobs", input="".join(lines[resume - 1:]))
    assert numbers_in(broker, "jobs") == list(range(2500))


def declare_small(broker, queue, length):
    broker.wqctl("declare", queue, "--arg", f"x-max-length={length}",
                 "--arg", "x-overflow=reject-publish")


def test_a_full_queue_stops_the_import_at_a_known_line(broker):
    declare_small(broker, "jobs", 3)
    result = broker.wqctl("import", "jobs", "--json", input=task_lines(range(5)), status=1)
    assert json.loads(result.stdout) == {"imported": 3}
    assert "tail -n +4" in result.stderr
    assert numbers_in(broker, "jobs") == [0, 1, 2]


def test_another_brokers_queue_is_drained_unchanged(start_broker):
    old, new = start_broker(), start_broker()
    publish_samples(old, "theirs")
    expected = as_received(old, "theirs")
    new.wqctl("declare", "ours")
    new.wqctl("import", "ours", "--from", old.url, "--from-queue", "theirs")

    assert old.channel().count("theirs") == 0
    assert as_received(new.crash_and_restart(), "ours") == expected


def test_only_what_is_stored_here_is_acked_there(start_broker):
    old, new = start_broker(), start_broker()
    old.wqctl("declare", "jobs")
    old.wqctl("import", "jobs", input=task_lines(range(1500)))
    assert "no queue 'jobs'" in new.wqctl("import", "jobs", "--from", old.url, status=1).stderr

    declare_small(new, "jobs", 1200)
    new.wqctl("import", "jobs", "--from", old.url, status=1)
    assert numbers_in(new, "jobs") == list(range(1200))
    assert numbers_in(old, "jobs") == list(range(1200, 1500))


def test_importing_a_queue_into_itself_ends(broker):
    broker.wqctl("declare", "jobs")
    broker.wqctl("import", "jobs", input=task_lines(range(5)))
    broker.wqctl("import", "jobs", "--from", broker.url)
    assert numbers_in(broker, "jobs") == list(range(5))


def test_a_queue_that_deduplicates_loses_nothing_by_an_import_into_itself(broker):
    broker.wqctl("declare", "jobs", "--arg", "x-message-deduplication=true")
    channel = broker.channel()
    for key in "abc":
        channel.put("jobs", key.encode(), headers={"x-deduplication-header": key})
    result = broker.wqctl("import", "jobs", "--from", broker.url, status=1)
    assert [body for *_, body in as_received(broker, "jobs")] == [b"a", b"b", b"c"]
    assert "its own source" in result.stderr


def test_a_refused_login_at_the_source_does_not_show_the_password(broker):
    broker.wqctl("declare", "jobs")
    url = f"amqp://guest:hunter2@127.0.0.1:{broker.port}"
    errors = broker.wqctl("import", "jobs", "--from", url, status=1).stderr
    assert "ACCESS_REFUSED" in errors and "hunter2" not in errors


def test_a_queue_that_would_expire_everything_takes_nothing_from_the_source(broker):
    broker.wqctl("declare", "theirs")
    broker.wqctl("declare", "ours", "--arg", "x-message-ttl=0")
    broker.wqctl("import", "theirs", input=task_lines(range(3)))
    result = broker.wqctl("import", "ours", "--from", broker.url, "--from-queue", "theirs",
                          status=1)
    assert "TTL of 0" in result.stderr
    assert numbers_in(broker, "theirs") == [0, 1, 2]

"""wqdump on the store of a real broker."""

import contextlib
import json
import os
import pty
import select
import subprocess
import unicodedata

import pytest

from support import BIN_DIR, PATIENCE, Typed, json_lines, run_program, wait_until


def payloads(broker, *args):
    return [message["payload"] for message in broker.dump(*args)]


def fill(broker, queue, count, size):
    run_program("wqperf", "--uri", broker.url, "--queue", queue, "--consumers", 0, "--size", size,
                "--pmessages", count, "--flag", "persistent", "--confirm", 500)


@contextlib.contextmanager
def running(program, *args):
    with subprocess.Popen([BIN_DIR / program, *map(str, args)], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def jobs(broker):
    """A channel. Its queue has a message in each state, whose body names it."""
    channel = broker.channel()
    channel.declare_queue("jobs", {"x-delivery-limit": 1, "x-max-priority": 5})
    channel.put("jobs", "parked")
    for _ in range(2):
        channel.reject(channel.wait_for_message("jobs"), requeue=True)
    channel.put("jobs", "held", headers={"tenant": "ann", "try": 2})
    channel.wait_for_message("jobs")
    channel.put("jobs", "ready 任务", headers={"tenant": "ann", "try": 1})
    channel.put("jobs", "urgent", priority=5, headers={"tenant": "bob"})
    return channel


def test_queues_are_counted_and_messages_come_in_delivery_order(broker, jobs):
    jobs.declare_queue("idle")
    idle, row = broker.dump()
    assert 0 <= row.pop("oldest_age_ms") < 600_000
    assert row == {"vhost": "/", "name": "jobs", "ready": 2, "unacked": 1, "delayed": 0,
                   "parked": 1, "bytes": 28}
    assert (idle["name"], idle["ready"], idle["oldest_age_ms"]) == ("idle", 0, None)
    assert [(message["payload"], message["state"]) for message in broker.dump("jobs")] == [
        ("urgent", "ready"), ("held", "unacked"), ("ready 任务", "ready"), ("parked", "parked")]
    table = broker.wqdump("jobs").stdout.splitlines()
    assert "basic.get (guest@127.0.0.1:" in table[2] and "delivery_limit" in table[4]


def test_filters_pick_messages(broker, jobs):
    assert payloads(broker, "jobs", "--state", "unacked") == ["held"]
    assert payloads(broker, "jobs", "--state=parked", "--state=unacked") == ["held", "parked"]
    assert payloads(broker, "jobs", "--header", "tenant=ann", "--limit", 1) == ["held"]
    assert payloads(broker, "jobs", "--header=tenant=ann", "--header=try=1") == ["ready 任务"]
    [found] = broker.dump("jobs", "--grep", "任务")
    assert broker.dump("jobs", "--id", found["id"]) == [found]
    assert payloads(broker, "jobs", "--limit", 0) == []


def test_bodies_and_headers_lose_nothing(broker):
    body = bytes(range(256)) * 600
    channel = broker.channel()
    channel.put(channel.declare_queue("jobs"), body,
                headers={"big": Typed("l", 2**63 - 1), "raw": Typed("x", b"\xff")})
    [message] = broker.dump("jobs")
    assert (message["payload_encoding"], message["payload_bytes"]) == ("base64", len(body))
    assert message["properties"]["headers"] == {"big": str(2**63 - 1), "raw": "base64:/w=="}
    assert message["header_types"] == {"big": "int64", "raw": "bytes"}
    assert broker.wqdump("jobs", "--id", message["id"], "--body", text=False).stdout == body
    assert "no message" in broker.wqdump("jobs", "--id", "9-9", "--body", status=1).stderr


def test_dead_and_delayed_messages_say_why(broker):
    channel = broker.channel()
    channel.declare_queue("graves")
    channel.declare_queue("jobs", {"x-dead-letter-exchange": "",
                                   "x-dead-letter-routing-key": "graves"})
    channel.put("jobs", "doomed")
    channel.reject(channel.get("jobs"), requeue=False)
    channel.declare_exchange("x-delayed-message", "later", arguments={"x-delayed-type": "direct"})
    channel.put("jobs", "tomorrow", exchange="later", headers={"x-delay": 86_400_000})
    assert "died in jobs: rejected" in broker.wqdump("graves").stdout
    [row] = [row for row in broker.dump() if row.get("exchange")]
    assert (row["name"], row["delayed"]) == ("later", 1)
    [message] = broker.dump("later")
    assert message["due_at"] - message["enqueued_at"] in range(86_400_000, 86_401_000)
    assert "delay, due in " in broker.wqdump("later", "--exchange").stdout


def on_a_terminal(*args, **env):
    master, slave = pty.openpty()
    with open(master, "rb", buffering=0) as screen:
        subprocess.run([BIN_DIR / "wqdump", *args], stdout=slave, check=True,
                       env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **env})
        os.close(slave)
        shown = b""
        with contextlib.suppress(OSError):
            while True:
                shown += screen.read(4096)
        return shown.decode()


def test_tables_line_up_and_keep_users_text_harmless(broker):
    channel = broker.channel()
    for name in ("任务队列", "evil\x1b[2J"):
        channel.put(channel.declare_queue(name), "line\nline\x07" + "x" * 500)
    table = broker.wqdump().stdout
    widths = {sum(1 + (unicodedata.east_asian_width(character) == "W") for character in line)
              for line in table.splitlines()}
    assert len(widths) == 1 and "evil\\x1b[2J" in table and "\x1b" not in table
    _, row = broker.wqdump("任务队列").stdout.splitlines()
    assert "line\\nline\\x07xxx" in row and row.endswith("x…")
    coloured = on_a_terminal(broker.data_dir)
    assert "\x1b[1mQUEUE" in coloured and "\x1b[2J" not in coloured
    assert "\x1b" not in on_a_terminal(broker.data_dir, NO_COLOR="1")


def test_a_queue_is_found_in_its_vhost(start_broker):
    broker = start_broker("--user", "ann:secret", "--vhost", "/test", "--vhost", "shop")
    for vhost, queues in {"/test": ["jobs", "only"], "shop": ["jobs"]}.items():
        channel = broker.channel(user="ann", password="secret", vhost=vhost)
        for queue in queues:
            channel.put(channel.declare_queue(queue), vhost)
    assert payloads(broker, "only") == ["/test"]
    assert payloads(broker, "jobs", "--vhost", "shop") == ["shop"]
    assert [row["name"] for row in broker.dump("--vhost", "/test")] == ["jobs", "only"]
    assert "--vhost" in broker.wqdump("jobs", status=1).stderr
    assert "no durable queue 'only'" in broker.wqdump("only", "--vhost", "/", status=1).stderr
    assert "no vhost" in broker.wqdump("--vhost", "nowhere", status=1).stderr


@pytest.mark.parametrize("args, status, text", [
    ([], 2, "data directory"),
    ([".", "jobs", "--state", "stuck"], 2, "'stuck' is not ready"),
    ([".", "--body"], 2, "--body needs a queue or a filter"),
    ([".", "jobs", "--verify"], 2, "whole store"),
    ([".", "jobs", "--json", "--body"], 2, "not both"),
    (["."], 1, "no wqd store"),
    (["missing", "--verify"], 1, "No such file"),
])
def test_a_wrong_call_is_explained(tmp_path, args, status, text):
    assert text in run_program("wqdump", *args, status=status, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_definitions_load_into_a_new_broker(start_broker, tmp_path):
    broker = start_broker("--user", "ann:secret")
    channel = broker.channel()
    channel.bind(channel.declare_queue("jobs", {"x-max-length": 5}),
                 channel.declare_exchange("topic", "events"), "order.*")
    (tmp_path / "file.json").write_text(broker.wqdump("--definitions").stdout)
    twin = start_broker("--definitions", tmp_path / "file.json")
    channel = twin.channel(user="ann", password="secret")
    channel.put("order.new", *"1234567", exchange="events")
    assert channel.count("jobs") == 5


def test_a_dump_in_a_pager_pins_nothing_and_ends_quietly(broker):
    fill(broker, "jobs", 3000, 100)
    [data_file] = broker.data_dir.glob("*/data.mdb")
    channel = broker.channel()
    channel.declare_queue("churn")
    with running("wqdump", broker.data_dir, "jobs", "--json") as pager:
        assert select.select([pager.stdout], [], [], PATIENCE)[0]
        before = data_file.stat().st_size
        for _ in range(60):
            channel.put("churn", bytes(100_000))
            channel.get("churn", no_ack=True)
        assert data_file.stat().st_size - before < 2_000_000
        assert pager.poll() is None
        pager.stdout.close()
        assert (pager.wait(PATIENCE), pager.stderr.read()) == (0, b"")


def test_a_dump_goes_on_across_a_restart_and_leaves_out_later_messages(broker):
    fill(broker, "jobs", 3000, 100)
    with running("wqdump", broker.data_dir, "jobs", "--json") as pager:
        assert select.select([pager.stdout], [], [], PATIENCE)[0]
        broker.crash_and_restart()
        broker.channel().put("jobs", "later")
        output, errors = pager.communicate(timeout=PATIENCE)
        assert (pager.returncode, errors) == (0, b"")
    ids = [message["id"] for message in json_lines(output.decode())]
    assert len(ids) == len(set(ids)) == 3000


def test_output_that_cannot_be_written_is_a_failure(broker):
    with open("/dev/full", "wb") as full:
        result = subprocess.run([BIN_DIR / "wqdump", broker.data_dir], stdout=full,
                                stderr=subprocess.PIPE, check=False)
    assert result.returncode == 1 and b"cannot write" in result.stderr


@pytest.mark.threads
def test_a_backup_under_load_is_one_moment_and_opens(start_broker, tmp_path):
    broker = start_broker()
    channel = broker.channel()
    for queue in ("left", "right"):
        channel.bind(channel.declare_queue(queue), "amq.fanout")
    with running("wqperf", "--uri", broker.url, "--queue", "left", "--exchange", "amq.fanout",
                 "--consumers", 0, "--size", 5000, "--rate", 1000, "--flag", "persistent"):
        wait_until(lambda: broker.dump()[0]["ready"] > 100, "a backlog")
        stored = broker.dump()[0]["ready"]
        broker.wqdump("--backup", tmp_path / "copy")
        assert broker.wqdump("--verify").stdout.startswith("sound: 2 queues")
    assert "is not empty" in broker.wqdump("--backup", tmp_path / "copy", status=1).stderr
    verdict = json.loads(run_program("wqdump", tmp_path / "copy", "--verify", "--json").stdout)
    twin = start_broker(data_dir=tmp_path / "copy").channel()
    assert twin.count("left") == twin.count("right") == verdict["messages"] / 2 >= stored
    assert twin.get("left").body == twin.get("right").body

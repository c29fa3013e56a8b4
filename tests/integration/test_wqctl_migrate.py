"""wqctl migrate, between two wqd: --from imports at the target, and --to publishes there."""

import contextlib
import signal
import subprocess

import pytest

from support import BIN_DIR, PATIENCE, wait_until
from support.night_shift import numbers_in, task_lines
from support.programs import assert_no_sanitizer_report, environment, json_lines


class Move:
    def __init__(self, source, target, way):
        self.source, self.target, self.way = source, target, way
        self.here, other = (target, source) if way == "--from" else (source, target)
        self.arguments = ["migrate", way, other.http_url]

    def run(self, *flags, **options):
        return self.here.wqctl(*self.arguments, *flags, **options)

    def rows(self, *flags, **options):
        rows = json_lines(self.run("--json", *flags, **options).stdout)
        return {row["name"]: row for row in rows}

    @contextlib.contextmanager
    def following(self):
        command = [BIN_DIR / "wqctl", "--data-dir", self.here.data_dir, *self.arguments, "--follow"]
        with subprocess.Popen(command, env=environment(), text=True, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT) as process:
            try:
                yield process
                assert_no_sanitizer_report(process.communicate(timeout=PATIENCE)[0])
            finally:
                process.kill()


@pytest.fixture(params=["--from", "--to"])
def move(request, start_broker):
    return Move(start_broker("--test-controls"), start_broker(), request.param)


def fill(broker, queue, numbers, *arguments, vhost="/"):
    broker.wqctl("declare", queue, "--vhost", vhost, *(f"--arg={each}" for each in arguments))
    broker.wqctl("import", queue, "--vhost", vhost, input=task_lines(numbers))


def names(broker, listing):
    return broker.wqctl(listing, "--columns", "name").stdout.split()


def ready(broker, queue):
    return broker.http("GET", f"/api/queues/%2F/{queue}").json().get("messages_ready")


def test_everything_arrives_in_order_and_passwords_work(move):
    source, target = move.source, move.target
    source.wqctl("user", "add", "app", "secret")
    source.wqctl("permission", "set", "app", ".*", ".*", ".*")
    source.wqctl("policy", "set", "once", "^quorum", '{"delivery-limit": 0}')
    fill(source, "classic", range(4500))
    fill(source, "quorum", range(2100), "x-queue-type=quorum", "x-single-active-consumer=true")
    assert "moved 6,600 messages" in move.run().stdout

    assert numbers_in(target.crash_and_restart(), "classic") == list(range(4500))
    assert numbers_in(target, "quorum") == list(range(2100))
    assert numbers_in(source, "classic") == numbers_in(source, "quorum") == []
    assert names(source, "users") == names(target, "users") == ["app", "guest"]
    assert names(target, "policies") == ["once"]
    target.pika("app", "secret")


def test_a_dry_run_counts_and_changes_nothing(move):
    fill(move.source, "jobs", range(3))
    assert "would move 3 messages" in move.run("--dry-run").stdout
    assert names(move.target, "queues") == []
    assert [message["delivery_count"] for message in move.source.dump("jobs")] == [0, 0, 0]


def test_one_vhost_brings_only_its_own_users(move):
    move.source.api("PUT", "/vhosts/shop")
    for user, vhost in [("clerk", "shop"), ("other", "/")]:
        move.source.wqctl("user", "add", user, "secret")
        move.source.wqctl("permission", "set", user, "", "", "", "--vhost", vhost)
        fill(move.source, user + "s", range(2), vhost=vhost)
    assert move.rows("--vhost", "shop")["clerks"]["moved"] == 2
    assert names(move.target, "users") == ["clerk", "guest"]
    assert names(move.target, "queues") == ["clerks"]
    assert "no vhost 'shoq'" in move.run("--vhost", "shoq", status=1).stderr


def test_priorities_hold_and_a_cc_header_makes_no_second_copy(move):
    channel = move.source.channel(confirm=True)
    channel.declare_queue("jobs", {"x-max-priority": 5})
    channel.declare_queue("copies")
    for number, priority in enumerate([1, 5, 1, 5]):
        channel.put("jobs", b"%d" % number, priority=priority, headers={"CC": ["copies"]})
    move.run()
    assert numbers_in(move.target, "jobs") == [1, 3, 0, 2]
    assert numbers_in(move.target, "copies") == [0, 1, 2, 3]
    message = move.target.dump("copies")[0]
    assert (message["routing_key"], message["properties"]["headers"]) == {
        "--from": ("jobs", {"CC": ["copies"]}),
        "--to": ("copies", {"x-original-cc": ["copies"], "x-original-exchange": "",
                            "x-original-routing-key": "jobs"})}[move.way]


@pytest.mark.parametrize("limit", ["x-max-length=5", "x-max-length-bytes=5"])
def test_a_target_at_its_limit_drops_nothing(move, limit):
    fill(move.source, "jobs", range(4), limit)
    fill(move.target, "jobs", [7, 8, 9], limit)
    assert move.rows(status=1)["jobs"]["left"] == 2
    assert numbers_in(move.target, "jobs") == [7, 8, 9, 0, 1]
    assert numbers_in(move.source, "jobs") == [2, 3]


def test_an_auto_delete_queue_keeps_what_did_not_fit(move):
    for broker, numbers in [(move.source, range(4)), (move.target, [8, 9])]:
        broker.wqctl("declare", "jobs", "--auto-delete", "--arg", "x-max-length=4")
        broker.wqctl("import", "jobs", input=task_lines(numbers))
    move.run(status=1)
    move.target.wqctl("import", "jobs", "--from", move.source.url, status=1)
    assert numbers_in(move.source, "jobs") == [2, 3]


def test_another_users_id_is_kept_or_the_message_stays(move):
    move.source.wqctl("declare", "jobs")
    move.source.wqctl("import", "jobs", input=(
        '{"payload": "1", "properties": {"delivery_mode": 2, "user_id": "ann"}}'))
    if move.way == "--to":
        assert "impersonator" in move.run(status=1).stderr
        move.target.wqctl("user", "tags", "guest", "administrator,impersonator")
    move.run()
    assert [message["properties"]["user_id"] for message in move.target.dump("jobs")] == ["ann"]


def test_what_cannot_move_is_counted_and_fails_the_command(move):
    fill(move.source, "jobs", range(4), "x-delivery-limit=0")
    fill(move.source, "slow", range(1), "x-delayed-retry-min=600000")
    worker = move.source.channel(confirm=True)
    worker.get("jobs")
    for queue in ["jobs", "slow"]:
        worker.reject(worker.get(queue), requeue=True)
    worker.call("queue.declare", queue="mine", exclusive=True)
    worker.put("mine", b"reply")
    rows = move.rows(status=1)
    assert [rows["jobs"][key] for key in ["moved", "unacked", "parked"]] == [2, 1, 1]
    assert (rows["slow"]["delayed"], rows["mine"]["left"]) == (1, 1)
    assert "exclusive" in rows["mine"]["note"]


def test_following_takes_new_messages_until_it_is_interrupted(move):
    fill(move.source, "jobs", range(2))
    with move.following() as process:
        wait_until(lambda: ready(move.target, "jobs") == 2, "the backlog")
        fill(move.source, "jobs", range(2, 5))
        wait_until(lambda: ready(move.target, "jobs") == 5, "the new messages")
        process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    assert numbers_in(move.target, "jobs") == list(range(5))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_loses_nothing_and_only_a_kill_repeats(move, how):
    fill(move.source, "jobs", range(12000))
    with move.following() as process:
        wait_until(lambda: ready(move.target, "jobs"), "the first batch")
        process.send_signal(how)
    wait_until(lambda: names(move.source, "connections") == [], "the connection's end")
    move.run()
    numbers = numbers_in(move.target, "jobs")
    assert (list(dict.fromkeys(numbers)) if how == signal.SIGKILL else numbers) == [*range(12000)]
    assert names(move.source, "users") == ["guest"]


@pytest.mark.parametrize("way", ["--from", "--to"])
def test_a_broker_is_not_moved_into_itself(broker, way):
    fill(broker, "jobs", range(3))
    assert "--amqp" in Move(broker, broker, way).run(status=1).stderr
    assert numbers_in(broker, "jobs") == [0, 1, 2]


def test_a_message_that_the_target_drops_as_a_duplicate_fails_the_run(start_broker):
    move = Move(start_broker(), start_broker(), "--from")
    for broker in move.source, move.target:
        broker.wqctl("declare", "jobs", "--arg", "x-message-deduplication=true")
        broker.wqctl("publish", "jobs", "task", "--header", "x-deduplication-header=key")
    said = move.run(status=1).stderr
    assert "deduplicates" in said and "dropped by the target as duplicates" in said

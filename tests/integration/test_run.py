"""`wqd run`, and the supervisor behind the crash, restart and reset controls."""

import contextlib
import json
import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import BIN_DIR, PATIENCE, Server, run_program, wait_until
from support.programs import environment

WQD = BIN_DIR / "wqd"
REPORT_AND_WAIT = 'echo "$AMQP_URL $WQD_URL"; read -r _'


@pytest.fixture
def env(tmp_path):
    """An environment whose temporary directory must be empty again, and unused, at the end."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    yield {"TMPDIR": str(scratch), "PATH": f"{BIN_DIR}:{os.environ['PATH']}"}
    assert list(scratch.iterdir()) == []
    assert processes_using(scratch) == []


def processes_using(scratch):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if f"TMPDIR={scratch}\0".encode() in path.read_bytes():
                found.append(path.parent.name)
    return found


def run(env, script, *flags, status=0):
    return run_program("wqd", "run", *flags, "--", "sh", "-ec", script, env=env, status=status)


class Run(Server):
    """A `wqd run` whose command waits for the test to end."""

    def __init__(self, env, *flags, script=REPORT_AND_WAIT):
        self.process = subprocess.Popen(
            [WQD, "run", *flags, "--", "sh", "-c", script], env=environment(env), text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        url, self.http_url = self.process.stdout.readline().split()
        super().__init__(url)

    def control(self, name):
        """Plain curl knows nothing of wqd, so the route itself must wait for the effect."""
        self.disconnect_all()
        subprocess.run(["curl", "-fsS", "--noproxy", "*", "-X", "POST",
                        f"{self.http_url}/api/test/{name}"], check=True, timeout=PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.disconnect_all()
        self.process.communicate("\n", PATIENCE)


def test_the_command_finds_the_broker_and_keeps_standard_output_to_itself(env):
    result = run(env, 'echo "$AMQP_URL $AMQP_HOST $AMQP_PORT"; wqctl status >/dev/null')
    url, host, port = result.stdout.split()
    assert (url, host) == (f"amqp://guest:guest@127.0.0.1:{port}/%2F", "127.0.0.1")
    assert result.stderr == ""


def test_the_url_carries_the_chosen_user_and_vhost(env):
    flags = ["--default-user", "a b", "--default-password", "p@/:", "--default-vhost", "x/y"]
    result = run(env, 'amqp-declare-queue --url "$AMQP_URL" -q jobs', *flags)
    assert result.stdout == "jobs\n"


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -KILL $$", 137)])
def test_the_status_is_the_commands(env, script, status):
    run(env, script, status=status)


def test_a_missing_command_is_127(env):
    result = run_program("wqd", "run", "--", "no-such-command", env=env, status=127)
    assert "cannot run no-such-command" in result.stderr


def test_the_command_does_not_run_without_a_broker(env):
    assert run(env, "echo ran", "--data-dir", "/proc/wqd", status=1).stdout == ""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_reaches_the_command_while_the_broker_still_serves(env, number):
    script = f"trap 'wqctl status >/dev/null && exit 5' {int(number)}; {REPORT_AND_WAIT}"
    with Run(env, script=script) as running:
        running.process.send_signal(number)
        assert running.process.wait(PATIENCE) == 5


def test_what_the_command_left_running_is_ended(env):
    run(env, "setsid sleep 1000 & sh -c 'sleep 1000 & wait' &")


def test_nothing_is_left_when_the_whole_process_group_is_killed(env):
    with Run(env) as running:
        os.killpg(running.process.pid, signal.SIGKILL)
    wait_until(lambda: not processes_using(env["TMPDIR"]), "every process to end")


def test_a_nested_run_has_a_broker_of_its_own(env):
    inner = "wqd run -- sh -c 'echo $AMQP_PORT $WQD_DATA_DIR'"
    words = run(env, f"echo $AMQP_PORT $WQD_DATA_DIR; {inner}").stdout.split()
    assert len(set(words)) == 4


def test_many_run_side_by_side(env):
    def round_trip(body):
        return run(env, 'amqp-declare-queue -u "$AMQP_URL" -dq jobs >/dev/null;'
                        f'amqp-publish -u "$AMQP_URL" -pr jobs -b {body};'
                        'amqp-get -u "$AMQP_URL" -q jobs').stdout

    bodies = [str(number) for number in range(8)]
    with ThreadPoolExecutor(len(bodies)) as pool:
        assert list(pool.map(round_trip, bodies)) == bodies


def test_a_named_data_directory_is_kept(env, tmp_path):
    run(env, 'amqp-declare-queue -u "$AMQP_URL" -dq jobs', "--data-dir", tmp_path / "kept")
    assert json.loads(run_program("wqdump", tmp_path / "kept", "--json").stdout)["name"] == "jobs"


@pytest.mark.threads
@pytest.mark.parametrize("control", ["crash", "restart"])
def test_the_broker_comes_back_on_the_same_port_with_what_was_confirmed(env, control):
    with Run(env) as running:
        channel = running.channel()
        queue = channel.declare_queue()
        channel.put(queue, "kept")
        running.control(control)
        running.control(control)
        assert running.channel().drain_bodies(queue) == [b"kept"]
    assert running.process.returncode == 0


def test_reset_brings_back_the_store_as_it_was_and_spares_other_files(env, tmp_path):
    store = tmp_path / "store"
    with Run(env, "--data-dir", store) as running:
        running.channel().declare_queue()
        running.control("reset")
        channel = running.channel()
        queue = channel.declare_queue()
        channel.put(queue, "from before")
    (store / "notes.txt").write_text("mine")

    with Run(env, "--data-dir", store) as running:
        for _ in range(2):
            channel = running.channel()
            assert channel.drain_bodies(queue) == [b"from before"]
            channel.put(channel.declare_queue(), "from the test")
            running.control("reset")
    assert json.loads(run_program("wqdump", store, "--json").stdout)["name"] == queue
    assert (store / "notes.txt").read_text() == "mine"


def test_a_broker_that_dies_unasked_fails_the_run(env):
    script = ('for child in $(cat /proc/$PPID/task/$PPID/children); do'
              '  if ls -l /proc/$child/fd | grep -q data.mdb; then kill -KILL $child; fi; '
              'done; while wqctl status >/dev/null 2>&1; do :; done')
    assert "the broker ended unexpectedly" in run(env, script, status=1).stderr


@pytest.mark.parametrize("flags", [[], ["--test-controls"]])
def test_systemd_is_told_when_the_broker_serves(start_broker, flags):
    address = f"wqd-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" + address)
        manager.settimeout(PATIENCE)
        broker = start_broker(*flags, env={"NOTIFY_SOCKET": "@" + address})
        assert manager.recv(100) == b"READY=1"
    assert "Server startup complete;" in broker.log

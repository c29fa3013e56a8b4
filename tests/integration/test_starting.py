"""A start that cannot work says why in one line, exits with 1, and harms nothing."""

import fcntl
import os
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from support import BIN_DIR, PATIENCE, run_program, wait_until


def failed_start(data_dir, port=0):
    result = run_program("wqd", "--data-dir", data_dir, "--port", port, status=1)
    [line] = result.stderr.splitlines()
    assert result.stdout == ""
    return line


def test_a_second_broker_on_a_directory_leaves_the_first_alone(broker):
    channel = broker.channel()
    channel.put(channel.declare_queue("jobs"), "task")
    line = failed_start(broker.data_dir)
    assert str(broker.data_dir) in line and "in use by another wqd" in line
    broker.wqctl("status")
    assert channel.drain_bodies("jobs") == [b"task"]


def test_a_busy_port_is_named(server, tmp_path):
    line = failed_start(tmp_path / "data", server.port)
    assert str(server.port) in line and "in use" in line


def test_an_unwritable_directory_is_named(tmp_path):
    (tmp_path / "locked").mkdir(0o500)
    as_anyone = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    data_dir = tmp_path / "locked" / "data"
    result = subprocess.run([*as_anyone, BIN_DIR / "wqd", "--data-dir", data_dir, "--port", "0"],
                            capture_output=True, text=True, timeout=PATIENCE, check=False)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and str(data_dir) in line and "Permission denied" in line


def test_a_store_of_a_newer_format_is_refused_untouched(broker):
    def contents():
        return {path: path.read_bytes() for path in broker.data_dir.rglob("*") if path.is_file()}

    broker.stop()
    current = broker.data_dir / "CURRENT"
    current.write_text(current.read_text().replace("format 2", "format 3"))
    before = contents()
    assert "format 3" in failed_start(broker.data_dir)
    assert contents() == before


def test_help_and_version_are_results():
    assert "--data-dir" in run_program("wqd", "--help").stdout
    assert re.fullmatch(r"wqd \d+\.\d+\.\d+\n", run_program("wqd", "--version").stdout)


def start_while_held(broker, release, *flags):
    """As after a SIGKILL, when the old process lets go only after the new one has begun."""
    with ThreadPoolExecutor() as pool:
        started = pool.submit(broker.start, "--log-level", "debug", *flags)
        wait_until(lambda: started.done() or "waiting for" in broker.log, "wqd to wait")
        release()
        started.result()


def test_a_start_waits_for_its_port(broker):
    port = broker.port
    broker.stop()
    with socket.create_server(("127.0.0.1", port)) as holder:
        start_while_held(broker, holder.close, "--port", port, "--http-port", 0)
    assert broker.port == port


def test_a_start_waits_for_the_usual_management_port(broker):
    port = urlsplit(broker.http_url).port
    broker.stop()
    with socket.create_server(("127.0.0.1", port)) as holder:
        start_while_held(broker, holder.close, "--port", port - 10000)
    assert urlsplit(broker.http_url).port == port


def test_a_start_waits_for_the_lock_of_its_store(broker):
    broker.stop()
    holder = os.open(broker.data_dir, os.O_RDONLY)
    fcntl.flock(holder, fcntl.LOCK_EX)
    start_while_held(broker, lambda: os.close(holder))
    broker.wqctl("status")

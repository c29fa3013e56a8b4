"""Two containers that share a data directory can have a process of the same id each."""

import fcntl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import BIN_DIR, PATIENCE, wait_until

CONTAINER = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--kill-child",
             "--mount-proc"]

needs_namespaces = pytest.mark.skipif(
    subprocess.run([*CONTAINER, "true"], capture_output=True, check=False).returncode != 0,
    reason="needs a PID namespace of its own")


@needs_namespaces
@pytest.mark.parametrize("args", [["jobs"], ["--verify"], ["--backup", "copy"]])
def test_wqdump_reads_beside_a_broker_with_its_process_id(start_broker, tmp_path, args):
    # The shell is process 1, so the broker is 2, as is the first child of wqdump.
    broker = start_broker(wrapper=[*CONTAINER, "sh", "-c", '"$@"; exit', "sh"])
    try:
        channel = broker.channel()
        channel.put(channel.declare_queue("jobs"), "task")
        result = subprocess.run([*CONTAINER, BIN_DIR / "wqdump", broker.data_dir, *args],
                                cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE,
                                check=False)
    finally:
        broker.kill()
    assert (result.returncode, result.stderr) == (0, "") and result.stdout


def test_a_broker_waits_for_a_reader_with_its_process_id(broker):
    broker.stop()
    [path] = broker.data_dir.glob("*/lock.mdb")
    with path.open("r+b") as lock, ThreadPoolExecutor() as pool:
        fcntl.lockf(lock, fcntl.LOCK_EX, 0, 1)  # A reader locks the byte of its id: take them all.
        started = pool.submit(broker.start)
        wait_until(lambda: started.done() or "same process id" in broker.log, "wqd to wait")
        lock.close()
        started.result()
    broker.wqctl("status")

"""What the tests of compaction share, for one node and for three."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from .waiting import wait_until

MIB = 1 << 20
KEPT = [b"%04d" % number * 250 for number in range(2000)]


def disk_used(broker):
    while True:
        with contextlib.suppress(FileNotFoundError):
            files = broker.data_dir.glob("generation-*/data.mdb")
            return sum(path.stat().st_blocks * 512 for path in files)


def kept(broker):
    return [row["payload"].encode() for row in broker.dump("kept")]


def is_traced(broker):
    tasks = Path(f"/proc/{broker.pid}/task").glob("*/status")
    return all("TracerPid:\t0\n" not in task.read_text() for task in tasks)


def dies_in_a_compaction(broker, call, number):
    """Kills it when one of its threads makes that system call for the given time."""
    command = ["strace", "-qf", "-o", os.devnull, "-p", str(broker.pid), "-e", f"trace={call}",
               "-e", f"inject={call}:signal=KILL:when={number}"]
    with subprocess.Popen(command) as tracer:
        try:
            wait_until(lambda: is_traced(broker), "strace")
            status = broker.wqctl("compact", status=None).returncode
            if status != 0:
                broker.wait_for_exit(-signal.SIGKILL)
        finally:
            tracer.terminate()
    return status != 0

"""A broker to measure, and the means to load it and look at it."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

BIN = Path(os.environ.get("WQD_BIN_DIR", Path(__file__).resolve().parents[2] / "build/bin"))
MIB = 1 << 20

Result = dict[str, Any]
Figures = Iterator[tuple[str, str]]


class Broker:
    """A wqd on a free loopback port, with its data in `directory`."""

    def __init__(self, directory: Path, *flags: str) -> None:
        self.directory = directory
        self.flags = flags
        self.start()

    def start(self) -> float:
        """Returns the milliseconds from exec until it serves."""
        began = time.perf_counter()
        self.process = subprocess.Popen(
            [BIN / "wqd", "--data-dir", self.directory, "--port", "0", "--log-level", "error",
             *self.flags],
            stdout=subprocess.PIPE, text=True)
        assert self.process.stdout is not None
        self.url = self.process.stdout.readline().strip()
        if not self.url:
            raise SystemExit("wqd did not start")
        return (time.perf_counter() - began) * 1000

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.process.send_signal(how)
        self.process.communicate()

    def forget_cache(self) -> None:
        """Restarts it with none of its store in the page cache."""
        self.stop()
        for path in self.directory.rglob("*.mdb"):
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        self.start()

    def proc_field(self, file: str, name: str) -> int:
        lines = Path(f"/proc/{self.process.pid}/{file}").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(name + ":"))

    def anonymous_mib(self) -> float:
        return self.proc_field("status", "RssAnon") / 1024

    def cpu_seconds(self) -> float:
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    def disk_mib(self) -> float:
        return sum(path.stat().st_blocks for path in self.directory.rglob("*")) * 512 / MIB

    def control(self, *words: str) -> str:
        return subprocess.run([BIN / "wqctl", "--data-dir", self.directory, *words],
                              stdout=subprocess.PIPE, text=True, check=True).stdout


@contextmanager
def new_broker(parent: Path, *flags: str) -> Iterator[Broker]:
    directory = Path(tempfile.mkdtemp(prefix="wqd-bench-", dir=parent))
    broker = Broker(directory, *flags)
    try:
        yield broker
    finally:
        broker.stop()
        shutil.rmtree(directory)
        os.sync()  # Freeing its blocks would otherwise slow the next measurement's commits.


def start_load(url: str, flags: str) -> subprocess.Popen[str]:
    return subprocess.Popen([BIN / "wqperf", "--uri", url, "--json", "--interval", "0",
                             *flags.split()], stdout=subprocess.PIPE, text=True)


def finish_load(process: subprocess.Popen[str]) -> Result:
    output, _ = process.communicate()
    if process.returncode != 0:
        raise SystemExit(f"{process.args} failed")
    result: Result = json.loads(output)
    return result


def load(url: str, flags: str) -> Result:
    return finish_load(start_load(url, flags))


def rate_of(result: Result) -> float:
    rates = result["per_second"]
    return float(rates.get("received") or rates.get("confirmed") or rates["sent"])


def fill(url: str, queue: str, count: int, size: int, more: str = "") -> Result:
    return load(url, f"-u {queue} -y 0 -C {count} -s {size} -f persistent -c 5000 {more}")


def wait_until(condition: Callable[[], bool], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("the broker did not get there in time")
        time.sleep(0.002)

#!/usr/bin/python3
"""Keeps one wqd busy with mixed sizes, dying workers and misbehaving clients.

It passes if every confirmed task gets done, and memory, descriptors and the store stay flat. The
wqd is the one in WQD_BIN_DIR, or build/bin.
"""

import argparse
import os
import random
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "integration"))

from mischief import misbehave  # noqa: E402
from support import Broker, wait_until  # noqa: E402
from workload import QUEUES, Workload  # noqa: E402

MIB = 1 << 20
DRAIN_SECONDS_MAX = 300


class Sample(NamedTuple):
    memory: float
    descriptors: float
    store: float

    def __str__(self) -> str:
        return (f"{self.memory / MIB:.1f} MiB of memory, {self.descriptors:.0f} descriptors, "
                f"{self.store / MIB:.0f} MiB on disk")


def sample(broker: Broker) -> Sample:
    """Memory is the anonymous part: the store's mapped pages are the kernel's to drop."""
    status = Path(f"/proc/{broker.pid}/status").read_text()
    files = list(broker.data_dir.glob("*/data.mdb"))
    return Sample(int(status.split("RssAnon:")[1].split()[0]) * 1024,
                  len(os.listdir(f"/proc/{broker.pid}/fd")),
                  max(path.stat().st_size for path in files if path.exists()))


def median(samples: list[Sample]) -> Sample:
    return Sample(*map(statistics.median, zip(*samples)))


def check_flat(samples: list[Sample]) -> None:
    """The first quarter is left for warming up."""
    quarter = len(samples) // 4
    early, late = median(samples[quarter:2 * quarter]), median(samples[-quarter:])
    print(f"second quarter: {early}\nlast quarter:   {late}")
    assert late.memory <= early.memory * 1.15 + MIB, "memory grows"
    assert late.descriptors <= early.descriptors + 5, "descriptors grow"
    assert late.store <= early.store * 1.5 + 16 * MIB, "the store grows"


def repeat(act: Callable[[random.Random], None], seed: str, stop: threading.Event) -> None:
    rng = random.Random(seed)
    while not stop.is_set():
        act(rng)


def is_empty(broker: Broker) -> bool:
    return not any(row[state] for row in broker.dump()
                   for state in ("ready", "unacked", "delayed", "parked"))


def soak(broker: Broker, seconds: float, rate: float, seed: int) -> None:
    idle = sample(broker)
    work = Workload(broker, rate)
    stop_sending, stop_working = threading.Event(), threading.Event()
    senders = [work.publish, work.publish_in_transaction, work.operate,
               lambda rng: misbehave(work, rng)]
    workers = [lambda rng, queue=queue: work.work_a_shift(rng, queue) for queue in QUEUES * 2]
    samples: list[Sample] = []
    with ThreadPoolExecutor(len(senders) + len(workers)) as pool:
        tasks = [pool.submit(repeat, act, f"{seed}-{number}",
                             stop_sending if act in senders else stop_working)
                 for number, act in enumerate(senders + workers)]
        try:
            end = time.monotonic() + seconds
            while time.monotonic() < end and not any(task.done() for task in tasks):
                time.sleep(1)
                samples.append(sample(broker))
                if len(samples) % 60 == 0:
                    print(f"{work}; {median(samples[-60:])}", flush=True)
            stop_sending.set()
            for task in tasks:
                if task.done() or task in tasks[:len(senders)]:
                    task.result()
            work.is_draining = True
            wait_until(lambda: not work.undone and is_empty(broker), "every task to be done",
                       DRAIN_SECONDS_MAX)
        finally:
            stop_sending.set()
            stop_working.set()
            print(work)
    for task in tasks:
        task.result()
    check_flat(samples)
    wait_until(lambda: sample(broker).descriptors <= idle.descriptors, "descriptors to be closed")
    print(f"idle before: {idle}\nidle after:  {sample(broker)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--rate", type=float, default=300, help="tasks a second, at most")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="wqd-soak-") as directory:
        broker = Broker(directory, "--memory-limit", "64MiB").start()
        try:
            soak(broker, options.minutes * 60, options.rate, options.seed)
        finally:
            broker.finish()
        broker.wqdump("--verify")
    print("passed")


if __name__ == "__main__":
    main()

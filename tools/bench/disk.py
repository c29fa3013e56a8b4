"""What the store takes of the disk, and how much it writes."""

import json
import signal
import subprocess
import time
from pathlib import Path

from bulk import Bulk, Queue, encode_publish
from pika.spec import Confirm
from rig import MIB, Broker, Figures, fill, finish_load, new_broker, start_load, wait_until
from stalls import measure

GIB = 1 << 30


def live_bytes(broker: Broker) -> int:
    time.sleep(1)
    return int(json.loads(broker.control("status", "--json"))["status"]["disk_live_bytes"])


def has_thread(broker: Broker, name: str) -> bool:
    time.sleep(0.1)
    return name in subprocess.getoutput(f"cat /proc/{broker.process.pid}/task/*/comm")


def compact(broker: Broker) -> None:
    broker.control("compact")
    wait_until(lambda: not has_thread(broker, "wqd-remover"), 1200)


def compaction(parent: Path, _: str | None) -> Figures:
    with new_broker(parent) as broker:
        for _round in range(4):
            fill(broker.url, "kept", GIB // 2 // 4096 * 4, 900)
            fill(broker.url, "gone", 3 * GIB // 2 // 4096 * 4, 900)
        broker.control("purge", "gone")
        wait_until(lambda: live_bytes(broker) < 2.2 * GIB, 1200)
        before = broker.disk_mib()
        busy = start_load(broker.url, "-u busy -y 0 -f persistent -s 1000 -r 10000 -c 1000")
        quiet = start_load(broker.url, "-f persistent -s 200 -r 200 -c 100 -q 100 -y 0")
        began = time.perf_counter()
        cpu_wait, _cpu = measure(broker, lambda: compact(broker))
        seconds = time.perf_counter() - began
        for process in busy, quiet:
            process.send_signal(signal.SIGINT)
        wait = max(finish_load(each)["latency_ms"]["confirm"]["max"] for each in (busy, quiet))
        yield "2 GiB live of 8, compacted under 10,000 publishes a second", (
            f"{before:,.0f} to {broker.disk_mib():,.0f} MiB in {seconds:.1f} s")
        yield "the slowest confirm meanwhile", f"{wait:.1f} ms; {cpu_wait * 1000:.0f} ms of CPU"


def written_mib(broker: Broker) -> float:
    return broker.proc_field("io", "wchar") / MIB


def publish_keyed(broker: Broker, count: int, deduplicate: bool) -> None:
    """With up to 5,000 unconfirmed, as `fill` does."""
    client = Bulk(broker.url)
    client.call(Queue.Declare(queue="keyed", durable=True,
                              arguments={"x-message-deduplication": deduplicate}))
    client.call(Confirm.Select())
    task = encode_publish("", "keyed", bytes(200), {"x-deduplication-header": "12345678"})
    confirmed = 0
    for first in range(0, count, 500):
        client.socket.sendall(b"".join(task.replace(b"12345678", b"%08d" % number)
                                       for number in range(first, first + 500)))
        while confirmed < (first - 4000 if first + 500 < count else count):
            confirmed = client.next_method().delivery_tag


def writes(parent: Path, _: str | None) -> Figures:
    with new_broker(parent) as broker:
        fill(broker.url, "never", 300_000, 200, "-e later --delay 600000-4200000")
        yield "written for 300,000 delays over an hour", f"{written_mib(broker):,.0f} MiB"
    for deduplicate in False, True:
        with new_broker(parent) as broker:
            publish_keyed(broker, 300_000, deduplicate)
            yield (f"written for 300,000 tasks, {'' if deduplicate else 'not '}deduplicated",
                   f"{written_mib(broker):,.0f} MiB")
    with new_broker(parent, "--test-controls") as broker:
        fill(broker.url, "due", 5000, 200, "-e later --delay 600000-4200000")
        began = time.perf_counter()
        broker.control("test", "advance-clock", "2h")
        yield "advancing the clock past 5,000 due times", f"{time.perf_counter() - began:.2f} s"

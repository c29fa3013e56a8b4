"""What wqd costs as backlogs, connections and queues grow."""

import random
import signal
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from bulk import Basic, Bulk, Queue, encode
from pika.spec import Exchange
from rig import Broker, Figures, fill, finish_load, load, new_broker, start_load, wait_until

BACKLOG = 10_000_000


def until_first_message(broker: Broker, queue: str) -> float:
    """Kills it, and returns the milliseconds from the exec of the next to a delivery."""
    broker.stop(signal.SIGKILL)
    began = time.perf_counter()
    broker.start()
    client = Bulk(broker.url)
    assert isinstance(client.call(Basic.Get(queue=queue)), Basic.GetOk)
    return (time.perf_counter() - began) * 1000


def longest_wait_during(broker: Broker, work: Callable[[], object]) -> str:
    quiet = start_load(broker.url, "-f persistent -s 200 -r 200 -c 100 -q 100")
    time.sleep(0.3)
    work()
    quiet.send_signal(signal.SIGINT)
    return f"{finish_load(quiet)['latency_ms']['delivery']['max']:.1f} ms"


def backlog(parent: Path, _: str | None) -> Figures:
    with new_broker(parent) as broker:
        yield "a quiet queue's longest wait, beside a flood", longest_wait_during(
            broker, lambda: fill(broker.url, "deep", BACKLOG, 200))
        yield "memory with 10 million messages of 200 bytes", f"{broker.anonymous_mib():.1f} MiB"
        yield "disk with them", f"{broker.disk_mib():,.0f} MiB"
        restart_ms = median(until_first_message(broker, "deep") for _ in range(3))
        yield "from exec to a delivery after SIGKILL with them", f"{restart_ms:.0f} ms"
        broker.forget_cache()
        yield "a quiet queue's longest wait, beside a cold drain", longest_wait_during(
            broker, lambda: load(broker.url, f"-u deep -x 0 -D {BACKLOG} -q 5000"))
        time.sleep(30)
        yield "disk 30 s after they are drained", f"{broker.disk_mib():.0f} MiB"

        def purge() -> None:
            Bulk(broker.url).call(Queue.Purge(queue="deep"))
            wait_until(lambda: broker.disk_mib() < 128)

        fill(broker.url, "deep", BACKLOG, 200)
        yield "a quiet queue's longest wait, beside a purge", longest_wait_during(broker, purge)


def pinning(parent: Path, _: str | None) -> Figures:
    with new_broker(parent) as broker:
        fill(broker.url, "work", 1, 1024)
        holder = Bulk(broker.url)
        holder.call(Basic.Get(queue="work"))
        for _round in range(20):
            fill(broker.url, "work", 50_000, 1024)
            load(broker.url, "-u work -x 0 -D 50000 -q 1000")
        yield "disk after 1 GiB has passed an unacked message", f"{broker.disk_mib():.0f} MiB"


def idling(parent: Path, _: str | None) -> Figures:
    with new_broker(parent) as broker:
        fill(broker.url, "waiting", 1000, 200)
        time.sleep(2)
        cpu, written = broker.cpu_seconds(), broker.proc_field("io", "write_bytes")
        time.sleep(10)
        written = broker.proc_field("io", "write_bytes") - written
        yield "idle", f"{(broker.cpu_seconds() - cpu) / 10:.2%} of a core, {written} bytes written"
        clients = [Bulk(broker.url) for _ in range(10_000)]
        yield f"memory with {len(clients):,} idle connections", f"{broker.anonymous_mib():.1f} MiB"
        for client in clients:
            client.close()


def starting(parent: Path, _: str | None) -> Figures:
    def start_ms(broker: Broker, is_new: bool) -> float:
        broker.stop()
        if is_new:
            broker.directory /= "new"
        return broker.start()

    for name, is_new in (("a new store", True), ("an existing store", False)):
        with new_broker(parent) as broker:
            times = [start_ms(broker, is_new) for _ in range(9)]
            yield f"from exec to serving, {name}", f"{median(times):.1f} ms"
    with new_broker(parent) as broker:
        client = Bulk(broker.url)
        client.socket.sendall(encode(Queue.Declare(queue=f"q{number}", durable=True, nowait=True)
                                     for number in range(1, 100_001)))
        client.close()
        load(broker.url, "-p --queue-pattern q%d -T 100000 -y 0 -C 100000 -f persistent -c 5000")
        times = [start_ms(broker, False) for _ in range(3)]
        yield "from exec to serving, 100,000 durable queues", f"{median(times):.0f} ms"


def random_acks(broker: Broker, count: int) -> float:
    fill(broker.url, "held", count, 16)
    client = Bulk(broker.url)
    client.hold("held", count)
    tags = random.Random(1).sample(range(1, count + 1), count)
    acks = encode(Basic.Ack(tag) for tag in tags)
    began = time.perf_counter()
    client.socket.sendall(acks)
    client.close()
    return time.perf_counter() - began


def expiring(broker: Broker, count: int) -> float:
    broker.control("policy", "set", "expire", "aging", '{"message-ttl": 3600000}')
    fill(broker.url, "aging", count, 16)
    client = Bulk(broker.url)
    began = time.perf_counter()
    broker.control("test", "advance-clock", "2h")
    wait_until(lambda: client.count("aging") == 0)
    return time.perf_counter() - began


def binding(broker: Broker, count: int) -> float:
    client = Bulk(broker.url)
    client.call(Exchange.Declare(exchange="events", type="topic", durable=True))
    client.call(Queue.Declare(queue="bound", durable=True))
    binds = encode(Queue.Bind(queue="bound", exchange="events", routing_key=f"a.{number}.*",
                              nowait=True) for number in range(count))
    began = time.perf_counter()
    client.socket.sendall(binds)
    client.close()
    return time.perf_counter() - began


def growth(parent: Path, _: str | None) -> Figures:
    for name, job, count in (("acks in random order", random_acks, 1_000_000),
                             ("messages expiring together", expiring, 1_000_000),
                             ("durable topic bindings", binding, 100_000)):
        seconds = []
        for size in (count // 10, count):
            with new_broker(parent, "--test-controls") as broker:
                seconds.append(job(broker, size))
        yield f"{count // 10:,} and {count:,} {name}", "{:.3f} s and {:.3f} s".format(*seconds)


def delays(parent: Path, _: str | None) -> Figures:
    for window in (200, 1000):
        with new_broker(parent) as broker:
            result = load(broker.url, "-e later --delay 1-60000 -C 1000000 -s 200 -f persistent "
                                      f"-c {window} -q 5000 --stall-timeout 70")
        lateness = result["latency_ms"]["lateness"]
        yield f"a million delays within a minute, {window:,} unconfirmed", (
            f"{result['early']} early, p50 {lateness['p50']:.1f} ms late, "
            f"p99 {lateness['p99']:.1f} ms")
    with new_broker(parent) as broker:
        fill(broker.url, "never", BACKLOG, 200, "-e later --delay 86400000")
        yield "memory with 10 million delayed messages", f"{broker.anonymous_mib():.1f} MiB"

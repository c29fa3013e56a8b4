"""What groups cost, and how well turns and rate limits hold."""

import bisect
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from bulk import Basic, Bulk, encode, encode_publish
from rig import Broker, Figures, fill, load, new_broker, rate_of
from scale import until_first_message
from throughput import RUNS, rate

TASKS, GROUPS, FLOOD = 10_000_000, 1_000_000, 1_000_000
RATE_LIMIT, WORKERS, DELIVERIES_EACH = 10, 10, 20


def beside_plain(url: str) -> Figures:
    for name in "durable", "drain":
        runs = [[rate(name, url, more) for more in ("", "--groups 100")] for _ in range(RUNS)]
        plain, grouped = (median(column) for column in zip(*runs))
        yield f"{name} with 100 groups", f"{grouped:,.0f}/s, {grouped / plain:.0%} of a plain queue"


def next_delivery(worker: Bulk) -> tuple[int, bytes]:
    """Its tag, and the frame with its body."""
    tag = worker.next_method().delivery_tag
    worker.next_frame()
    return tag, worker.next_frame()


def place_behind_flood(broker: Broker) -> int:
    fill(broker.url, "flood", FLOOD, 200, "--groups 1")
    worker = Bulk(broker.url)
    worker.call(Basic.Qos(prefetch_count=1))
    worker.call(Basic.Consume(queue="flood"))
    tag, body = next_delivery(worker)
    broker.control("publish", "flood", "another tenant's", "--header", "group=other")
    place = 0
    while b"another tenant's" not in body:
        worker.socket.sendall(encode([Basic.Ack(tag)]))
        tag, body = next_delivery(worker)
        place += 1
    return place


def paced_deliveries(broker: Broker) -> list[float]:
    """When the workers got them."""
    def work(worker: Bulk) -> list[float]:
        times = []
        for _ in range(DELIVERIES_EACH):
            next_delivery(worker)
            times.append(time.monotonic())
        return times

    broker.control("declare", "paced", "--arg", f"x-rate-limit={RATE_LIMIT}")
    workers = [Bulk(broker.url) for _ in range(WORKERS)]
    for worker in workers:
        worker.call(Basic.Qos(prefetch_count=DELIVERIES_EACH))
        worker.call(Basic.Consume(queue="paced"))
    with ThreadPoolExecutor(WORKERS) as pool:
        results = pool.map(work, workers)
        producer = Bulk(broker.url)
        producer.socket.sendall(encode_publish("", "paced", b"task") * WORKERS * DELIVERIES_EACH)
        return sorted(at for times in results for at in times)


def fairness(parent: Path, _: str | None) -> Figures:
    with new_broker(parent) as broker:
        yield (f"another tenant's task behind a flood of {FLOOD:,}",
               f"delivery number {place_behind_flood(broker)}")
        times = paced_deliveries(broker)
    most = max(bisect.bisect_left(times, at + 1) - index for index, at in enumerate(times))
    share = (len(times) - 1) / (times[-1] - times[0]) / RATE_LIMIT
    yield (f"{WORKERS} workers under a limit of {RATE_LIMIT} a second",
           f"at most {most} in a second, {share:.1%} of what is allowed")


def drain(url: str) -> float:
    return rate_of(load(url, f"-p -u keyed -x 0 -D {TASKS} -q 5000 --auto-delete true"))


def groups(parent: Path, rabbitmq: str | None) -> Figures:
    with new_broker(parent) as broker:
        yield from beside_plain(broker.url)
    what = f"{TASKS:,} tasks in {GROUPS:,} groups"
    with new_broker(parent) as broker:
        filled = rate_of(fill(broker.url, "keyed", TASKS, 200, f"--groups {GROUPS}"))
        yield f"memory with {what}", f"{broker.anonymous_mib():.1f} MiB"
        yield "disk with them", f"{broker.disk_mib():,.0f} MiB"
        restart_ms = median(until_first_message(broker, "keyed") for _ in range(3))
        yield "from exec to a delivery after SIGKILL with them", f"{restart_ms:.0f} ms"
        yield "fill and drain of them", f"{filled:,.0f}/s and {drain(broker.url):,.0f}/s"
        yield "memory after the drain", f"{broker.anonymous_mib():.1f} MiB"
    if rabbitmq:
        filled = rate_of(fill(rabbitmq, "keyed", TASKS, 200, "--quorum-queue"))
        yield ("the same without groups, RabbitMQ quorum",
               f"{filled:,.0f}/s and {drain(rabbitmq):,.0f}/s")

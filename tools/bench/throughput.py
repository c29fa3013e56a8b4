"""Rates and latency, which any AMQP broker can be measured for."""

from pathlib import Path
from statistics import median

from rig import Figures, fill, finish_load, load, new_broker, rate_of, start_load

SECONDS, RUNS, BACKLOG = 3, 3, 300_000
DURABLE = "-f persistent -s 1024 -c 1000 -q 1000"

# Later flags win over those of DURABLE.
WORKLOADS = {
    "durable": DURABLE,
    "small": f"{DURABLE} -s 16",
    "large": f"{DURABLE} -s 65536 -c 50 -q 50",
    "one-by-one": f"{DURABLE} -c 1",
    "synced": f"{DURABLE} -c 1 -y 0",
    "web-tasks": f"{DURABLE} -x 32 -y 8 -c 1 -q 1",
    "fair-dispatch": f"{DURABLE} -y 8 -c 100 -q 1",
    "many-queues": f"{DURABLE} -x 100 -y 100 -c 10 -q 10 --queue-pattern bench-%d -T 100 "
                   "--auto-delete true",
    "transient": "-s 16 --autoack",
}


def timed_rate(url: str, flags: str) -> float:
    return rate_of(load(url, f"{flags} -z {SECONDS}"))


def fill_rate(url: str, more: str = "") -> float:
    return rate_of(fill(url, "bench", BACKLOG, 1024, f"-c 1000 --auto-delete true {more}"))


def drain_rate(url: str, more: str) -> float:
    fill(url, "bench", BACKLOG, 1024, more)
    return rate_of(load(url, f"-u bench -x 0 -D {BACKLOG} -q 1000 --auto-delete true {more}"))


def rate(name: str, url: str, more: str) -> float:
    if name == "fill":
        return fill_rate(url, more)
    if name == "drain":
        return drain_rate(url, more)
    return timed_rate(url, f"{WORKLOADS[name]} {more}")


def sides(url: str, rabbitmq: str | None) -> list[tuple[str, str, str]]:
    others = [("classic", rabbitmq, ""), ("quorum", rabbitmq, "--quorum-queue")] if rabbitmq else []
    return [("wqd", url, ""), *others]


def throughput(parent: Path, rabbitmq: str | None) -> Figures:
    with new_broker(parent) as broker:
        brokers = sides(broker.url, rabbitmq)
        for name in [*WORKLOADS, "fill", "drain"]:
            runs = [[rate(name, url, more) for _, url, more in brokers] for _ in range(RUNS)]
            rates = [median(column) for column in zip(*runs)]
            text = "  ".join(f"{side[0]} {each:9,.0f}/s" for side, each in zip(brokers, rates))
            peers = rates[2:] if name == "synced" else rates[1:]  # A classic queue does not sync.
            yield name, text + (f"  {rates[0] / max(peers):.1f}x" if peers else "")


def latency(parent: Path, rabbitmq: str | None) -> Figures:
    with new_broker(parent) as broker:
        for side, url, more in sides(broker.url, rabbitmq):
            results = [load(url, f"{DURABLE} -r 5000 -z 5 {more}") for _ in range(RUNS)]
            p99 = median(result["latency_ms"]["delivery"]["p99"] for result in results)
            yield f"publish to delivery at 5,000/s, p99, {side}", f"{p99:.2f} ms"


def age(url: str) -> None:
    """Interleaves eight queues of four sizes in the file, and drains one of each size."""
    shapes = [(100, 400_000), (2100, 60_000), (9000, 15_000), (100_000, 1500)]
    loads = [start_load(url, f"-u {fate}-{size} -y 0 -C {count} -s {size} -f persistent "
                             f"-c {max(1, count // 2000)}")
             for size, count in shapes for fate in ("stays", "goes")]
    for process in loads:
        finish_load(process)
    for size, count in shapes:
        load(url, f"-u goes-{size} -x 0 -D {count} -q 1000")


def aging(parent: Path, _: str | None) -> Figures:
    def rates(url: str) -> list[float]:
        return [median(rate(name, url, "") for _ in range(RUNS)) for name in ("durable", "fill")]

    with new_broker(parent) as broker:
        new = rates(broker.url)
    with new_broker(parent) as broker:
        age(broker.url)
        aged = rates(broker.url)
    for name, before, after in zip(("durable", "fill"), new, aged):
        yield f"{name} on a store half drained of mixed sizes", f"{after / before:.0%} of a new one"

"""What a queue's history costs."""

from pathlib import Path
from statistics import median

from rig import Figures, load, new_broker
from scale import BACKLOG, until_first_message
from throughput import RUNS, rate

KEEP_A_DAY = ("policy", "set", "history", ".", '{"history-ttl": 86400000}')
ROUNDS, ROUND_SIZE = 10, 200_000


def work_off(url: str, count: int, size: int) -> None:
    load(url, f"-u work -C {count} -D {count} -s {size} -f persistent -c 5000 -q 5000")


def rates(parent: Path) -> Figures:
    runs = []
    for _ in range(RUNS):
        with new_broker(parent) as broker:
            filling = rate("fill", broker.url, "")
        with new_broker(parent) as broker:
            broker.control(*KEEP_A_DAY)
            runs.append((rate("durable", broker.url, ""), filling))
    kept, filling = map(median, zip(*runs))
    yield "durable with history", f"{kept:,.0f}/s, {kept / filling:.0%} of fill's {filling:,.0f}/s"


def depth(parent: Path) -> Figures:
    with new_broker(parent) as broker:
        broker.control(*KEEP_A_DAY)
        work_off(broker.url, BACKLOG, 200)
        yield "memory with 10 million finished of 200 bytes", f"{broker.anonymous_mib():.1f} MiB"
        yield "disk with them", f"{broker.disk_mib():,.0f} MiB"
        broker.control("publish", "work", "waiting")
        restart_ms = median(until_first_message(broker, "work") for _ in range(3))
        yield "from exec to a delivery after SIGKILL with them", f"{restart_ms:.0f} ms"


def steadiness(parent: Path, name: str, definition: str) -> Figures:
    with new_broker(parent) as broker:
        broker.control("policy", "set", "history", ".", definition)
        sizes = []
        for _ in range(ROUNDS):
            work_off(broker.url, ROUND_SIZE, 1024)
            sizes.append(broker.disk_mib())
    yield f"disk after 1 and 2 million of 1 KiB, {name}", (
        f"{sizes[ROUNDS // 2 - 1]:.0f} MiB and {sizes[-1]:.0f} MiB")


def history(parent: Path, _: str | None) -> Figures:
    yield from rates(parent)
    yield from depth(parent)
    yield from steadiness(parent, "capped at 64 MiB", '{"history-max-bytes": 67108864}')
    yield from steadiness(parent, "kept for 1 s", '{"history-ttl": 1000}')

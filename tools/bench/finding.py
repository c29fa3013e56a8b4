"""Finding, cancelling and removing single messages among few and among many."""

import random
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from bulk import Bulk, encode_publish
from pika.spec import Exchange
from rig import Broker, Figures, fill, new_broker
from stalls import holding, send

DAY_MS = 86_400_000
TRIES = 21


def median_ms(broker: Broker, commands: list[list[str]]) -> str:
    """Of wqctl's whole run, and of the broker's processor time during it."""
    times = []
    for words in commands:
        began, cpu = time.perf_counter(), broker.cpu_seconds()
        if not broker.control(*words):
            raise SystemExit(f"{words} found nothing")
        times.append((time.perf_counter() - began, broker.cpu_seconds() - cpu))
    wall, cpu = (median(column) * 1000 for column in zip(*times))
    return f"{wall:.1f} ms, with {cpu:.2f} ms of the broker's CPU"


def cancelling(broker: Broker, count: int) -> str:
    client = Bulk(broker.url)
    client.call(Exchange.Declare(exchange="later", type="x-delayed-message", durable=True,
                                 arguments={"x-delayed-type": "direct"}))
    for first in range(0, count, 1000):
        send(client, b"".join(
            encode_publish("later", "jobs", bytes(200), {"x-delay": DAY_MS}, f"job-{number}")
            for number in range(first, first + 1000)))
    return median_ms(broker, [
        ["remove", "later", "--exchange", "--property", f"message_id=job-{number}"]
        for number in random.Random(1).sample(range(count), TRIES)])


def opening(broker: Broker, count: int) -> str:
    fill(broker.url, "deep", count, 200)
    return median_ms(broker, [["messages", "deep", "--id", f"1-{number}", "--json"]
                              for number in random.Random(1).sample(range(100, count), TRIES)])


def removing_unacked(broker: Broker, count: int) -> str:
    worker = holding(broker, count)
    figure = median_ms(broker, [["remove", "held", "--state", "unacked"]])
    worker.close()
    return figure


CASES: tuple[tuple[str, Callable[[Broker, int], str], tuple[int, int]], ...] = (
    ("cancel by message_id among {} delayed", cancelling, (1000, 1_000_000)),
    ("open by id among {}", opening, (1000, 4_000_000)),
    ("remove {} unacked", removing_unacked, (100_000, 1_000_000)),
)


def finding(parent: Path, _: str | None) -> Figures:
    for name, measure, counts in CASES:
        for count in counts:
            with new_broker(parent) as broker:
                yield name.format(f"{count:,}"), measure(broker, count)

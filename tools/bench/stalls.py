"""How long one client's large request keeps the others waiting.

Each case prepares its request for a given size, and returns what makes it."""

import multiprocessing
import socket
import time
from collections.abc import Callable, Iterable
from multiprocessing.connection import Connection
from pathlib import Path

import importing
import listings
from bulk import Basic, Bulk, Queue, encode, encode_publish
from pika.amqp_object import Method
from pika.spec import Confirm, Exchange, Tx
from rig import Broker, Figures, fill, new_broker, wait_until

Work = Callable[[], object]


def watch_confirms(broker: Broker, pipe: Connection) -> None:
    client = Bulk(broker.url)
    client.call(Queue.Declare(queue="bystander", durable=True))
    client.call(Confirm.Select())
    task = encode_publish("", "bystander", b"task")
    pipe.send(None)
    most = 0.0
    while not pipe.poll(0.002):
        before = broker.cpu_seconds()
        client.socket.sendall(task)
        client.next_method()
        most = max(most, broker.cpu_seconds() - before)
    pipe.send(most)


def measure(broker: Broker, work: Work) -> tuple[float, float]:
    """The broker's CPU seconds during another client's slowest confirm, and during the work."""
    ours, theirs = multiprocessing.Pipe()
    bystander = multiprocessing.get_context("fork").Process(target=watch_confirms,
                                                            args=(broker, theirs), daemon=True)
    bystander.start()
    ours.recv()
    before = broker.cpu_seconds()
    work()
    spent = broker.cpu_seconds() - before
    time.sleep(0.2)
    ours.send(None)
    most: float = ours.recv()
    bystander.join()
    return most, spent


def send(client: Bulk, frames: bytes) -> None:
    client.socket.sendall(frames)
    client.call(Basic.Qos())


def send_methods(client: Bulk, methods: Iterable[Method]) -> None:
    send(client, encode(methods))


def holding(broker: Broker, count: int) -> Bulk:
    fill(broker.url, "held", count, 16)
    client = Bulk(broker.url)
    client.hold("held", count)
    return client


def routing(broker: Broker, kind: str, count: int) -> Work:
    client = Bulk(broker.url)
    client.call(Exchange.Declare(exchange="wide", type=kind))
    send_methods(client, (method for number in range(count) for method in (
        Queue.Declare(queue=f"q{number}", nowait=True),
        Queue.Bind(queue=f"q{number}", exchange="wide", routing_key="1", nowait=True,
                   arguments={"kind": "order", "shop": number}))))
    frames = b"".join(encode_publish("wide", str(number), b"task",
                                     {"kind": "order", "shop": number})
                      for number in range(500))
    return lambda: send(client, frames)


def by_headers(broker: Broker, count: int) -> Work:
    return routing(broker, "headers", count)


def by_hash(broker: Broker, count: int) -> Work:
    return routing(broker, "x-consistent-hash", count)


def fanning_out(broker: Broker, count: int) -> Work:
    return routing(broker, "fanout", count)


def acks_in_a_transaction(broker: Broker, count: int) -> Work:
    client = holding(broker, count)
    client.call(Tx.Select())
    acks = encode(Basic.Ack(tag, multiple=True) for tag in range(1, count + 1))
    return lambda: (client.socket.sendall(acks), client.call(Tx.Commit()))


def one_ack(broker: Broker, count: int) -> Work:
    client = holding(broker, count)
    return lambda: send_methods(client, [Basic.Ack(count, multiple=True)])


def hanging_up(broker: Broker, count: int) -> Work:
    client, other = holding(broker, count), Bulk(broker.url)
    # A mere close would leave it open in the bystander's process.
    return lambda: (client.socket.shutdown(socket.SHUT_RDWR),
                    wait_until(lambda: other.count("held") == count))


def purging(broker: Broker, count: int) -> Work:
    holding(broker, count).close()
    return lambda: Bulk(broker.url).call(Queue.Purge(queue="held"))


def deleting(broker: Broker, count: int) -> Work:
    holding(broker, count).close()
    return lambda: Bulk(broker.url).call(Queue.Delete(queue="held"))


def removing(broker: Broker, count: int) -> Work:
    holding(broker, count).close()
    return lambda: broker.control("remove", "held", "--state", "ready")


def closing_consumers(broker: Broker, count: int) -> Work:
    client = Bulk(broker.url)
    client.call(Queue.Declare(queue="one", arguments={"x-single-active-consumer": True}))
    send_methods(client, (Basic.Consume(queue="one", consumer_tag=f"c{number}", nowait=True)
                          for number in range(count)))
    return client.close


def closing_exclusive(broker: Broker, count: int) -> Work:
    client = Bulk(broker.url)
    send_methods(client, (Queue.Declare(queue=f"q{number}", exclusive=True, nowait=True)
                          for number in range(count)))
    return client.close


def committing(broker: Broker, count: int) -> Work:
    client = Bulk(broker.url)
    client.call(Queue.Declare(queue="large", durable=True))
    client.call(Tx.Select())
    send(client, encode_publish("", "large", bytes(1000)) * count)
    return lambda: client.call(Tx.Commit())


CASES: tuple[tuple[str, Callable[[Broker, int], Work], int], ...] = (
    ("500 publishes, {} header bindings", by_headers, 10_000),
    ("500 publishes, {} hash bindings", by_hash, 10_000),
    ("500 publishes, each to {} queues", fanning_out, 1000),
    ("{} multiple acks in a transaction", acks_in_a_transaction, 50_000),
    ("one ack for {}", one_ack, 1_000_000),
    ("hanging up with {} unacked", hanging_up, 1_000_000),
    ("purging {} requeued", purging, 1_000_000),
    ("deleting a queue of {} requeued", deleting, 1_000_000),
    ("removing {} requeued", removing, 1_000_000),
    ("closing {} single-active consumers", closing_consumers, 20_000),
    ("closing {} exclusive queues", closing_exclusive, 100_000),
    ("committing {} messages of 1,000 bytes", committing, 150_000),
    *importing.CASES,
    *listings.CASES,
)


def stalls(parent: Path, _: str | None) -> Figures:
    for name, prepare, count in CASES:
        with new_broker(parent) as broker:
            _, tenth = measure(broker, prepare(broker, count // 10))
        with new_broker(parent) as broker:
            wait, whole = measure(broker, prepare(broker, count))
        yield name.format(f"{count:,}"), (
            f"others wait {wait * 1000:.0f} ms; {whole * 1000:.0f} ms of CPU, "
            f"and {tenth * 1000:.0f} ms for a tenth")

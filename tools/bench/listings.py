"""The cases of stalls.py in which somebody looks at a large broker through the HTTP API."""

import socket
from collections.abc import Callable

from bulk import Basic, Bulk, Queue, encode
from rig import Broker

Work = Callable[[], object]

# What the web page asks for at each refresh of its overview.
OVERVIEW = ("/api/attention", "/api/queues?page=1&page_size=8&sort=messages&sort_reverse=true",
            "/api/overview?lengths_age=600&lengths_incr=5&msg_rates_age=600&msg_rates_incr=5")


def fetch(broker: Broker, *paths: str) -> None:
    for path in paths:
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(str(broker.directory / "wqd.sock"))
            link.sendall(f"GET {path} HTTP/1.1\r\nHost: wqd\r\nConnection: close\r\n\r\n".encode())
            reply = link.makefile("rb")
            status = reply.readline()
            if b" 200 " not in status:
                raise SystemExit(f"{path}: {status!r}")
            while reply.read(1 << 20):
                pass


def among_queues(*paths: str) -> Callable[[Broker, int], Work]:
    def prepare(broker: Broker, count: int) -> Work:
        client = Bulk(broker.url)
        client.socket.sendall(encode(Queue.Declare(queue=f"q{number}", nowait=True)
                                     for number in range(count)))
        client.call(Basic.Qos())
        return lambda: fetch(broker, *paths)
    return prepare


def among_consumers(broker: Broker, count: int) -> Work:
    client = Bulk(broker.url)
    client.call(Queue.Declare(queue="one"))
    client.socket.sendall(encode(Basic.Consume(queue="one", consumer_tag=f"c{number}", nowait=True)
                                 for number in range(count)))
    client.call(Basic.Qos())
    return lambda: (fetch(broker, "/api/queues/%2F/one"), client)


CASES = (
    ("a page of 10 out of {} queues", among_queues("/api/queues?page=1&page_size=10"), 300_000),
    ("the page's overview of {} queues", among_queues(*OVERVIEW), 100_000),
    ("listing all of {} queues", among_queues("/api/queues"), 100_000),
    ("the metrics of each of {} queues", among_queues("/metrics/per-object"), 100_000),
    ("showing a queue with {} consumers", among_consumers, 100_000),
)

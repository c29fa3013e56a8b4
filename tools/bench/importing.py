"""The cases of stalls.py in which somebody loads a large definitions file."""

import json
import socket
from collections.abc import Callable

from rig import Broker

Work = Callable[[], object]


def importing(broker: Broker, count: int) -> Work:
    names = [f"q{number}" for number in range(count)]
    body = json.dumps({
        "queues": [{"name": name, "vhost": "/", "durable": True} for name in names],
        "bindings": [{"vhost": "/", "source": "amq.direct", "destination": name,
                      "destination_type": "queue", "routing_key": name} for name in names],
    }).encode()

    def post() -> None:
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(str(broker.directory / "wqd.sock"))
            link.sendall(b"POST /api/definitions HTTP/1.1\r\nHost: wqd\r\n"
                         b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            status = link.makefile("rb").readline()
        if b" 204 " not in status:
            raise SystemExit(f"the import failed: {status!r}")

    return post


def importing_again(broker: Broker, count: int) -> Work:
    post = importing(broker, count)
    post()
    return post


CASES = (
    ("importing {} queues with bindings", importing, 100_000),
    ("importing the same {} again", importing_again, 100_000),
)

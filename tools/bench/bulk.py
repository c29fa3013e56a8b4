"""An AMQP connection that sends many methods without waiting, which pika's own cannot."""

import socket
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from pika import frame, spec
from pika.amqp_object import Method

Connection, Channel, Queue, Basic = spec.Connection, spec.Channel, spec.Queue, spec.Basic


def encode(methods: Iterable[Method]) -> bytes:
    return b"".join(frame.Method(1, method).marshal() for method in methods)


def encode_publish(exchange: str, key: str, body: bytes,
                   headers: dict[str, Any] | None = None, message_id: str | None = None) -> bytes:
    """A persistent message of one body frame."""
    properties = spec.BasicProperties(delivery_mode=2, headers=headers, message_id=message_id)
    return (encode([Basic.Publish(exchange=exchange, routing_key=key)]) +
            frame.Header(1, len(body), properties).marshal() + frame.Body(1, body).marshal())


class Bulk:
    """Logs in as guest, and opens one channel."""

    def __init__(self, url: str) -> None:
        address = urlsplit(url)
        self.socket = socket.create_connection((address.hostname, address.port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")
        self.socket.sendall(frame.ProtocolHeader().marshal())
        self.next_method()
        self.call(Connection.StartOk({}, "PLAIN", "\0guest\0guest"), channel=0)
        self.socket.sendall(frame.Method(0, Connection.TuneOk(1, 131072, 0)).marshal())
        self.call(Connection.Open(), channel=0)
        self.call(Channel.Open())

    def next_frame(self) -> bytes:
        head = self.input.read(7)
        if not head:
            raise SystemExit("the broker closed the connection")
        return head + self.input.read(int.from_bytes(head[3:], "big") + 1)

    def next_method(self) -> Method:
        method = frame.decode_frame(self.next_frame())[1].method
        if isinstance(method, (Connection.Close, Channel.Close)):
            raise SystemExit(method.reply_text)
        return method

    def call(self, method: Method, channel: int = 1) -> Method:
        self.socket.sendall(frame.Method(channel, method).marshal())
        return self.next_method()

    def count(self, queue: str) -> int:
        return int(self.call(Queue.Declare(queue=queue, passive=True)).message_count)

    def hold(self, queue: str, count: int) -> None:
        """Takes every message of the queue, each of one body frame, and acks none."""
        self.call(Basic.Consume(queue=queue))
        for _ in range(3 * count):
            self.next_frame()

    def close(self) -> None:
        self.call(Connection.Close(200, "", 0, 0), channel=0)
        self.socket.close()

"""A small synchronous AMQP client that sends whatever it is told to, right or wrong.

It has no thread and sends no heartbeats, so a test decides every frame and sees every reply.
"""

import contextlib
import itertools
import secrets
import socket
import struct
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from . import wire
from .methods import FIELDS, WITH_CONTENT
from .waiting import PATIENCE, wait_until

CAPABILITIES = dict.fromkeys(
    ["authentication_failure_close", "basic.nack", "connection.blocked", "consumer_cancel_notify",
     "publisher_confirms"], True)

_UNIQUE_MARK = f"-{secrets.token_hex(4)}-"
_serial = itertools.count()


def unique(stem="q"):
    """A name that no other test has. What `Channel.call` declares under it is cleaned up."""
    return f"{stem}{_UNIQUE_MARK}{next(_serial)}"


class Address(NamedTuple):
    host: str
    port: int
    user: str
    password: str
    vhost: str

    @classmethod
    def parse(cls, url):
        parts = urlsplit(url)
        return cls(parts.hostname, parts.port or 5672, unquote(parts.username or "guest"),
                   unquote(parts.password or "guest"), unquote(parts.path[1:] or "/"))


class Closed(Exception):
    """The broker closed the `scope`: "channel", "connection", or the bare "socket" (code 0)."""

    def __init__(self, scope, code=0, text="", cause=(0, 0)):
        super().__init__(f"{scope} closed: {code} {text}")
        self.scope, self.code, self.text, self.cause = scope, code, text, cause


@contextlib.contextmanager
def refused(code, text=None, scope="channel"):
    """The block must end with the broker closing `scope`, with this code and this exact text."""
    try:
        yield
    except Closed as closed:
        got = (closed.scope, closed.code, closed.text)
        expected = (scope, code, closed.text if text is None else text)
        if got != expected:
            raise AssertionError(f"\n     got {got}\nexpected {expected}") from None
    else:
        raise AssertionError(f"expected the {scope} to close with {code} {text or ''}")


class Client:
    """A connection. With `handshake=False` it is a bare socket to which nothing has been sent.

    `tls` is an ssl.SSLContext; `typed` makes table values arrive as `Typed`; `login` overrides
    the URL's `user`, `password` or `vhost`, or gives the options of `log_in` and `open`.
    """

    def __init__(self, url, handshake=True, typed=False, tls=None, **login):
        self.address = Address.parse(url)._replace(
            **{key: login.pop(key) for key in Address._fields if key in login})
        self.socket = socket.create_connection(self.address[:2], PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname=self.address.host)
        self.typed = typed
        self.frame_max = 131072
        self.largest_frame = 0
        self.heartbeats = 0
        self.closed = None
        self.declared = set()
        self.control = Channel(self, 0)
        self.channels = {0: self.control}
        self._input = bytearray()
        if handshake:
            tuning = {key: login.pop(key) for key in FIELDS["connection.tune"] if key in login}
            try:
                self.log_in(**login)
                self.open(**tuning)
            except Closed:
                self.drop()
                raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(Closed):
            self.close()

    def greet(self):
        """Sends the protocol header; keeps and returns connection.start."""
        self.write(wire.PROTOCOL_HEADER)
        self.start = self.control.receive("connection.start")
        return self.start

    def log_in(self, mechanism="PLAIN", response=None, properties=None):
        """Goes as far as connection.tune, which it keeps."""
        self.greet()
        if response is None:
            response = f"\0{self.address.user}\0{self.address.password}"
        self.control.send("connection.start-ok", mechanism=mechanism, response=response,
                          client_properties={"capabilities": CAPABILITIES, **(properties or {})},
                          locale="en_US")
        self.tune = self.control.receive("connection.tune")

    def open(self, **tuning):
        tuning = {"channel_max": self.tune.channel_max, "frame_max": self.tune.frame_max, **tuning}
        self.frame_max = tuning["frame_max"] or self.frame_max
        self.control.send("connection.tune-ok", **tuning)
        self.control.call("connection.open", virtual_host=self.address.vhost)

    def channel(self, number=None, confirm=False):
        number = max(self.channels) + 1 if number is None else number
        channel = self.channels[number] = Channel(self, number)
        channel.call("channel.open")
        if confirm:
            channel.select_confirms()
        return channel

    def close(self):
        try:
            self.control.call("connection.close", reply_code=200)
        finally:
            self.drop()

    def drop(self):
        """Closes the socket without a word, as a killed process does."""
        self.closed = self.closed or Closed("socket")
        self.socket.close()

    def write(self, data):
        """If the broker has hung up, the next read says why."""
        if self.closed:
            raise self.closed
        with contextlib.suppress(ConnectionError):
            self.socket.sendall(data)

    def read(self, size):
        while len(self._input) < size:
            try:
                data = self.socket.recv(1 << 16)
            except ConnectionError:
                data = b""
            if not data:
                self.closed = self.closed or Closed("socket")
                raise self.closed
            self._input += data
        data = bytes(self._input[:size])
        del self._input[:size]
        return data

    def read_frame(self):
        """The next frame's type, channel and payload."""
        kind, number, size = struct.unpack(">BHI", self.read(7))
        data = self.read(size + 1)
        assert data[-1] == 0xCE, "a frame has the wrong end"
        self.largest_frame = max(self.largest_frame, size + wire.FRAME_OVERHEAD)
        return kind, number, data[:-1]

    def pump(self):
        """Reads one frame and hands it to its channel."""
        kind, number, payload = self.read_frame()
        if kind == wire.HEARTBEAT:
            self.heartbeats += 1
        else:
            self.channels.setdefault(number, Channel(self, number)).accept(kind, payload)

    def wait_for_close(self):
        """Reads until the broker ends the connection, and raises that as `Closed`."""
        self.control.receive()


class Channel:
    """`send`, `call` and `receive` take any method by name; the rest are shorthands."""

    def __init__(self, client, number):
        self.client, self.number = client, number
        self.inbox = []
        self.closed = None
        self.published = None
        self.outcomes = {}
        self._unconfirmed = {}
        self._partial = None
        self._body_size = None

    def accept(self, kind, payload):
        reader = wire.Reader(payload, self.client.typed)
        if kind == wire.METHOD:
            assert self._partial is None, "a method interrupts a message"
            method = reader.method()
            if method.name in WITH_CONTENT:
                self._partial, self._body_size = method, None
            else:
                self._accept_method(method)
            return
        if kind == wire.HEADER:
            self._body_size, self._partial.properties = reader.header()
            self._partial.body = bytearray()
        else:
            self._partial.body += payload
        if len(self._partial.body) >= self._body_size:
            assert len(self._partial.body) == self._body_size, "a body is longer than announced"
            self._partial.body = bytes(self._partial.body)
            self.inbox.append(self._partial)
            self._partial = None

    def _accept_method(self, method):
        if method.name in ("channel.close", "connection.close"):
            scope = method.name.split(".")[0]
            self.client.write(wire.method_frame(self.number, method.name + "-ok"))
            (self if scope == "channel" else self.client).closed = Closed(
                scope, method.reply_code, method.reply_text, (method.class_id, method.method_id))
        elif method.name in ("basic.ack", "basic.nack") and self.published is not None:
            last = method.delivery_tag
            assert last in self._unconfirmed, f"publish {last} is not awaiting a confirm"
            covered = itertools.takewhile(lambda tag: tag <= last, self._unconfirmed)
            for tag in list(covered) if method.multiple else [last]:
                del self._unconfirmed[tag]
                self.outcomes[tag] = method.name == "basic.ack"
        else:
            self.inbox.append(method)

    def _pump(self):
        if closed := self.closed or self.client.closed:
            raise closed
        self.client.pump()

    def _write(self, data):
        if self.closed:
            raise self.closed
        self.client.write(data)

    def send(self, name, **fields):
        self._write(wire.method_frame(self.number, name, **fields))

    def receive(self, *names):
        """The oldest received method with one of these names; others stay in `inbox`."""
        for index in itertools.count():
            while index == len(self.inbox):
                self._pump()
            if self.inbox[index].name in names:
                return self.inbox.pop(index)

    def take(self, name):
        """Every method of this name received so far."""
        taken = [method for method in self.inbox if method.name == name]
        self.inbox = [method for method in self.inbox if method.name != name]
        return taken

    def call(self, name, **fields):
        self.send(name, **fields)
        reply = self.receive(name + "-ok", name + "-empty")
        kind, verb = name.split(".")
        if verb == "declare" and _UNIQUE_MARK in str(fields.get(kind)):
            if not fields.get("exclusive") and not fields.get("passive"):
                self.client.declared.add((kind, fields[kind]))
        return reply

    def sync(self):
        """A round trip that changes nothing; raises if an earlier method was refused."""
        self.call("exchange.declare", exchange="amq.direct", passive=True)

    def close(self):
        self.call("channel.close", reply_code=200)
        self.closed = Closed("channel", 200)

    def describe(self, kind, name):
        """How a reply text names a queue or an exchange."""
        return f"{kind} '{name}' in vhost '{self.client.address.vhost}'"

    def declare_queue(self, queue=None, arguments=None, durable=True, **flags):
        """Returns the name, which is a new one unless given."""
        return self.call("queue.declare", queue=unique() if queue is None else queue,
                         arguments=arguments, durable=durable, **flags).queue

    def declare_exchange(self, kind="direct", exchange=None, durable=True, **fields):
        """Returns the name, which is a new one unless given."""
        exchange = unique("x") if exchange is None else exchange
        self.call("exchange.declare", exchange=exchange, type=kind, durable=durable, **fields)
        return exchange

    def bind(self, queue, exchange, routing_key="", arguments=None):
        self.call("queue.bind", queue=queue, exchange=exchange, routing_key=routing_key,
                  arguments=arguments)

    def count(self, queue):
        """The number of ready messages."""
        return self.call("queue.declare", queue=queue, passive=True).message_count

    def wait_for_count(self, queue, count):
        wait_until(lambda: self.count(queue) == count, f"{count} ready messages in {queue}")

    def select_confirms(self):
        self.call("confirm.select")
        self.published = self.published or 0

    def publish(self, routing_key, body=b"", exchange="", mandatory=False, immediate=False,
                **properties):
        """Does not wait; with confirms on, it returns the publish's tag. Text goes as UTF-8."""
        body = wire.to_bytes(body)
        step = self.client.frame_max - wire.FRAME_OVERHEAD
        self._write(b"".join([
            wire.method_frame(self.number, "basic.publish", exchange=exchange,
                              routing_key=routing_key, mandatory=mandatory, immediate=immediate),
            wire.header_frame(self.number, len(body), **properties),
            *(wire.frame(wire.BODY, self.number, body[start:start + step])
              for start in range(0, len(body), step))]))
        if self.published is not None:
            self.published += 1
            self._unconfirmed[self.published] = None
        return self.published

    def wait_for_confirms(self):
        """Waits for every outcome, and returns whether the last publish was acked."""
        while self._unconfirmed:
            self._pump()
        return self.outcomes[self.published]

    def put(self, routing_key, *bodies, delivery_mode=2, **options):
        """Publishes persistent messages, turning confirms on, and waits until all are acked."""
        if self.published is None:
            self.select_confirms()
        tags = [self.publish(routing_key, body, delivery_mode=delivery_mode, **options)
                for body in bodies]
        self.wait_for_confirms()
        assert all(self.outcomes[tag] for tag in tags), "a publish was nacked"

    def get(self, queue, no_ack=False):
        reply = self.call("basic.get", queue=queue, no_ack=no_ack)
        return reply if reply.name == "basic.get-ok" else None

    def wait_for_message(self, queue, no_ack=False):
        return wait_until(lambda: self.get(queue, no_ack), f"a message in {queue}")

    def drain(self, queue):
        """Removes and returns every ready message."""
        return list(iter(lambda: self.get(queue, no_ack=True), None))

    def drain_bodies(self, queue):
        return [message.body for message in self.drain(queue)]

    def qos(self, prefetch_count, channel_wide=False):
        self.call("basic.qos", prefetch_count=prefetch_count, channel_wide=channel_wide)

    def consume(self, queue, **fields):
        return self.call("basic.consume", queue=queue, **fields).consumer_tag

    def delivery(self):
        return self.receive("basic.deliver")

    def deliveries(self, count):
        return [self.delivery() for _ in range(count)]

    def ack(self, message, multiple=False):
        self.send("basic.ack", delivery_tag=message.delivery_tag, multiple=multiple)

    def reject(self, message, requeue):
        self.send("basic.reject", delivery_tag=message.delivery_tag, requeue=requeue)

    def nack(self, message, requeue, multiple=False):
        self.send("basic.nack", delivery_tag=message.delivery_tag, requeue=requeue,
                  multiple=multiple)

"""Plays operations against one broker, and reports what a client can see after each."""

import contextlib
import re
import secrets
from typing import Any, NamedTuple

from tests.integration.support import Channel, Client, Closed, Method, Typed, wait_until
from tests.integration.support.management import Api

from .operations import CONNECTION_OF_CHANNEL, EXCHANGES, MORGUES, QUEUES, Held, Operation

SETTLING = {"basic.ack", "basic.nack", "basic.reject"}


def map_text(value: Any, change: Any) -> Any:
    """A copy of `value` with `change` applied to all text in it."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Typed):
        return Typed(value.kind, map_text(value.value, change))
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    return [map_text(item, change) for item in value] if isinstance(value, list) else value


class Target(NamedTuple):
    """A broker. Only policies need its HTTP API."""

    url: str
    http_url: str | None


class Delivery(NamedTuple):
    """Sorts alike on both brokers, although tags from several queues may interleave otherwise."""

    step: int
    consumer: str
    tag: int


class Seat:
    """An open channel, with the deliveries that it holds."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.held: list[Delivery] = []
        self.settled: list[Delivery] = []
        self.uncommitted: list[Delivery] = []
        self.auto_ack_consumers: set[str] = set()
        self.transactional = False

    def choose_tag(self, choice: Held | int, multiple: bool) -> int | None:
        """The tag to send, or None if there is no such delivery. It no longer counts as held."""
        if isinstance(choice, int):
            chosen, tag = self.held if choice == 0 and multiple else [], choice
        elif choice.settled:
            return self.settled[0].tag if self.settled else None
        elif self.held:
            one = sorted(self.held)[choice.index % len(self.held)]
            chosen = [each for each in self.held if each.step <= one.step] if multiple else [one]
            tag = max(each.tag for each in chosen)
        else:
            return None
        self.held = [each for each in self.held if each not in chosen]
        (self.uncommitted if self.transactional else self.settled).extend(sorted(chosen))
        return tag

    def note(self, step: int, operation: Operation, reply: Method) -> None:
        fields = operation.fields
        match reply.name:
            case "basic.get-ok" if not fields["no_ack"]:
                self.held.append(Delivery(step, "", reply.delivery_tag))
            case "basic.consume-ok" if fields["no_ack"]:
                self.auto_ack_consumers.add(reply.consumer_tag)
            case "basic.consume-ok":
                self.auto_ack_consumers.discard(reply.consumer_tag)
            case "basic.recover-ok":
                self.held = []
            case "tx.select-ok":
                self.transactional = True
            case "tx.commit-ok" | "tx.rollback-ok":
                (self.settled if reply.name == "tx.commit-ok" else self.held).extend(
                    self.uncommitted)
                self.uncommitted = []


def describe(method: Method) -> dict[str, Any]:
    """A method's fields, without what two right answers may differ in."""
    fields = dict(vars(method))
    if method.name == "basic.deliver":
        del fields["delivery_tag"]
    if "properties" in fields and "x-death" in method.headers:
        for death in method.headers["x-death"].value:
            death.value["time"] = death.value["time"].kind
    return fields


def describe_close(closed: Closed) -> dict[str, Any]:
    return {"name": f"{closed.scope}.close", "code": closed.code, "cause": closed.cause,
            "text": re.sub(r"delivery tag \d+", "delivery tag N", closed.text)}


class Player:
    """Channels and connections that close are opened again when next needed."""

    def __init__(self, target: Target) -> None:
        self.url = target.url
        self.prefix = secrets.token_hex(5) + "-"
        self.observer = Client(self.url)
        address = self.observer.address
        self.api = Api(target.http_url or "", address.vhost, (address.user, address.password))
        self.policies: set[str] = set()
        self.probes: dict[str, Channel] = {}
        self.clients: dict[int, Client] = {}
        self.seats: dict[int, Seat] = {}
        self.counts_consumers = True
        self.step = 0
        self.seen: dict[str, Any] = {}

    def __enter__(self) -> "Player":
        return self

    def __exit__(self, *_: object) -> None:
        for client in self.clients.values():
            with contextlib.suppress(Closed):
                client.close()
        with self.observer:
            for kind, names in [("queue", QUEUES + MORGUES), ("exchange", EXCHANGES)]:
                for name in names:
                    with contextlib.suppress(Closed):
                        self.observer.channel().call(f"{kind}.delete", **{kind: self.real(name)})
        for name in self.policies:
            self.api.request("DELETE", f"policies/$V/{name}")

    def real(self, value: Any) -> Any:
        return map_text(value, lambda text: text.replace("$", self.prefix))

    def neutral(self, value: Any) -> Any:
        vhost = f" in vhost '{self.observer.address.vhost}'"
        return map_text(value, lambda text: text.replace(self.prefix, "$").replace(vhost, ""))

    def seat(self, number: int) -> Seat:
        if number not in self.seats:
            connection = CONNECTION_OF_CHANNEL[number]
            if connection not in self.clients or self.clients[connection].closed:
                self.clients[connection] = Client(self.url, typed=True)
            self.seats[number] = Seat(self.clients[connection].channel())
        return self.seats[number]

    def perform(self, operation: Operation) -> None:
        self.step += 1
        self.seen = {}
        try:
            if operation.method == "policy":
                self._change_policy(**self.real(operation.fields))
            else:
                self._send(self.seat(operation.channel), operation)
        except Closed as closed:
            self.seen["reply"] = describe_close(closed)

    def _change_policy(self, kind: str, name: str, definition: dict[str, Any]) -> None:
        self.policies.add(name)
        path = f"policies/$V/{name}"
        if definition:
            self.api.call("PUT", path,
                          {"pattern": f"^{name}$", "apply-to": kind, "definition": definition})
        else:
            self.seen["status"] = self.api.status("DELETE", path)

        def has_effect() -> bool:
            reply = self.api.request("GET", f"{kind}/$V/{name}?disable_stats=true")
            if reply.status == 404:
                return True
            shown = reply.json()
            return (bool(shown.get("policy")) == bool(definition)
                    and (shown.get("effective_policy_definition") or definition) == definition)
        wait_until(has_effect, f"the effect of policy {name}")

    def _send(self, seat: Seat, operation: Operation) -> None:
        channel, method, fields = seat.channel, operation.method, self.real(operation.fields)
        if method == "basic.publish":
            channel.publish(**fields)
            if channel.published:
                self.seen["confirmed"] = channel.wait_for_confirms()
            channel.sync()
        elif method in SETTLING:
            tag = seat.choose_tag(fields.pop("delivery_tag"), fields.get("multiple", False))
            if tag is not None:
                channel.send(method, delivery_tag=tag, **fields)
                channel.sync()
        elif method == "confirm.select":
            channel.select_confirms()
        elif method in ("channel.close", "connection.close"):
            (channel if method == "channel.close" else channel.client).close()
        else:
            reply = channel.call(method, **fields)
            # RabbitMQ's quorum queues count as a consumer whoever holds one of their messages.
            if fields.get("arguments", {}).get("x-queue-type") == "quorum":
                self.counts_consumers = False
            self.seen["reply"] = describe(reply)
            if not self.counts_consumers:
                self.seen["reply"].pop("consumer_count", None)
            seat.note(self.step, operation, reply)
            if method == "queue.declare" and reply.queue not in self.probes:
                self.probes[reply.queue] = self.observer.channel()

    def observe(self) -> dict[str, Any]:
        """All that has come of the last operation so far; call again to wait for more."""
        self._count_queues()
        for number, seat in list(self.seats.items()):
            if seat.channel.closed or seat.channel.client.closed:
                del self.seats[number]
            else:
                seat.channel.send("exchange.declare", exchange="amq.direct", passive=True)
        for number, seat in self.seats.items():
            try:
                seat.channel.receive("exchange.declare-ok")
            except Closed as closed:
                self.seen[f"channel {number}"] = describe_close(closed)
            self._collect(number, seat)
        return self.neutral(self.seen)

    def _count_queues(self) -> None:
        for queue, probe in self.probes.items():
            probe.send("queue.declare", queue=queue, passive=True)
        counts = {}
        for queue, probe in list(self.probes.items()):
            try:
                reply = probe.receive("queue.declare-ok")
                counts[queue] = f"{reply.message_count} ready"
                if self.counts_consumers:
                    counts[queue] += f", {reply.consumer_count} consumers"
            except Closed as closed:
                del self.probes[queue]
                if closed.code != 404:
                    counts[queue] = closed.code
                    self.probes[queue] = self.observer.channel(probe.number)
        for queue in QUEUES + MORGUES:
            self.seen[f"queue {queue}"] = counts.get(self.real(queue))

    def _collect(self, number: int, seat: Seat) -> None:
        methods, seat.channel.inbox = seat.channel.inbox, []
        for method in methods:
            consumer = getattr(method, "consumer_tag", "")
            key = self.neutral(f"channel {number} {method.name} {consumer}")
            self.seen.setdefault(key, []).append(describe(method))
            if method.name == "basic.deliver":
                self.seen.setdefault(f"channel {number} tags", []).append(method.delivery_tag)
                if consumer not in seat.auto_ack_consumers:
                    seat.held.append(Delivery(self.step, consumer, method.delivery_tag))

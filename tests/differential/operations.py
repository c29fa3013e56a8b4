"""Seeded sequences of AMQP operations, wrong ones included.

A `$` in a name stands for a prefix that is new for each play. Whatever a broker is free to decide
by timing is kept out, so that any difference means something:
- each consumer of a queue has its own priority, unless none of them can ever be held up;
- each queue's dead letters go to a queue that nothing else feeds, or back to itself;
- the channel with a channel-wide prefetch limit takes from one queue, by consuming with acks;
- lifetimes are zero or outlast the play, and differ within a queue only if it has no priorities.
"""

import random
from typing import Any, NamedTuple

from tests.integration.support import Typed

QUEUES = ["$q0", "$q1", "$q2"]
MORGUES = [queue + "-dead" for queue in QUEUES]
EXCHANGE_TYPES = {"$x0": "direct", "$x1": "topic", "$x2": "fanout", "$x3": "headers"}
EXCHANGES = list(EXCHANGE_TYPES)
CONNECTION_OF_CHANNEL = [0, 0, 1, 1, 2]
LIMITED_CHANNEL = 3
WATCHING_CHANNEL = 4

KEYS = ["a", "a.b", "a.b.c", "b", ""]
PATTERNS = [*KEYS, "#", "*", "a.*", "a.#", "#.c", "*.b.#"]
LONG_MS = 3_600_000
BAD_ARGUMENTS = [
    {"x-message-ttl": -1}, {"x-message-ttl": "1"}, {"x-expires": 0}, {"x-max-length": 1.5},
    {"x-max-length-bytes": Typed("b", -1)}, {"x-max-priority": 256}, {"x-overflow": "spill"},
    {"x-overflow": 1}, {"x-dead-letter-exchange": 1}, {"x-dead-letter-routing-key": "k"},
    {"x-single-active-consumer": 1}, {"x-queue-type": "heap"}, {"x-queue-type": True}]


class Held(NamedTuple):
    """In place of a delivery tag: one of the channel's unsettled deliveries, or a settled one."""

    index: int
    settled: bool = False


class Operation(NamedTuple):
    channel: int
    method: str
    fields: dict[str, Any]

    def __str__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self.fields.items()
                          if value is not None and value is not False)
        return f"channel {self.channel}: {self.method}({shown})"


class Generator:
    def __init__(self, seed: int, policies: bool) -> None:
        self.rng = random.Random(seed)
        self.policies = policies
        self.serial = 0
        self.takes_turns = self.chance(0.15)
        self.has_priorities = self.chance(0.5)
        self.queues = {queue: self.new_queue(queue) for queue in QUEUES}
        self.exchanges = {exchange: self.new_exchange(exchange) for exchange in EXCHANGES}
        self.bindings: list[tuple[str, dict[str, Any]]] = []
        self.consumers: list[tuple[int, str]] = []
        self.takers = [0]
        self.channel = 0

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, *choices: Any) -> Any:
        return self.rng.choice(choices)

    def usually(self, usual: Any, *odd: Any) -> Any:
        return self.pick(*odd) if self.chance(0.025) else usual

    def some(self, probability: float, table: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in table.items() if self.chance(probability)}

    def queue(self) -> str:
        return self.usually(self.pick(*QUEUES, "$q0"), "$missing", "$q0\n")

    def exchange(self) -> str:
        return self.usually(self.pick(*EXCHANGES), "$missing", "", "amq.$")

    def new_queue(self, queue: str) -> dict[str, Any]:
        arguments = self.some(0.2, {
            "x-max-length": Typed(self.pick(*"bIl"), self.pick(0, 1, 2, 3)),
            "x-max-length-bytes": self.pick(8, 20),
            "x-overflow": self.pick("drop-head", "reject-publish", "reject-publish-dlx"),
            "x-message-ttl": self.pick(0, LONG_MS, LONG_MS), "x-expires": LONG_MS,
            "x-single-active-consumer": self.chance(0.7), "x-queue-type": "classic",
            "x-unknown": self.pick(1, "one")})
        if self.has_priorities and self.chance(0.4):
            arguments["x-max-priority"] = self.pick(0, 1, 3)
        if self.chance(0.6):
            arguments["x-dead-letter-exchange"] = self.usually("", "$missing")
            arguments["x-dead-letter-routing-key"] = self.usually(queue + "-dead", queue)
        return {"queue": queue, "durable": self.chance(0.5), "exclusive": self.chance(0.04),
                "auto_delete": self.chance(0.1), "arguments": arguments}

    def new_exchange(self, exchange: str) -> dict[str, Any]:
        return {"exchange": exchange, "durable": self.chance(0.5), "internal": self.chance(0.08),
                "type": self.usually(EXCHANGE_TYPES.get(exchange, "direct"), "topic", "x-none"),
                "auto_delete": self.chance(0.15),
                "arguments": self.some(0.2, {"alternate-exchange": self.pick(*EXCHANGES)})}

    def headers(self) -> dict[str, Any]:
        return self.some(0.4, {"a": self.pick(1, Typed("s", 1), "1"), "b": self.pick(True, None),
                               "x-c": "c"})

    def declare_queue(self) -> tuple[str, dict[str, Any]]:
        queue = self.pick(*QUEUES)
        fields = self.queues[queue] if self.chance(0.7) else self.new_queue(queue)
        if self.chance(0.15):
            fields = {**fields, "arguments": self.pick(*BAD_ARGUMENTS)}
        return "queue.declare", {**fields, "queue": self.usually(queue, "amq.$", queue + "\r\n"),
                                 "passive": self.chance(0.1)}

    def declare_exchange(self) -> tuple[str, dict[str, Any]]:
        exchange = self.usually(self.pick(*EXCHANGES), "", "amq.$")
        fields = self.exchanges.get(exchange) if self.chance(0.7) else None
        return "exchange.declare", {**(fields or self.new_exchange(exchange)),
                                    "passive": self.chance(0.2)}

    def bind(self) -> tuple[str, dict[str, Any]]:
        source = self.exchange()
        fields: dict[str, Any] = {"routing_key": self.pick(*PATTERNS if source == "$x1" else KEYS)}
        if source == "$x3" or self.chance(0.1):
            mode = self.usually(self.pick("all", "any", "all-with-x", "any-with-x"), "most")
            fields["arguments"] = {**self.headers(), **self.some(0.7, {"x-match": mode})}
        if self.chance(0.25):
            binding = "exchange", {"source": source, "destination": self.exchange(), **fields}
        else:
            binding = "queue", {"exchange": source, "queue": self.queue(), **fields}
        self.bindings.append(binding)
        return binding[0] + ".bind", binding[1]

    def unbind(self) -> tuple[str, dict[str, Any]]:
        kind, fields = self.pick(*self.bindings)
        return kind + ".unbind", self.usually(fields, {**fields, "arguments": {"a": 2}})

    def delete(self) -> tuple[str, dict[str, Any]]:
        if self.chance(0.4):
            return "exchange.delete", {"exchange": self.exchange(), "if_unused": self.chance(0.5)}
        return "queue.delete", {"queue": self.usually(self.queue(), ""),
                                "if_unused": self.chance(0.4), "if_empty": self.chance(0.4)}

    def purge(self) -> tuple[str, dict[str, Any]]:
        return "queue.purge", {"queue": self.usually(self.queue(), "")}

    def publish(self) -> tuple[str, dict[str, Any]]:
        exchange = "" if self.chance(0.65) else self.exchange()
        keys = KEYS if exchange else [*QUEUES, "$q0", "$q0", "$missing"]
        copies = self.some(0.08, {name: self.usually([self.pick(*keys)], "not an array")
                                  for name in self.rng.sample(["CC", "BCC"], 1)})
        brief = None if self.has_priorities else "0"
        self.serial += 1
        return "basic.publish", {
            "exchange": exchange, "routing_key": self.pick(*keys), "mandatory": self.chance(0.4),
            "body": f"m{self.serial}" + "." * self.pick(0, 0, 3, 9),
            "delivery_mode": self.pick(None, 1, 2, 2), "priority": self.pick(None, 0, 1, 2, 9),
            "headers": {**self.headers(), **copies} or None,
            "expiration": self.usually(self.pick(*[None] * 8, brief, str(LONG_MS)), None, "soon"),
            "user_id": self.usually(None, None, None, "impostor")}

    def get(self) -> tuple[str, dict[str, Any]]:
        self.channel %= LIMITED_CHANNEL
        self.takers.append(self.channel)
        return "basic.get", {"queue": self.usually(self.queue(), ""), "no_ack": self.chance(0.2)}

    def consume(self) -> tuple[str, dict[str, Any]]:
        tag = self.usually(f"c{self.serial}", "twin")
        self.consumers.append((self.channel, tag))
        self.takers += [self.channel] * 3
        limited = self.channel == LIMITED_CHANNEL
        priority = 0 if self.takes_turns else self.pick(self.serial, -self.serial)
        return "basic.consume", {
            "queue": "$q0" if limited else self.queue(), "consumer_tag": tag,
            "no_ack": not limited and self.chance(0.15), "exclusive": self.chance(0.08),
            "arguments": {"x-priority": self.usually(priority, "high")}}

    def cancel(self) -> tuple[str, dict[str, Any]]:
        self.channel, tag = self.pick(*self.consumers or [(0, "nobody")])
        return "basic.cancel", {"consumer_tag": tag}

    def qos(self) -> tuple[str, dict[str, Any]]:
        return "basic.qos", {"prefetch_count": 0 if self.takes_turns else self.pick(0, 1, 1, 2, 3),
                             "channel_wide": self.channel == LIMITED_CHANNEL and self.chance(0.7)}

    def settle(self) -> tuple[str, dict[str, Any]]:
        self.channel = self.pick(*self.takers[-6:])
        tag = self.usually(Held(self.rng.randrange(8)), Held(0, settled=True), 0, 9999)
        multiple, requeue = self.chance(0.3), self.chance(0.5)
        method, fields = self.pick(
            ("basic.ack", {"multiple": multiple}), ("basic.reject", {"requeue": requeue}),
            ("basic.nack", {"multiple": multiple, "requeue": requeue}))
        return method, {"delivery_tag": tag, **fields}

    def change_mode(self) -> tuple[str, dict[str, Any]]:
        return self.pick("confirm.select", "confirm.select", "tx.select", "tx.commit"), {}

    def end_transaction(self) -> tuple[str, dict[str, Any]]:
        self.channel = 1
        return self.pick("tx.commit", "tx.commit", "tx.rollback", "tx.select"), {}

    def give_back(self) -> tuple[str, dict[str, Any]]:
        return self.usually(
            self.pick(("basic.recover", {"requeue": True}), ("channel.close", {}),
                      ("channel.close", {}), ("connection.close", {})),
            ("basic.recover", {}), ("channel.flow", {}), ("channel.open", {}))

    def queue_policy(self, queue: str) -> dict[str, Any]:
        definition = self.some(0.3, {
            "max-length": self.pick(0, 1, 2, 3), "max-length-bytes": self.pick(8, 20),
            "overflow": self.pick("drop-head", "reject-publish", "reject-publish-dlx"),
            "message-ttl": self.pick(LONG_MS, LONG_MS if self.has_priorities else 0),
            "expires": LONG_MS})
        if self.chance(0.5):
            definition["dead-letter-exchange"] = self.pick("", "", "", "$missing")
            definition["dead-letter-routing-key"] = self.pick(*[queue + "-dead"] * 3, queue)
        return definition

    def change_policy(self) -> tuple[str, dict[str, Any]]:
        """Each queue and exchange has a policy of its own, which an empty definition removes."""
        if self.chance(0.15):
            kind, name = "exchanges", self.pick(*EXCHANGES)
            definition = self.some(0.8, {"alternate-exchange": self.pick(*EXCHANGES)})
        else:
            kind, name = "queues", self.pick(*QUEUES, "$q0")
            definition = self.queue_policy(name) if self.chance(0.8) else {}
        return "policy", {"kind": kind, "name": name, "definition": definition}

    def opening(self) -> list[Operation]:
        """Something to work on. Channel 1 often starts in a transaction."""
        steps = [(0, "queue.declare", fields) for fields in self.queues.values()]
        steps += [(0, "exchange.declare", fields) for fields in self.exchanges.values()]
        steps += [(0, "queue.declare", {"queue": morgue, "durable": True}) for morgue in MORGUES]
        steps += [(WATCHING_CHANNEL, "basic.consume",
                   {"queue": morgue, "consumer_tag": morgue, "no_ack": True}) for morgue in MORGUES]
        steps += [(0, *make()) for make in [self.bind] * 6 + [self.publish] * 8]
        steps += [(channel, *self.qos()) for channel in range(LIMITED_CHANNEL)]
        steps += [(0, "confirm.select", {}), (1, self.pick("tx.select", "confirm.select"), {})]
        return [Operation(*step) for step in steps]

    def operations(self, count: int) -> list[Operation]:
        sequence = self.opening()
        weights = {
            self.publish: 30, self.settle: 20, self.get: 11, self.consume: 8, self.qos: 3,
            self.cancel: 2, self.bind: 4, self.unbind: 2, self.declare_queue: 4, self.purge: 1,
            self.declare_exchange: 2, self.delete: 2, self.change_mode: 2, self.give_back: 3,
            self.change_policy: 10 if self.policies else 0,
            self.end_transaction: 5 if sequence[-1].method == "tx.select" else 0}
        for make in self.rng.choices(list(weights), list(weights.values()), k=count):
            self.serial += 1
            self.channel = self.pick(0, 0, 0, 1, 1, 2, LIMITED_CHANNEL)
            method, fields = make()
            sequence.append(Operation(self.channel, method, fields))
        return sequence

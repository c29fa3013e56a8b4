"""Sequences for quorum queues. They keep clear of what RabbitMQ's quorum queues cannot do."""

from typing import Any

from .operations import QUEUES, Generator, Operation


class QuorumGenerator(Generator):
    def fitting(self, settings: dict[str, Any]) -> dict[str, Any]:
        unfit = {"max-priority", "single-active-consumer", "overflow"}
        if self.has_priorities:
            unfit |= {"max-length", "max-length-bytes"}
        # Only a dead-letter key can be the queue's name. The morgues are classic queues.
        return {key: value + "-dead" if value in QUEUES else value
                for key, value in settings.items() if key.removeprefix("x-") not in unfit}

    def new_queue(self, queue: str) -> dict[str, Any]:
        arguments = super().new_queue(queue)["arguments"]
        return {"queue": queue, "durable": True, "arguments": {
            **self.fitting(arguments),
            **self.some(0.3, {"x-delivery-limit": self.pick(0, 1, 2, 9)}),
            "x-queue-type": "quorum"}}

    def queue_policy(self, queue: str) -> dict[str, Any]:
        return {**self.fitting(super().queue_policy(queue)),
                **self.some(0.3, {"delivery-limit": self.pick(0, 1, 2, 9)})}

    def operations(self, count: int) -> list[Operation]:
        sequence = super().operations(count)
        for _, _, fields in sequence:
            for flag in fields.keys() & {"channel_wide", "if_unused", "if_empty", "exclusive"}:
                fields[flag] = False
            if "priority" in fields and not self.has_priorities:
                fields["priority"] = None
        return sequence

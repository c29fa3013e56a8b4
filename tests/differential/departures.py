"""Where the sequences meet a departure from RabbitMQ, by its name in docs/compatibility.md.

Each rule sees the operation and what the reference and the candidate showed after it.
"""

from typing import Any, Callable

from .operations import Operation

Seen = dict[str, Any]


def reply_text(seen: Seen) -> str:
    return seen.get("reply", {}).get("text", "")


def is_partial_transaction(operation: Operation, reference: Seen, _: Seen) -> bool:
    return operation.method == "tx.commit" and "partial tx completion" in reply_text(reference)


def is_commit_to_deleted_queue(operation: Operation, reference: Seen, _: Seen) -> bool:
    return operation.method == "tx.commit" and "failed to deliver" in reply_text(reference)


DEPARTURES: dict[str, Callable[[Operation, Seen, Seen], bool]] = {
    "Atomic transactions": is_partial_transaction,
    "Commit to a deleted queue": is_commit_to_deleted_queue,
}

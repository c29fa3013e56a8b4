"""Where the sequences meet a departure from RabbitMQ, by its name in docs/compatibility.md.

Each rule sees the operations so far, and what each broker showed after the last of them.
"""

import itertools
import re
from typing import Any, Callable

from .operations import CONNECTION_OF_CHANNEL, QUEUES, Operation
from .player import map_text

Seen = dict[str, Any]


def reply_text(seen: Seen) -> str:
    return seen.get("reply", {}).get("text", "")


def redeliveries(seen: Seen) -> set[tuple[str, bytes]]:
    return {(key, delivery["body"]) for key in seen if "basic.deliver" in key
            for delivery in seen[key] if delivery["redelivered"]}


def queues_with_limits(operations: list[Operation], rejecting: bool) -> set[str]:
    """Those that reject, or else drop, under one of their declares and their latest policy."""
    policies = {fields["name"]: {f"x-{key}": value for key, value in fields["definition"].items()}
                for _, method, fields in operations if method == "policy"}
    declared = [(fields["queue"].strip(), fields.get("arguments", {}))
                for _, method, fields in operations if method == "queue.declare"]
    settings = [(queue, policies.get(queue, {}) | arguments) for queue, arguments in declared]
    return {queue for queue, setting in settings
            if setting.keys() & {"x-max-length", "x-max-length-bytes"}
            and (setting.get("x-overflow", "drop-head") != "drop-head") == rejecting}


def ready(seen: Seen, queue: str) -> int:
    return int((seen[f"queue {queue}"] or "0").split()[0])


def is_policy_for_full_queue(operations: list[Operation], reference: Seen, candidate: Seen) -> bool:
    queue = operations[-1].fields.get("name")
    if queue not in queues_with_limits(operations, rejecting=True):
        return False
    is_exclusive = reference[f"queue {queue}"] == 405
    return is_exclusive or ready(reference, queue) < ready(candidate, queue)


def is_zero_ttl_behind_backlog(operations: list[Operation], reference: Seen,
                               candidate: Seen) -> bool:
    ttls = {fields["name"]: fields["definition"].get("message-ttl")
            for _, method, fields in operations if method == "policy"}
    return operations[-1].method in ("basic.publish", "tx.commit") and any(
        ttl == 0 and reference[f"queue {queue}"] != 405
        and 0 < ready(reference, queue) < ready(candidate, queue) for queue, ttl in ttls.items())


def is_overflowing_transaction(_: list[Operation], reference: Seen, candidate: Seen) -> bool:
    was_consumed = any("basic.deliver" in key for key in reference)
    return ("no part of the transaction" in reply_text(candidate)
            and (was_consumed or "partial tx completion" in reply_text(reference)))


def is_commit_to_deleted_queue(operations: list[Operation], reference: Seen,
                               candidate: Seen) -> bool:
    published = itertools.dropwhile(
        lambda earlier: earlier[:2] != (operations[-1].channel, "basic.publish"), operations)
    has_namesake = any(operation.method == "queue.declare" for operation in published)
    if has_quorum_queues(operations) and operations[-1].method == "tx.commit":
        deleted = {fields["queue"] for _, method, fields in operations if method == "queue.delete"}
        if has_namesake and any(ready(reference, queue) > ready(candidate, queue)
                                for queue in deleted & set(QUEUES)):
            return True
    return ("failed to deliver message: {not_found" in reply_text(reference)
            or has_namesake and "partial tx completion" in reply_text(reference))


def is_publish_with_two_faults(operations: list[Operation], reference: Seen,
                               candidate: Seen) -> bool:
    fields = operations[-1].fields
    faults = [fields.get("user_id") == "impostor", fields.get("expiration") == "soon",
              "not an array" in (fields.get("headers") or {}).values()]
    return sum(faults) > 1 and reference["reply"]["code"] == candidate.get("reply", {}).get("code")


def is_requeue_into_full_queue(operations: list[Operation], reference: Seen,
                               candidate: Seen) -> bool:
    dropping = queues_with_limits(operations, rejecting=False)
    tags = {operation.fields["consumer_tag"] for operation in operations
            if operation.method == "basic.consume" and operation.fields["queue"] in dropping}
    disputed = redeliveries(reference) ^ redeliveries(candidate)
    return bool(disputed) and all(key.split()[-1] in tags for key, _ in disputed)


def regardless_of_order(seen: Seen) -> tuple[Seen, list[tuple[bytes, bool]]]:
    """All but the deliveries, and those without their order and their consumers."""
    rest = {key: seen[key] for key in seen if "basic.deliver" not in key and "tags" not in key}
    return rest, sorted((delivery["body"], delivery["redelivered"])
                        for key in seen if "basic.deliver" in key for delivery in seen[key])


def is_settling_several(operations: list[Operation], reference: Seen, candidate: Seen) -> bool:
    last = operations[-1]
    return ((last.fields.get("multiple") or last.method in ("tx.commit", "basic.recover"))
            and regardless_of_order(reference) == regardless_of_order(candidate))


def is_lost_to_auto_ack(operations: list[Operation], reference: Seen, candidate: Seen) -> bool:
    auto_acked = {f"queue {operation.fields['queue']}" for operation in operations
                  if operation.method == "basic.consume" and operation.fields["no_ack"]
                  and CONNECTION_OF_CHANNEL[operation.channel]
                  == CONNECTION_OF_CHANNEL[operations[-1].channel]}
    return (reference.keys() == candidate.keys()
            and all(key in auto_acked and str(reference[key]).startswith("0 ready")
                    for key in reference if reference[key] != candidate[key]))


def without_flags(seen: Seen) -> Seen:
    return {key: [{**delivery, "redelivered": None} for delivery in seen[key]]
            if "basic.deliver" in key else seen[key] for key in seen}


def is_closing_connection(operations: list[Operation], reference: Seen, candidate: Seen) -> bool:
    only_flags_more = (without_flags(reference) == without_flags(candidate)
                       and redeliveries(reference) > redeliveries(candidate))
    return ("connection.close" in (operations[-1].method, reference.get("reply", {}).get("name"))
            and (only_flags_more or is_lost_to_auto_ack(operations, reference, candidate)))


def has_quorum_queues(operations: list[Operation]) -> bool:
    return any(fields.get("arguments", {}).get("x-queue-type") == "quorum"
               for _, _, fields in operations)


def is_redeclare_with_two_faults(operations: list[Operation], reference: Seen,
                                 candidate: Seen) -> bool:
    named = {re.search("inequivalent arg '(x-.*?)'|$", reply_text(seen))[1]
             for seen in (reference, candidate)}
    return has_quorum_queues(operations) and None not in named and len(named) == 2


def messages(seen: Seen) -> list[Seen]:
    got = [seen["reply"]] if "body" in seen.get("reply", {}) else []
    return got + [each for key in sorted(seen) if "basic.deliver" in key for each in seen[key]]


def first_disputed(reference: Seen, candidate: Seen) -> tuple[Seen, ...]:
    return next((pair for pair in zip(messages(reference), messages(candidate))
                 if pair[0]["body"] != pair[1]["body"]), ())


def is_order_of_returns(operations: list[Operation], reference: Seen, candidate: Seen) -> bool:
    flags = [each["redelivered"] for each in first_disputed(reference, candidate)]
    return has_quorum_queues(operations) and flags == [True, True]


def is_turn_of_priorities(operations: list[Operation], reference: Seen, candidate: Seen) -> bool:
    is_urgent = {each["properties"].get("priority", 0) > 4
                 for each in first_disputed(reference, candidate)}
    return has_quorum_queues(operations) and len(is_urgent) == 2


def is_expired_and_past_limit(operations: list[Operation], reference: Seen,
                              candidate: Seen) -> bool:
    def as_expired(seen: Seen) -> Seen:
        return map_text(seen, lambda text: text.replace("maxlen", "expired"))
    return has_quorum_queues(operations) and as_expired(reference) == as_expired(candidate)


def is_count_before_expiry(operations: list[Operation], reference: Seen, candidate: Seen) -> bool:
    if operations[-1].method != "basic.get" or not has_quorum_queues(operations):
        return False
    count = candidate["reply"].get("message_count", 0)
    return (any(fields.get("expiration") == "0" for _, _, fields in operations)
            and reference["reply"].get("message_count", 0) > count
            and {**reference, "reply": {**reference["reply"], "message_count": count}} == candidate)


DEPARTURES: dict[str, Callable[[list[Operation], Seen, Seen], bool]] = {
    "A transaction that meets a full queue": is_overflowing_transaction,
    "A queue is deleted before a transaction commits": is_commit_to_deleted_queue,
    "A bad `expiration` and a forged `user_id` in one publish": is_publish_with_two_faults,
    "A connection closes": is_closing_connection,
    "A requeue overfills a `drop-head` queue": is_requeue_into_full_queue,
    "A policy sets a length below the backlog": is_policy_for_full_queue,
    "A message with a TTL of 0 joins a backlog": is_zero_ttl_behind_backlog,
    "A redeclare differs in two arguments": is_redeclare_with_two_faults,
    "Requeued messages": is_order_of_returns,
    "A message is both expired and past the length limit": is_expired_and_past_limit,
    "Turns of the two priorities": is_turn_of_priorities,
    "`message_count` in `get-ok`": is_count_before_expiry,
    "Several messages are settled at once": is_settling_several,
}

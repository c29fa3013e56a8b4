"""The exchange type x-consistent-hash."""

import pytest

from support.controls import HOUR

KEYS = [f"customer-{number}" for number in range(40)]
QUEUES = ["a", "b", "c"]


def declare_shards(channel, kind, arguments):
    channel.declare_exchange(kind, "shards", arguments=arguments)
    for queue in QUEUES:
        channel.bind(channel.declare_queue(queue), "shards", "1")


def assert_each_key_is_on_one_queue_in_order(channel, steps):
    found = {}
    for queue in QUEUES:
        bodies = channel.drain_bodies(queue)
        assert bodies, f"{queue} got no key"
        for body in bodies:
            key, step = body.decode().split()
            found.setdefault(key, []).append((queue, int(step)))
    assert found == {key: [(found[key][0][0], step) for step in range(steps)] for key in KEYS}


@pytest.mark.parametrize("arguments, carrying", [
    ({}, lambda key, step: {"routing_key": key}),
    ({"hash-header": "who"}, lambda key, step: {"routing_key": step, "headers": {"who": key}}),
    ({"hash-property": "correlation_id"},
     lambda key, step: {"routing_key": step, "correlation_id": key}),
], ids=["routing key", "header", "property"])
def test_a_key_keeps_its_queue_across_a_kill(broker, channel, arguments, carrying):
    declare_shards(channel, "x-consistent-hash", arguments)
    for step in "01":
        channel.select_confirms()
        for key in KEYS:
            channel.publish(body=f"{key} {step}", exchange="shards", delivery_mode=2,
                            **carrying(key, step))
        channel.wait_for_confirms()
        channel = broker.crash()
    assert_each_key_is_on_one_queue_in_order(channel, steps=2)


def test_a_delayed_message_joins_its_keys_queue(broker, channel):
    declare_shards(channel, "x-delayed-message", {"x-delayed-type": "x-consistent-hash"})
    for key in KEYS:
        channel.put(key, f"{key} 1", exchange="shards", headers={"x-delay": HOUR})
        channel.put(key, f"{key} 0", exchange="shards")
    broker.advance(2 * HOUR)
    assert_each_key_is_on_one_queue_in_order(channel, steps=2)

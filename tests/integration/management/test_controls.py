"""The test controls, as HTTP routes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Closed
from support.controls import HOUR
from support.management import Api, assert_has


@pytest.fixture
def broker(start_broker):
    return start_broker("--test-controls")


@pytest.fixture
def controls(broker):
    return Api(broker.http_url)


@pytest.mark.parametrize("control", [
    "crash", "restart", "reset", "advance-clock", "drop-connections", "block", "unblock",
    "nack-next", "wait"])
def test_a_control_is_refused_unless_they_are_on(api, control):
    assert "--test-controls" in api.refusal("POST", f"test/{control}", status=403)


def test_crash_restart_and_reset_answer_when_the_next_broker_serves(broker, controls):
    controls.add_queue("q")
    controls.publish("q", "kept", delivery_mode=2)
    assert controls.add_user("monitoring").status("POST", "test/crash") == 401
    for control in ("crash", "restart"):
        boot = controls.get("overview")["status"]["boot"]
        controls.publish("q", "transient")
        assert controls.status("POST", f"test/{control}") == 204
        assert controls.get("overview")["status"]["boot"] == boot + 1
        assert controls.get("queues/$V/q")["messages"] == 1
    controls.post("test/reset")
    assert (controls.get("queues"), controls.names("users")) == ([], ["guest"])


def test_advancing_the_clock_fires_a_chain_of_timers_and_outlives_a_crash(broker, controls):
    controls.add_queue("last")
    for name, following in (("second", "last"), ("first", "second")):
        controls.add_queue(name, {"x-message-ttl": HOUR, "x-dead-letter-exchange": "",
                                  "x-dead-letter-routing-key": following})
    controls.publish("first", delivery_mode=2)
    channel = broker.channel(heartbeat=60)
    controls.post("test/advance-clock", milliseconds=HOUR // 2)
    assert channel.count("first") == 1
    controls.post("test/advance-clock", milliseconds=2 * HOUR)
    assert [channel.count(name) for name in ("first", "second", "last")] == [0, 0, 1]
    now = controls.get("overview")["status"]["now"]
    controls.post("test/crash")
    assert now <= controls.get("overview")["status"]["now"] < now + HOUR
    for wrong in ({}, {"milliseconds": -1}, {"milliseconds": 2**63 - 1}):
        assert controls.status("POST", "test/advance-clock", wrong) == 400


def test_dropping_connections_requeues_what_they_held(broker, controls):
    channel = broker.channel()
    channel.put(channel.declare_queue("q"), b"held")
    channel.get("q")
    controls.post("test/drop-connections")
    assert_has(controls.get("queues/$V/q"), messages_ready=1, messages_unacknowledged=0)
    with pytest.raises(Closed, match="socket"):
        channel.client.wait_for_close()


def test_blocking_holds_publishers_and_fails_the_health_check(broker, controls):
    properties = {"capabilities": {"connection.blocked": True}}
    channel = broker.channel(confirm=True, properties=properties)
    channel.declare_queue("q")
    controls.post("test/block")
    channel.publish("q")
    channel.client.control.receive("connection.blocked")
    assert controls.get("connections")[0]["state"] == "blocked"
    assert controls.status("GET", "health/checks/alarms") == 503
    message = {"routing_key": "q", "payload": ""}
    assert controls.status("POST", "exchanges/$V/amq.default/publish", message) == 503
    assert controls.status("POST", "queues/$V/q/import", message) == 503
    controls.post("test/unblock")
    assert channel.wait_for_confirms()
    assert channel.count("q") == 1


def test_the_next_publishes_are_nacked_and_dropped(broker, controls):
    channel = broker.channel(confirm=True)
    channel.declare_queue("q")
    controls.post("test/nack-next", count=2)
    outcomes = []
    for body in (b"1", b"2", b"3"):
        channel.publish("q", body)
        outcomes.append(channel.wait_for_confirms())
    assert (outcomes, channel.drain_bodies("q")) == ([False, False, True], [b"3"])


def test_a_wait_ends_when_the_counts_are_reached_or_says_what_it_found(broker, controls):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(controls.post, "test/wait", queue="q", ready=1, unacked=1,
                              timeout_ms=HOUR)
        hasty = {"queue": "q", "ready": 1, "timeout_ms": 10}
        assert "no queue 'q'" in controls.refusal("POST", "test/wait", hasty, status=408)
        channel = broker.channel()
        channel.put(channel.declare_queue("q"), b"1", b"2")
        assert "has 2 ready, not 1" in controls.refusal("POST", "test/wait", hasty, status=408)
        assert not waiting.done()
        channel.get("q")
        waiting.result()

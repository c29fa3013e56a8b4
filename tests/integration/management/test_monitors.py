"""What monitoring agents, probes and frameworks ask of RabbitMQ's API."""

import datetime

import pytest

from support import wait_until
from support.management import Api, part


@pytest.mark.portable
@pytest.mark.parametrize("path", [
    "healthchecks/node", "healthchecks/node/$N", "health/checks/certificate-expiration/1/months",
    "health/checks/metadata-store/initialized", "health/checks/reached-target-cluster-size",
    "health/checks/quorum-queues-without-elected-leaders/vhost/$V/pattern/q",
])
def test_a_probe_finds_the_broker_healthy(api, path):
    path = path.replace("$N", part(api.get("overview")["node"]))
    assert api.add_user("monitoring").get(path) == {"status": "ok"}


@pytest.mark.portable
def test_the_version_and_the_nodes_memory(api):
    overview = api.get("overview")
    assert api.get("version") == overview["rabbitmq_version"]
    memory = api.get(f"nodes/{part(overview['node'])}/memory")["memory"]
    assert 0 <= memory["binary"] < memory["total"][memory["strategy"]]
    assert api.status("GET", "nodes/nobody@nowhere/memory") == 404


def test_a_monitor_gets_the_bindings_of_every_queue_that_it_listed(api):
    api.add_queue("q")
    monitor = api.add_user("monitoring", patterns=None)
    assert (api.vhost, "q") in [(queue["vhost"], queue["name"]) for queue in monitor.get("queues")]
    assert [each["routing_key"] for each in monitor.get("queues/$V/q/bindings")] == ["q"]
    assert monitor.status("GET", "queues/$V/q/messages") == 401
    api.call("DELETE", "queues/$V/q")
    assert monitor.get("queues/$V/q/bindings") == []


@pytest.mark.portable
@pytest.mark.parametrize("given, shown", [(None, 20), (3, 3), (-1, "unlimited")])
def test_a_quorum_queue_shows_its_delivery_limit(api, given, shown):
    api.add_queue("q", {"x-queue-type": "quorum", **({"x-delivery-limit": given} if given else {})})
    wait_until(lambda: api.get("queues/$V/q").get("delivery_limit") == shown, "the limit")


def test_a_queue_shows_how_busy_it_and_its_consumers_are(start_broker):
    broker = start_broker("--test-controls")
    api, channel = Api(broker.http_url), broker.channel(confirm=True)

    def after(seconds):
        api.post("test/advance-clock", milliseconds=seconds * 1000)
        return api.get("queues/$V/q")

    channel.declare_queue("q")
    assert after(0)["consumer_utilisation"] == 0
    channel.qos(1)
    channel.consume("q")
    assert after(600)["consumer_utilisation"] == 1
    before = api.get("status")["now"]
    channel.put("q", b"1", b"2")
    stuck = after(600)
    assert stuck["consumer_utilisation"] == stuck["consumer_capacity"] == 0
    idle_since = datetime.datetime.fromisoformat(stuck["idle_since"]).timestamp()
    assert before // 1000 <= idle_since < before / 1000 + 300
    channel.ack(channel.delivery())
    channel.delivery()
    assert after(0).get("idle_since") != stuck["idle_since"]
    assert after(600)["consumer_utilisation"] == 1


def test_the_head_messages_timestamp_is_found_after_a_restart(broker):
    channel = broker.channel(confirm=True)
    channel.declare_queue("q")
    assert Api(broker.http_url).get("queues/$V/q")["head_message_timestamp"] is None
    for timestamp in 1000, 2000:
        channel.put("q", b"", timestamp=timestamp)
    channel.get("q", no_ack=True)
    assert Api(broker.http_url).get("queues/$V/q")["head_message_timestamp"] == 2000
    api = Api(broker.restart().http_url)
    wait_until(lambda: api.get("queues/$V")[0]["head_message_timestamp"] == 2000, "the timestamp")

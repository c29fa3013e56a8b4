"""wqctl's commands for operator policies, limits, topic permissions and foreign definitions."""

import json

import pytest

from support import refused
from support.programs import json_lines


def listed(broker, listing):
    return json_lines(broker.wqctl(listing, "--json").stdout)


def test_an_operator_policy_caps_a_queue_until_it_is_deleted(broker):
    broker.wqctl("declare", "jobs", "--arg", "x-max-length=5")
    broker.wqctl("operator-policy", "set", "cap", "^jobs$", '{"max-length": 1}')
    assert "max-length=1" in broker.wqctl("operator-policies").stdout
    channel = broker.channel(confirm=True)
    channel.put("jobs", b"1", b"2")
    assert channel.drain_bodies("jobs") == [b"2"]
    broker.wqctl("operator-policy", "delete", "cap")
    assert "no operator policy 'cap'" in broker.wqctl(
        "operator-policy", "delete", "cap", status=1).stderr


@pytest.mark.parametrize("kind, owner", [("vhost", []), ("user", ["guest"])])
def test_a_limit_is_set_listed_and_lifted(broker, kind, owner):
    def limit(verb, *words, status=0):
        return broker.wqctl(f"{kind}-limit", verb, *owner, *words, status=status).stderr

    assert "whole number" in limit("set", "max-connections", "few", status=2)
    assert "max-cats" in limit("set", "max-cats", "1", status=1)
    limit("set", "max-connections", "0")
    assert [each["value"] for each in listed(broker, f"{kind}-limits")] == [{"max-connections": 0}]
    with refused(530, scope="connection"):
        broker.connect()
    limit("delete", "max-connections")
    assert "is not set" in limit("delete", "max-connections", status=1)
    broker.connect()


def test_topic_permissions_are_deleted_for_one_exchange_or_all(broker):
    for exchange in "a", "b", "c":
        broker.wqctl("topic-permission", "set", "guest", exchange, "^w", "^r")
    broker.wqctl("topic-permission", "delete", "guest", "a")
    assert "no such topic permission" in broker.wqctl(
        "topic-permission", "delete", "guest", "a", status=1).stderr
    assert [(each["exchange"], each["write"], each["read"])
            for each in listed(broker, "topic-permissions")] == [(x, "^w", "^r") for x in "bc"]
    broker.wqctl("topic-permission", "delete", "guest")
    assert listed(broker, "topic-permissions") == []


def test_an_import_names_each_thing_that_it_refuses_or_skips(broker):
    file = json.dumps({"queues": [
        {"vhost": "/", "name": name, "arguments": {"x-queue-type": kind}}
        for name, kind in [("log", "stream"), ("jobs", "classic"), ("feed", "stream")]]})

    def load(*flags, status=0):
        return broker.wqctl("definitions", "import", *flags, input=file, status=status).stderr

    first, second, advice = load(status=1).splitlines()
    assert "'log'" in first and "'feed'" in second and "--skip-unsupported" in advice
    tried = load("--skip-unsupported", "--dry-run")
    assert "'log'" in tried and "'feed'" in tried and listed(broker, "queues") == []
    assert load("--skip-unsupported") == tried
    assert [queue["name"] for queue in listed(broker, "queues")] == ["jobs"]


def test_an_export_for_rabbitmq_keeps_its_remarks_out_of_the_file(broker):
    result = broker.wqctl("definitions", "export", "--for-rabbitmq")
    file = json.loads(result.stdout)
    assert file["users"] == [] and "left_out" not in file
    assert "user 'guest': left out" in result.stderr

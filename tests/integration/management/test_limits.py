"""Operator policies, the limits of vhosts and users, and topic permissions."""

import contextlib

import pytest

from support import Closed, wait_until
from support.management import Api, assert_has


@contextlib.contextmanager
def refused(code, part=""):
    with pytest.raises(Closed) as caught:
        yield
    assert caught.value.code == code and part in caught.value.text


def connect(server, user):
    return server.connect(user=user.login[0], password=user.login[1], vhost=user.vhost)


@pytest.mark.portable
def test_an_operator_policy_caps_arguments_and_policies(api, channel):
    api.add_queue("long", {"x-max-length": 10})
    api.add_queue("short", {"x-max-length": 1})
    api.put("policies/$V/own", pattern="", definition={"max-length": 5, "expires": 600000})
    cap = {"pattern": "", "definition": {"max-length": 2, "expires": 900000}}
    assert [api.status("PUT", "operator-policies/$V/cap", cap) for _ in "12"] == [201, 204]
    wait_until(lambda: api.get("queues/$V/long").get("operator_policy") == "cap", "the policy")
    assert_has(api.get("queues/$V/long"), policy="own",
               effective_policy_definition={"max-length": 2, "expires": 600000})
    for name, kept in ("long", [b"2", b"3"]), ("short", [b"3"]):
        channel.put(name, b"1", b"2", b"3")
        assert channel.drain_bodies(name) == kept
    assert api.names("policies/$V") == ["own"] and api.names("operator-policies/$V") == ["cap"]
    assert api.get("parameters/operator_policy/$V/cap")["value"] == {
        **cap, "priority": 0, "apply-to": "all"}
    api.call("DELETE", "operator-policies/$V/cap")
    channel.put("long", b"1", b"2", b"3")
    assert channel.drain_bodies("long") == [b"1", b"2", b"3"]


@pytest.mark.portable
def test_only_an_administrator_sets_limits_and_only_known_ones(api):
    maker = api.add_user("policymaker")
    cap = {"pattern": "", "definition": {"max-length": 2}}
    assert maker.status("PUT", "operator-policies/$V/cap", cap) == 401
    assert maker.status("PUT", "vhost-limits/$V/max-queues", {"value": 9}) == 401
    assert maker.status("PUT", f"user-limits/{maker.login[0]}/max-channels", {"value": 9}) == 401
    assert "max-cats" in api.refusal("PUT", "vhost-limits/$V/max-cats", {"value": 9})
    assert "dead-letter-exchange" in api.refusal(
        "PUT", "operator-policies/$V/x", {**cap, "definition": {"dead-letter-exchange": "x"}})


@pytest.mark.portable
def test_a_vhosts_limits(server, api, channel):
    api.put("vhost-limits/$V/max-queues", value=1)
    api.put("vhost-limits/$V/max-connections", value=1)
    assert api.get("vhost-limits/$V") == [
        {"vhost": api.vhost, "value": {"max-queues": 1, "max-connections": 1}}]
    with refused(530, "connection limit (1) is reached"):
        server.connect(vhost=api.vhost)
    channel.declare_queue("one", durable=True)
    channel.declare_queue("one", durable=True)
    with refused(406, f"cannot declare queue 'two': queue limit in vhost '{api.vhost}' (1)"):
        channel.declare_queue("two", durable=True)
    api.call("DELETE", "queues/$V/one")
    api.add_queue("two")
    api.put("vhost-limits/$V/max-connections", value=-1)
    server.connect(vhost=api.vhost)
    for name in "max-queues", "max-connections":
        api.call("DELETE", f"vhost-limits/$V/{name}")
    api.add_queue("three")


def test_a_users_limits_count_all_its_connections(server, api):
    user = api.add_user("management")
    name = user.login[0]
    api.put(f"user-limits/{name}/max-connections", value=2)
    api.put(f"users/{name}", tags="management", limits={"max-channels": 2})
    assert user.get("user-limits") == [
        {"user": name, "value": {"max-connections": 2, "max-channels": 2}}]
    assert api.add_user("management").get("user-limits") == []
    first, second = connect(server, user), connect(server, user)
    with refused(530, "user connection limit (2) is reached"):
        connect(server, user)
    first.channel()
    second.channel().call("channel.close")
    second.channel()
    with refused(530, "maximum allowed user limit of (2)"):
        second.channel()
    connect(server, user).channel()


@pytest.mark.portable
def test_topic_permissions_restrict_keys_at_a_topic_exchange(server, api):
    user = api.add_user("management")
    name = user.login[0]
    api.add_queue("q")
    for exchange in "amq.topic", "amq.direct":
        api.put(f"topic-permissions/$V/{name}", exchange=exchange, write="^{username}$", read="^r")
    client = connect(server, user)
    channel = client.channel(confirm=True)
    channel.bind("q", "amq.topic", "r")
    channel.put(name, b"", exchange="amq.topic")
    channel.put("any", b"", exchange="amq.direct")
    with refused(403, "write access to topic 'other' in exchange 'amq.topic'"):
        channel.put("other", b"", exchange="amq.topic")
    for header in "CC", "BCC":
        with refused(403, "write access to topic 'other'"):
            client.channel(confirm=True).put(name, b"", exchange="amq.topic",
                                             headers={header: ["other"]})
    with refused(403, "read access to topic '#'"):
        client.channel().bind("q", "amq.topic", "#")
    assert user.status("POST", "bindings/$V/e/amq.topic/q/q", {"routing_key": "#"}) == 401
    with pytest.raises(AssertionError, match="gave 400.*write access to topic"):
        user.publish("other", exchange="amq.topic")

    assert len(api.get(f"users/{name}/topic-permissions")) == 2
    api.call("DELETE", f"topic-permissions/$V/{name}/amq.topic")
    assert [each["exchange"] for each in api.get("vhosts/$V/topic-permissions")] == ["amq.direct"]
    connect(server, user).channel(confirm=True).put("other", b"", exchange="amq.topic")
    api.call("DELETE", f"topic-permissions/$V/{name}")
    assert api.status("GET", f"topic-permissions/$V/{name}") == 404


def test_a_name_in_a_topic_pattern_is_no_pattern(broker):
    api = Api(broker.http_url)
    api.put("users/a.b", password="p", tags="")
    api.put("permissions/$V/a.b", configure="", write=".*", read="")
    api.put("topic-permissions/$V/a.b", exchange="amq.topic", write="^{username}$", read="")
    channel = broker.channel(confirm=True, user="a.b", password="p")
    channel.put("a.b", b"", exchange="amq.topic")
    with refused(403):
        channel.put("axb", b"", exchange="amq.topic")


def test_all_of_it_is_logged_stored_dumped_and_goes_with_its_owner(start_broker):
    broker = start_broker()
    api = Api(broker.http_url, "v")
    api.put("vhosts/v")
    api.put("users/u", password="p", tags="")
    for _ in range(2):
        api.put("vhost-limits/v/max-queues", value=0)
        api.put("user-limits/u/max-channels", value=2)
        api.put("operator-policies/v/cap", pattern="", definition={"max-length": 2})
        api.put("topic-permissions/v/u", exchange="a", write="w", read="r")
        api.put("cluster-name", name="shop")
    for line in ("limits of vhost 'v' changed", "limits of user 'u' changed",
                 "operator policy 'cap' in vhost 'v' created",
                 "topic permission of 'u' in vhost 'v' created",
                 "global parameter 'cluster_name' created"):
        assert broker.log.count(f"{line} by 'guest'") == 1
    api.put("topic-permissions/v/u", exchange="b", write="w", read="r")
    api.post("vhosts/v/deletion/protection")
    keys = "parameters", "topic_permissions", "global_parameters"
    before = {key: api.get("definitions")[key] for key in keys}
    assert [len(before[key]) for key in keys] == [2, 2, 1]

    api = Api(broker.crash_and_restart().http_url, "v")
    assert {key: api.get("definitions")[key] for key in keys} == before
    assert api.get("users/u")["limits"] == {"max-channels": 2}
    assert api.get("overview")["cluster_name"] == "shop"
    assert "queue limit" in api.refusal("PUT", "queues/v/q", {})
    broker.wqdump("--verify")
    other = Api(start_broker().http_url)
    other.call("POST", "definitions", broker.dump("--definitions")[0])
    assert {key: other.get("definitions")[key] for key in keys} == before

    assert "protected" in api.refusal("DELETE", "vhosts/v", status=412)
    api.call("DELETE", "vhosts/v/deletion/protection")
    api.call("DELETE", "vhosts/v")
    other.call("DELETE", "users/u")
    assert other.get("topic-permissions") == []
    api = Api(broker.restart().http_url)
    assert api.get("topic-permissions") == api.get("parameters") == []


def test_a_preview_tells_what_a_policy_would_change(api):
    for name in "a1", "a2", "b":
        api.add_queue(name)
    api.put("policies/$V/low", pattern="^a", definition={"max-length": 1})
    api.put("policies/$V/p", pattern="^a1", priority=1, definition={"max-length": 2})

    def preview(path, pattern, length=2):
        found = api.post(f"{path}/preview", pattern=pattern, priority=1,
                         definition={"max-length": length}, **{"apply-to": "queues"})
        return [(each["name"], each["before"], each["after"]) for each in found]

    assert preview("policies/$V/p", "^a1") == []
    assert preview("policies/$V/p", "^a1", length=3) == [("a1", "p", "p")]
    assert preview("policies/$V/p", "2|b") == [("a1", "p", "low"), ("a2", "low", "p"),
                                               ("b", None, "p")]
    assert preview("operator-policies/$V/p", "b") == [("b", None, "p")]
    assert [queue["policy"] for queue in api.get("queues/$V")] == ["p", "low", None]

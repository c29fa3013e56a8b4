"""Making, listing and deleting things. Every test here passes against RabbitMQ too."""

import base64

import pytest

from support import refused, wait_until
from support.management import assert_has, part, picked

pytestmark = pytest.mark.portable


def await_fields(api, path, **expected):
    """RabbitMQ's figures lag by seconds."""
    wait_until(lambda: picked(api.request("GET", path).json(), expected) == expected,
               f"{expected} in {path}")
    return api.get(path)


def test_the_overview_and_the_node(api, server):
    overview = api.get("overview")
    assert {"channels", "connections", "consumers", "exchanges", "queues"} <= set(
        overview["object_totals"])
    assert {"direct", "fanout", "topic", "headers"} <= {
        kind["name"] for kind in overview["exchange_types"]}
    assert ("amqp", server.port) in [(it["protocol"], it["port"]) for it in overview["listeners"]]
    assert api.get("cluster-name") == {"name": overview["cluster_name"]}
    assert api.names("nodes") == [overview["node"]]
    node = api.get(f"nodes/{overview['node']}")
    assert_has(node, running=True, mem_alarm=False, disk_free_alarm=False, partitions=[])
    assert 0 < node["fd_used"] < node["fd_total"] and node["disk_free"] > node["disk_free_limit"]
    assert_has(api.get("whoami"), name="guest", tags=["administrator"])


def test_health_checks(api, server):
    for check in ("alarms", "local-alarms", "virtual-hosts", "is-in-service",
                  "ready-to-serve-clients", "below-node-connection-limit",
                  "node-is-quorum-critical", f"port-listener/{server.port}",
                  "protocol-listener/amqp"):
        assert api.get(f"health/checks/{check}")["status"] == "ok"
    assert api.get("aliveness-test/$V") == {"status": "ok"}
    for check in ("port-listener/1", "protocol-listener/mqtt"):
        assert api.refusal("GET", f"health/checks/{check}", status=503) == "No active listener"


@pytest.mark.parametrize("name", ["jobs", "a/b c+d%e?f#g", "任务 <script>"])
def test_a_queue_from_declare_to_delete(api, name):
    path = f"queues/$V/{part(name)}"
    spec = {"durable": True, "arguments": {"x-max-length": 5}}
    assert api.status("GET", path) == 404
    assert api.status("PUT", path, spec) == 201
    assert api.status("PUT", path, spec) == 204
    assert_has(api.get(path), name=name, vhost=api.vhost, durable=True, auto_delete=False,
               exclusive=False, type="classic",
               arguments={"x-max-length": 5, "x-queue-type": "classic"})
    api.publish(name)
    assert api.status("DELETE", path + "/contents") == 204
    assert api.status("DELETE", path + "?if-empty=true") == 204
    assert api.status("DELETE", path) == 404


def test_a_conditional_delete_spares_a_queue_in_use(api, channel):
    api.add_queue("q")
    api.publish("q")
    assert api.status("DELETE", "queues/$V/q?if-empty=true") == 400
    channel.consume("q")
    assert api.status("DELETE", "queues/$V/q?if-unused=true") == 400


def test_a_redeclare_that_differs_is_refused(api):
    api.add_queue("q", {"x-max-length": 5})
    assert "inequivalent arg 'x-max-length'" in api.refusal("PUT", "queues/$V/q", {"durable": True})


@pytest.mark.parametrize("kind", ["queues", "exchanges"])
def test_what_a_declare_leaves_out(api, kind):
    api.put(f"{kind}/$V/plain", type="direct" if kind == "exchanges" else "classic")
    assert_has(api.get(f"{kind}/$V/plain"), durable=False, auto_delete=False)


@pytest.mark.parametrize("method, path, body, status", [
    ("GET", "nothing", None, 404),
    ("GET", "queues/no-such-vhost", None, 404),
    ("PUT", "queues/no-such-vhost/q", {}, 404),
    ("DELETE", "queues/$V/missing/contents", None, 404),
    ("PUT", "queues/$V/q", b"{", 400),
    ("PUT", "queues/$V/q", {"durable": "perhaps"}, 400),
    ("PUT", "queues/$V/q", {"arguments": {"x-message-ttl": "soon"}}, 400),
    ("PUT", "exchanges/$V/x", {"type": "unheard-of"}, 400),
    ("PUT", "exchanges/$V/amq.mine", {"type": "direct"}, 401),
    ("DELETE", "exchanges/$V/amq.direct", None, 401),
    ("DELETE", "exchanges/$V/missing", None, 404),
    ("POST", "bindings/$V/e/amq.direct/q/missing", {}, 404),
    ("DELETE", "bindings/$V/e/amq.direct/q/missing/key", None, 404),
    ("PUT", "policies/$V/p", {"pattern": "(", "definition": {"max-length": 1}}, 400),
    ("PUT", "policies/$V/p", {"pattern": "", "definition": {"no-such-key": 1}}, 400),
    ("DELETE", "policies/$V/missing", None, 404),
    ("PUT", "permissions/$V/nobody", {"configure": "", "write": "", "read": ""}, 400),
    ("PUT", "permissions/$V/guest", {"configure": "(", "write": "", "read": ""}, 400),
    ("GET", "users/nobody", None, 404),
    ("GET", "connections/nothing", None, 404),
    ("GET", "channels/nothing", None, 404),
    ("GET", "queues/$V?page=0", None, 400),
    ("GET", "exchanges/$V?page=9", None, 400),
    ("GET", "queues/$V?page=1&page_size=501", None, 400),
    ("DELETE", "overview", None, 405),
])
def test_status_codes(api, method, path, body, status):
    assert api.status(method, path, body) == status


def test_a_queue_shows_its_counts_and_consumers(api, channel):
    api.add_queue("jobs")
    channel.put("jobs", b"aa", b"bbb", b"cccc")
    channel.qos(1)
    tag = channel.consume("jobs")
    channel.ack(channel.delivery())
    channel.delivery()
    await_fields(api, "queues/$V/jobs", messages=2, messages_ready=1, messages_unacknowledged=1,
                 consumers=1, message_bytes=7, message_bytes_ready=4, messages_persistent=2,
                 state="running", policy=None)
    wait_until(lambda: api.get("queues/$V/jobs").get("message_stats", {}).get("ack"))
    queue = api.get("queues/$V/jobs")
    assert_has(queue["message_stats"], publish=3, deliver=2, deliver_get=2, ack=1, redeliver=0)
    assert isinstance(queue["message_stats"]["publish_details"]["rate"], float)
    [consumer] = api.get("consumers/$V")
    assert_has(consumer, consumer_tag=tag, ack_required=True, exclusive=False, active=True,
               activity_status="up", prefetch_count=1, arguments={},
               queue={"name": "jobs", "vhost": api.vhost})
    assert queue["consumer_details"] == [consumer]
    await_fields(api, "vhosts/$V", messages=2, messages_ready=1)


def test_a_connection_and_its_channel_are_shown_and_can_be_closed(api, server):
    client = server.connect(vhost=api.vhost, properties={"connection_name": "worker"})
    client.channel(7, confirm=True).qos(9)
    port = client.socket.getsockname()[1]
    name = f"127.0.0.1:{port} -> 127.0.0.1:{server.port}"
    connection = await_fields(
        api, f"connections/{part(name)}", name=name, user="guest", vhost=api.vhost, channels=1,
        state="running", ssl=False, peer_port=port, port=server.port, protocol="AMQP 0-9-1",
        auth_mechanism="PLAIN", user_provided_name="worker")
    assert connection["client_properties"]["connection_name"] == "worker"
    await_fields(api, f"channels/{part(name + ' (7)')}", number=7, confirm=True, prefetch_count=9,
                 transactional=False, consumer_count=0, messages_unacknowledged=0,
                 connection_details={"name": name, "peer_host": "127.0.0.1", "peer_port": port})
    assert api.names("vhosts/$V/connections") == [name]
    assert api.names("vhosts/$V/channels") == [name + " (7)"]
    assert api.names(f"connections/{part(name)}/channels") == [name + " (7)"]
    assert api.status("DELETE", f"connections/{part(name)}", headers={"X-Reason": "deploy"}) == 204
    with refused(320, "CONNECTION_FORCED - deploy", scope="connection"):
        client.wait_for_close()


def test_exchanges_and_bindings(api):
    assert api.status("PUT", "exchanges/$V/x", {"type": "topic", "durable": True}) == 201
    assert api.status("PUT", "exchanges/$V/x", {"type": "fanout", "durable": True}) == 400
    assert_has(api.get("exchanges/$V/x"), type="topic", durable=True, internal=False, arguments={})
    assert api.get("exchanges/$V/amq.default")["name"] == ""
    api.add_queue("q")
    between = "bindings/$V/e/x/q/q"
    locations = [api.request("POST", between, body).headers["Location"] for body in (
        {}, {"routing_key": "a b/c.#"}, {"routing_key": "k", "arguments": {"b": 1, "a": 2}})]
    api.post("bindings/$V/e/amq.fanout/e/x")
    assert locations[:2] == ["q/~", "q/a%2Bb%252Fc.%2523"]
    keys = {binding["routing_key"]: binding["properties_key"] for binding in api.get(between)}
    assert (keys[""], keys["a b/c.#"], keys["k"][:2]) == ("~", "a+b%2Fc.%23", "k~")
    assert api.get("queues/$V/q/bindings")[0] == {
        "source": "", "vhost": api.vhost, "destination": "q", "destination_type": "queue",
        "routing_key": "q", "arguments": {}, "properties_key": "q"}
    assert len(api.get("bindings/$V")) == 5
    assert len(api.get("exchanges/$V/x/bindings/source")) == 3
    assert [it["source"] for it in api.get("exchanges/$V/x/bindings/destination")] == ["amq.fanout"]
    assert api.publish("k", exchange="amq.fanout")
    assert api.status("DELETE", "exchanges/$V/x?if-unused=true") == 400
    assert api.get("bindings/$V/e/x/q/" + locations[2])["arguments"] == {"a": 2, "b": 1}
    for location in locations:
        assert api.status("DELETE", "bindings/$V/e/x/q/" + location) == 204
    assert api.get(between) == []
    assert not api.publish("k", exchange="x")
    assert api.status("DELETE", "exchanges/$V/x") == 204


def test_a_published_message_comes_back_from_get(api):
    api.add_queue("q")
    properties = {"delivery_mode": 2, "priority": 3, "content_type": "text/plain", "timestamp": 17,
                  "headers": {"n": 1, "list": ["a", True], "table": {"x": 1.5}}}
    assert api.publish("q", "héllo", **properties)
    api.post("exchanges/$V/amq.default/publish", routing_key="q", properties={},
             payload=base64.b64encode(b"\xff\x00").decode(), payload_encoding="base64")
    first, second = api.take("q", ackmode="ack_requeue_true")
    assert first == {"payload": "héllo", "payload_encoding": "string", "payload_bytes": 6,
                     "redelivered": False, "exchange": "", "routing_key": "q", "message_count": 1,
                     "properties": properties}
    assert_has(second, payload="/wA=", payload_encoding="base64", message_count=0)
    [cut] = api.take("q", count=1, truncate=1, encoding="base64")
    assert_has(cut, payload="aA==", payload_bytes=6, redelivered=True)
    assert len(api.take("q")) == 1


@pytest.mark.parametrize("ackmode, left, dead", [
    ("ack_requeue_true", 2, 0), ("reject_requeue_true", 2, 0),
    ("ack_requeue_false", 0, 0), ("reject_requeue_false", 0, 2)])
def test_get_settles_as_asked(api, channel, ackmode, left, dead):
    api.add_queue("dead")
    api.add_queue("q", {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
    channel.put("q", b"a", b"b")
    assert [message["payload"] for message in api.take("q", ackmode=ackmode)] == ["a", "b"]
    channel.wait_for_count("dead", dead)
    channel.wait_for_count("q", left)


def test_a_publish_is_refused_as_over_amqp(api):
    api.add_queue("full", {"x-max-length": 0, "x-overflow": "reject-publish"})
    api.put("exchanges/$V/inner", type="fanout", internal=True)
    message = {"routing_key": "full", "payload": "", "payload_encoding": "string", "properties": {}}
    default = "exchanges/$V/amq.default/publish"
    assert api.status("POST", default, message) == 400
    assert "user_id" in api.refusal("POST", default, message | {"properties": {"user_id": "eve"}})
    assert api.status("POST", "exchanges/$V/inner/publish", message) == 400
    assert api.status("POST", "exchanges/$V/missing/publish", message) == 404


def test_paging_filters_columns_and_order(api):
    for name in ("b.1", "a.2", "B-3", "bx4"):
        api.add_queue(name)
    assert api.names("queues/$V") == ["B-3", "a.2", "b.1", "bx4"]
    assert api.get("queues/$V?page=2&page_size=2&name=b&columns=name") == {
        "items": [{"name": "bx4"}], "page": 2, "page_size": 2, "page_count": 2, "item_count": 1,
        "filtered_count": 3, "total_count": 4}
    pattern = part("^b.[14]$")
    page = api.get(f"queues/$V?page=1&use_regex=true&name={pattern}&sort=name&sort_reverse=true")
    assert [queue["name"] for queue in page["items"]] == ["bx4", "b.1"]
    assert api.get("queues/$V/a.2?columns=durable,arguments.x-queue-type") == {
        "durable": True, "arguments": {"x-queue-type": "classic"}}


def test_a_policy_applies_to_a_queue_that_exists(api, channel):
    api.add_queue("jobs")
    policy = {"pattern": "^jo", "definition": {"max-length": 1}, "priority": 2,
              "apply-to": "queues"}
    assert api.status("PUT", "policies/$V/short", policy) == 201
    assert api.status("PUT", "policies/$V/short", policy) == 204
    assert api.get("policies/$V") == [policy | {"name": "short", "vhost": api.vhost}]
    await_fields(api, "queues/$V/jobs", policy="short",
                 effective_policy_definition={"max-length": 1})
    channel.put("jobs", b"old", b"new")
    assert channel.drain_bodies("jobs") == [b"new"]
    assert api.status("DELETE", "policies/$V/short") == 204
    await_fields(api, "queues/$V/jobs", policy=None)


def test_a_vhost_gives_its_queues_their_type(api, channel):
    settings = {"description": "ours", "tags": "a,b", "default_queue_type": "quorum"}
    assert api.status("PUT", "vhosts/$V", settings) == 204
    assert_has(api.get("vhosts/$V"), **settings | {"tags": ["a", "b"]})
    for _ in range(2):
        channel.declare_queue("jobs")
    assert api.get("queues/$V/jobs")["type"] == "quorum"


def test_deleting_a_vhost_ends_its_connections_and_permissions(api, channel):
    assert api.status("DELETE", "vhosts/$V") == 204
    with refused(320, scope="connection"):
        channel.client.wait_for_close()
    assert api.vhost not in [permission["vhost"] for permission in api.get("permissions")]


def test_a_user_from_add_to_delete(api, server):
    name = api.new_user_name()
    assert api.status("PUT", f"users/{name}", {"password": "one", "tags": "monitoring"}) == 201
    assert name in api.names("users/without-permissions")
    permission = {"configure": "^a", "write": ".*", "read": ""}
    assert api.status("PUT", f"permissions/$V/{name}", permission) == 201
    assert api.status("PUT", f"permissions/$V/{name}", permission) == 204
    assert api.get(f"users/{name}/permissions") == [permission | {"user": name, "vhost": api.vhost}]
    assert name not in api.names("users/without-permissions")
    assert api.status("PUT", f"users/{name}", {"password": "two", "tags": ["management"]}) == 204
    assert api.acting_as((name, "one")).status("GET", "whoami") == 401
    assert api.acting_as((name, "two")).get("whoami")["tags"] == ["management"]
    client = server.connect(user=name, password="two", vhost=api.vhost)
    wait_until(lambda: api.get(f"connections/username/{name}"))
    assert api.status("POST", "users/bulk-delete", {"users": [name, "nobody"]}) == 204
    with refused(320, scope="connection"):
        client.wait_for_close()
    assert api.status("GET", f"permissions/$V/{name}") == 404


# The status for a user with the tag management, policymaker and monitoring.
@pytest.mark.parametrize("method, path, body, statuses", [
    ("GET", "overview", None, (200, 200, 200)),
    ("GET", "queues/$V", None, (200, 200, 200)),
    ("GET", "queues/%2F", None, (401, 401, 401)),
    ("PUT", "queues/%2F/not-theirs", {}, (401, 401, 401)),
    ("GET", "nodes", None, (401, 401, 200)),
    ("PUT", "policies/$V/p", {"pattern": "", "definition": {"expires": 9999}}, (401, 201, 401)),
    ("GET", "users", None, (401, 401, 401)),
    ("GET", "definitions", None, (401, 401, 401)),
    ("DELETE", "vhosts/$V", None, (401, 401, 401)),
])
def test_what_each_tag_allows(api, method, path, body, statuses):
    assert tuple(api.add_user(tag).status(method, path, body)
                 for tag in ("management", "policymaker", "monitoring")) == statuses

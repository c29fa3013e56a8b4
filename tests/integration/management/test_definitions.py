"""Definitions files. rabbitmq-definitions.json is an export from RabbitMQ 4.2."""

import json
from pathlib import Path

import pytest

from support import refused, run_program
from support.management import Api, assert_has

EXPORTED = Path(__file__).with_name("rabbitmq-definitions.json")


def exported():
    return json.loads(EXPORTED.read_text())


def comparable(api):
    """An export without password hashes, which are made slower after a login."""
    file = api.get("definitions")
    file["users"] = [(user["name"], user["tags"]) for user in file["users"]]
    return {key: sorted(map(str, value)) for key, value in file.items() if isinstance(value, list)}


def assert_works_as_in_rabbitmq(broker):
    channel = broker.channel(user="worker", password="worker's password", vhost="shop")
    channel.put("order.paid", b"1", b"2", b"3", exchange="orders")
    channel.wait_for_count("orders.dead", 1)
    assert channel.drain_bodies("orders.paid") == [b"2", b"3"]
    assert channel.count("orders.audit") == 3
    with refused(403):
        channel.declare_queue("not-orders")
    ops = Api(broker.http_url, "shop", ("ops", "sha-512 password"))
    assert ops.get("queues/$V/orders.audit")["type"] == "quorum"


@pytest.mark.threads
def test_rabbitmqs_export_loads_through_the_api_and_outlives_a_kill(broker):
    assert Api(broker.http_url).status("POST", "definitions", exported()) == 204
    assert_works_as_in_rabbitmq(broker.crash_and_restart())


def test_a_file_saved_on_windows_loads_at_every_start(start_broker, tmp_path):
    path = tmp_path / "definitions.json"
    path.write_bytes(json.dumps(exported(), indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    assert_works_as_in_rabbitmq(start_broker("--definitions", path).restart())


@pytest.mark.parametrize("text, cause", [
    (None, "No such file"), ("", "empty"), ('{"queues": [\n}', "line 2"),
    ('{"name": "package"}', "no list of definitions"),
    ('{"queues": [{"name": "q", "vhost": "lost"}]}', "queue 'q' in vhost 'lost'")])
def test_a_bad_file_stops_the_start(tmp_path, text, cause):
    path = tmp_path / "definitions.json"
    if text is not None:
        path.write_text(text)
    result = run_program("wqd", "--data-dir", tmp_path / "data", "--port", 0, "--definitions", path,
                         status=1)
    assert str(path) in result.stderr and cause in result.stderr and result.stdout == ""


def test_an_export_loads_into_another_broker_the_same(start_broker):
    first, second = start_broker("--definitions", EXPORTED), start_broker()
    channel = first.channel()
    channel.bind(channel.declare_queue("mine", exclusive=True), "amq.direct")
    file = Api(first.http_url).get("definitions")
    assert "mine" not in json.dumps(file)
    assert Api(second.http_url).status("POST", "definitions", file) == 204
    assert comparable(Api(second.http_url)) == comparable(Api(first.http_url))
    assert_works_as_in_rabbitmq(second)


@pytest.mark.portable
def test_one_vhost_travels_alone(api):
    api.add_queue("q", {"x-message-ttl": 5})
    api.put("exchanges/$V/x", type="fanout", durable=True)
    api.post("bindings/$V/e/x/q/q")
    file = api.get("definitions/$V")
    assert file["exchanges"] == [{"name": "x", "type": "fanout", "durable": True, "internal": False,
                                  "auto_delete": False, "arguments": {}}]
    assert file["bindings"] == [{"source": "x", "destination": "q", "destination_type": "queue",
                                 "routing_key": "", "arguments": {}}]
    api.call("DELETE", "vhosts/$V")
    api.post("definitions", vhosts=[{"name": api.vhost}])
    assert api.status("POST", "definitions/$V", file) == 204
    assert api.publish("", exchange="x")


def binding(source, destination, kind="queue", **more):
    return {"source": source, "destination": destination, "destination_type": kind, **more}


@pytest.mark.parametrize("key, entry, cause", [
    ("parameters", {"component": "shovel", "name": "to-cloud"}, "'to-cloud'.*shovel"),
    ("parameters", {"component": "federation-upstream", "name": "up"}, "'up'.*federation"),
    ("topic_permissions", {"user": "worker", "exchange": "orders"}, "'worker'.*'write'"),
    ("users", {"name": "few", "tags": [], "limits": {"max-cats": 1}}, "'few'.*max-cats"),
    ("users", {"name": "odd", "tags": [], "password_hash": "plain text!"}, "'odd'"),
    ("vhosts", {"name": "logs", "metadata": {"default_queue_type": "stream"}}, "'logs'.*stream"),
    ("permissions", {"user": "nobody", "configure": "", "write": "", "read": ""}, "'nobody'"),
    ("permissions", {"user": "worker", "configure": "(", "write": "", "read": ""}, "'worker'"),
    ("policies", {"name": "fed", "pattern": "", "definition": {"federation-upstream": "up"}},
     "'fed'"),
    ("queues", {"name": "log", "durable": True, "arguments": {"x-queue-type": "stream"}}, "'log'"),
    ("queues", {"name": "log", "durable": True, "type": "stream"}, "'log'.*stream"),
    ("queues", {"durable": True}, "'name' must be given"),
    ("exchanges", {"name": "lucky", "type": "x-unheard-of"}, "'lucky'.*x-unheard-of"),
    ("bindings", binding("orders", "missing"), "no queue 'missing'"),
    ("bindings", binding("missing", "orders", "exchange"), "no exchange 'missing'"),
    ("bindings", binding("amq.match", "orders.paid", arguments={"x-match": "some"}), "x-match"),
])
def test_one_unsupported_entry_refuses_the_whole_file_by_name(api, key, entry, cause):
    file = exported()
    file[key].append({"vhost": "shop", **entry})
    before = comparable(api)
    with pytest.raises(AssertionError, match=rf"gave 400.*{key}\[{len(file[key]) - 1}\].*{cause}"):
        api.call("POST", "definitions", file)
    assert comparable(api) == before


def test_a_file_that_would_pass_a_limit_changes_nothing(start_broker):
    api = Api(start_broker("--max-queues", 2).http_url)
    queues = [{"name": name} for name in "aabc"]
    assert "--max-queues" in api.refusal("POST", "definitions/$V", {"queues": queues})
    assert api.get("queues") == []
    for _ in range(2):
        api.post("definitions/$V", queues=queues[:3])
    assert api.names("queues") == ["a", "b"]


def test_what_is_skipped_or_kept_is_told(api):
    api.add_queue("q")
    api.publish("q")
    reply = api.post("definitions/$V", queues=[{"name": "q", "durable": False}], policies=[
        {"name": "ha", "pattern": "", "definition": {"ha-mode": "all", "max-length": 5}}])
    skipped, kept = reply["warnings"]
    assert "'ha-mode' of policy 'ha'" in skipped and "'durable' for queue 'q'" in kept
    assert_has(api.get("queues/$V/q"), durable=True, messages=1, policy="ha")


@pytest.mark.portable
def test_an_import_is_durable_by_default_and_a_put_is_not(api):
    api.post("definitions/$V", queues=[{"name": "jobs"}, {"name": "brief", "durable": False}],
             exchanges=[{"name": "jobs", "type": "topic"}])
    api.put("queues/$V/put")
    api.put("exchanges/$V/put", type="topic")
    for kind in ("queues", "exchanges"):
        assert_has(api.get(f"{kind}/$V/jobs"), durable=True, auto_delete=False)
        assert_has(api.get(f"{kind}/$V/put"), durable=False)
    assert_has(api.get("queues/$V/brief"), durable=False)


def test_check_config_judges_the_file_against_the_store_and_changes_nothing(broker, tmp_path):
    file = tmp_path / "file.json"
    file.write_text(json.dumps({"queues": [{"name": "jobs", "vhost": "shop"}]}))

    def check(data_dir, *flags, **options):
        return run_program("wqd", "--check-config", "--data-dir", data_dir, "--definitions", file,
                           *flags, **options)

    for data_dir in (tmp_path / "new", broker.data_dir):
        result = check(data_dir, status=1)
        assert "there is no such vhost" in result.stderr and result.stdout == ""
    assert check(tmp_path / "new", "--vhost", "shop").stdout == "The settings are valid.\n"
    assert not (tmp_path / "new").exists()
    Api(broker.http_url).call("PUT", "vhosts/shop")
    assert check(broker.data_dir).stderr == ""
    assert Api(broker.http_url).call("GET", "queues") == []
    file.write_text("{")
    assert "not JSON" in check(broker.data_dir, status=1).stderr

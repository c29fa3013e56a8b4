"""Definitions from other brokers and older ones, and definitions for RabbitMQ."""

import base64
import hashlib
import json

import pytest

from support import refused, run_program
from support.management import Api

MIXED = {
    "parameters": [{"component": "shovel", "name": "to-cloud", "vhost": "/", "value": {}}],
    "policies": [{"name": "fed", "vhost": "/", "pattern": "",
                  "definition": {"federation-upstream-set": "all", "max-length": 9}}],
    "queues": [{"name": "log", "vhost": "/", "arguments": {"x-queue-type": "stream"}},
               {"name": "jobs", "vhost": "/"}],
    "bindings": [{"source": "amq.fanout", "vhost": "/", "destination": name,
                  "destination_type": "queue"} for name in ("log", "jobs")],
}
UNSUPPORTED = ["fed", "log", "amq.fanout", "to-cloud"]


def assert_loaded_the_rest(api):
    assert api.names("queues") == ["jobs"] and api.publish("", exchange="amq.fanout")
    assert api.get("policies/%2F/fed")["definition"] == {"max-length": 9}


def test_every_refusal_is_told_at_once_and_only_the_unsupported_can_be_skipped(broker):
    api = Api(broker.http_url)
    faulty = {**MIXED, "exchanges": [{"name": "x", "vhost": "lost"}, {"vhost": "/"}]}
    reply = api.request("POST", "definitions", faulty).json()
    assert [(each["name"], each["unsupported"]) for each in reply["refusals"]] == [
        ("x", False), ("", False), *((name, True) for name in UNSUPPORTED)]
    assert reply["reason"].splitlines() == [each["text"] for each in reply["refusals"]]
    assert len(api.refusal("POST", "definitions?skip-unsupported=true", faulty).splitlines()) == 2
    tried = api.call("POST", "definitions?skip-unsupported=true&dry-run=true", MIXED)
    assert [each["name"] for each in tried["skipped"]] == UNSUPPORTED
    assert api.get("queues") == api.get("policies") == []
    assert api.call("POST", "definitions?skip-unsupported=true", MIXED) == tried
    assert_loaded_the_rest(api)


def test_a_start_names_all_that_is_unsupported_and_can_skip_it(start_broker, tmp_path):
    folder = tmp_path / "definitions.d"
    (folder / "..data").mkdir(parents=True)
    for key, entries in MIXED.items():
        (folder / f"{key}.json").write_text(json.dumps({key: entries}))
    refusal = run_program("wqd", "--data-dir", tmp_path / "data", "--port", 0, "--definitions",
                          folder, status=1).stderr
    broker = start_broker("--definitions", folder, "--skip-unsupported")
    assert all(f"'{name}'" in text for name in UNSUPPORTED for text in (refusal, broker.log))
    assert "--skip-unsupported" in refusal
    assert_loaded_the_rest(Api(broker.http_url))


@pytest.mark.portable
def test_what_rabbitmq_passes_over_is_passed_over(api):
    api.post(
        "definitions/$V",
        exchanges=[{"name": name, "type": "topic"} for name in ("amq.rabbitmq.log", "amq.mine")],
        queues=[{"name": "amq.gen-x"}, "a remark", {"name": "q", "type": "rabbit_classic_queue"},
                {"name": "brief", "durable": False, "arguments": {"x-queue-type": "quorum"}}],
        bindings=[{"source": "", "destination": "q", "destination_type": "queue",
                   "routing_key": "other"}])
    file = api.get("definitions/$V")
    assert [queue["name"] for queue in file["queues"]] == ["q"]
    assert file["exchanges"] == file["bindings"] == []


@pytest.mark.portable
def test_the_first_of_a_repeated_key_counts(api):
    api.call("POST", "definitions/$V",
             b'{"queues": [{"name": "a", "name": "b", "name": "c"}],\n"queues": []}')
    assert api.names("queues/$V") == ["a"]


@pytest.mark.portable
@pytest.mark.parametrize("quote", ['"', ""])
def test_a_file_may_be_uploaded_from_a_form(api, quote):
    parts = [("redirect", "x"), ("file", '\ufeff{"queues": [{"name": "q"}]}\r\n')]
    body = "".join(f"--cut\r\nContent-Disposition: form-data; name={quote}{name}{quote}\r\n\r\n"
                   f"{text}\r\n" for name, text in parts) + "--cut--\r\n"
    kind = {"Content-Type": f"multipart/form-data; boundary={quote}cut{quote}"}
    assert api.status("POST", "definitions/$V", body.encode(), kind) < 400
    assert api.names("queues/$V") == ["q"]


@pytest.mark.portable
def test_the_users_of_an_old_export(server, api):
    old, odd = api.new_user_name(), api.new_user_name()
    md5 = base64.b64encode(b"salt" + hashlib.md5(b"saltsecret").digest()).decode()
    api.post("definitions", rabbit_version="3.5.7",
             users=[{"name": old, "password_hash": md5, "administrator": True},
                    {"name": odd, "password_hash": "AAAA", "tags": ""}],
             permissions=[{"user": name, "vhost": api.vhost, "configure": "", "write": "",
                           "read": ""} for name in (old, odd)])
    assert api.acting_as((old, "secret")).get("whoami")["tags"] == ["administrator"]
    with refused(403, scope="connection"):
        server.connect(user=odd, password="secret", vhost=api.vhost)


def test_a_vhosts_metadata_outweighs_its_other_fields(api):
    api.post("definitions", vhosts=[{"name": api.vhost, "description": "outer",
                                     "metadata": {"description": "inner"}}])
    assert api.get("vhosts/$V")["description"] == "inner"


def test_a_vhost_may_bring_more_queues_than_its_limit_but_gets_no_more(api):
    limit = {"component": "vhost-limits", "name": "limits", "value": {"max-queues": 1}}
    for _ in range(2):
        api.post("definitions/$V", parameters=[limit], queues=[{"name": "a"}, {"name": "b"}])
    more = {"exchanges": [{"name": "x"}], "queues": [{"name": "c"}]}
    assert "queue limit" in api.refusal("POST", "definitions/$V", more)
    assert api.names("queues/$V") == ["a", "b"] and "x" not in api.names("exchanges/$V")


def test_a_dry_run_tells_what_acts_differently(api):
    reply = api.post("definitions/$V?dry-run=true",
                     exchanges=[{"name": "spread", "type": "x-consistent-hash"}],
                     policies=[{"name": "p", "pattern": "", "definition": {"delivery-limit": 3}}])
    policy, exchange = reply["warnings"]
    assert "no classic queue" in policy and "'spread'" in exchange


def test_an_export_for_rabbitmq_names_what_it_leaves_out(broker):
    api = Api(broker.http_url)
    sha = base64.b64encode(b"salt" + hashlib.sha256(b"saltsecret").digest()).decode()
    api.put("users/moved", password_hash=sha, tags="")
    api.add_queue("q", {"x-delivery-limit": 3, "x-max-length": 5, "x-mine": 1})
    api.put("policies/$V/mixed", pattern="", definition={"x-expires": 9000000,
                                                         "delayed-retry-min": 5})
    api.put("exchanges/$V/later", type="x-delayed-message", arguments={"x-delayed-type": "direct"})
    api.post("bindings/$V/e/later/q/q")
    file = api.get("definitions?for-rabbitmq=true")
    assert [(each["list"], each["name"]) for each in file["left_out"]] == [
        ("users", "guest"), ("permissions", "guest"), ("policies", "mixed"), ("queues", "q"),
        ("exchanges", "later"), ("bindings", "later")]
    assert [user["password_hash"] for user in file["users"]] == [sha]
    assert file["policies"][0]["definition"] == {"expires": 9000000}
    assert set(file["queues"][0]["arguments"]) == {"x-max-length", "x-mine", "x-queue-type"}
    assert file["permissions"] == file["exchanges"] == file["bindings"] == []

"""A definitions file that is too large for one step."""

import base64
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from support import wait_until

COUNT = 4000


@pytest.fixture
def broker(start_broker):
    return start_broker()


def large_file(stem="q", vhost="/"):
    names = [f"{stem}{number}" for number in range(COUNT)]
    return {"vhosts": [{"name": vhost}],
            "queues": [{"name": name, "vhost": vhost} for name in names],
            "bindings": [{"vhost": vhost, "source": "amq.direct", "destination": name,
                          "destination_type": "queue", "routing_key": name} for name in names]}


def counts(broker):
    file = broker.api("GET", "/definitions")
    return len(file["queues"]), len(file["bindings"])


def load(broker, file, query=""):
    return broker.http("POST", f"/api/definitions{query}", file)


def test_two_at_once_are_stored_whole_and_a_repeat_changes_nothing(broker):
    with ThreadPoolExecutor() as pool:
        replies = pool.map(lambda stem: load(broker, large_file(stem)).status, "aba")
    assert list(replies) == [204] * 3
    broker.crash_and_restart()
    assert counts(broker) == (2 * COUNT, 2 * COUNT)


def test_a_fault_at_its_end_or_a_dry_run_changes_nothing(broker):
    file = large_file()
    assert load(broker, file, "?dry-run=true").status == 200
    file["bindings"][-1]["source"] = "missing"
    refusal = load(broker, file)
    assert refusal.status == 400 and f"bindings[{COUNT - 1}]" in refusal.json()["reason"]
    assert "only a part" not in refusal.json()["reason"]
    assert "not JSON" in load(broker, json.dumps(file).encode()[:-1]).json()["reason"]
    assert counts(broker) == (0, 0)


def test_it_is_finished_for_a_client_that_has_left(broker):
    address, body = urlsplit(broker.http_url), json.dumps(large_file()).encode()
    with socket.create_connection((address.hostname, address.port)) as link:
        link.sendall(b"POST /api/definitions HTTP/1.1\r\nHost: localhost\r\n"
                     b"Authorization: Basic %s\r\nContent-Length: %d\r\n\r\n%s"
                     % (base64.b64encode(b"guest:guest"), len(body), body))
        wait_until(lambda: broker.http("GET", "/api/queues/%2F/q0").status == 200, "the first")
    wait_until(lambda: counts(broker) == (COUNT, COUNT), "the last")


def test_a_vhost_that_is_deleted_meanwhile_makes_it_say_that_it_loaded_a_part(broker):
    with ThreadPoolExecutor() as pool:
        for _ in range(20):
            loading = pool.submit(load, broker, large_file(vhost="gone"))
            wait_until(lambda: broker.http("DELETE", "/api/vhosts/gone").status == 204, "the vhost")
            if loading.result().status != 204:
                break
    assert "only a part of it is loaded" in loading.result().json()["reason"]

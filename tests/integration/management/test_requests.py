"""The HTTP server itself: bad requests, limits, long replies and clients that leave."""

import base64
import contextlib
import http.client
import json
import socket
import struct

import pytest

from support import PATIENCE, wait_until
from support.management import Api

LOGIN = "Authorization: Basic " + base64.b64encode(b"guest:guest").decode()


def connect(api):
    host, port = api.address.split(":")
    return socket.create_connection((host, int(port)), PATIENCE)


def raw_request(method, path, body=b"", length=None):
    length = len(body) if length is None else length
    head = [f"{method} /api/{path} HTTP/1.1", "Host: x", LOGIN, f"Content-Length: {length}", "", ""]
    return "\r\n".join(head).encode() + body


def read_to_end(link):
    received = b""
    with contextlib.suppress(ConnectionError):
        while block := link.recv(65536):
            received += block
    return received


def add_many_queues(api, count):
    names = [f"q{number:05}" for number in range(count)]
    api.post("definitions/$V", queues=[{"name": name} for name in reversed(names)])
    return names


@pytest.mark.parametrize("path, body, cause", [
    ("queues/$V/q", b'{\n"durable": tru}', "line 2"),
    ("queues/$V/q", b"[]", "not a JSON object"),
    ("queues/$V/q", "{}".encode("utf-16"), "UTF-16"),
    ("queues/$V/q", b'{"arguments": ' * 3000, "depth"),
    ("queues/$V/q", {"arguments": 1}, "'arguments' must be an object"),
    ("queues/$V/a%00b", {}, "NUL"),
    ("queues/$V/" + "n" * 256, {}, "255"),
    ("queues/$V/q?" + "a&" * 65, {}, "64"),
    ("users/u", {"password": "x"}, "'tags' must be given"),
    ("users/u", {"password_hash": "!", "tags": ""}, "base64"),
], ids=range(10))
def test_a_bad_request_names_its_cause(api, path, body, cause):
    assert cause in api.refusal("PUT", path, body)


def test_a_byte_order_mark_is_passed_over(api):
    assert api.status("PUT", "queues/$V/q", '{"durable": "true"}\r\n'.encode("utf-8-sig")) == 201


def test_a_wrong_method_is_told_the_right_ones(api):
    assert api.request("POST", "queues/$V/q").headers["Allow"] == "GET, HEAD, PUT, DELETE"


def test_a_name_that_is_not_utf8_leaves_listings_readable(api, channel):
    channel.declare_queue(b"\xff\xfe")
    assert api.names("queues/$V") == ["Not UTF-8, base64 is: //4="]
    assert api.status("DELETE", "queues/$V/%FF%FE") == 204


def test_a_long_listing_is_whole_and_its_connection_goes_on(api):
    names = add_many_queues(api, 700)
    api.publish("q00123")
    headers = dict([LOGIN.split(": ")])
    with contextlib.closing(http.client.HTTPConnection(api.address, timeout=PATIENCE)) as link:
        def fetch(method, query):
            link.request(method, f"/api/queues/{api.vhost}?{query}", headers=headers)
            return link.getresponse().read()

        assert [queue["name"] for queue in json.loads(fetch("GET", "columns=name"))] == names
        assert fetch("HEAD", "") == b""
        for field in ("messages", "message_stats.publish"):
            page = json.loads(fetch("GET", f"sort={field}&sort_reverse=true&page=1&page_size=1"))
            assert page["items"][0]["name"] == "q00123"


def test_requests_sent_together_are_answered_in_order(api):
    path = f"queues/{api.vhost}/q"
    with connect(api) as link, link.makefile("rb") as replies:
        link.sendall(raw_request("PUT", path, b'{"durable": true}') + raw_request("DELETE", path)
                     + raw_request("GET", path))
        lines = (line for line in replies if line.startswith(b"HTTP/"))
        assert [next(lines).split()[1] for _ in range(3)] == [b"201", b"204", b"404"]


@pytest.mark.threads
def test_clients_that_leave_at_any_point_cost_nothing(broker):
    api = Api(broker.http_url)
    add_many_queues(api, 400)
    broker.channel().put("q00000", *[b"x"] * 300)
    take = json.dumps({"count": 300, "ackmode": "ack_requeue_true", "encoding": "auto"}).encode()
    for request in (raw_request("GET", "queues"), raw_request("GET", "definitions"),
                    raw_request("GET", "queues/%2F/q00000/messages?limit=300"),
                    raw_request("POST", "queues/%2F/q00000/get", take),
                    raw_request("PUT", "queues/%2F/half", b"{", length=9), b"GET /api/over", b""):
        for abruptly in (False, True):
            with connect(api) as link:
                link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", abruptly, 0))
                link.sendall(request)
    wait_until(lambda: api.get("queues/$V/q00000")["messages_ready"] == 300)
    assert api.status("GET", "queues/$V/half") == 404


def test_a_request_has_a_limit_of_size(start_broker):
    api = Api(start_broker("--max-http-body", "64KiB", "--max-message-size", "1KiB").http_url)
    assert api.status("PUT", "queues/$V/q", b"{}".ljust(65536)) == 201
    assert api.status("PUT", "queues/$V/q", b"{}".ljust(65537)) == 413
    with connect(api) as link:
        link.sendall(b"GET / HTTP/1.1\r\nX: " + b"x" * 66000)
        assert b" 200 " not in read_to_end(link)
    assert api.publish("q", "x" * 1024)
    message = {"routing_key": "q", "payload": "x" * 1025}
    assert "--max-message-size" in api.refusal("POST", "exchanges/$V/amq.default/publish", message)


def test_half_sent_bodies_share_a_budget(start_broker):
    api = Api(start_broker("--max-http-body", "1MiB").http_url)
    with contextlib.ExitStack() as stack:
        links = [stack.enter_context(connect(api)) for _ in range(8)]
        for link in links:
            with contextlib.suppress(ConnectionError):
                link.sendall(raw_request("PUT", "queues/%2F/q", b" " * 1000000, length=1000002))
            link.setblocking(False)

        def is_dropped(link):
            with contextlib.suppress(BlockingIOError):
                return read_to_end(link) == b""
            return False

        wait_until(lambda: sum(map(is_dropped, links)) >= 4)
        assert api.status("PUT", "queues/$V/small", {}) == 201


def test_connections_have_a_limit_that_spares_the_socket(start_broker):
    broker = start_broker("--max-http-connections", 2)
    api = Api(broker.http_url)
    with connect(api), connect(api), connect(api) as third:
        refusal = read_to_end(third)
        assert refusal.startswith(b"HTTP/1.1 503") and b"max-http-connections" in refusal
        broker.wqctl("status")

    def is_served():
        with contextlib.suppress(ConnectionError):
            return api.status("GET", "whoami") == 200

    wait_until(is_served)


@pytest.mark.threads
def test_every_answered_change_survives_a_kill(broker):
    changes = [
        lambda api: api.put("vhosts/new"),
        lambda api: api.add_user("management"),
        lambda api: api.put("policies/$V/p", pattern="^none", definition={"max-length": 9}),
        lambda api: api.add_queue("q"),
        lambda api: api.post("bindings/$V/e/amq.direct/q/q"),
        lambda api: api.publish("q", delivery_mode=2),
        lambda api: api.post("queues/$V/q/pause"),
        lambda api: api.call("DELETE", "queues/$V/q/contents"),
        lambda api: api.call("DELETE", "vhosts/new"),
    ]

    def state(api):
        return [api.get(listing) for listing in (
            "vhosts?columns=name", "permissions", "policies", "bindings",
            "queues?columns=name,messages,paused")]

    for change in changes:
        api = Api(broker.http_url)
        before = state(api)
        change(api)
        broker.crash_and_restart()
        assert state(Api(broker.http_url)) != before

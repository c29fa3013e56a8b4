"""Clients that take only the older forms of HTTP and AMQP."""

import json
import socket

import pytest

from support import PATIENCE
from support.management import Api
from support.wire import Typed


@pytest.mark.parametrize("path", ["queues", "definitions"])
def test_a_long_reply_reaches_an_http_1_0_client_that_keeps_alive(api, path):
    api.post("definitions/$V", queues=[{"name": f"q{number}"} for number in range(300)])
    host, port = api.address.split(":")
    with socket.create_connection((host, port), PATIENCE) as link:
        link.sendall(f"GET /api/{path}/{api.vhost} HTTP/1.0\r\nConnection: keep-alive\r\n"
                     "Authorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\n\r\n".encode())
        reply = link.makefile("rb")
        head = b"".join(iter(reply.readline, b"\r\n")).lower()
        assert b"content-length" not in head and b"keep-alive" not in head
        found = json.loads(reply.read())
    assert len(found if path == "queues" else found["queues"]) == 300


def test_integers_in_headers_take_32_bits_where_they_fit(broker):
    channel = broker.channel(typed=True)
    channel.declare_queue("q")
    channel.bind("q", "amq.headers", arguments={"n": Typed("l", -5)})
    assert Api(broker.http_url).publish("", exchange="amq.headers",
                                        headers={"n": -5, "edge": 2**31 - 1, "big": 2**31})
    broker.wqctl("publish", "q", "body", "--header", "n=-5")
    assert [message.headers for message in channel.drain("q")] == [
        {"n": Typed("I", -5), "edge": Typed("I", 2**31 - 1), "big": Typed("l", 2**31)},
        {"n": Typed("I", -5)}]

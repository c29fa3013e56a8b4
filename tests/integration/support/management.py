"""A client of the management API, of wqd or of RabbitMQ."""

import base64
import contextlib
import copy
import http.client
import json
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from .client import unique
from .waiting import PATIENCE


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return json.loads(self.body)


def http_request(address, method, path, body, login, headers):
    """One request on a connection of its own. A body that is not bytes is sent as JSON."""
    sent = {"Content-Type": "application/json"}
    if login:
        sent["Authorization"] = "Basic " + base64.b64encode(":".join(login).encode()).decode()
    if body is not None and not isinstance(body, bytes):
        body = json.dumps(body).encode()
    with contextlib.closing(http.client.HTTPConnection(address, timeout=PATIENCE)) as link:
        link.request(method, path, body, sent | (headers or {}))
        reply = link.getresponse()
        return Response(reply.status, reply.headers, reply.read())


def result_of(reply, method, path):
    if reply.status >= 300:
        raise AssertionError(f"{method} {path} gave {reply.status}: {reply.text}")
    return reply.json() if reply.body else None


def part(name):
    """A name as one part of a path."""
    return quote(name, safe="")


def picked(found, expected):
    """`found`, with only the keys that `expected` has."""
    return {key: found.get(key, "(missing)") for key in expected}


def assert_has(found, **expected):
    if picked(found, expected) != expected:
        raise AssertionError(f"{picked(found, expected)} is not {expected}")


class Api:
    """Paths are under /api, unless they start with a slash. "$V" in one stands for `vhost`."""

    def __init__(self, url, vhost="/", login=("guest", "guest")):
        self.address = urlsplit(url).netloc
        self.vhost = vhost
        self.login = login
        self._added = [f"vhosts/{part(vhost)}"]

    def request(self, method, path, body=None, headers=None):
        path = path if path.startswith("/") else "/api/" + path
        return http_request(
            self.address, method, path.replace("$V", part(self.vhost)), body, self.login, headers)

    def status(self, method, path, body=None, headers=None):
        return self.request(method, path, body, headers).status

    def call(self, method, path, body=None):
        """A request that must succeed; returns its JSON, if it has any."""
        return result_of(self.request(method, path, body), method, path)

    def refusal(self, method, path, body=None, status=400):
        """The reason of a request that must fail so."""
        reply = self.request(method, path, body)
        if reply.status != status:
            raise AssertionError(f"{method} {path} gave {reply.status}, not {status}: {reply.text}")
        return reply.json()["reason"]

    def get(self, path):
        return self.call("GET", path)

    def put(self, path, **fields):
        return self.call("PUT", path, fields)

    def post(self, path, **fields):
        return self.call("POST", path, fields)

    def names(self, path):
        return [item["name"] for item in self.get(path)]

    def add_queue(self, name, arguments=None):
        self.put(f"queues/$V/{part(name)}", durable=True, arguments=arguments or {})

    def publish(self, routing_key, payload="", exchange="amq.default", **properties):
        """Returns whether it was routed."""
        return self.post(f"exchanges/$V/{exchange}/publish", routing_key=routing_key,
                         payload=payload, payload_encoding="string",
                         properties=properties)["routed"]

    def take(self, queue, count=100, ackmode="ack_requeue_false", **fields):
        return self.post(f"queues/$V/{part(queue)}/get", count=count, ackmode=ackmode,
                         **{"encoding": "auto", **fields})

    def acting_as(self, login):
        other = copy.copy(self)
        other.login = login
        return other

    def new_user_name(self):
        """The user goes with `delete_added`."""
        name = unique("user")
        self._added.append(f"users/{name}")
        return name

    def add_user(self, tags, patterns=(".*", ".*", ".*")):
        """The API as a new user, with these patterns in the vhost or, for None, no permission."""
        name = self.new_user_name()
        self.put(f"users/{name}", password="secret", tags=tags)
        if patterns is not None:
            configure, write, read = patterns
            self.put(f"permissions/$V/{name}", configure=configure, write=write, read=read)
        return self.acting_as((name, "secret"))

    def delete_added(self):
        for path in self._added:
            self.request("DELETE", path)

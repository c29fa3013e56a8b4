"""Every AMQP operation needs what RabbitMQ asks for it, and no more."""

import re

import pytest

from support import refused, unique

# Of "pässword", as RabbitMQ exported it.
PASSWORD_HASH = "1t5tDT8zxtd/UQVM6B/rYJiMhYuH9w3z7OI09A9WR7wR+1e5"

KINDS = {"q": "queue", "new": "queue", "x": "exchange", "y": "exchange", "z": "exchange",
         "amq.default": "exchange"}


def call(method, **fields):
    return lambda channel: channel.call(method, **fields)


def publish_in_transaction(channel):
    channel.call("tx.select")
    channel.publish("k", "more", "x")
    channel.call("tx.commit")


OPERATIONS = {
    "queue.declare": (call("queue.declare", queue="new"), ["configure new"]),
    "queue.declare again": (call("queue.declare", queue="q", durable=True), ["configure q"]),
    "queue.declare with dead letters": (
        call("queue.declare", queue="new", arguments={"x-dead-letter-exchange": "x"}),
        ["configure new", "read new", "write x"]),
    "queue.declare passive": (call("queue.declare", queue="q", passive=True), []),
    "queue.delete": (call("queue.delete", queue="q"), ["configure q"]),
    "queue.purge": (call("queue.purge", queue="q"), ["read q"]),
    "queue.bind": (call("queue.bind", queue="q", exchange="y"), ["write q", "read y"]),
    "queue.unbind": (call("queue.unbind", queue="q", exchange="x"), ["write q", "read x"]),
    "exchange.declare": (call("exchange.declare", exchange="z", type="topic"), ["configure z"]),
    "exchange.declare with an alternate": (
        call("exchange.declare", exchange="z", type="topic", arguments={"alternate-exchange": "x"}),
        ["configure z", "read z", "write x"]),
    "exchange.declare passive": (call("exchange.declare", exchange="x", passive=True), []),
    "exchange.delete": (call("exchange.delete", exchange="x"), ["configure x"]),
    "exchange.bind": (call("exchange.bind", source="y", destination="x"), ["write x", "read y"]),
    "exchange.unbind": (
        call("exchange.unbind", source="x", destination="y"), ["write y", "read x"]),
    "basic.publish": (lambda channel: channel.put("k", "more", exchange="x"), ["write x"]),
    "basic.publish by name": (lambda channel: channel.put("q", "more"), ["write amq.default"]),
    "basic.publish in a transaction": (publish_in_transaction, ["write x"]),
    "basic.get": (call("basic.get", queue="q", no_ack=True), ["read q"]),
    "basic.consume": (call("basic.consume", queue="q", no_ack=True), ["read q"]),
    "basic.consume of replies": (
        call("basic.consume", queue="amq.rabbitmq.reply-to", no_ack=True), []),
}


class Tenant:
    """A user, and a vhost of the same name that holds something for each operation to change."""

    def __init__(self, server, api):
        self.server, self.api, self.name = server, api, unique("tenant")
        api("PUT", f"/vhosts/{self.name}", {})
        api("PUT", f"/users/{self.name}", {"password_hash": PASSWORD_HASH, "tags": []})
        self.owner = server.channel(vhost=self.name)
        self.owner.declare_exchange("fanout", "x")
        self.owner.declare_exchange("fanout", "y")
        self.owner.bind(self.owner.declare_queue("q"), "x")
        self.owner.call("exchange.bind", source="x", destination="y")
        self.owner.put("q", "secret")

    def permit(self, *rights, otherwise="{}"):
        """A right is such as "read q". `otherwise` turns the list of names into the pattern."""
        patterns = {}
        for access in "configure", "write", "read":
            names = [re.escape(right.split()[1]) for right in rights if right.startswith(access)]
            patterns[access] = otherwise.format(f"^({'|'.join(names)})$")
        self.api("PUT", f"/permissions/{self.name}/{self.name}", patterns)

    def permit_all_but(self, right):
        self.permit(right, otherwise="^(?!{})")

    def channel(self, **options):
        return self.server.channel(
            **{"user": self.name, "password": "pässword", "vhost": self.name, **options})

    def contents(self):
        return self.api("GET", f"/definitions/{self.name}"), self.owner.count("q")

    def refusal(self, right):
        access, name = right.split()
        return refused(403, f"ACCESS_REFUSED - {access} access to {KINDS[name]} '{name}' in vhost "
                            f"'{self.name}' refused for user '{self.name}'")


@pytest.fixture
def tenant(server, shared_broker):
    made = Tenant(server, shared_broker.api)
    yield made
    shared_broker.api("DELETE", f"/vhosts/{made.name}")
    shared_broker.api("DELETE", f"/users/{made.name}")


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_needs_exactly_its_rights(tenant, name):
    operate, rights = OPERATIONS[name]
    before = tenant.contents()
    for right in rights:
        tenant.permit_all_but(right)
        with tenant.refusal(right):
            operate(tenant.channel())
        assert tenant.contents() == before
    tenant.permit(*rights)
    operate(tenant.channel())


def test_a_right_is_checked_for_the_name_that_is_really_used(tenant):
    tenant.permit_all_but("configure q")
    with tenant.refusal("configure q"):
        tenant.channel().call("queue.delete", queue="q\r\n")
    channel = tenant.channel()
    channel.count("q")
    with tenant.refusal("configure q"):
        channel.call("queue.delete", queue="")
    tenant.permit("configure new")
    with refused(403):
        tenant.channel().declare_queue("", exclusive=True)


def test_a_change_reaches_an_open_channel(tenant):
    tenant.permit("write x")
    channel = tenant.channel()
    channel.put("", "allowed", exchange="x")
    tenant.permit()
    with tenant.refusal("write x"):
        channel.put("", "refused", exchange="x")
    assert tenant.owner.drain_bodies("q") == [b"secret", b"allowed"]


def test_a_permission_opens_one_vhost_only(tenant, channel):
    tenant.permit("write amq.default")
    outside = channel.declare_queue()
    tenant.channel().put(outside, "stray")
    assert channel.count(outside) == 0
    with refused(530, f"NOT_ALLOWED - access to vhost '/' refused for user '{tenant.name}'",
                 scope="connection"):
        tenant.channel(vhost="/")


def test_only_an_impersonator_publishes_under_another_name(tenant):
    tenant.permit("write x")
    with refused(406):
        tenant.channel().put("", "forged", exchange="x", user_id="guest")
    tenant.api("PUT", f"/users/{tenant.name}",
               {"password_hash": PASSWORD_HASH, "tags": ["impersonator"]})
    tenant.channel().put("", "relayed", exchange="x", user_id="guest")
    assert tenant.owner.drain_bodies("q") == [b"secret", b"relayed"]

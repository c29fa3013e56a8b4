"""`api` is the management API of the shared broker, with a vhost that belongs to the test.

With AMQP_URL set, the API is taken to be 10000 ports above it, as RabbitMQ's is.
"""

import os

import pytest

from support import unique
from support.management import Api


@pytest.fixture
def api(server, shared_broker):
    if os.environ.get("AMQP_URL"):
        url = f"http://{server.address.host}:{server.port + 10000}"
    else:
        url = shared_broker.http_url
    api = Api(url, unique("vhost"))
    api.put("vhosts/$V")
    yield api
    server.disconnect_all()
    api.delete_added()


@pytest.fixture
def channel(server, api):
    return server.channel(vhost=api.vhost)

"""Here `broker` has the test controls, and `channel` is on it."""

import pytest

from support.controls import ControlledBroker


@pytest.fixture
def broker(tmp_path):
    controlled = ControlledBroker(tmp_path)
    yield controlled.start()
    controlled.finish()


@pytest.fixture
def channel(broker):
    return broker.channel()


@pytest.fixture(params=["declare_by_argument", "declare_by_policy"])
def declare(request, broker):
    """declare(arguments) gives a new queue with those settings."""
    return getattr(broker, request.param)


@pytest.fixture
def morgue(channel):
    """The queue that gets what is dead-lettered to amq.fanout."""
    queue = channel.declare_queue()
    channel.bind(queue, "amq.fanout")
    return queue

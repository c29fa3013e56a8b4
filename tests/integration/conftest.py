"""Fixtures for tests against the real wqd, built in WQD_BIN_DIR (build/bin by default).

`broker` and `start_broker` give a test a wqd of its own. `server` and `channel` use one that many
tests share, so those tests take their names from `unique`. With AMQP_URL set, only the tests
marked `portable` run, and `server` is the broker at that URL.
"""

import contextlib
import itertools
import os

import pytest

from support import Broker, Server
from support.cleanup import pytest_runtest_makereport, remove_shared_files  # noqa: F401
from support.disk import Disk

AMQP_URL = os.environ.get("AMQP_URL")
TEST_SECONDS_MAX = 180


def pytest_configure(config):
    config.addinivalue_line("markers", "portable: true of RabbitMQ too; runs against AMQP_URL")
    config.addinivalue_line("markers", "threads: crosses wqd's threads, so it runs under TSan")


def pytest_collection_modifyitems(config, items):
    if AMQP_URL:
        config.hook.pytest_deselected(
            items=[item for item in items if not item.get_closest_marker("portable")])
        items[:] = [item for item in items if item.get_closest_marker("portable")]
    for item in items:
        if not item.get_closest_marker("timeout"):
            item.add_marker(pytest.mark.timeout(TEST_SECONDS_MAX))


@pytest.fixture
def start_broker(tmp_path):
    """start_broker(*flags, data_dir=, env=, wrapper=) gives a running `Broker`."""
    serial = itertools.count()
    with contextlib.ExitStack() as cleanup:
        def start(*flags, **options):
            started = Broker(tmp_path / f"broker{next(serial)}", *flags, **options)
            cleanup.callback(started.finish)
            return started.start()

        yield start


@pytest.fixture
def broker(start_broker):
    return start_broker()


@pytest.fixture
def start_on_disk(tmp_path):
    """start_on_disk(mebibytes, *flags) gives a `Disk`, and a running `Broker` that uses it."""
    with contextlib.ExitStack() as cleanup:
        def start(mebibytes, *flags):
            disk = Disk(tmp_path, mebibytes)
            cleanup.callback(disk.remove)
            started = Broker(tmp_path, *flags, data_dir=disk.path / "data")
            cleanup.callback(started.finish)
            return disk, started.start()

        yield start


@pytest.fixture(scope="session")
def shared_broker(tmp_path_factory):
    shared = Broker(tmp_path_factory.mktemp("shared"))
    yield shared
    shared.finish()


@pytest.fixture
def server(shared_broker):
    """A shared `Server`. If wqd dies, that test fails and the next gets a new one."""
    if not AMQP_URL and shared_broker.process is None:
        shared_broker.start()
    visitor = Server(AMQP_URL or shared_broker.url)
    yield visitor
    try:
        visitor.delete_declared()
    finally:
        if not AMQP_URL:
            shared_broker.assert_running()


@pytest.fixture
def channel(server):
    return server.channel()

import contextlib
import itertools

import pytest

from support.cluster import LONG_TIMEOUT, Cluster
from support.etcd import Etcd, EtcdProxy
from support.network import Network


@pytest.fixture
def cleanup():
    """One stack for these fixtures, so that nodes stop before what they depend on."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def new_cluster(tmp_path, cleanup):
    """new_cluster(*flags) gives a `Cluster` that has not been started."""
    serial = itertools.count()

    def new(*flags, **options):
        made = Cluster(tmp_path / f"cluster{next(serial)}", *flags, **options)
        cleanup.callback(made.finish)
        return made

    return new


@pytest.fixture
def start_cluster(new_cluster):
    """The same, but running, and with an empty queue "jobs"."""
    def start(*flags, **options):
        made = new_cluster(*flags, **options)
        made.start().channel().declare_queue("jobs")
        return made

    return start


@pytest.fixture
def cluster(start_cluster):
    return start_cluster()


@pytest.fixture
def steady_cluster(start_cluster):
    """One whose leader changes only when the test makes it."""
    return start_cluster(timeout=LONG_TIMEOUT)


@pytest.fixture
def etcd(tmp_path, cleanup):
    started = Etcd(tmp_path).start()
    cleanup.callback(started.kill)
    return started


@pytest.fixture
def proxy(etcd, cleanup):
    started = EtcdProxy(etcd)
    cleanup.callback(started.close)
    return started


@pytest.fixture
def network(cleanup):
    made = Network()
    cleanup.callback(made.close)
    made.wire()
    return made

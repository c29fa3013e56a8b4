import contextlib
import itertools

import pytest

from support.cluster import Cluster


@pytest.fixture
def new_cluster(tmp_path):
    """new_cluster(*flags) gives a `Cluster` that has not been started."""
    serial = itertools.count()
    with contextlib.ExitStack() as cleanup:
        def new(*flags, **options):
            made = Cluster(tmp_path / f"cluster{next(serial)}", *flags, **options)
            cleanup.callback(made.finish)
            return made

        yield new


@pytest.fixture
def cluster(new_cluster):
    made = new_cluster()
    made.start()
    return made

"""A fixture for suites that run as `wqd run -- pytest`."""

import os
import subprocess
from collections.abc import Callable, Iterator

import pytest


@pytest.fixture
def broker() -> Iterator[Callable[..., None]]:
    """Calls a test control, as in broker("crash"). Each test finds the broker as new."""
    if "WQD_URL" not in os.environ:
        pytest.fail("run this suite as `wqd run -- pytest`")

    def control(*arguments: str) -> None:
        subprocess.run(["wqctl", "test", *arguments], check=True)

    yield control
    control("reset")

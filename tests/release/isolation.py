"""For tests that take the usual ports: namespaces of their own, which end with the command."""

import subprocess

import pytest

ISOLATED = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]

needs_isolation = pytest.mark.skipif(
    subprocess.run([*ISOLATED, "true"], capture_output=True, check=False).returncode != 0,
    reason="needs root, for a network namespace of its own")

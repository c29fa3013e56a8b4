"""Each broker holds 50 MiB of disk, so the tests must clear up as they go."""

import shutil
import subprocess
import sys
from pathlib import Path

from support import PATIENCE

TESTS = """
def test_passes(broker):
    pass

def test_fails(broker):
    assert False

def test_shares(server):
    pass

def test_passes_afterwards():
    pass
"""


def stores_left(tmp_path, selection):
    (tmp_path / "test_inner.py").write_text(TESTS)
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--basetemp",
         tmp_path / "base", "-k", selection, tmp_path / "test_inner.py"],
        cwd=Path(__file__).parent, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert " passed" in run.stdout and " error" not in run.stdout, run.stdout + run.stderr
    return {path.relative_to(tmp_path).parts[1] for path in tmp_path.rglob("data.mdb")}


def test_only_a_failed_test_keeps_its_files(tmp_path):
    assert stores_left(tmp_path, "test_passes or test_fails") == {"test_fails0"}
    assert stores_left(tmp_path, "test_passes or test_shares") == set()

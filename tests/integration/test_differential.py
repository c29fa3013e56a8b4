"""The differential tester, with a second wqd in RabbitMQ's place."""

import subprocess
import sys

import pytest

from support import ROOT


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True,
                          check=False)


def compare(reference, candidate, *options):
    return python("-m", "tests.differential", reference.url, candidate.url, "--jobs=1", *options)


def test_two_wqds_agree_on_random_operations(start_broker):
    result = compare(start_broker(), start_broker(), "--sequences=12")
    assert result.returncode == 0, result.stdout + result.stderr
    assert sum(int(line.split()[0]) for line in result.stdout.splitlines()) == 12


@pytest.mark.parametrize("options", [[], ["--quorum"]])
def test_two_wqds_agree_under_changing_policies(start_broker, options):
    one, other = start_broker(), start_broker()
    result = compare(one, other, "--sequences=3", "--policies", one.http_url, other.http_url,
                     *options)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "policy" in other.log and other.api("GET", "/policies") == []


def test_a_planted_difference_is_found_and_shrunk(start_broker):
    result = compare(start_broker(), start_broker("--max-queues", "1"), "--sequences=1")
    assert result.returncode == 1
    lines = result.stdout.splitlines()
    assert (lines[0], lines[-1]) == ("seed 1:", "1 different")
    steps = [line.split()[2] for line in lines if line.startswith("  channel")]
    assert [step.partition("(")[0] for step in steps] == ["queue.declare", "queue.declare"]


def test_each_tolerated_departure_is_in_the_manual():
    listing = "from tests.differential.departures import DEPARTURES; print(*DEPARTURES, sep='\\n')"
    names = python("-c", listing).stdout.splitlines()
    manual = (ROOT / "docs" / "compatibility.md").read_text()
    assert names and [name for name in names if f"| {name} |" not in manual] == []

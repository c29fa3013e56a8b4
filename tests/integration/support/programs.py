"""Finds and runs the programs under test."""

import json
import os
import re
import subprocess
from pathlib import Path

from .waiting import PATIENCE

ROOT = Path(__file__).resolve().parents[3]
BIN_DIR = Path(os.environ.get("WQD_BIN_DIR", ROOT / "build" / "bin")).resolve()
JAVA_CLASSPATH = ":".join(
    f"/usr/share/java/{name}.jar" for name in ("amqp-client", "slf4j-api", "slf4j-nop"))

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL): \w+Sanitizer|: runtime error: ")


def environment(extra=None):
    """This process's environment, without settings that would reconfigure the programs."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("WQD_")}
    return {**inherited, **(extra or {})}


def assert_no_sanitizer_report(log):
    if report := SANITIZER_REPORT.search(log):
        raise AssertionError("sanitizer report:\n" + log[report.start():][:8000])


def run_program(name, *args, status=0, env=None, text=True, timeout=PATIENCE, **options):
    """Runs a built program to its end and checks its exit status, unless `status` is None."""
    result = subprocess.run([BIN_DIR / name, *map(str, args)], capture_output=True, text=text,
                            env=environment(env), timeout=timeout, check=False, **options)
    errors = result.stderr if text else result.stderr.decode(errors="replace")
    assert_no_sanitizer_report(errors)
    if status is not None and result.returncode != status:
        raise AssertionError(f"{name} exited with {result.returncode}, not {status}:\n{errors}")
    return result


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]

"""Does what docs/following-a-task.md says, with a real Celery worker."""

import contextlib
import os
import re
import signal
import subprocess
import sys

from support import BIN_DIR, PATIENCE, ROOT, wait_until
from support.programs import environment

BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```$", (ROOT / "docs" / "following-a-task.md").read_text(),
                    re.MULTILINE | re.DOTALL)
VARYING = [(r"\b\d+-\d+\b", "ID"), (r"\b\d+(ms|s|[mhd]\d\d[smh])\b", "TIME"), (r":\d+\)", ")"),
           (r"\bNone\d+", "TAG"), (r"(?<=\{\}, ).*", "..."), (r" +", " ")]


def settled(output):
    """Without what differs from run to run."""
    for pattern, replacement in VARYING:
        output = re.sub(pattern, replacement, output)
    return output


def test_the_walk_through_prints_what_the_page_says(broker, tmp_path):
    path = [BIN_DIR, os.path.dirname(sys.executable), os.environ["PATH"]]
    options = {"cwd": tmp_path, "text": True, "env": environment({
        "AMQP_URL": broker.url, "WQD_DATA_DIR": str(broker.data_dir), "C_FORCE_ROOT": "1",
        "PATH": ":".join(map(str, path))})}

    def run(script):
        return settled(subprocess.run(["sh", "-ec", script], stdout=subprocess.PIPE,
                                      timeout=PATIENCE, check=True, **options).stdout)

    compared = 0
    with contextlib.ExitStack() as cleanup:
        for (language, text), (next_language, promised) in zip(BLOCKS, [*BLOCKS[1:], ("", "")]):
            if language == "python":
                (tmp_path / "shop.py").write_text(text)
            elif language == "sh" and text.endswith("&\n"):
                worker = subprocess.Popen(text.split()[:-1], start_new_session=True, **options)
                cleanup.callback(worker.wait)
                cleanup.callback(os.killpg, worker.pid, signal.SIGKILL)
            elif text.startswith(("wqctl messages", "cat ")):
                # A reader is slower than the worker.
                wait_until(lambda: run(text) == settled(promised), promised)
                compared += 1
            elif language == "sh":
                assert run(text) == (settled(promised) if next_language == "text" else "")
    assert compared == 5

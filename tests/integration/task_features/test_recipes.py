"""Runs the code of docs/recipes.md, and compares what it prints with what the page says."""

import os
import re
import subprocess
import sys

import pytest

from support import BIN_DIR, PATIENCE, ROOT
from support.programs import environment


def blocks_of(text):
    return re.findall(r"^```(\w+)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


INTRODUCTION, *SECTIONS = (ROOT / "docs" / "recipes.md").read_text().split("\n## ")
PREAMBLE = dict(blocks_of(INTRODUCTION))["python"]
FILES = {named[1]: text for section in SECTIONS for _, text in blocks_of(section)
         if (named := re.match(r"# (\w+\.py)\n", text))}
COMMANDS = {"python": lambda code: [sys.executable, "-c", PREAMBLE + code],
            "sh": lambda code: ["sh", "-ec", code]}


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.partition("\n")[0])
def test_a_recipe_prints_what_the_page_says(broker, section, tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    env = environment({"AMQP_URL": broker.url, "WQD_DATA_DIR": str(broker.data_dir),
                       "PATH": f"{BIN_DIR}:{os.environ['PATH']}"})
    printed = promised = ""
    for language, text in blocks_of(section):
        if language == "text":
            promised += text
        elif text not in FILES.values():
            printed += subprocess.run(COMMANDS[language](text), env=env, stdout=subprocess.PIPE,
                                      cwd=tmp_path, text=True, timeout=3 * PATIENCE,
                                      check=True).stdout
    assert promised
    assert printed == promised

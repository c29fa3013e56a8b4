"""The manual's links lead somewhere, and its first page works as written."""

import os
import re
import subprocess

from isolation import ISOLATED, needs_isolation
from support import BIN_DIR, ROOT
from support.programs import environment

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "examples/README.md"]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"]\(([^):]+)\)", prose(page))]
    assert links
    assert [f"{page.name}: {link}" for page, link in links if not leads_somewhere(page, link)] == []


def test_the_index_names_every_page():
    listed = set(re.findall(r"]\((.*?\.md)\)", (ROOT / "docs/README.md").read_text()))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")} - {"README.md"}


@needs_isolation
def test_getting_started_works_as_written(tmp_path):
    page = (ROOT / "docs/getting-started.md").read_text()
    _build, *steps = re.findall(r"(?s)```sh\n(.*?)```", page)
    # A reader is slower than the broker's start, and is not stopped by a killed program's status.
    script = "".join(steps).replace(
        " &\n", " &\nuntil wqctl --data-dir .data status >/dev/null 2>&1; do :; done\n")
    script = script.replace("; wait $!\n", "; wait $! || test $? = 137\n")
    # The worker is given as long as it needs, and ends with the namespace.
    script = script.replace("timeout 2 python3 examples/python/worker.py",
                            "(head -n 2 <(python3 examples/python/worker.py))")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    result = subprocess.run(
        [*ISOLATED, "bash", "-ec", "ip link set lo up\n" + script], cwd=tmp_path, check=True,
        env=environment({"PATH": f"{BIN_DIR}:{os.defpath}:/usr/sbin"}), text=True,
        stdout=subprocess.PIPE)
    assert "resize photo 1sent resize photo 3\n" in result.stdout
    assert "done resize photo 2\ndone resize photo 3\n" in result.stdout

"""What `cmake --install`, the package and the image's file system deliver."""

import os
import shutil
import subprocess

import pytest

from isolation import ISOLATED, needs_isolation
from support import BIN_DIR, ROOT
from support.programs import environment

PROGRAMS = ["wqd", "wqdump", "wqctl", "wqperf"]

TASK_SURVIVES_A_CRASH = """
    amqp-declare-queue -u "$AMQP_URL" -dq jobs >/dev/null
    amqp-publish -u "$AMQP_URL" -pr jobs -b task
    wqctl test crash >/dev/null
    amqp-get -u "$AMQP_URL" -q jobs"""


def output(*command, **options):
    return subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True,
                          **options).stdout


def assert_complete(prefix, root):
    env = environment({"PATH": f"{prefix}/bin:{os.environ['PATH']}"})
    assert output("wqd", "run", "--", "sh", "-ec", TASK_SURVIVES_A_CRASH, env=env) == "task"
    output("wqd", "--config", root / "etc/wqd/wqd.conf", "--check-config", env=env)
    assert "\ndata_dir = /var/lib/wqd\n" in (root / "etc/wqd/wqd.conf").read_text()
    for program in PROGRAMS:
        assert (prefix / "bin" / program).is_file()
        assert (prefix / "share/bash-completion/completions" / program).is_file()
        assert "--help" in output("man", "-E", "ascii", prefix / f"share/man/man1/{program}.1.gz")
    assert list(prefix.glob("share/zsh/*/_wqd"))


def test_install_follows_the_prefix_and_keeps_an_edited_configuration(tmp_path):
    output("cmake", "--install", BIN_DIR.parent, "--prefix", tmp_path)
    assert_complete(tmp_path, tmp_path)
    unit = (tmp_path / "lib/systemd/system/wqd.service").read_text()
    assert f"ExecStart={tmp_path}/bin/wqd --config {tmp_path}/etc/wqd/wqd.conf\n" in unit

    (tmp_path / "etc/wqd/wqd.conf").write_text("port = 1\n")
    output("cmake", "--install", BIN_DIR.parent, "--prefix", tmp_path)
    assert (tmp_path / "etc/wqd/wqd.conf").read_text() == "port = 1\n"


def test_the_package_holds_everything(tmp_path):
    output("cpack", "-G", "DEB", "-B", tmp_path, cwd=BIN_DIR.parent)
    [package] = tmp_path.glob("*.deb")
    root = tmp_path / "root"
    output("dpkg-deb", "--extract", package, root)
    assert_complete(root / "usr", root)
    assert "ExecStart=/usr/bin/wqd " in (root / "lib/systemd/system/wqd.service").read_text()
    assert "liblmdb0" in output("dpkg-deb", "--field", package, "Depends")
    assert output("dpkg-deb", "--field", package, "Recommends") == "etcd-server\n"


@pytest.mark.parametrize("line, expected", [
    ("wqd --data", ["--data-dir"]),
    ("wqd --persist ", ["all", "marked"]),
    ("wqd r", ["run"]),
    ("wqdump . --veri", ["--verify"]),
    ("wqctl redr", ["redrive"]),
    ("wqctl --data-dir x test cr", ["crash"]),
    ("wqctl redrive jobs --dry", ["--dry-run"]),
])
def test_bash_completes(line, expected):
    script = """. etc/completions/wqd.bash
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _wqd "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}" """
    words = [BIN_DIR / line.split()[0], *line.split(" ")[1:]]
    assert output("bash", "-c", script, "bash", *words, cwd=ROOT).split() == expected


@needs_isolation
def test_the_image_stands_in_for_rabbitmqs(tmp_path):
    rootfs = tmp_path / "rootfs"
    output(ROOT / "etc/image/assemble", BIN_DIR, rootfs)
    for folder in ["data", "dev", "proc"]:
        (rootfs / folder).mkdir()
    shutil.chown(rootfs / "data", 999, 999)
    output(*ISOLATED, ROOT / "tests/release/image-check", rootfs)

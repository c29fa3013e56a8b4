"""The command line and the configuration file, as wqd's user meets them."""

import re

from support import ROOT, run_program

SAMPLE = ROOT / "etc" / "wqd.conf"


def test_a_file_saved_on_windows_configures_the_broker(start_broker, tmp_path):
    config = tmp_path / "wqd.conf"
    config.write_bytes('\ufeffUser = "zoë:pass # word"\r\nVHOST = jobs  # ours\r\n'.encode())
    channel = start_broker("--config", config).channel(
        user="zoë", password="pass # word", vhost="jobs")
    assert channel.count(channel.declare_queue()) == 0


def test_check_config_only_checks(tmp_path):
    run_program("wqd", "--config", SAMPLE, "--check-config", cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "bad.conf").write_text("\nmemory_limit = lots\n")
    result = run_program("wqd", "--config", "bad.conf", "--check-config", cwd=tmp_path, status=1)
    assert result.stderr.startswith("wqd: bad.conf:2: memory_limit: 'lots' is not a size")


def test_the_sample_file_shows_every_setting_with_its_true_default():
    sample = dict(re.findall(r"^#(\w+) = (.*)", SAMPLE.read_text(), re.MULTILINE))
    entries = run_program("wqd", "--help").stdout.split("\n  --")[1:]
    listed = {entry.split()[0].replace("-", "_"): entry for entry in entries}
    assert set(sample) == set(listed) - {"config", "check_config", "help", "version"}
    for key, value in sample.items():
        assert re.findall(r"\(default: (.*)\)", listed[key]) in ([], [value])

"""Tools that were written for RabbitMQ, run as they are. `tools/dev test` installs them."""

import json
import re
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from support import ROOT, Broker
from support.management import Api
from support.programs import environment

TOOLS = ROOT / "build-tools"


@pytest.fixture
def broker(tmp_path):
    broker = Broker(tmp_path)
    yield broker.start()
    broker.finish()


def tool(name):
    if not (TOOLS / name).exists():
        pytest.skip(f"needs {name}, which tools/dev installs with apt or micromamba")
    return TOOLS / name


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), text=True, capture_output=True, check=False,
                            **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_ansible_sets_a_broker_up_and_then_finds_nothing_to_change(broker, tmp_path):
    def play():
        output = run(
            tool("ansible/bin/ansible-playbook"), ROOT / "tests/release/playbook.yml",
            "--extra-vars", f"port={urlsplit(broker.http_url).port}", stdin=subprocess.DEVNULL,
            env=environment({"ANSIBLE_HOME": str(tmp_path), "ANSIBLE_REMOTE_TMP": str(tmp_path),
                             "LC_ALL": "C.UTF-8", "no_proxy": "127.0.0.1"}))
        return int(re.search(r"changed=(\d+)", output)[1])

    assert [play(), play()] == [6, 0]
    billing = Api(broker.http_url, "shop", ("billing", "secret"))
    assert billing.publish("billing.paid", exchange="events")
    assert billing.get("queues/$V/jobs")["policy"] == "short"
    with pytest.raises(AssertionError, match="write access to topic"):
        billing.publish("other", exchange="events")


@pytest.mark.parametrize("path", [
    "/metrics", "/metrics/per-object",
    "/metrics/detailed?family=queue_coarse_metrics&family=queue_metrics&family=channel_metrics",
])
def test_promtool_finds_no_fault_in_the_metrics(broker, path):
    channel = broker.channel(confirm=True)
    queue = channel.declare_queue('a "name"\\', {"x-max-length": 1})
    channel.put(queue, b"dropped", b"kept", timestamp=1000)
    text = broker.http("GET", path).text
    assert "queue_messages_ready" in text
    run(tool("promtool"), "check", "metrics", input=text)


def test_promtool_takes_the_manuals_alerts(tmp_path):
    [rules] = re.findall(r"(?s)```yaml\n(groups:.*?)```", (ROOT / "docs/monitoring.md").read_text())
    (tmp_path / "rules.yml").write_text(rules)
    run(tool("promtool"), "check", "rules", tmp_path / "rules.yml")


def test_rabbitmqadmin_declares_lists_publishes_and_exports(broker, tmp_path):
    def admin(line):
        return run(sys.executable, tool("rabbitmqadmin"), "--host=127.0.0.1", "--format=raw_json",
                   f"--port={urlsplit(broker.http_url).port}", *line.split(), cwd=tmp_path)

    admin("declare vhost name=shop")
    admin("declare user name=billing password=secret tags=management")
    admin("declare permission vhost=shop user=billing configure=.* write=.* read=.*")
    admin("declare vhost_limit vhost=shop name=max-queues value=5")
    for line in ("exchange name=events type=topic", "queue name=jobs durable=true",
                 "binding source=events destination=jobs routing_key=a.#",
                 'policy name=short pattern=. definition={"max-length":5}',
                 'operator_policy name=cap pattern=. definition={"max-length":9}'):
        admin(f"-V shop declare {line}")
    admin("-V shop publish exchange=events routing_key=a.b payload=task")
    assert [each["payload"] for each in json.loads(admin("-V shop get queue=jobs"))] == ["task"]
    listings = ("users vhosts permissions exchanges queues bindings policies operator_policies "
                "parameters vhost_limits nodes").split()

    def counts():
        return {listing: len(json.loads(admin(f"list {listing}"))) for listing in listings}

    before = counts()
    assert 0 not in before.values()
    admin("export all.json")
    admin("delete vhost name=shop")
    admin("import all.json")
    assert counts() == before

"""Runs three copies of the image's files with the settings of examples/cluster/.

Neither Docker nor Kubernetes takes part: each node is a chroot on a machine of a `Network`.
"""

import contextlib
import re
import shutil
import subprocess
from typing import NamedTuple

import pytest
import yaml

from isolation import needs_isolation
from support import BIN_DIR, PATIENCE, ROOT, Client, wait_until
from support.network import Network

EXAMPLES = ROOT / "examples/cluster"
PASSWORD = "secret"


class Deployment(NamedTuple):
    environments: dict  # by the name under which the others find the node
    secret_file: str
    ready: list  # a command
    login: str


def compose():
    services = yaml.safe_load((EXAMPLES / "compose.yaml").read_text())["services"]
    [secret] = services["wq1"]["secrets"]
    return Deployment({name: service["environment"] for name, service in services.items()},
                      f"/run/secrets/{secret}", ["rabbitmq-diagnostics", "-q", "ping"],
                      "guest:guest")


def stateful_set():
    *_, described = yaml.safe_load_all((EXAMPLES / "statefulset.yaml").read_text())
    spec = described["spec"]
    [container] = spec["template"]["spec"]["containers"]
    [volume] = spec["template"]["spec"]["volumes"]
    [mount] = [each for each in container["volumeMounts"] if each["name"] == volume["name"]]
    environments = {}
    for number in range(spec["replicas"]):
        pod = f"{described['metadata']['name']}-{number}"
        found = environments[f"{pod}.{spec['serviceName']}"] = {}
        for each in container["env"]:
            value = each.get("value") or (pod if "fieldRef" in each["valueFrom"] else PASSWORD)
            found[each["name"]] = re.sub(r"\$\((\w+)\)", lambda name: found[name[1]], value)
    return Deployment(environments, f"{mount['mountPath']}/{volume['secret']['items'][0]['path']}",
                      container["readinessProbe"]["exec"]["command"], f"admin:{PASSWORD}")


@pytest.fixture
def network():
    with contextlib.closing(Network()) as made:
        made.wire()
        yield made


def assemble(rootfs, deployment, hosts):
    subprocess.run([ROOT / "etc/image/assemble", BIN_DIR, rootfs], check=True)
    secret = rootfs / deployment.secret_file.lstrip("/")
    for folder in (secret.parent, rootfs / "dev", rootfs / "proc", rootfs / "var/lib/rabbitmq"):
        folder.mkdir(parents=True)
    secret.write_text("0123456789abcdef")
    (rootfs / "etc/hosts").write_text(
        "".join(f"{host} {name}\n" for host, name in zip(hosts, deployment.environments)))


def in_container(wrapper, rootfs, volume, environment, command):
    script = f"""mount --rbind /dev {rootfs}/dev; mount -t proc proc {rootfs}/proc
        mount --bind {volume} {rootfs}/var/lib/rabbitmq; exec "$@" """
    variables = {"WQD_DATA_DIR": "/var/lib/rabbitmq/wqd", "PATH": "/usr/bin", **environment}
    return [*wrapper, "unshare", "--mount", "sh", "-ec", script, "sh", "env", "-i",
            *(f"{name}={value}" for name, value in variables.items()),
            shutil.which("chroot", path="/usr/sbin:/usr/bin"), rootfs, *command]


@needs_isolation
@pytest.mark.parametrize("describe", [compose, stateful_set])
def test_three_containers_outlive_the_loss_of_one(network, tmp_path, describe):
    deployment = describe()
    rootfs = tmp_path / "rootfs"
    assemble(rootfs, deployment, network.hosts)
    environments = dict(zip(network.hosts, deployment.environments.values()))

    def command_on(host, *command):
        return in_container(network.wrapper(host), rootfs, tmp_path / host, environments[host],
                            command)

    def is_ready(host):
        return subprocess.run(command_on(host, *deployment.ready), check=False).returncode == 0

    with contextlib.ExitStack() as cleanup:
        nodes = []
        for host in network.hosts:
            (tmp_path / host).mkdir()
            nodes.append(subprocess.Popen(command_on(host, "docker-entrypoint.sh", "wqd")))
            cleanup.callback(nodes[-1].wait, PATIENCE)
            cleanup.callback(nodes[-1].kill)
        wait_until(lambda: all(map(is_ready, network.hosts)), "three ready nodes")
        first, second, _ = network.hosts
        with Client(f"amqp://{deployment.login}@{second}") as client:
            channel = client.channel()
            channel.put(channel.declare_queue("jobs"), b"task")
        nodes[0].kill()
        nodes[0].wait(PATIENCE)
        assert not is_ready(first)
        wait_until(lambda: subprocess.run(command_on(second, "wqctl", "status"),
                                          check=False).returncode == 0, "a leader")
        with Client(f"amqp://{deployment.login}@{second}") as client:
            assert client.channel().drain_bodies("jobs") == [b"task"]

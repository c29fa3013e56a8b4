"""The command line, and going from one node to three and back."""

import contextlib
import json
import random
import socket
import tarfile

import pytest

from support import BIN_DIR, PATIENCE, ROOT, Broker, run_program, wait_until
from support.cluster import PEER_PORT
from support.traffic import Traffic


@pytest.fixture
def alone(tmp_path, cleanup):
    """alone(node, *flags) starts a broker without --cluster on that node's directory."""
    def start(node, *flags):
        broker = Broker(tmp_path / "alone", *flags, data_dir=node.data_dir)
        cleanup.callback(broker.finish)
        return broker.start()

    return start


def fill_and_stop(broker, body):
    channel = broker.channel()
    channel.put(channel.declare_queue("jobs"), body)
    broker.stop()


def test_a_lone_broker_becomes_a_cluster_and_leaves_it_again(new_cluster, alone):
    cluster = new_cluster()
    first, _, seed = cluster.nodes
    fill_and_stop(alone(seed), b"from before")
    cluster.start().channel().put("jobs", b"from the cluster")
    cluster.finish()

    assert "--leave-cluster" in run_program(
        "wqd", "--data-dir", first.data_dir, "--port", 0, status=1).stderr
    alone(first, "--leave-cluster").stop()
    assert not (first.data_dir / "etcd").exists()
    assert alone(first).channel().drain_bodies("jobs") == [b"from before", b"from the cluster"]


def test_a_store_of_the_release_seeds_a_cluster(new_cluster):
    cluster = new_cluster()
    seed = cluster.nodes[1]
    with tarfile.open(ROOT / "tests/integration/old_stores/format-1-crashed.tar.xz") as archive:
        archive.extractall(seed.data_dir.parent)
    cluster.start()
    cluster.assert_stores_equal()
    seed.wipe()
    assert cluster.leader().channel().drain_bodies("states") == [
        b"urgent", b"returned", b"held", b"fresh"]


def test_two_stores_with_data_form_no_cluster_and_lose_nothing(new_cluster, alone):
    cluster = new_cluster()
    full = cluster.nodes[1:]
    for node in full:
        fill_and_stop(alone(node), node.name.encode())
    for node in cluster.nodes:
        node.start()
    refusing = wait_until(lambda: [node for node in full if node.process.poll() is not None],
                          "a refusal")[0]
    refusing.wait_for_exit(1)
    assert "a cluster starts from one store at most" in refusing.log
    assert cluster.terms == 0
    for node in full:
        assert node.stored_bodies("jobs") == [node.name.encode()]
        if node.process is not None:
            node.process.kill()
            node.process.communicate()
            node.process = None


def test_the_last_store_seeds_a_new_cluster_when_two_are_lost(cluster, alone):
    leader, survivor, other = cluster.roles()
    leader.channel().put("jobs", b"task")
    cluster.kill()
    leader.wipe()
    other.wipe()
    alone(survivor, "--leave-cluster").stop()
    cluster.start()
    survivor.kill()
    assert cluster.leader().channel().drain_bodies("jobs") == [b"task"]


def test_nodes_restart_one_at_a_time_under_load(cluster):
    with Traffic(cluster) as traffic:
        for node in reversed(cluster.roles()):
            wait_until(lambda: node.check("node-is-quorum-critical") == 200, "leave to stop")
            node.stop()
            traffic.wait_for_progress()
            cluster.start()
    cluster.assert_stores_equal()
    traffic.check()


def test_a_new_cluster_waits_for_all_three_nodes(new_cluster):
    cluster = new_cluster()
    for node in cluster.nodes[:2]:
        node.start()
    cluster.nodes[0].wait_for_log("linked to")
    for node in cluster.running:
        node.wait_for_status(problem="a new cluster waits until all three nodes have started")
    cluster.start()


def test_a_missing_etcd_is_one_line_that_says_what_to_install(new_cluster):
    node = new_cluster().nodes[0]
    result = run_program("wqd", "--data-dir", node.data_dir, *node.flags, status=1,
                         env={"PATH": str(BIN_DIR)})
    [error] = [line for line in result.stderr.splitlines() if "error" in line]
    assert "install the package etcd-server" in error


@pytest.mark.parametrize("flags, reason", [
    ("--cluster a,b --node a", "needs three nodes"),
    ("--cluster a,b,c,d --node a", "needs three nodes"),
    ("--cluster a,b,c --node d", "is not one of"),
    ("--cluster a,b,c", "needs --node"),
    ("--cluster a,a:25673,c --node a", "at least 2 apart"),
    ("--cluster a,b,c:x --node a", "is not a node"),
    ("--cluster a,b,c --node a --leave-cluster", "leave out --cluster"),
])
def test_a_wrong_command_line_is_explained(new_cluster, flags, reason):
    result = run_program("wqd", "--check-config", "--cluster-secret-file", new_cluster().secret,
                         *flags.split(), status=None)
    assert result.returncode != 0 and reason in result.stderr


def test_a_node_with_another_secret_and_plain_noise_are_kept_out(steady_cluster, tmp_path):
    cluster = steady_cluster
    leader, member, outsider = cluster.roles()
    leader.channel().put("jobs", b"task")
    outsider.wipe()
    (tmp_path / "other-secret").write_text("not the secret of this cluster")
    outsider.start("--cluster-secret-file", tmp_path / "other-secret")
    leader.wait_for_log("is its secret the same?")
    for port in (PEER_PORT, PEER_PORT + 1):
        with socket.create_connection((leader.host, port), PATIENCE) as link, \
                contextlib.suppress(ConnectionError):
            link.sendall(random.Random(port).randbytes(10_000))
            assert len(link.recv(10_000)) <= 7, "more than a TLS alert came back"
    assert cluster.leader(among=[leader, member]) is leader
    assert outsider.status()["leader"] is None
    assert outsider.dump() == []


def test_a_throwaway_cluster_fails_over_when_told():
    script = """wqctl declare jobs; wqctl publish jobs task
        wqctl cluster status --json; wqctl test failover; wqctl cluster status --json
        amqp-get -u "$AMQP_URL" -q jobs"""
    result = run_program("wqd", "run", "--nodes", 3, "--", "sh", "-ec", script,
                         env={"PATH": f"{BIN_DIR}:/usr/bin:/bin"}, timeout=3 * PATIENCE)
    before, after = [json.loads(line) for line in result.stdout.splitlines() if line[0] == "{"]
    assert after["epoch"] > before["epoch"] and after["etcd"]
    assert result.stdout.endswith("task")

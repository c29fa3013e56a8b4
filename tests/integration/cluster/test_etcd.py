"""An etcd that is late, down or the operator's own."""

import signal
import subprocess

import pytest

from support import wait_until
from support.cluster import confirms_so_far, free_hosts
from support.etcd import Etcd, addresses


def test_clients_do_not_notice_that_etcd_is_stalled(cluster):
    leader, standby, other = cluster.roles()
    terms = cluster.terms
    channels = [node.channel() for node in (leader, standby)]
    for node in cluster.nodes:
        node.signal_etcd(signal.SIGSTOP)
    for node in cluster.nodes:
        node.wait_for_status(etcd=False, serving=True)
    for channel in [*channels, other.channel()]:
        channel.put("jobs", b"without etcd")
    assert "etcd does not answer" in standby.wqctl("cluster", "status").stdout
    assert "etcd does not answer" in standby.wqctl("cluster", "handover", status=1).stderr
    assert standby.check("node-is-quorum-critical") == 503

    other.kill()
    channels[0].publish("jobs", b"has to wait", delivery_mode=2)
    leader.wait_for_status(problem="a node has failed, and etcd does not answer to take it out")
    assert confirms_so_far(channels[0]) == {1: True}
    for node in cluster.running:
        node.signal_etcd(signal.SIGCONT)
    assert channels[0].wait_for_confirms()
    assert cluster.terms == terms


def test_each_node_starts_its_etcd_again(cluster):
    leader = cluster.leader()
    channel = leader.channel()
    before = {node: node.etcd_pids() for node in cluster.nodes}
    for node in cluster.nodes:
        node.signal_etcd(signal.SIGKILL)
    channel.put("jobs", b"meanwhile")
    wait_until(lambda: all(node.etcd_pids() not in ([], before[node]) for node in cluster.nodes),
               "three new etcd processes")
    leader.kill()
    assert cluster.leader().channel().drain_bodies("jobs") == [b"meanwhile"]


def test_clients_do_not_notice_that_an_outside_etcd_is_down(start_cluster, etcd):
    cluster = start_cluster("--etcd", etcd.url, "--etcd-prefix", "/queues/")
    leader, standby, _ = cluster.roles()
    assert etcd.view("/queues")["leader"] == leader.address_in_cluster
    assert leader.etcd_pids() == []
    channel = standby.channel()
    etcd.kill()
    leader.wait_for_status(etcd=False, serving=True)
    channel.put("jobs", b"without etcd")
    etcd.start()
    leader.kill()
    assert cluster.leader().channel().drain_bodies("jobs") == [b"without etcd"]


def test_an_outside_etcd_may_ask_for_tls_and_a_certificate(start_cluster, tmp_path, cleanup):
    host = free_hosts()[0]
    certificate, key = tmp_path / "etcd.pem", tmp_path / "etcd.key"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-noenc", "-keyout", key, "-out", certificate, "-subj", "/O=etcd", "-addext",
         f"subjectAltName=IP:{host}"], check=True, capture_output=True)
    etcd = Etcd(tmp_path, f"--cert-file={certificate}", f"--key-file={key}", "--client-cert-auth",
                f"--trusted-ca-file={certificate}", scheme="https", host=host).start()
    cleanup.callback(etcd.kill)
    cluster = start_cluster("--etcd", etcd.url, "--etcd-ca", certificate, "--etcd-cert",
                            certificate, "--etcd-key", key)
    cluster.leader().channel().put("jobs", b"task")


def test_a_second_cluster_leaves_the_firsts_key_alone(start_cluster, new_cluster, etcd):
    start_cluster("--etcd", etcd.url)
    identity = etcd.view()["cluster"]
    second = new_cluster("--etcd", etcd.url)
    for node in second.nodes:
        node.start()
    for node in second.nodes:
        node.wait_for_status(
            problem="etcd's record is of another cluster, or names other nodes than --cluster does")
    assert etcd.view()["cluster"] == identity


def test_a_late_swap_does_not_make_a_member_of_a_wiped_node(start_cluster, proxy):
    cluster = start_cluster("--etcd", proxy.url)
    leader, joiner, member = cluster.roles()
    joiner.kill()
    leader.channel().put("jobs", b"task")
    proxy.is_holding = True
    joiner.start()
    swap = proxy.wait_for_swap(*cluster.nodes)
    leader.freeze()
    joiner.wipe()
    assert proxy.land(swap)
    leader.kill()
    member.freeze()

    terms = joiner.terms
    proxy.is_holding = False
    joiner.start()
    member.wake()
    assert cluster.leader() is member
    assert joiner.terms == terms
    assert joiner.stored_bodies("jobs") == [b"task"]


@pytest.mark.parametrize("lands", ["before the takeover", "after the takeover"])
@pytest.mark.parametrize("change", ["shrink", "grow", "replace"])
def test_the_leader_dies_while_it_changes_the_set(start_cluster, proxy, change, lands):
    cluster = start_cluster("--etcd", proxy.url)
    leader, first, second = cluster.roles()
    if change != "shrink":
        first.kill()
    leader.channel().put("jobs", b"task")
    proxy.is_holding = True
    if change != "grow":
        second.kill()
    if change != "shrink":
        first.start()
    proposed = cluster.running
    swap = proxy.wait_for_swap(*proposed)
    leader.wipe()
    if lands == "before the takeover":
        assert proxy.land(swap)
    members = set(proxy.etcd.view()["set"])
    for node in cluster.running:
        node.kill()  # It may be passing the leader's proposal on.

    proxy.is_holding = False
    first.start()
    second.start()
    successor = cluster.leader()
    assert addresses(successor) <= members
    assert not proxy.land(swap)
    cluster.start()
    cluster.assert_stores_equal()
    assert successor.channel().drain_bodies("jobs") == [b"task"]

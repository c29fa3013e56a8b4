"""Each node compacts its own store, whatever its role, and may die while it does."""

import itertools
import threading

import pytest

from support import json_lines, wait_until
from support.compaction import KEPT, MIB, dies_in_a_compaction, disk_used, kept
from support.kills import body_of, take_all

pytestmark = pytest.mark.threads


def test_all_three_give_their_disks_back_unasked(new_cluster):
    cluster = new_cluster("--disk-reserve", "4MB")
    leader = cluster.start()
    channel = leader.channel()
    channel.put(channel.declare_queue("kept"), *KEPT)
    channel.put(channel.declare_queue("bulk"), *[bytes(2 * MIB)] * 33)
    assert all(disk_used(node) > 66 * MIB for node in cluster.nodes)
    channel.call("queue.delete", queue="bulk")
    wait_until(lambda: all(disk_used(node) < 16 * MIB for node in cluster.nodes), "the disks")
    channel.put("kept", "later")
    assert [kept(node) for node in cluster.nodes] == [[*KEPT, b"later"]] * 3


def test_a_node_that_compacted_under_load_can_take_over(cluster):
    leader = cluster.leader()
    channel = leader.channel()
    channel.put(channel.declare_queue("kept"), *KEPT)
    channel.declare_queue("jobs")
    reports, sent = [], []

    def compact_each():
        for node in cluster.nodes:
            reports.extend(json_lines(node.wqctl("compact", "--json").stdout))

    compacting = threading.Thread(target=compact_each)
    compacting.start()
    while compacting.is_alive():
        sent.append(body_of(len(sent)))
        channel.put("jobs", sent[-1])
    assert [(each["node"], each["compactions"]) for each in reports] == [
        (node.name, 1) for node in cluster.nodes]
    cluster.leader().kill()
    assert [message.body for message in take_all(cluster.leader(), "jobs")] == sent
    for node in cluster.nodes:
        node.wqdump("--verify")


@pytest.mark.parametrize("role", [0, 1], ids=["leader", "standby"])
@pytest.mark.parametrize("call", ["fdatasync", "renameat", "unlinkat"])
def test_a_node_that_dies_in_a_compaction_comes_back_whole(cluster, role, call):
    channel = cluster.leader().channel()
    bodies = KEPT[:1200]
    channel.put(channel.declare_queue("kept"), *bodies)
    for number in itertools.count(1):
        victim = cluster.roles()[role]
        if not dies_in_a_compaction(victim, call, number):
            break
        bodies.append(b"after kill %d" % number)
        cluster.leader().channel().put("kept", bodies[-1])
        cluster.start()
        assert kept(victim) == bodies
        assert len(list(victim.data_dir.glob("generation-*"))) == 1
        victim.wqdump("--verify")
    assert number > 1

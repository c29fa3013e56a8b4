"""Nodes that come back behind, empty, or with a directory that is not what it should be."""

import shutil

import pytest

from support import run_program, wait_until
from support.kills import body_of
from support.traffic import Traffic


def refusal_to_start(node):
    return run_program("wqd", "--data-dir", node.data_dir, *node.flags, status=1).stderr


@pytest.mark.threads
def test_a_node_that_was_away_gets_only_what_it_missed(cluster):
    leader, away, _ = cluster.roles()
    copies = away.full_copies
    with Traffic(cluster) as traffic:
        away.kill()
        leader.channel().put(leader.channel().declare_queue("missed"), *map(body_of, range(2000)))
        cluster.start()
        traffic.wait_for_progress()
    cluster.assert_stores_equal()
    assert away.full_copies == copies
    traffic.check()


def test_a_slow_empty_node_joins_under_load_though_its_link_breaks(start_cluster, network):
    cluster = start_cluster("--guest-from-anywhere", network=network)
    leader, joiner, other = cluster.roles()
    joiner.wipe()
    leader.add_queues(7000)
    leader.channel().put("queue-0", *[bytes(100_000)] * 160)
    copies = joiner.full_copies
    with Traffic(cluster) as traffic:
        network.throttle(joiner, "8mbit")
        joiner.start()
        wait_until(lambda: joiner.full_copies > copies, "the copy to begin")
        network.cut(joiner, leader, other)
        lost = joiner.log.count("lost the link")
        traffic.wait_for_progress(leader, other)
        wait_until(lambda: joiner.log.count("lost the link") > lost, "the link to be given up")
        network.throttle(joiner, "80mbit")
        network.heal()
        cluster.leader()
    assert joiner.full_copies >= copies + 2
    cluster.assert_stores_equal()
    traffic.check()


@pytest.mark.parametrize("index", [0, 2], ids=["the node that formed it", "another"])
def test_a_wiped_node_waits_for_its_peers_and_forms_no_second_cluster(cluster, index):
    cluster.leader().channel().put("jobs", b"task")
    wiped = cluster.nodes[index]
    cluster.kill()
    wiped.wipe()
    wiped.start().wait_for_status(serving=False, leader=None)
    assert wiped.etcd_pids() == []
    leader = cluster.start()

    # This needs the vote of the wiped node's new etcd.
    leader.kill()
    assert cluster.leader().channel().drain_bodies("jobs") == [b"task"]


def test_each_node_in_turn_is_replaced_by_an_empty_one(cluster):
    cluster.leader().channel().put("jobs", b"task")
    for node in cluster.nodes:
        node.wipe()
        cluster.start()
    assert cluster.leader().channel().drain_bodies("jobs") == [b"task"]


def test_a_node_from_an_old_image_is_repaired_and_replays_nothing(cluster, tmp_path):
    restored = cluster.leader()
    restored.channel().put("jobs", b"done since")
    cluster.kill()
    shutil.copytree(restored.data_dir, tmp_path / "image", ignore=shutil.ignore_patterns(
        "wqd.sock", "client:0"))
    channel = cluster.start().channel()
    channel.ack(channel.get("jobs"))
    channel.put("jobs", b"confirmed since")

    cluster.kill()
    restored.wipe()
    (tmp_path / "image").rename(restored.data_dir)
    cluster.start()
    cluster.assert_stores_equal()
    assert cluster.leader().channel().drain_bodies("jobs") == [b"confirmed since"]


def test_a_copy_of_another_nodes_directory_is_refused(cluster):
    _, original, copy = cluster.roles()
    cluster.kill()
    copy.data_dir = original.data_dir
    assert (f"belongs to node {original.address_in_cluster}, not to {copy.address_in_cluster}"
            in refusal_to_start(copy))


def test_a_directory_from_another_cluster_is_refused_and_kept(start_cluster):
    earlier = start_cluster()
    earlier.leader().channel().put("jobs", b"of an earlier life")
    earlier.kill()
    cluster = start_cluster(hosts=[node.host for node in earlier.nodes])
    cluster.leader().channel().put("jobs", b"task")
    stranger = cluster.nodes[0]
    stranger.kill()
    stranger.data_dir = earlier.nodes[0].data_dir
    assert "the data directory is from another cluster" in refusal_to_start(stranger)
    assert stranger.stored_bodies("jobs") == [b"of an earlier life"]
    assert cluster.leader().channel().drain_bodies("jobs") == [b"task"]


def test_a_lone_brokers_directory_is_refused_and_kept(cluster, broker):
    broker.channel().put(broker.channel().declare_queue("jobs"), b"of a lone broker")
    broker.stop()
    stranger = cluster.nodes[0]
    stranger.kill()
    stranger.data_dir = broker.data_dir
    assert "joining it would erase this node's data" in refusal_to_start(stranger)
    assert stranger.stored_bodies("jobs") == [b"of a lone broker"]

"""A full disk or a damaged store on one node, which must not spread to the others."""

import contextlib

import pytest

from support import Closed, wait_until
from support.disk import Disk

LARGE = 30
TASKS = [b"<task %03d>" % number * (2000 if number == LARGE else 30) for number in range(100)]


def hand_over_to(cluster, node):
    cluster.leader().wqctl("cluster", "handover", node.name)
    assert cluster.leader() is node


@pytest.mark.parametrize("role", ["leader", "standby"])
def test_the_others_go_on_without_a_node_whose_disk_is_full(new_cluster, cleanup, tmp_path, role):
    disk = Disk(tmp_path, 256)
    cleanup.callback(disk.remove)
    cluster = new_cluster("--disk-reserve", "4MB")
    full, *others = cluster.nodes
    full.data_dir = disk.path / "data"
    cluster.start().channel().declare_queue("jobs")
    hand_over_to(cluster, full if role == "leader" else others[0])

    disk.fill()

    def has_used_up_its_room():
        with contextlib.suppress(Closed):
            others[1].channel().put("jobs", *[bytes(100_000)] * 10)
        nodes = (others[1].status() or {}).get("nodes", [])
        return any(node["alarms"] == ["disk"] for node in nodes)

    wait_until(has_used_up_its_room, "the alarm")
    channel = cluster.leader(among=others).channel()
    channel.put(channel.declare_queue("later"), *[bytes(100_000)] * 50)
    assert [node.check("local-alarms") for node in others] == [200, 200]

    disk.ballast.unlink()
    cluster.assert_stores_equal()
    assert len(full.stored_bodies("later")) == 50


def damage_and_lead(cluster, node, sound, damaged):
    """The nodes must be down."""
    [data_file] = node.data_dir.glob("*/data.mdb")
    data = data_file.read_bytes()
    assert sound in data
    data_file.write_bytes(data.replace(sound, damaged))
    cluster.start()
    hand_over_to(cluster, node)


@pytest.mark.parametrize("number", [0, LARGE], ids=["a small task", "a large one"])
def test_a_damaged_task_is_served_from_another_nodes_copy(steady_cluster, number):
    cluster = steady_cluster
    damaged = cluster.leader()
    damaged.channel().put("jobs", *TASKS)
    cluster.kill()
    damage_and_lead(cluster, damaged, b"<task %03d>" % number, b"<tusk %03d>" % number)
    copies = damaged.full_copies

    damaged.channel().send("basic.consume", queue="jobs")
    wait_until(lambda: damaged.full_copies > copies, "a fresh copy")
    cluster.assert_stores_equal()
    damaged.wqdump("--verify")
    assert cluster.leader().channel().drain_bodies("jobs") == TASKS

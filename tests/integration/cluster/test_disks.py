"""A full disk or a damaged store on one node, which must not spread to the others."""

import contextlib
import os
import re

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

    def leader_without_it():
        """It may come back for a while, until it has used all the room that it had set aside."""
        with contextlib.suppress(Closed):
            others[1].channel().put("jobs", *[bytes(100_000)] * 10)
        nodes = (others[1].status() or {}).get("nodes", [])
        return any(node["alarms"] == ["disk"] for node in nodes) and cluster.agreed_leader(others)

    channel = wait_until(leader_without_it, "the others to go on alone").channel()
    channel.put(channel.declare_queue("later"), *[bytes(100_000)] * 50)
    assert [node.check("local-alarms") for node in others] == [200, 200]

    disk.ballast.unlink()
    cluster.assert_stores_equal()
    assert len(full.stored_bodies("later")) == 50


def damage(node, sound, damaged):
    """In place, so that a running node sees it too."""
    [data_file] = node.data_dir.glob("*/data.mdb")
    with data_file.open("r+b") as file:
        places = [found.start() for found in re.finditer(sound, file.read())]
        assert places
        for place in places:
            os.pwrite(file.fileno(), damaged, place)


def assert_repaired(cluster, node, copies, tasks):
    wait_until(lambda: node.full_copies > copies, "a fresh copy")
    cluster.assert_stores_equal()
    node.wqdump("--verify")
    channel = cluster.leader().channel()
    channel.wait_for_count("jobs", len(tasks))
    assert channel.drain_bodies("jobs") == tasks


def serve_from_damage(cluster, node, sound, damaged, tasks):
    """The node may find the damage as soon as it leads, or only when the task is asked for."""
    cluster.kill()
    damage(node, sound, damaged)
    copies = node.full_copies
    cluster.start()
    node.wqctl("cluster", "handover", node.name, status=None)
    with contextlib.suppress(Closed), node.connect() as client:
        worker = client.channel()
        worker.consume("jobs")
        for task in tasks:
            assert worker.delivery().body == task
    assert_repaired(cluster, node, copies, tasks)


@pytest.mark.parametrize("number", [0, LARGE], ids=["a small task", "a large one"])
def test_a_damaged_task_is_served_from_another_nodes_copy(cluster, number):
    node = cluster.leader()
    node.channel().put("jobs", *TASKS)
    serve_from_damage(cluster, node, b"<task %03d>" % number, b"<tusk %03d>" % number, TASKS)


def test_a_node_that_cannot_read_its_definitions_takes_a_fresh_copy(cluster):
    node = cluster.leader()
    node.channel().declare_queue("<queue>")
    node.channel().put("jobs", b"task")
    serve_from_damage(cluster, node, b"<queue>", b"<quoue>", [b"task"])


def hold_the_ends_of_a_block(node):
    """Returns a worker that has acked the tasks in between, and the two that it holds."""
    worker = node.channel()
    worker.call("tx.select")
    for task in TASKS[:6]:
        worker.publish("jobs", task, delivery_mode=2)
    worker.call("tx.commit")  # One commit, and so one block, with one record of its state.
    worker.consume("jobs", consumer_tag="<holder>")
    first, *done, last = worker.deliveries(6)
    for message in done:
        worker.ack(message)
    worker.call("tx.commit")
    return worker, first, last


def test_a_damaged_record_of_acks_brings_no_task_back(cluster):
    node = cluster.leader()
    _, first, last = hold_the_ends_of_a_block(node)
    serve_from_damage(cluster, node, b"<holder>", b"<hulder>", [first.body, last.body])


def test_a_commit_that_meets_damage_does_not_pass_it_on(steady_cluster):
    node = steady_cluster.leader()
    worker, first, last = hold_the_ends_of_a_block(node)
    copies = node.full_copies
    damage(node, b"<holder>", b"<hulder>")
    worker.ack(first)
    worker.send("tx.commit")
    assert_repaired(steady_cluster, node, copies, [first.body, last.body])

"""What is left when a node, or all three, have gone."""

import pytest

from support.kills import body_of, take_all

pytestmark = pytest.mark.threads


def bodies(node, queue):
    return [message.body for message in take_all(node, queue)]


def test_confirmed_tasks_outlive_each_way_of_losing_the_leader(cluster):
    def stop(node):
        node.stop()

    def wipe(node):
        node.kill()
        node.wipe()

    cluster.leader().channel().declare_queue("jobs")
    sent = []
    for lose in (lambda node: node.kill(), stop, wipe, lambda node: node.freeze()):
        leader, standby, _ = cluster.roles()
        fresh = [body_of(len(sent) + number) for number in range(50)]
        standby.channel().put("jobs", *fresh)
        sent += fresh
        lose(leader)
        assert cluster.leader().channel().count("jobs") == len(sent)
        if leader.is_frozen:
            leader.wake()
        cluster.start()
    assert bodies(cluster.leader(), "jobs") == sent

"""A standby's AMQP clients, which all share one connection to the leader."""

import random

import pytest

from support import wait_until

pytestmark = pytest.mark.threads


def test_a_client_that_does_not_read_holds_up_no_other_and_loses_nothing(cluster):
    _, standby, _ = cluster.roles()
    channel, stuck = standby.channel(), standby.channel()
    bodies = [random.Random(number).randbytes(1_000_000) for number in range(30)]
    stuck.consume(stuck.declare_queue("large"))
    channel.put("large", *bodies)
    channel.put(channel.declare_queue("small"), "task")
    assert channel.drain_bodies("small") == [b"task"]
    assert channel.count("large") > 0
    assert [message.body for message in stuck.deliveries(len(bodies))] == bodies


def test_what_a_client_sent_before_it_hung_up_is_acted_on(cluster):
    leader, standby, _ = cluster.roles()
    channel = standby.channel()
    address = channel.client.socket.getsockname()

    def is_listed():
        return address in [(each["peer_host"], each["peer_port"])
                           for each in leader.api("GET", "/connections")]

    assert is_listed()
    for _ in range(200):
        channel.publish("jobs", bytes(10_000))
    channel.client.drop()
    leader.channel().wait_for_count("jobs", 200)
    wait_until(lambda: not is_listed(), "its connection to end")


@pytest.mark.parametrize("lose", ["kill", "freeze"])
def test_the_tasks_of_a_lost_standbys_workers_go_to_others(cluster, lose):
    leader, standby, _ = cluster.roles()
    worker, other = standby.channel(), leader.channel()
    other.put(other.declare_queue("jobs"), "task")
    assert not worker.get("jobs").redelivered
    getattr(standby, lose)()
    assert other.wait_for_message("jobs").redelivered

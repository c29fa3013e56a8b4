"""What is left when a node, or all three, have gone."""

import itertools

import pytest

from support import wait_until
from support.cluster import confirms_until_closed
from support.disk import Disk
from support.kills import body_of, take_all
from support.traffic import Traffic

HOUR = 3_600_000


def bodies(node, queue="jobs"):
    return [message.body for message in take_all(node, queue)]


@pytest.mark.threads
def test_confirmed_tasks_outlive_each_way_of_losing_the_leader(cluster):
    sent = []
    for way in ("kill", "stop", "wipe", "freeze"):
        leader, standby, _ = cluster.roles()
        fresh = [body_of(len(sent) + number) for number in range(50)]
        standby.channel().put("jobs", *fresh)
        sent += fresh
        getattr(leader, way)()
        assert cluster.leader().channel().count("jobs") == len(sent)
        cluster.start()
    assert bodies(cluster.leader()) == sent


def test_what_was_confirmed_is_on_the_standbys_disks(steady_cluster):
    leader, *standbys = steady_cluster.roles()
    channel = leader.channel()
    channel.declare_queue("quorum", {"x-queue-type": "quorum"})
    channel.put("quorum", b"stored by its queue's type", delivery_mode=1)
    transaction = leader.channel()
    transaction.call("tx.select")
    transaction.publish("jobs", b"committed", delivery_mode=2)
    transaction.call("tx.commit")
    channel.put("jobs", b"confirmed")
    steady_cluster.kill()
    for standby in standbys:
        assert standby.stored_bodies("jobs") == [b"committed", b"confirmed"]
        assert standby.stored_bodies("quorum") == [b"stored by its queue's type"]


def test_the_state_of_tasks_and_the_definitions_carry_over(steady_cluster):
    leader, standby, _ = steady_cluster.roles()
    standby.api("PUT", "/users/ann", {"password": "secret", "tags": "administrator"})
    standby.api("PUT", "/policies/%2F/poison",
                {"pattern": "^jobs$", "definition": {"delivery-limit": 1}})
    channel = standby.channel()
    channel.put("jobs", b"parked", b"failed once", b"done", b"held")
    for _ in range(2):
        channel.reject(channel.get("jobs"), requeue=True)
    failed, done, _held = (channel.get("jobs") for _ in range(3))
    channel.reject(failed, requeue=True)
    channel.ack(done)
    channel.declare_queue("once", {"x-message-deduplication": True})
    channel.put("once", b"first", headers={"x-deduplication-header": "key"})
    channel.declare_exchange("x-delayed-message", "later", arguments={"x-delayed-type": "direct"})
    channel.bind("jobs", "later", "jobs")
    channel.put("jobs", b"delayed", exchange="later", headers={"x-delay": HOUR})

    leader.wipe()
    successor = steady_cluster.leader()
    queue = successor.api("GET", "/queues/%2F/jobs", auth=("ann", "secret"))
    assert (queue["policy"], queue["messages_parked"]) == ("poison", 1)
    assert successor.api("GET", "/exchanges/%2F/later")["messages_delayed"] == 1
    channel = successor.channel()
    failed, held = channel.drain("jobs")
    assert (failed.body, failed.properties["headers"]["x-delivery-count"]) == (b"failed once", 1)
    assert (held.body, held.redelivered) == (b"held", True)
    channel.put("once", b"again", headers={"x-deduplication-header": "key"})
    assert channel.drain_bodies("once") == [b"first"]


def test_a_failover_does_not_apply_the_settings_again(start_cluster, tmp_path):
    definitions = tmp_path / "definitions.json"
    definitions.write_text("""{"queues": [{"vhost": "/", "name": "loaded"}],
        "users": [{"name": "guest", "password": "guest", "tags": "administrator"}],
        "permissions": [
            {"user": "guest", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}]}""")
    cluster = start_cluster("--user", "ann:secret", "--vhost", "shop", "--definitions", definitions)
    leader = cluster.leader()
    paths = ["/users/ann", "/vhosts/shop", "/queues/%2F/loaded"]
    for path in paths:
        leader.api("DELETE", path)
    leader.kill()
    successor = cluster.leader()
    assert [successor.http("GET", "/api" + path).status for path in paths] == [404] * 3


def test_all_three_lose_power_under_load(new_cluster, cleanup):
    disks = []
    cleanup.callback(lambda: [disk.remove() for disk in disks])
    cluster = new_cluster("--disk-reserve", "8MB")
    for node in cluster.nodes:
        disks.append(Disk(node.log_path.parent, 256))
        node.data_dir = disks[-1].path / "data"
    cluster.start()
    with Traffic(cluster) as traffic:
        for _ in range(2):
            traffic.wait_for_progress()
            cluster.kill()
            for disk in disks:
                disk.cut_power()
            cluster.start()
    cluster.assert_stores_equal()
    traffic.check()


def test_any_two_nodes_start_cold_in_either_order(cluster):
    sent = []
    for first, second in itertools.permutations(cluster.nodes, 2):
        cluster.kill()
        first.start().wait_for_status(serving=False)
        second.start()
        sent.append(body_of(len(sent)))
        cluster.leader().channel().put("jobs", sent[-1])
    assert bodies(cluster.start()) == sent


def test_a_long_recovery_takes_one_election(cluster):
    count = 20_000
    cluster.leader().add_queues(count)
    leader = cluster.leader()
    terms = cluster.terms
    leader.kill()
    assert cluster.leader().api("GET", "/overview")["object_totals"]["queues"] == count + 1
    assert cluster.terms == terms + 1


def test_a_standby_that_restarts_after_its_ack_keeps_the_batch(cluster):
    leader, standby, other = cluster.roles()
    other.kill()
    cluster.leader().channel().put("jobs", b"confirmed")
    cluster.kill()
    leader.wipe()
    standby.start()
    other.start()
    assert cluster.leader() is standby
    assert bodies(standby) == [b"confirmed"]


def test_a_batch_that_only_one_node_has_is_taken_back(steady_cluster):
    cluster = steady_cluster
    leader, *standbys = cluster.roles()
    channel = leader.channel()
    channel.put("jobs", b"before")
    copies = leader.full_copies
    for standby in standbys:
        standby.freeze()
    channel.publish("jobs", b"unconfirmed", delivery_mode=2)
    wait_until(lambda: b"unconfirmed" in leader.stored_bodies("jobs"), "the leader's own commit")
    cluster.kill()
    assert confirms_until_closed(channel) == {1: True}

    for standby in standbys:
        standby.start()
    cluster.leader().channel().put("jobs", b"in its place")
    cluster.leader().crash_and_restart()
    cluster.leader().channel().put("jobs", b"after")
    cluster.start()
    cluster.assert_stores_equal()
    assert leader.stored_bodies("jobs") == [b"before", b"in its place", b"after"]
    assert leader.full_copies == copies


def test_leaders_that_die_in_quick_succession_lose_nothing(cluster):
    with Traffic(cluster) as traffic:
        traffic.wait_for_progress()
        for _ in range(4):
            latest = max(cluster.nodes, key=lambda node: node.last_epoch_led)
            epoch = latest.last_epoch_led
            latest.crash_and_restart()
            wait_until(lambda: any(node.last_epoch_led > epoch for node in cluster.nodes),
                       "the next leader")
        traffic.wait_for_progress()
    cluster.assert_stores_equal()
    traffic.check()


def test_with_two_nodes_gone_nothing_is_confirmed_and_the_status_says_why(cluster):
    leader, *standbys = cluster.roles()
    channel = leader.channel(confirm=True)
    for standby in standbys:
        standby.kill()
    channel.publish("jobs", b"stored", delivery_mode=2)
    channel.publish("jobs", b"transient")
    assert confirms_until_closed(channel) == {}
    reason = "neither of the other nodes can be reached, and a confirm needs two"
    leader.wait_for_status(serving=False, leader=None, problem=reason)
    assert f"Nothing is confirmed: {reason}." in leader.wqctl("cluster", "status", status=1).stdout
    assert leader.check("is-in-service") == 503
    refusal = leader.http("GET", "/api/queues")
    assert (refusal.status, refusal.json()["reason"]) == (503, reason)

    standbys[0].start()
    cluster.leader().channel().put("jobs", b"with two again")

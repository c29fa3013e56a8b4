"""Nodes that freeze or are cut off, and so go on believing what is no longer true."""

import itertools
import random

from support import Closed, wait_until
from support.cluster import confirms_so_far, confirms_until_closed
from support.etcd import addresses
from support.kills import body_of, number_of, take_all
from support.traffic import Traffic

KEY = {"x-deduplication-header": "key"}


def test_confirms_wait_for_a_frozen_standby_until_etcd_has_dropped_it(start_cluster, proxy):
    cluster = start_cluster("--etcd", proxy.url)
    leader, frozen, other = cluster.roles()
    channel = leader.channel(confirm=True)
    proxy.is_holding = True
    frozen.freeze()
    channel.publish("jobs", b"task", delivery_mode=2)
    proxy.wait_for_swap(leader, other, times=10)
    assert other.stored_bodies("jobs") == [b"task"]
    assert confirms_so_far(channel) == {}

    proxy.is_holding = False
    assert channel.wait_for_confirms()
    assert set(proxy.etcd.view()["set"]) == addresses(leader, other)


def test_a_leader_that_wakes_after_a_takeover_confirms_nothing(start_cluster, network):
    cluster = start_cluster("--guest-from-anywhere", network=network)
    leader, *standbys = cluster.roles()
    channel = leader.channel()
    channel.declare_queue("once", {"x-message-deduplication": True})
    channel.put("once", b"first", headers=KEY)
    worker = leader.channel()
    worker.consume(worker.declare_queue("taken at once"), no_ack=True)
    leader.freeze()
    network.cut(leader, *standbys)  # Nobody tells it, when it wakes.

    fresh = cluster.leader().channel()
    fresh.bind("jobs", "amq.direct", "bound since")
    fresh.call("queue.purge", queue="once")
    channel.publish("bound since", b"unroutable", exchange="amq.direct", delivery_mode=2)
    channel.publish("once", b"duplicate", delivery_mode=2, headers=KEY)
    channel.publish("taken at once", b"never written", delivery_mode=2)
    channel.publish("jobs", b"stored", delivery_mode=2)
    leader.wake()
    assert confirms_until_closed(channel) == {1: True}

    network.heal()
    cluster.assert_stores_equal()
    assert leader.stored_bodies("jobs") == []


def test_a_leader_that_wakes_after_a_takeover_delivers_nothing(cluster):
    leader = cluster.leader()
    leader.channel().put("jobs", *map(body_of, range(100)))
    worker = leader.channel()
    worker.qos(10)
    worker.consume("jobs")
    held = worker.deliveries(10)
    leader.freeze()
    worker.ack(held[-1], multiple=True)

    again = take_all(cluster.leader(), "jobs")
    assert list(map(number_of, again)) == list(range(100))
    assert all(message.redelivered for message in again[:10])
    leader.wake()
    confirms_until_closed(worker)
    assert isinstance(worker.client.closed, Closed) and worker.take("basic.deliver") == []


def test_pauses_of_the_leader_under_load_repeat_nothing_unflagged(cluster):
    with Traffic(cluster) as traffic:
        for until_replaced in (False, True, False, True):
            traffic.wait_for_progress()
            leader, standby, _ = cluster.roles()
            leader.freeze()
            if until_replaced:
                traffic.wait_for_progress()
            else:  # It wakes in the middle of the election.
                wait_until(lambda: (standby.status() or {}).get("leader") != leader.name,
                           "the leader to be missed")
            cluster.start()
    traffic.check()


def test_a_node_that_was_dropped_does_not_take_over(cluster):
    leader, dropped, member = cluster.roles()
    dropped.freeze()
    leader.channel().put("jobs", b"confirmed without it")
    terms = dropped.terms
    leader.kill()
    dropped.wake()
    assert cluster.leader() is member
    assert dropped.terms == terms
    assert member.channel().drain_bodies("jobs") == [b"confirmed without it"]


def test_the_last_node_confirms_nothing_so_its_disk_may_be_lost(start_cluster, network):
    cluster = start_cluster("--guest-from-anywhere", network=network)
    leader, first, second = cluster.roles()
    channel = leader.channel()
    network.cut(first, leader, second)
    channel.put("jobs", b"on two nodes")
    network.cut(second, leader)
    channel.publish("jobs", b"on one node", delivery_mode=2)
    assert confirms_until_closed(channel) == {1: True}

    terms = leader.terms
    leader.wipe()
    leader.start()
    network.heal()
    assert cluster.leader().channel().drain_bodies("jobs") == [b"on two nodes"]
    assert leader.terms == terms


def test_one_broken_link_neither_unsettles_the_lead_nor_costs_a_copy(start_cluster, network):
    cluster = start_cluster("--guest-from-anywhere", network=network)
    copies = [node.full_copies for node in cluster.nodes]
    with Traffic(cluster) as traffic:
        for one, another in itertools.combinations(cluster.nodes, 2):
            leader, terms = cluster.leader(), cluster.terms
            lost = one.log.count("lost the link")
            network.cut(one, another)
            wait_until(lambda: one.log.count("lost the link") > lost, "the link to be given up")
            cut_off = {one, another} - {leader} if leader in (one, another) else set()
            traffic.wait_for_progress(*set(cluster.nodes) - cut_off)
            network.heal()
            assert (cluster.leader(), cluster.terms) == (leader, terms)
    assert [node.full_copies for node in cluster.nodes] == copies
    traffic.check()


def test_random_partitions_lose_nothing(start_cluster, network):
    cluster = start_cluster("--guest-from-anywhere", network=network)
    rng = random.Random(1)
    with Traffic(cluster) as traffic:
        for _ in range(4):
            leader, *standbys = cluster.roles()
            alone = rng.choice([leader, leader, *standbys])
            rest = cluster.others(alone)
            network.cut(alone, *rest)
            traffic.wait_for_progress(*rest)
            if rng.random() < 0.5:
                network.cut(*rest)
                rest[0].wait_for_status(serving=False)
            network.heal()
            traffic.wait_for_progress()
    cluster.assert_stores_equal()
    traffic.check()

"""Groups and the history, on nodes that got them by a full copy or commit by commit."""

import pytest

from support import wait_until

pytestmark = pytest.mark.threads

QUEUE = "/queues/%2F/tenants"


@pytest.mark.parametrize("by_copy", [False, True])
def test_groups_and_the_history_carry_over(steady_cluster, by_copy):
    cluster = steady_cluster
    leader, standby, _ = cluster.roles()
    channel = standby.channel()
    channel.declare_queue("tenants", {"x-group-header": "tenant", "x-group-concurrency": 1,
                                      "x-history-ttl": 3_600_000})
    for tenant in "ann", "bob", "eve":
        channel.put("tenants", *(f"{tenant} {number}" for number in (1, 2, 3)),
                    headers={"tenant": tenant})
    standby.api("POST", QUEUE + "/groups/pause", {"group": "eve"})
    done, held = channel.get("tenants"), channel.get("tenants")
    assert (done.body, held.body) == (b"ann 1", b"bob 1")
    channel.ack(done)
    wait_until(lambda: leader.api("GET", QUEUE)["messages_finished"] == 1, "the ack")
    channel.put("jobs", "commits that ack")
    for node in cluster.others(leader) if by_copy else []:
        node.wipe()
        cluster.start()
    cluster.assert_stores_equal()
    assert leader.terms == 1

    leader.wipe()
    successor = cluster.leader()
    groups = successor.api("GET", QUEUE + "/groups?page=1")["items"]
    assert {group["key"]: (group["messages_ready"], group["paused"]) for group in groups} == {
        "ann": (2, False), "bob": (3, False), "eve": (3, True)}
    [finished] = successor.api("GET", QUEUE + "/messages?state=finished")["items"]
    assert (finished["payload"], finished["outcome"]) == ("ann 1", "acked")
    channel = successor.channel()
    first = {message.body: message for message in (channel.get("tenants"), channel.get("tenants"))}
    assert first.keys() == {b"ann 2", b"bob 1"} and first[b"bob 1"].redelivered
    assert channel.get("tenants") is None
    successor.wqdump("--verify")

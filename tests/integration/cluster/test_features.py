"""What the task features store reaches a new node, and works there."""

from support import wait_until

HOUR = 3_600_000


def serve_from_a_fresh_copy(cluster):
    """Returns the leader, whose store came by a full copy, with the first leader's disk gone."""
    leader, fresh, _ = cluster.roles()
    fresh.wipe()
    cluster.start()
    cluster.assert_stores_equal()
    assert "damaged" not in leader.log, "a sound record was taken for a damaged one"
    fresh.wqctl("cluster", "handover", fresh.name)
    leader.wipe()
    assert cluster.leader() is fresh
    fresh.wqdump("--verify")
    return fresh


def test_groups_keep_their_order_and_their_limit(steady_cluster):
    channel = steady_cluster.leader().channel()
    channel.declare_queue("fair", {"x-group-header": "customer", "x-group-concurrency": 1})
    for customer in "ab":
        channel.put("fair", *(f"{customer}{number}" for number in range(300)),
                    headers={"customer": customer})

    worker = serve_from_a_fresh_copy(steady_cluster).channel()
    for number in range(3):
        held = [worker.wait_for_message("fair") for _ in range(2)]
        assert sorted(message.body for message in held) == [b"a%d" % number, b"b%d" % number]
        assert worker.get("fair") is None
        worker.ack(held[-1], multiple=True)


def test_a_history_keeps_what_was_done(steady_cluster):
    channel = steady_cluster.leader().channel()
    channel.declare_queue("kept", {"x-history-ttl": HOUR})
    tasks = [b"small", b"large" * 5000]
    channel.put("kept", *tasks)
    for _ in tasks:
        channel.ack(channel.wait_for_message("kept"))
    channel.close()

    leader = serve_from_a_fresh_copy(steady_cluster)
    done = wait_until(lambda: leader.dump("kept", "--state", "finished"), "the history")
    assert sorted(message["payload"].encode() for message in done) == sorted(tasks)

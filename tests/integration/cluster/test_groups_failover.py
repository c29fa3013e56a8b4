"""What a new leader knows of a queue's groups."""

HOUR = 3_600_000


def test_order_backoffs_pauses_and_rates_outlive_the_leader(cluster):
    leader = cluster.leader()
    channel = leader.channel()
    channel.declare_queue("ordered", {"x-group-header": "key", "x-group-concurrency": 1,
                                      "x-delayed-retry-min": HOUR})
    channel.declare_queue("slow", {"x-rate-limit": 5, "x-rate-period": HOUR})
    for key in "held", "failed", "paused":
        channel.put("ordered", f"{key} 1", f"{key} 2", headers={"key": key})
    leader.wqctl("pause", "ordered", "--group", "paused")
    channel.get("ordered")
    channel.nack(channel.get("ordered"), requeue=True)
    channel.put("slow", *["task"] * 10)
    cluster.assert_stores_equal()
    leader.kill()

    channel = cluster.leader().channel()
    assert [(message.body, message.redelivered) for message in channel.drain("ordered")][0] == (
        b"held 1", True)
    assert channel.count("ordered") == 3
    assert len(channel.drain("slow")) == 1

"""A history is on the standbys too."""


def test_a_task_can_be_replayed_after_the_leader_that_ran_it_is_lost(cluster):
    leader = cluster.leader()
    channel = leader.channel()
    channel.declare_queue("kept", {"x-history-ttl": 3_600_000})
    channel.put("kept", "small", "x" * 20_000)
    done = channel.drain_bodies("kept")
    leader.wqctl("drain")
    cluster.assert_stores_equal()
    leader.kill()
    successor = cluster.leader()
    assert successor.wqctl("replay", "kept", "--outcome", "acked").stdout == "replayed 2 messages\n"
    assert successor.channel().drain_bodies("kept") == done

"""x-rate-limit and x-group-rate-limit. The period is long, and the tests move the clock."""

from support.controls import HOUR, MINUTE

TEN_AN_HOUR = {"x-rate-limit": 10, "x-rate-period": HOUR}
ONE_AN_HOUR_EACH = {"x-group-header": "tenant", "x-group-rate-limit": 1, "x-rate-period": HOUR}


def start_workers(broker, queue, count):
    workers = [broker.channel() for _ in range(count)]
    for worker in workers:
        worker.consume(queue)
    return workers


def test_ten_workers_share_one_limit_spread_evenly(broker, channel, declare):
    queue = declare(TEN_AN_HOUR)
    channel.put(queue, *["task"] * 30)
    start_workers(broker, queue, 10)
    broker.advance(3 * MINUTE)
    for delivered in range(1, 21):
        broker.expect(queue, ready=30 - delivered, unacked=delivered)
        broker.advance(6 * MINUTE)
    assert broker.metric("wqd_queue_deliveries_throttled_total") == 20


def test_moving_the_clock_gives_each_delivery_its_time(broker, channel):
    whole = channel.declare_queue(arguments=TEN_AN_HOUR)
    each = channel.declare_queue(arguments=ONE_AN_HOUR_EACH)
    for queue in whole, each:
        channel.put(queue, *["task"] * 40, headers={"tenant": "a"})
        start_workers(broker, queue, 1)
    broker.advance(3 * HOUR + 3 * MINUTE)
    broker.expect(whole, ready=9, unacked=31)
    broker.expect(each, ready=36, unacked=4)


def test_idleness_saves_up_no_burst_and_a_get_counts(broker, channel):
    queue = channel.declare_queue(arguments=TEN_AN_HOUR)
    channel.put(queue, *["task"] * 5)
    assert len(channel.drain(queue)) == 1
    broker.advance(5 * HOUR)
    assert len(channel.drain(queue)) == 1
    [group] = broker.api("GET", f"/queues/%2F/{queue}/groups")
    assert group["held_back_by"] == "rate_limit"


def test_a_restart_lets_one_more_go(broker, channel):
    whole = channel.declare_queue(arguments=TEN_AN_HOUR)
    each = channel.declare_queue(arguments=ONE_AN_HOUR_EACH)
    for queue in whole, each:
        channel.put(queue, *["task"] * 5, headers={"tenant": "a"})
        assert len(channel.drain(queue)) == 1
    channel = broker.crash()
    assert [len(channel.drain(queue)) for queue in (whole, each)] == [1, 1]


def test_each_group_has_a_limit_of_its_own(broker, channel, declare):
    queue = declare(ONE_AN_HOUR_EACH)
    for tenant in "ab":
        channel.put(queue, f"{tenant}1", f"{tenant}2", headers={"tenant": tenant})
    channel.put(queue, "free", "free")
    assert channel.drain_bodies(queue) == [b"free", b"a1", b"b1", b"free"]
    assert {group["held_back_by"] for group in broker.api(
        "GET", f"/queues/%2F/{queue}/groups")} == {"group_rate_limit"}
    start_workers(broker, queue, 1)
    broker.advance(50 * MINUTE)
    broker.expect(queue, ready=2)
    broker.advance(11 * MINUTE)
    broker.expect(queue, unacked=2)


def test_an_empty_group_that_left_memory_keeps_its_limit(start_broker):
    broker = start_broker("--memory-limit", "1MiB")
    channel = broker.channel()
    queue = channel.declare_queue(arguments=ONE_AN_HOUR_EACH)
    for expected in 200, 0:
        for tenant in range(200):
            channel.put(queue, "task", headers={"tenant": tenant})
        assert len(channel.drain(queue)) == expected


def test_a_limit_changes_on_a_live_queue(broker, channel):
    queue = broker.declare_by_policy(TEN_AN_HOUR)
    channel.put(queue, *["task"] * 5)
    start_workers(broker, queue, 1)
    broker.expect(queue, ready=4, unacked=1)
    broker.api("DELETE", f"/policies/%2F/{queue}")
    broker.expect(queue, unacked=5)


def test_of_an_argument_and_a_policy_the_slower_holds(broker, channel):
    queue = channel.declare_queue(arguments={"x-rate-limit": 5})
    broker.set_policy(queue, TEN_AN_HOUR)
    channel.put(queue, *["task"] * 5)
    start_workers(broker, queue, 1)
    broker.advance(7 * MINUTE)
    broker.expect(queue, ready=3, unacked=2)


def test_a_throttled_queue_keeps_to_its_length(broker, channel):
    queue = channel.declare_queue(
        arguments={**TEN_AN_HOUR, "x-max-length": 1, "x-overflow": "reject-publish"})
    start_workers(broker, queue, 1)
    channel.put(queue, "delivered")
    broker.expect(queue, unacked=1)
    channel.put(queue, "ready")
    channel.publish(queue, "refused")
    assert not channel.wait_for_confirms()

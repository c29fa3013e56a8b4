"""A queue's history: what it keeps, for how long, and replaying and erasing from it."""

import json

import pytest

from support import PATIENCE, refused
from support.broker import Broker
from support.controls import HOUR, MINUTE
from support.programs import json_lines
from support.waiting import wait_until

DAY = {"x-history-ttl": 24 * HOUR}


def history(broker, queue, *filters):
    """As the broker lists it, which waits for what has finished so far."""
    listed = broker.wqctl("messages", queue, "--state", "finished", "--json", *filters)
    return json_lines(listed.stdout)


def outcomes(broker, queue, *filters):
    return [(each["payload"], each["outcome"]) for each in history(broker, queue, *filters)]


def work_off(channel, queue, *bodies, **options):
    channel.put(queue, *bodies, **options)
    assert len(channel.drain(queue)) == len(bodies)


def wait_for_finished(broker, queue, count):
    broker.wqctl("test", "wait", queue, "--finished", count, "--timeout", f"{PATIENCE - 5}s")


def test_a_finished_message_says_who_had_it_and_outlives_a_crash(broker, channel, declare):
    queue = declare(DAY)
    channel.put(queue, "task", message_id="job-77", headers={"tenant": "acme"})
    tag = channel.consume(queue)
    channel.nack(channel.delivery(), requeue=True)
    message = channel.delivery()
    broker.advance(HOUR)
    channel.ack(message)
    wait_for_finished(broker, queue, 1)
    broker.crash()
    [found] = history(broker, queue, "--property", "message_id=job-77")
    assert [found] == broker.dump(queue, "--outcome", "acked")
    assert (found["state"], found["payload"], found["went_to"]) == ("finished", "task", [])
    assert (found["delivery_count"], found["properties"]["headers"]) == (2, {"tenant": "acme"})
    assert (found["holder"]["user"], found["holder"]["consumer_tag"]) == ("guest", tag)
    assert (found["finished_at"] - found["holder"]["since"]) // HOUR == 1
    table = broker.wqdump(queue, "--state", "finished").stdout
    assert "acked " in table and ") for 1h" in table


def test_a_task_that_is_acked_at_once_is_in_the_history_when_it_is_confirmed(broker, channel):
    queue = channel.declare_queue(arguments=DAY)
    broker.channel().consume(queue, no_ack=True)
    channel.put(queue, *map(str, range(50)))
    broker.crash()
    assert outcomes(broker, queue) == [(str(number), "acked") for number in range(50)]
    assert {each["delivery_count"] for each in history(broker, queue)} == {1}


def test_each_way_to_leave_has_its_outcome(broker, channel, morgue):
    queue = channel.declare_queue(arguments={
        **DAY, "x-dead-letter-exchange": "amq.fanout", "x-delivery-limit": 0, "x-max-length": 1})
    other = channel.declare_queue()
    channel.put(queue, "rejected")
    channel.reject(channel.get(queue), requeue=False)
    channel.put(queue, "expired", expiration=str(HOUR))
    broker.advance(2 * HOUR)
    channel.put(queue, "dropped", "delivery_limit")
    channel.reject(channel.get(queue), requeue=True)
    for outcome, *command in [("purged", "purge", queue), ("moved", "move", queue, other),
                              ("removed", "remove", queue, "--grep", "removed")]:
        channel.put(queue, outcome)
        broker.wqctl(*command)
    found = history(broker, queue)
    assert all(each["payload"] == each["outcome"] for each in found)
    assert [(each["outcome"], each["went_to"], each["holder"] is not None) for each in found] == [
        ("rejected", [morgue], True), ("expired", [morgue], False), ("dropped", [morgue], False),
        ("delivery_limit", [morgue], True), ("purged", [], False), ("moved", [other], False),
        ("removed", [], False)]
    assert len(history(broker, queue, "--outcome", "moved,expired")) == 2


def test_a_backoff_and_parking_finish_nothing(broker, channel):
    queue = channel.declare_queue(
        arguments={**DAY, "x-delivery-limit": 1, "x-delayed-retry-min": HOUR})
    channel.put(queue, "task")
    for _ in range(2):
        channel.reject(channel.get(queue), requeue=True)
        channel.sync()
        broker.advance(2 * HOUR)
    broker.expect(queue, parked=1)
    broker.wqctl("redrive", queue)
    assert history(broker, queue) == []


def test_listings_and_counts_leave_the_history_out(broker, channel):
    queue = channel.declare_queue(arguments=DAY)
    work_off(channel, queue, "task")
    wait_for_finished(broker, queue, 1)
    assert broker.dump(queue) == broker.api("GET", f"/queues/%2F/{queue}/messages")["items"] == []
    described = broker.api("GET", f"/queues/%2F/{queue}")
    assert [described[name] for name in ("messages", "message_bytes", "messages_finished")] == [
        0, 0, 1]
    assert broker.wqctl("remove", queue, "--grep", "task").stdout == "removed 0 messages\n"
    broker.wqctl("purge", queue)
    everywhere = json_lines(broker.wqctl("messages", "--outcome", "acked", "--json").stdout)
    assert [each["queue"] for each in everywhere] == [queue]


def test_it_is_off_by_default(broker, channel):
    queue = channel.declare_queue()
    work_off(channel, queue, "task")
    assert history(broker, queue) == []
    assert "messages_finished" not in broker.api("GET", f"/queues/%2F/{queue}")
    assert "keeps no history" in broker.wqctl("replay", queue, "--grep", "t", status=1).stderr


def test_the_ttl_counts_from_the_finish_and_goes_on_after_a_crash(broker, channel, declare):
    queue = declare({"x-history-ttl": 3 * HOUR})
    channel.put(queue, "first", "second")
    for _ in range(2):
        broker.advance(2 * HOUR)
        channel.get(queue, no_ack=True)
    assert outcomes(broker, queue, "--since", "1h") == [("second", "acked")]
    assert outcomes(broker, queue, "--until", "1h") == [("first", "acked")]
    broker.crash()
    broker.advance(HOUR + MINUTE)
    assert outcomes(broker, queue) == [("second", "acked")]
    broker.advance(2 * HOUR)
    assert outcomes(broker, queue) == []


@pytest.mark.parametrize("size", [1000, 4000, 50_000])
def test_the_cap_drops_the_oldest(broker, channel, size):
    queue = channel.declare_queue(arguments={"x-history-max-bytes": 3 * (size + 200)})
    work_off(channel, queue, *(str(number) * size for number in range(10)))
    assert [each["payload"] for each in history(broker, queue)] == [n * size for n in "789"]
    broker.wqdump("--verify")


def test_removing_the_policy_drops_the_history(broker, channel):
    queue = broker.declare_by_policy(DAY)
    work_off(channel, queue, "task")
    wait_for_finished(broker, queue, 1)
    broker.api("DELETE", f"/policies/%2F/{queue}")
    wait_until(lambda: broker.dump(queue, "--state", "finished") == [])


def test_a_purge_of_a_backlog_and_of_backoffs_is_kept_whole(broker, channel):
    queue = channel.declare_queue(arguments={**DAY, "x-delayed-retry-min": HOUR})
    bodies = [f"{number:0500}" for number in range(900)]
    channel.put(queue, *bodies)
    channel.reject(channel.get(queue), requeue=True)
    channel.sync()
    broker.wqctl("purge", queue)
    broker.crash()
    assert sorted(outcomes(broker, queue)) == [(body, "purged") for body in bodies]
    broker.wqdump("--verify")


def test_a_queue_that_is_not_durable_has_a_history_while_it_lives(broker, channel):
    queue = channel.declare_queue(arguments=DAY, durable=False)
    work_off(channel, queue, "task", delivery_mode=1)
    broker.wqctl("replay", queue, "--outcome", "acked")
    assert channel.drain_bodies(queue) == [b"task"]


def test_a_replay_is_a_fresh_copy_that_passes_deduplication(broker, channel):
    queue = channel.declare_queue(
        arguments={**DAY, "x-message-deduplication": True, "x-deduplication-window": HOUR})
    large = "x" * 100_000
    work_off(channel, queue, large, headers={"x-deduplication-header": "key"})
    work_off(channel, queue, "other")
    original = history(broker, queue)[0]["id"]
    replay = ("replay", queue, "--id", original)
    assert broker.wqctl(*replay, "--dry-run").stdout == "would replay 1 message\n"
    broker.expect(queue)
    assert broker.wqctl(*replay).stdout == "replayed 1 message\n"
    broker.wqctl("remove", queue, "--state", "finished")
    channel = broker.crash()
    [copy] = broker.dump(queue)
    assert copy["id"] != original and copy["delivery_count"] == 0 and copy["payload"] == large
    assert copy["properties"]["headers"] == {"x-deduplication-header": "key",
                                             "x-replay-of": original}
    broker.wqdump("--verify")


def test_a_replay_does_not_meet_its_own_copies(broker, channel):
    queue = channel.declare_queue(arguments=DAY)
    worker = broker.channel()
    worker.consume(queue, no_ack=True)
    channel.put(queue, *[""] * 4500)
    assert broker.wqctl("replay", queue, "--outcome", "acked").stdout == "replayed 4,500 messages\n"
    wait_for_finished(broker, queue, 9000)


def test_a_replay_pushes_nothing_out_of_a_full_queue(broker, channel):
    queue = channel.declare_queue(arguments={**DAY, "x-max-length": 2})
    work_off(channel, queue, "a", "b")
    channel.put(queue, "waiting")
    result = json.loads(broker.wqctl("replay", queue, "--since", "1h", "--json", status=1).stdout)
    assert (result["done"], result["skipped_by_reason"]) == (1, {"target_full": 1})
    assert channel.drain_bodies(queue) == [b"waiting", b"a"]


def test_what_makes_no_sense_is_refused(broker, channel):
    queue = channel.declare_queue(arguments=DAY)
    other = channel.declare_queue()
    assert "needs a filter" in broker.wqctl("replay", queue, status=2).stderr
    for query, reason in [("replay", "needs a filter"), ("replay?state=ready", "only finished"),
                          (f"move?target={other}&state=finished", "only be replayed or removed"),
                          ("remove?state=ready&outcome=acked", "only finished messages have"),
                          ("remove?outcome=done", "is not acked")]:
        reply = broker.http("POST", f"/api/queues/%2F/{queue}/{query}")
        assert reply.status == 400 and reason in reply.text
    with refused(406):
        channel.declare_queue(arguments={"x-history-ttl": -1})


def test_a_replay_needs_the_right_to_write(broker, channel):
    queue = channel.declare_queue(arguments=DAY)
    broker.api("PUT", "/users/reader", {"password": "secret", "tags": "management"})
    broker.api("PUT", "/permissions/%2F/reader", {"configure": "", "write": "", "read": ".*"})
    reply = broker.http("POST", f"/api/queues/%2F/{queue}/replay?state=finished",
                        auth=("reader", "secret"))
    assert reply.status in (401, 403)


def test_what_is_erased_is_gone_from_the_file_after_a_compaction(broker, channel):
    queue = channel.declare_queue(arguments=DAY)
    work_off(channel, queue, "before", "the first secret", "after")
    channel.put(queue, "the second secret")
    erased = broker.wqctl("remove", queue, "--state", "ready,finished", "--grep", "secret")
    assert erased.stdout == "removed 3 messages\n"
    assert outcomes(broker, queue) == [("before", "acked"), ("after", "acked")]
    broker.wqctl("compact")
    broker.stop()
    assert not any(b" secret" in path.read_bytes() for path in broker.data_dir.rglob("data.mdb"))
    broker.wqdump("--verify")


def test_groups_keep_their_finished_messages(broker, channel):
    queue = channel.declare_queue(arguments={**DAY, "x-group-header": "tenant"})
    for tenant in "ab":
        work_off(channel, queue, tenant, headers={"tenant": tenant})
    assert outcomes(broker, queue, "--group", "b") == [("b", "acked")]
    broker.wqctl("replay", queue, "--group", "b")
    assert [each["group"] for each in broker.dump(queue)] == ["b"]
    broker.api("POST", f"/queues/%2F/{queue}/groups/purge", {"group": "b"})
    assert outcomes(broker, queue, "--group", "b") == [("b", "acked"), ("b", "purged")]
    broker.wqdump("--verify")


@pytest.mark.parametrize("how", ["--backup", "--salvage"])
def test_a_copy_of_the_store_has_the_history(broker, channel, tmp_path, how):
    queue = channel.declare_queue(arguments=DAY)
    work_off(channel, queue, "small", "x" * 20_000)
    kept = history(broker, queue)
    broker.stop()
    broker.wqdump(how, tmp_path / "copy")
    copy = Broker(tmp_path / "second", data_dir=tmp_path / "copy")
    copy.wqdump("--verify")
    assert len(kept) == 2 and copy.dump(queue, "--state", "finished") == kept

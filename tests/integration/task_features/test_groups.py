"""x-group-header and x-group-concurrency: turns, order, and how they combine with the rest."""

import collections
import random

import pytest

from support.client import refused
from support.controls import HOUR

GROUPED = {"x-group-header": "tenant"}
IN_ORDER = {**GROUPED, "x-group-concurrency": 1}


def put(channel, queue, words, more=None, **options):
    """Each word is a task of the group that its first letter names. "-" is for none."""
    for word in words.split():
        headers = {} if word[0] == "-" else {"tenant": word[0]}
        channel.put(queue, word, headers=headers | (more or {}), **options)


def put_many(channel, queue, keys):
    channel.select_confirms()
    for number, key in enumerate(keys):
        channel.publish(queue, f"{key} {number}", delivery_mode=2, headers={"tenant": key})
    assert channel.wait_for_confirms()


def words(messages):
    return " ".join(message.body.decode() for message in messages)


def hold_all(channel, queue):
    return list(iter(lambda: channel.get(queue), None))


@pytest.mark.parametrize("crashes", [False, True])
def test_groups_take_turns_and_each_keeps_its_order(broker, channel, declare, crashes):
    queue = declare(GROUPED)
    put(channel, queue, "a1 a2 a3 a4 b1 b2 c1 -1 -2")
    channel = broker.crash() if crashes else channel
    assert words(channel.drain(queue)) == "-1 a1 b1 c1 -2 a2 b2 a3 a4"


@pytest.mark.threads
@pytest.mark.parametrize("is_flood_grouped", [True, False])
def test_a_task_behind_a_flood_is_among_the_next_two(broker, channel, is_flood_grouped):
    queue = channel.declare_queue()
    if is_flood_grouped:
        broker.set_policy(queue, GROUPED)
    put_many(channel, queue, "a" * 5000)
    broker.set_policy(queue, GROUPED)
    worker = broker.channel()
    worker.qos(1)
    worker.consume(queue)
    message = worker.delivery()
    put(channel, queue, "b1")
    bodies = []
    for _ in range(2):
        worker.ack(message)
        message = worker.delivery()
        bodies.append(message.body)
    assert b"b1" in bodies


def test_a_group_at_its_concurrency_holds_up_no_other(broker, channel, declare):
    queue = declare({**GROUPED, "x-group-concurrency": 2})
    put(channel, queue, "a1 a2 a3 a4 b1 -1 -2 -3")
    held = hold_all(channel, queue)
    assert words(held) == "-1 a1 b1 -2 a2 -3"
    worker = broker.channel()
    worker.consume(queue)
    channel.ack(held[1])
    assert worker.delivery().body == b"a3"
    broker.expect(queue, ready=1, unacked=6)
    assert broker.metric("wqd_queue_deliveries_throttled_total") == 1


def test_order_holds_through_a_requeue_a_cancel_a_death_and_a_crash(broker, channel):
    queue = channel.declare_queue(arguments=IN_ORDER)
    put(channel, queue, "a1 a2")
    channel.nack(channel.get(queue), requeue=True)
    first, second = broker.channel(), broker.channel()
    tag = first.consume(queue)
    assert first.delivery().body == b"a1"
    first.call("basic.cancel", consumer_tag=tag)
    second.consume(queue)
    broker.expect(queue, ready=1, unacked=1)
    first.client.drop()
    assert second.delivery().body == b"a1"
    assert words(hold_all(broker.crash(), queue)) == "a1"


def test_a_group_waits_for_its_backoff_across_a_crash(broker, channel):
    queue = channel.declare_queue(arguments={**IN_ORDER, "x-delayed-retry-min": HOUR})
    put(channel, queue, "a1 a2")
    channel.nack(channel.get(queue), requeue=True)
    put(channel, queue, "b1")
    channel = broker.crash()
    assert words(channel.drain(queue)) == "b1"
    broker.advance(2 * HOUR)
    assert words(channel.drain(queue)) == "a1 a2"


def test_a_message_that_ends_in_any_way_frees_its_group(broker, channel):
    queue = channel.declare_queue(
        arguments={**IN_ORDER, "x-delivery-limit": 1, "x-delayed-retry-min": HOUR,
                   "x-delayed-retry-type": "failed"})
    put(channel, queue, "a-parked a-rejected")
    put(channel, queue, "a-expired", expiration=str(HOUR))
    put(channel, queue, "a-removed a-last")
    for _ in range(2):
        channel.nack(channel.get(queue), requeue=True)
    channel.reject(channel.get(queue), requeue=False)
    channel.sync()
    broker.advance(2 * HOUR)
    channel.reject(channel.get(queue), requeue=True)
    broker.expect(queue, ready=1, delayed=1, parked=1)
    broker.wqctl("remove", queue, "--state", "delayed")
    broker.wqctl("redrive", queue)
    assert words(channel.drain(queue)) == "a-last a-parked"


@pytest.mark.threads
def test_three_workers_finish_each_key_in_order_through_kills(start_broker):
    """With so little memory most groups are only in the store."""
    broker = start_broker("--memory-limit", "2MiB")
    rng = random.Random(14)
    keys = [f"key-{number}" for number in range(100)] * 6
    rng.shuffle(keys)
    channel = broker.channel()
    queue = channel.declare_queue(arguments=IN_ORDER)
    put_many(channel, queue, keys)

    def start_worker():
        worker = broker.channel()
        worker.qos(5)
        worker.consume(queue)
        return worker

    finished, shares, crashes = collections.defaultdict(list), [0, 0, 0], 0
    workers = [start_worker() for _ in shares]
    while sum(map(len, finished.values())) < len(keys):
        index = rng.randrange(len(workers))
        workers[index].sync()
        for message in workers[index].take("basic.deliver"):
            key, number = message.body.decode().split()
            if int(number) in finished[key]:
                assert message.redelivered and int(number) == finished[key][-1]
            else:
                finished[key].append(int(number))
                shares[index] += 1
            workers[index].ack(message)
        if rng.random() < 0.05:
            workers[index].client.drop()
            workers[index] = start_worker()
        elif rng.random() < 0.04:
            broker.crash_and_restart()
            crashes += 1
            workers = [start_worker() for _ in shares]
    assert all(shares) and crashes
    assert finished == {key: [number for number, other in enumerate(keys) if other == key]
                        for key in keys}
    broker.wqdump("--verify")


def test_a_crash_flags_what_was_delivered_and_few_others(broker, channel):
    queue = channel.declare_queue(arguments=GROUPED)
    put_many(channel, queue, "a" * 500 + "b" * 500)
    held = [channel.get(queue).body for _ in range(6)]
    flagged = [message.body for message in broker.crash().drain(queue) if message.redelivered]
    assert set(held) <= set(flagged) and len(flagged) < 50


def test_priorities_come_first(channel):
    queue = channel.declare_queue(arguments={**GROUPED, "x-max-priority": 5})
    put(channel, queue, "a1 a2 b1")
    put(channel, queue, "c8 c9 d8", priority=5)
    assert words(channel.drain(queue)) == "c8 d8 c9 a1 b1 a2"


def test_drop_head_costs_only_the_flood(channel, declare, morgue):
    queue = declare({**GROUPED, "x-max-length": 4, "x-dead-letter-exchange": "amq.fanout"})
    put(channel, queue, "b1 -1 a1 a2 a3 a4 a5")
    assert words(channel.wait_for_message(morgue) for _ in range(3)) == "a1 a2 a3"
    assert words(channel.drain(queue)) == "-1 b1 a4 a5"


def test_a_held_back_message_expires_on_time(broker, channel):
    queue = channel.declare_queue(arguments={**IN_ORDER, "x-message-ttl": HOUR})
    put(channel, queue, "a1 a2 a3")
    channel.get(queue)
    broker.advance(2 * HOUR)
    broker.expect(queue, unacked=1)


def test_a_purge_keeps_what_is_held_and_its_place(broker, channel):
    key = "a key that is too long to be its own id"
    queue = channel.declare_queue(arguments=IN_ORDER)
    put_many(channel, queue, [key] * 2000)
    channel.get(queue)
    assert channel.call("queue.purge", queue=queue).message_count == 1999
    assert [group["key"] for group in broker.api("GET", f"/queues/%2F/{queue}/groups")] == [key]
    channel.put(queue, "next", headers={"tenant": key})
    assert channel.get(queue) is None
    assert broker.crash().drain_bodies(queue) == [f"{key} 0".encode(), b"next"]


def test_transactions_and_deduplication_work_with_groups(channel):
    queue = channel.declare_queue(arguments={**GROUPED, "x-message-deduplication": True})
    channel.call("tx.select")
    for word in "a1 a2 b2 b3".split():
        channel.publish(queue, word,
                        headers={"tenant": word[0], "x-deduplication-header": word[1]})
    channel.call("tx.commit")
    assert words(channel.drain(queue)) == "a1 b3 a2"


def test_changing_or_removing_the_header_loses_nothing(broker, channel):
    queue = broker.declare_by_policy(GROUPED)
    put(channel, queue, "a1 a2")
    broker.set_policy(queue, {"x-group-header": "region"})
    put(channel, queue, "a3 b1", more={"region": "north"})
    broker.api("DELETE", f"/policies/%2F/{queue}")
    put(channel, queue, "c1 d1")
    assert words(broker.crash().drain(queue)) == "c1 a1 a3 d1 a2 b1"
    assert "groups" not in broker.api("GET", f"/queues/%2F/{queue}")


def test_any_scalar_is_a_key_as_its_text(broker, channel):
    queue = channel.declare_queue(arguments=GROUPED)
    for key in 42, "42", 2**40, True, 1.5, "k" * 255, b"\xff\x00", None, "":
        channel.put(queue, "task", headers={"tenant": key})
    listed = {group["key"]: group["messages_ready"]
              for group in broker.api("GET", f"/queues/%2F/{queue}/groups")}
    [binary] = [key for key in listed if "/wA=" in key]
    assert listed == {"42": 2, str(2**40): 1, "true": 1, "1.5": 1, "k" * 255: 1, binary: 1, "": 2}
    assert len(broker.dump(queue, "--group", binary)) == 1


@pytest.mark.parametrize("key, fault", [("k" * 256, "has at most 255 bytes, not 256"),
                                        ([1], "cannot be a table or an array")],
                         ids=["long", "array"])
def test_a_key_that_cannot_be_one_is_refused(broker, channel, key, fault):
    queue = channel.declare_queue(arguments=GROUPED)
    with refused(406, f"PRECONDITION_FAILED - a group key {fault}: header 'tenant' for "
                      + channel.describe("queue", queue)):
        channel.put(queue, "task", headers={"tenant": key})
    broker.expect(queue)


def test_a_dead_letter_is_never_refused_for_its_key(broker, channel):
    target = channel.declare_queue(arguments=GROUPED)
    queue = channel.declare_queue(arguments={
        "x-max-length": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": target})
    for key in "k" * 1000, [1]:
        channel.put(queue, "task", headers={"tenant": key})
    broker.expect(target, ready=2)
    assert len(broker.crash().drain(target)) == 2


@pytest.mark.parametrize("arguments", [
    {"x-group-header": ""}, {"x-group-header": 1}, {"x-group-concurrency": 0},
    {"x-rate-limit": 0}, {"x-group-rate-limit": -1}, {"x-rate-period": 0},
    {"x-poison-detection": "guess"}], ids=str)
def test_a_setting_that_makes_no_sense_is_refused(channel, arguments):
    with refused(406):
        channel.declare_queue(arguments=arguments)


@pytest.mark.parametrize("how", ["--backup", "--salvage"])
def test_a_copy_of_the_store_keeps_the_groups(broker, channel, start_broker, tmp_path, how):
    queue = channel.declare_queue(arguments={**IN_ORDER, "x-delayed-retry-min": HOUR})
    put(channel, queue, "a1 a2")
    channel.nack(channel.get(queue), requeue=True)
    put(channel, queue, "b1 b2 c1")
    broker.stop()
    broker.wqdump(how, tmp_path / "copy")
    copy = start_broker(data_dir=tmp_path / "copy")
    copy.wqdump("--verify")
    assert words(copy.channel().drain(queue)) == "b1 c1 b2"


def test_a_damaged_message_is_set_aside_and_frees_its_group(broker, channel):
    queue = channel.declare_queue(arguments=IN_ORDER)
    put(channel, queue, "a-will-be-damaged a2")
    broker.stop()
    [path] = broker.data_dir.rglob("data.mdb")
    path.write_bytes(path.read_bytes().replace(b"a-will-be-damaged", b"a-was-now-damaged"))
    assert words(broker.start().channel().drain(queue)) == "a2"
    broker.expect(queue)
    assert broker.api("GET", f"/queues/%2F/{queue}/groups") == []
